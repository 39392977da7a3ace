// Package agentjob runs a load's agents as an Indexed Job, and connects to each.
package agentjob

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/midflight-dev/midflight/internal/kube/podexec"
)

const pollEvery = 100 * time.Millisecond

// Cluster is what is needed of one.
type Cluster interface {
	podexec.Cluster
	// Nodes names those on which Command can run.
	Nodes() []string
	Command(ctx context.Context, node string, command ...string) (*exec.Cmd, error)
}

// Job is the agents of one run.
type Job struct {
	cluster       Cluster
	spec          Spec
	madeNamespace bool
}

// New makes nothing yet, so that its removal can be arranged first.
func New(cluster Cluster, spec Spec) *Job { return &Job{cluster: cluster, spec: spec} }

// CreateNamespace makes the Job's namespace, which Remove then deletes.
func (j *Job) CreateNamespace(ctx context.Context) error {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: j.spec.Namespace, Labels: j.spec.ownLabels()}}
	_, err := j.cluster.Client().CoreV1().Namespaces().Create(ctx, namespace, metav1.CreateOptions{})
	// A request that was interrupted may have gone through.
	j.madeNamespace = !apierrors.IsAlreadyExists(err)
	if err != nil {
		return fmt.Errorf("making namespace %s: %w", j.spec.Namespace, err)
	}
	return nil
}

// Create makes the Job, and does not wait for its pods.
func (j *Job) Create(ctx context.Context) error {
	_, err := j.cluster.Client().BatchV1().Jobs(j.spec.Namespace).Create(ctx, j.spec.manifest(), metav1.CreateOptions{})
	if err != nil {
		return fmt.Errorf("making their Job: %w", err)
	}
	return nil
}

// AwaitPods returns the pods by index once all are running. A pod that is refused, or whose image cannot be had,
// is given stuckAfter. One that waits for a node is given as long as ctx, since a cluster may grow.
func (j *Job) AwaitPods(ctx context.Context, stuckAfter time.Duration) ([]*Pod, error) {
	var latest progress
	lastUnstuck := time.Now()
	err := wait.PollUntilContextCancel(ctx, pollEvery, true, func(ctx context.Context) (done bool, err error) {
		current, err := j.progress(ctx)
		if err != nil {
			return false, err
		}
		latest = current
		if !latest.stuck {
			lastUnstuck = time.Now()
		}
		if latest.stuck && time.Since(lastUnstuck) > stuckAfter {
			return false, errors.New(latest.waitingFor)
		}
		return latest.waitingFor == "", nil
	})
	if err != nil && ctx.Err() != nil {
		return nil, fmt.Errorf("%s: %w", cmp.Or(latest.waitingFor, "their pods were not seen"), context.Cause(ctx))
	}
	return latest.pods, err
}

// progress is how far the pods have got.
type progress struct {
	pods []*Pod
	// waitingFor is empty once all are running. With stuck, what they wait for is unlikely to come.
	waitingFor string
	stuck      bool
}

func (j *Job) progress(ctx context.Context) (progress, error) {
	own := metav1.ListOptions{LabelSelector: Label + "=" + j.spec.RunID}
	list, err := j.cluster.Client().CoreV1().Pods(j.spec.Namespace).List(ctx, own)
	if err != nil {
		return progress{}, err
	}
	p := progress{pods: make([]*Pod, j.spec.Count)}
	for i := range list.Items {
		pod := &list.Items[i]
		if ended := whyEnded(pod); ended != "" {
			return p, fmt.Errorf("pod %s: %s", pod.Name, ended)
		}
		index, err := strconv.Atoi(pod.Annotations[batchv1.JobCompletionIndexAnnotation])
		if err == nil && index >= 0 && index < len(p.pods) {
			p.pods[index] = &Pod{cluster: j.cluster, pod: pod, program: j.spec.program()}
		}
		if why, stuck := whyWaiting(pod); why != "" && !p.stuck {
			p.waitingFor, p.stuck = fmt.Sprintf("pod %s is not running: %s", pod.Name, why), stuck
		}
	}
	if slices.Contains(p.pods, nil) {
		refusal := j.refusal(ctx)
		p.waitingFor = "not all of their pods were made: " + cmp.Or(refusal, "the Job's controller has not said why")
		p.stuck = refusal != ""
	}
	return p, nil
}

// healthyWaits are the reasons for which a sound container waits.
var healthyWaits = []string{"", "ContainerCreating", "PodInitializing"}

func whyWaiting(pod *corev1.Pod) (why string, stuck bool) {
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if waiting := status.State.Waiting; waiting != nil {
			why = strings.TrimSpace(cmp.Or(waiting.Reason, "Waiting") + " " + waiting.Message)
			return why, !slices.Contains(healthyWaits, waiting.Reason)
		}
	}
	if agentStatus(pod).State.Running != nil && pod.Status.PodIP != "" {
		return "", false
	}
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionFalse {
			return strings.TrimSpace(condition.Reason + " " + condition.Message), false
		}
	}
	return "it has yet to start", false
}

// refusal is what a quota or an admission policy said to the Job's controller.
func (j *Job) refusal(ctx context.Context) string {
	refusals := metav1.ListOptions{FieldSelector: "reason=FailedCreate,involvedObject.name=" + j.spec.name()}
	events, err := j.cluster.Client().CoreV1().Events(j.spec.Namespace).List(ctx, refusals)
	if err != nil || len(events.Items) == 0 {
		return ""
	}
	return events.Items[len(events.Items)-1].Message
}

// Remove deletes what was made of the Job. Kubernetes then removes its pods.
func (j *Job) Remove(ctx context.Context) error {
	client := j.cluster.Client()
	options := metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}
	var err error
	if j.madeNamespace {
		err = client.CoreV1().Namespaces().Delete(ctx, j.spec.Namespace, options)
	} else {
		err = client.BatchV1().Jobs(j.spec.Namespace).Delete(ctx, j.spec.name(), options)
	}
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("removing Job %s: %w", j.spec.name(), err)
	}
	return nil
}
