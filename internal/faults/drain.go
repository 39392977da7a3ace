package faults

import (
	"context"
	"errors"
	"fmt"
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
	evictInterval = time.Second
	evictTimeout  = 10 * time.Second
)

// errPodLeft means that a pod went for some other reason before it could be evicted.
var errPodLeft = errors.New("the pod has left")

// drainNode cordons the node and asks once to evict each pod. Evictions that are blocked are retried until Undo.
// kubectl's drain package cannot do this: it reports no time at which an eviction was accepted, sends no UID
// precondition, and waits out each refusal's Retry-After.
func drainNode(ctx context.Context, c *clusters.Cluster, spec Spec, a *Active) error {
	client, node := c.Client(), spec.Victim.Node
	cordoned, err := isCordoned(ctx, client, node)
	if err != nil {
		return err
	}
	if cordoned {
		return fmt.Errorf("node %s is cordoned already; let the earlier drain end first", node)
	}
	if err := a.kubectlOnUndo(ctx, c, "uncordon", node); err != nil {
		return err
	}
	a.awaitRecovery = func(ctx context.Context) error { return awaitHealth(ctx, client, c.Nodes(), nil) }
	a.Began = time.Now()
	cordon := []byte(`{"spec": {"unschedulable": true}}`)
	_, err = client.CoreV1().Nodes().Patch(ctx, node, types.MergePatchType, cordon, metav1.PatchOptions{})
	if err != nil {
		return fmt.Errorf("cordoning node %s: %w", node, err)
	}
	blocked, err := a.evictAll(ctx, client, node)
	if err != nil {
		return err
	}
	cordoned, err = isCordoned(ctx, client, node)
	if err != nil {
		return err
	}
	if !cordoned {
		return fmt.Errorf("node %s was uncordoned during its drain", node)
	}
	a.Evidence = drainEvidence(node, len(a.Pods), blocked)
	a.keepEvicting(client, blocked)
	return nil
}

func drainEvidence(node string, evicted int, blocked []Victim) string {
	text := fmt.Sprintf("The API server showed %s as cordoned and %s as leaving", node, plural(evicted, "evicted pod"))
	if len(blocked) == 0 {
		return text + "."
	}
	var names []string
	for _, pod := range blocked {
		names = append(names, pod.name())
	}
	return text + "; a disruption budget blocked the eviction of " + strings.Join(names, ", ") + "."
}

func isCordoned(ctx context.Context, client kubernetes.Interface, name string) (bool, error) {
	node, err := client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return false, fmt.Errorf("reading node %s: %w", name, err)
	}
	return node.Spec.Unschedulable, nil
}

// evictAll adds the pods that it evicts to a.Pods, and returns those that a disruption budget protects.
func (a *Active) evictAll(ctx context.Context, client kubernetes.Interface, node string) (blocked []Victim, err error) {
	onNode := metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("spec.nodeName", node).String()}
	list, err := client.CoreV1().Pods("").List(ctx, onNode)
	if err != nil {
		return nil, fmt.Errorf("listing the pods of node %s: %w", node, err)
	}
	var pods []Victim
	for _, pod := range list.Items {
		if isEvictable(&pod) {
			pods = append(pods, Victim{Namespace: pod.Namespace, Pod: pod.Name, UID: string(pod.UID)})
		}
	}
	errs := inParallel(pods, func(_ int, pod Victim) error { return evict(ctx, client, pod) })
	for i, err := range errs {
		switch {
		case err == nil:
			a.Pods = append(a.Pods, pods[i].UID)
		case isBlocked(err):
			blocked = append(blocked, pods[i])
		case !errors.Is(err, errPodLeft):
			return nil, fmt.Errorf("evicting pod %s: %w", pods[i].name(), err)
		}
	}
	return blocked, nil
}

// isEvictable skips static pods and those of DaemonSets, as kubectl drain does. It also skips pods that are
// leaving already, so that the drain is not blamed for their end.
func isEvictable(pod *corev1.Pod) bool {
	_, static := pod.Annotations[corev1.MirrorPodAnnotationKey]
	owner := metav1.GetControllerOf(pod)
	return !static && !isLeaving(pod) && (owner == nil || owner.Kind != "DaemonSet")
}

// isBlocked reports whether a disruption budget refused an eviction. A pod with two budgets can never be evicted,
// and the API server gives that refusal only as the text of an internal error.
func isBlocked(err error) bool {
	return apierrors.IsTooManyRequests(err) || strings.Contains(err.Error(), "more than one PodDisruptionBudget")
}

// evict succeeds only if the pod was staying before and is leaving after.
func evict(ctx context.Context, client kubernetes.Interface, pod Victim) error {
	state, err := presenceOf(ctx, client, pod)
	if err != nil {
		return err
	}
	if state != staying {
		return errPodLeft
	}
	// The typed client would obey a refusal's Retry-After, 10 s at a time.
	err = client.CoreV1().RESTClient().Post().MaxRetries(0).
		Namespace(pod.Namespace).Resource("pods").Name(pod.Pod).SubResource("eviction").
		Body(&policyv1.Eviction{
			ObjectMeta:    metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Pod},
			DeleteOptions: metav1.NewPreconditionDeleteOptions(pod.UID),
		}).Do(ctx).Error()
	if apierrors.IsNotFound(err) {
		return errPodLeft
	}
	if err != nil {
		return err
	}
	state, err = presenceOf(ctx, client, pod)
	if err == nil && state == staying {
		return errors.New("it is not terminating after its eviction")
	}
	return err
}

// keepEvicting retries the pods until Undo. Undo waits for a request under way, so that LateEvictions misses none.
func (a *Active) keepEvicting(client kubernetes.Interface, pods []Victim) {
	stop, done := make(chan struct{}), make(chan struct{})
	a.undoSteps = append(a.undoSteps, func() error {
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
			case <-time.After(evictInterval):
			}
			pods = a.retryEvictions(client, pods)
		}
	}()
}

// retryEvictions asks once more to evict each pod, and returns those that remain.
func (a *Active) retryEvictions(client kubernetes.Interface, pods []Victim) (remaining []Victim) {
	ctx, cancel := context.WithTimeout(context.Background(), evictTimeout)
	defer cancel()
	for _, pod := range pods {
		at := time.Now()
		err := evict(ctx, client, pod)
		if err == nil {
			a.evictionsMu.Lock()
			a.lateEvictions = append(a.lateEvictions, Eviction{UID: pod.UID, At: at})
			a.evictionsMu.Unlock()
		} else if !errors.Is(err, errPodLeft) {
			remaining = append(remaining, pod)
		}
	}
	return remaining
}
