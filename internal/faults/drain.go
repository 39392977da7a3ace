package faults

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/midflight-dev/midflight/clusters"
)

func init() {
	register("drain-node", injector{inject: drainNode, needs: []string{"client"}})
}

const (
	evictEvery   = time.Second
	evictTimeout = 10 * time.Second
)

// errLeft means that a pod went for some other reason before it could be evicted.
var errLeft = errors.New("the pod has left")

func drainNode(ctx context.Context, c *clusters.Cluster, spec Spec, a *Active) error {
	client, name := c.Client(), spec.Victim.Node
	if cordoned, err := isCordoned(ctx, client, name); err != nil {
		return err
	} else if cordoned {
		return fmt.Errorf("%s is cordoned already", name)
	}
	if err := a.onUndo(ctx, c, "uncordon", name); err != nil {
		return err
	}
	a.settle = func(ctx context.Context) error { return awaitHealth(ctx, client, c.Nodes(), nil) }
	return a.drain(ctx, client, name)
}

func isCordoned(ctx context.Context, client kubernetes.Interface, name string) (bool, error) {
	node, err := client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	return err == nil && node.Spec.Unschedulable, err
}

func (a *Active) drain(ctx context.Context, client kubernetes.Interface, node string) error {
	a.Began = time.Now()
	if _, err := client.CoreV1().Nodes().Patch(ctx, node, types.MergePatchType, []byte(`{"spec": {"unschedulable": true}}`), metav1.PatchOptions{}); err != nil {
		return err
	}
	list, err := client.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("spec.nodeName", node).String()})
	if err != nil {
		return err
	}
	var pods, blocked []Victim
	for _, pod := range list.Items {
		if evictable(&pod) {
			pods = append(pods, Victim{Namespace: pod.Namespace, Pod: pod.Name, UID: string(pod.UID)})
		}
	}
	var blockedNames []string
	for i, err := range each(pods, func(_ int, pod Victim) error { return evict(ctx, client, pod) }) {
		switch pod := pods[i]; {
		case err == nil:
			a.Pods = append(a.Pods, pod.UID)
		case isBlocked(err):
			blocked, blockedNames = append(blocked, pod), append(blockedNames, pod.name())
		case !errors.Is(err, errLeft):
			return fmt.Errorf("evicting pod %s: %w", pod.name(), err)
		}
	}
	if cordoned, err := isCordoned(ctx, client, node); err != nil {
		return err
	} else if !cordoned {
		return fmt.Errorf("%s is not cordoned", node)
	}
	a.Evidence = fmt.Sprintf("The API server showed %s as cordoned and %s as leaving", node, counted(len(a.Pods), "evicted pod"))
	if len(blocked) > 0 {
		a.Evidence += "; a disruption budget blocked the eviction of " + strings.Join(blockedNames, ", ")
		a.keepEvicting(client, blocked)
	}
	a.Evidence += "."
	return nil
}

// evictable leaves out what kubectl drain does, and pods on their way out, whose end is not the drain's doing.
func evictable(pod *corev1.Pod) bool {
	_, static := pod.Annotations[corev1.MirrorPodAnnotationKey]
	owner := metav1.GetControllerOf(pod)
	return !static && !leaving(pod) && (owner == nil || owner.Kind != "DaemonSet")
}

// isBlocked includes the answer for a pod that has two budgets, which can never be evicted.
func isBlocked(err error) bool {
	return apierrors.IsTooManyRequests(err) || strings.Contains(err.Error(), "more than one PodDisruptionBudget")
}

// evict succeeds only if the pod was staying before and is leaving after.
func evict(ctx context.Context, client kubernetes.Interface, pod Victim) error {
	if state, err := departure(ctx, client, pod); err != nil {
		return err
	} else if state != "" {
		return errLeft
	}
	// The typed client would obey a refusal's Retry-After, 10 s at a time.
	err := client.CoreV1().RESTClient().Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Pod).SubResource("eviction").MaxRetries(0).
		Body(&policyv1.Eviction{
			ObjectMeta:    metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Pod},
			DeleteOptions: metav1.NewPreconditionDeleteOptions(pod.UID),
		}).Do(ctx).Error()
	if apierrors.IsNotFound(err) {
		return errLeft
	}
	if err != nil {
		return err
	}
	state, err := departure(ctx, client, pod)
	if err == nil && state == "" {
		return errors.New("it is not terminating after its eviction")
	}
	return err
}

// keepEvicting tries the pods again until Undo, which lets a request under way finish so that Later misses none.
func (a *Active) keepEvicting(client kubernetes.Interface, pods []Victim) {
	stop, done := make(chan struct{}), make(chan struct{})
	a.lifts = append(a.lifts, func() error {
		close(stop)
		<-done
		return nil
	})
	go func() {
		defer close(done)
		for len(pods) > 0 {
			select {
			case <-stop:
				return
			case <-time.After(evictEvery):
			}
			ctx, cancel := context.WithTimeout(context.Background(), evictTimeout)
			pods = slices.DeleteFunc(pods, func(pod Victim) bool {
				at := time.Now()
				err := evict(ctx, client, pod)
				if err == nil {
					a.mu.Lock()
					defer a.mu.Unlock()
					a.later = append(a.later, Eviction{pod.UID, at})
				}
				return err == nil || errors.Is(err, errLeft)
			})
			cancel()
		}
	}()
}
