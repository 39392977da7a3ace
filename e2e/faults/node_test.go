package faults

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/e2e-framework/klient/k8s/resources"

	"github.com/midflight-dev/midflight/clusters"
	"github.com/midflight-dev/midflight/internal/faults"
)

func (s *shop) node(t *testing.T, name string) *corev1.Node {
	t.Helper()
	node := &corev1.Node{}
	must(t, s.objects.Get(t.Context(), name, "", node))
	return node
}

// silenceNode returns how often the node's web pod restarted.
func (s *shop) silenceNode(t *testing.T, kind string, v faults.Victim) int32 {
	before := restarts(s.pod(t, v.Pod))
	spec := faults.Spec{Kind: kind, Victim: faults.Victim{Node: v.Node}}
	s.under(t, spec, func(active *faults.Active, inForce time.Time) {
		wantHit(t, active, v)
		s.wantSilent(t, v, inForce)
	})
	return restarts(s.pod(t, v.Pod)) - before
}

func (s *shop) testPartitionNode(t *testing.T) {
	if restarted := s.silenceNode(t, "partition-node", s.victim(t, 1)); restarted != 0 {
		t.Errorf("the pod restarted %d times", restarted)
	}
}

func (s *shop) testStopNode(t *testing.T) {
	v := s.victim(t, 2)
	addresses := s.node(t, v.Node).Status.Addresses
	stopTrace, err := s.Trace(t.Context(), func(clusters.Connection) {})
	must(t, err)
	if restarted := s.silenceNode(t, "stop-node", v); restarted != 1 {
		t.Errorf("the pod restarted %d times", restarted)
	}
	if now := s.node(t, v.Node).Status.Addresses; !slices.Equal(now, addresses) {
		t.Errorf("the node's addresses went from %v to %v", addresses, now)
	}
	must(t, stopTrace())
}

func (s *shop) testDrainNode(t *testing.T) {
	ctx, v := t.Context(), s.victim(t, 1)
	budget := &policyv1.PodDisruptionBudget{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "web"}}
	budget.Spec.MinAvailable = new(intstr.FromInt32(2))
	budget.Spec.Selector = &metav1.LabelSelector{MatchLabels: map[string]string{"app": "web"}}
	must(t, s.objects.Create(ctx, budget))
	unprotected := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "unprotected"}}
	unprotected.Spec = corev1.PodSpec{
		NodeName: v.Node, Containers: []corev1.Container{{Name: "app", Image: image, ImagePullPolicy: corev1.PullNever}},
	}
	must(t, s.objects.Create(ctx, unprotected))
	everywhere, err := resources.New(s.RESTConfig())
	must(t, err)
	daemons := func() (uids []string) {
		var list corev1.PodList
		must(t, everywhere.List(ctx, &list, resources.WithLabelSelector("k8s-app=kube-proxy")))
		for _, pod := range list.Items {
			uids = append(uids, string(pod.UID))
		}
		return uids
	}
	daemonsBefore := daemons()

	spec := faults.Spec{Kind: "drain-node", Victim: faults.Victim{Node: v.Node}}
	s.under(t, spec, func(active *faults.Active, inForce time.Time) {
		if !slices.Contains(active.Pods, string(unprotected.UID)) || slices.Contains(active.Pods, v.UID) ||
			!strings.Contains(active.Evidence, v.Pod) {
			t.Errorf("it hit %v: %s", active.Pods, active.Evidence)
		}
		sample(t, s.web, inForce) // time for the eviction to be tried again
		if !s.node(t, v.Node).Spec.Unschedulable || s.pod(t, v.Pod).DeletionTimestamp != nil {
			t.Error("the node is not cordoned, or the budget was not honoured")
		}
		must(t, s.objects.Delete(ctx, budget))
		eventually(t, func() error {
			pods := s.pods(t)
			isElsewhere := func(pod corev1.Pod) bool { return pod.Spec.NodeName != s.Nodes()[2] }
			if len(pods) != 2 || slices.ContainsFunc(pods, isElsewhere) {
				return fmt.Errorf("the pods have not moved:%s", s.state(ctx))
			}
			later := active.LateEvictions()
			if !slices.ContainsFunc(later, func(e faults.Eviction) bool { return e.UID == v.UID }) {
				return fmt.Errorf("the later evictions are %v", later)
			}
			return nil
		})
	})
	if s.node(t, v.Node).Spec.Unschedulable || !slices.Equal(daemons(), daemonsBefore) {
		t.Error("the node is still cordoned, or a DaemonSet's pod was evicted")
	}
}
