package faults

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
)

const (
	settleTimeout = 3 * time.Minute
	settleEvery   = 200 * time.Millisecond
)

// await calls check until it succeeds. When time is up, the error holds the check's last complaint.
func await(ctx context.Context, check func(context.Context) error) error {
	ctx, cancel := context.WithTimeoutCause(ctx, settleTimeout, fmt.Errorf("gave up after %s", settleTimeout))
	defer cancel()
	var last error
	for {
		err := check(ctx)
		if err == nil {
			return nil
		}
		if last == nil || ctx.Err() == nil {
			last = err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", context.Cause(ctx), last)
		case <-time.After(settleEvery):
		}
	}
}

// awaitHeartbeat waits for a kubelet to renew its lease. Until it has, a node that is Ready may still be declared lost.
func awaitHeartbeat(ctx context.Context, client kubernetes.Interface, node string) error {
	var first *metav1.MicroTime
	return await(ctx, func(ctx context.Context) error {
		lease, err := client.CoordinationV1().Leases(corev1.NamespaceNodeLease).Get(ctx, node, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if first == nil {
			first = lease.Spec.RenewTime
		}
		if first.Equal(lease.Spec.RenewTime) {
			return fmt.Errorf("the kubelet of %s has not renewed its lease", node)
		}
		return nil
	})
}

// awaitHealth waits until the nodes, and the pods of kube-system on them or on none yet, are Ready.
// A pod's status is out of date while it shows one of the dead containers.
func awaitHealth(ctx context.Context, client kubernetes.Interface, nodes, dead []string) error {
	return await(ctx, func(ctx context.Context) error {
		for _, name := range nodes {
			node, err := client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
			if err != nil {
				return err
			}
			if err := nodeHealth(node); err != nil {
				return err
			}
		}
		pods, err := client.CoreV1().Pods(metav1.NamespaceSystem).List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		for _, pod := range pods.Items {
			if on := pod.Spec.NodeName; (on == "" || slices.Contains(nodes, on)) && !leaving(&pod) && !serving(&pod, dead) {
				return fmt.Errorf("pod %s/%s is not Ready", pod.Namespace, pod.Name)
			}
		}
		return nil
	})
}

func nodeHealth(node *corev1.Node) error {
	for _, taint := range node.Spec.Taints {
		if taint.Key == corev1.TaintNodeNotReady || taint.Key == corev1.TaintNodeUnreachable ||
			(taint.Key == corev1.TaintNodeUnschedulable && !node.Spec.Unschedulable) {
			return fmt.Errorf("%s still has the taint %s", node.Name, taint.Key)
		}
	}
	for _, condition := range node.Status.Conditions {
		if condition.Type == corev1.NodeReady && condition.Status == corev1.ConditionTrue {
			return nil
		}
	}
	return fmt.Errorf("%s is not Ready", node.Name)
}

func leaving(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp != nil || pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

func serving(pod *corev1.Pod, dead []string) bool {
	for _, container := range pod.Status.ContainerStatuses {
		if _, id, _ := strings.Cut(container.ContainerID, "://"); slices.Contains(dead, id) {
			return false
		}
	}
	return slices.ContainsFunc(pod.Status.Conditions, func(condition corev1.PodCondition) bool {
		return condition.Type == corev1.PodReady && condition.Status == corev1.ConditionTrue
	})
}
