// Package agentjob runs a load's agents as an Indexed Job, and reaches each through the API server.
package agentjob

import (
	"cmp"
	"context"
	"errors"
	"fmt"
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

// Job is one that has been asked for.
type Job struct {
	cluster podexec.Cluster
	spec    Spec
}

// New makes nothing yet, so that its removal can be arranged first.
func New(cluster podexec.Cluster, spec Spec) *Job {
	return &Job{cluster: cluster, spec: spec}
}

// Start makes the Job, and returns its pods by index once all are running. One that is refused, or whose image
// cannot be had, is given stuckAfter. One that waits for a node is given as long as ctx, since a cluster may grow.
func (j *Job) Start(ctx context.Context, stuckAfter time.Duration) ([]*Pod, error) {
	if _, err := j.cluster.Client().BatchV1().Jobs(j.spec.Namespace).Create(ctx, j.spec.manifest(), metav1.CreateOptions{}); err != nil {
		return nil, fmt.Errorf("making their Job: %w", err)
	}
	var seen progress
	moved := time.Now()
	err := wait.PollUntilContextCancel(ctx, 100*time.Millisecond, false, func(ctx context.Context) (done bool, err error) {
		now, err := j.look(ctx)
		if err != nil {
			return false, err
		}
		if seen = now; !seen.stuck {
			moved = time.Now()
		} else if time.Since(moved) > stuckAfter {
			return false, errors.New(seen.waiting)
		}
		return seen.waiting == "", nil
	})
	if err != nil && ctx.Err() != nil {
		return nil, fmt.Errorf("%s: %w", cmp.Or(seen.waiting, "their pods were not seen"), context.Cause(ctx))
	}
	return seen.pods, err
}

// progress is how far the pods have got.
type progress struct {
	pods []*Pod
	// waiting says what for, if any is not running, and stuck that it is unlikely to come.
	waiting string
	stuck   bool
}

// passing are the reasons for which a healthy container waits.
var passing = []string{"", "ContainerCreating", "PodInitializing"}

func (j *Job) look(ctx context.Context) (progress, error) {
	list, err := j.cluster.Client().CoreV1().Pods(j.spec.Namespace).List(ctx, metav1.ListOptions{LabelSelector: Label + "=" + j.spec.RunID})
	if err != nil {
		return progress{}, err
	}
	p := progress{pods: make([]*Pod, j.spec.Count)}
	for i := range list.Items {
		pod := &list.Items[i]
		if ended := endOf(pod); ended != "" {
			return p, fmt.Errorf("pod %s: %s", pod.Name, ended)
		}
		if index, err := strconv.Atoi(pod.Annotations[batchv1.JobCompletionIndexAnnotation]); err == nil && index >= 0 && index < len(p.pods) {
			p.pods[index] = &Pod{cluster: j.cluster, pod: pod}
		}
		if why, stuck := waitOf(pod); why != "" && !p.stuck {
			p.waiting, p.stuck = fmt.Sprintf("pod %s is not running: %s", pod.Name, why), stuck
		}
	}
	if slices.Contains(p.pods, nil) {
		refusal := j.refusal(ctx)
		p.waiting, p.stuck = "not all of their pods were made: "+cmp.Or(refusal, "the Job's controller has not said why"), refusal != ""
	}
	return p, nil
}

func waitOf(pod *corev1.Pod) (why string, stuck bool) {
	state := stateOf(pod)
	if state.Running != nil && pod.Status.PodIP != "" {
		return "", false
	}
	if waiting := state.Waiting; waiting != nil {
		return strings.TrimSpace(waiting.Reason + " " + waiting.Message), !slices.Contains(passing, waiting.Reason)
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
	events, err := j.cluster.Client().CoreV1().Events(j.spec.Namespace).List(ctx, metav1.ListOptions{FieldSelector: "reason=FailedCreate,involvedObject.name=" + j.spec.name()})
	if err != nil || len(events.Items) == 0 {
		return ""
	}
	return events.Items[len(events.Items)-1].Message
}

// Remove deletes the Job, if it was made. Kubernetes then removes its pods.
func (j *Job) Remove(ctx context.Context) error {
	err := j.cluster.Client().BatchV1().Jobs(j.spec.Namespace).Delete(ctx, j.spec.name(), metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)})
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("removing Job %s: %w", j.spec.name(), err)
	}
	return nil
}
