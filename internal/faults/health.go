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

	"github.com/midflight-dev/midflight/internal/interrupt"
)

const (
	recoveryTimeout = 3 * time.Minute
)

// awaitHeartbeat waits for a kubelet to renew its lease. Until then, a Ready node may still be declared lost.
func awaitHeartbeat(ctx context.Context, client kubernetes.Interface, node string) error {
	var first *metav1.MicroTime
	return interrupt.Poll(ctx, recoveryTimeout, func(ctx context.Context) error {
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
// A pod whose status still shows one of the killed containers, given by ID, does not count as Ready.
func awaitHealth(ctx context.Context, client kubernetes.Interface, nodes, killed []string) error {
	return interrupt.Poll(ctx, recoveryTimeout, func(ctx context.Context) error {
		for _, name := range nodes {
			if err := checkNode(ctx, client, name); err != nil {
				return err
			}
		}
		return checkSystemPods(ctx, client, nodes, killed)
	})
}

func checkSystemPods(ctx context.Context, client kubernetes.Interface, nodes, killed []string) error {
	pods, err := client.CoreV1().Pods(metav1.NamespaceSystem).List(ctx, metav1.ListOptions{})
	if err != nil {
		return fmt.Errorf("listing the pods of %s: %w", metav1.NamespaceSystem, err)
	}
	for _, pod := range pods.Items {
		affected := pod.Spec.NodeName == "" || slices.Contains(nodes, pod.Spec.NodeName)
		if affected && !isLeaving(&pod) && !isReady(&pod, killed) {
			return fmt.Errorf("pod %s/%s is not Ready", pod.Namespace, pod.Name)
		}
	}
	return nil
}

func checkNode(ctx context.Context, client kubernetes.Interface, name string) error {
	node, err := client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return fmt.Errorf("reading node %s: %w", name, err)
	}
	for _, taint := range node.Spec.Taints {
		if taint.Key == corev1.TaintNodeNotReady || taint.Key == corev1.TaintNodeUnreachable ||
			(taint.Key == corev1.TaintNodeUnschedulable && !node.Spec.Unschedulable) {
			return fmt.Errorf("node %s still has the taint %s", node.Name, taint.Key)
		}
	}
	for _, condition := range node.Status.Conditions {
		if condition.Type == corev1.NodeReady && condition.Status == corev1.ConditionTrue {
			return nil
		}
	}
	return fmt.Errorf("node %s is not Ready", node.Name)
}

func isLeaving(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp != nil || pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

func isReady(pod *corev1.Pod, killed []string) bool {
	for _, container := range pod.Status.ContainerStatuses {
		_, id, _ := strings.Cut(container.ContainerID, "://")
		if slices.Contains(killed, id) {
			return false
		}
	}
	return slices.ContainsFunc(pod.Status.Conditions, func(condition corev1.PodCondition) bool {
		return condition.Type == corev1.PodReady && condition.Status == corev1.ConditionTrue
	})
}
