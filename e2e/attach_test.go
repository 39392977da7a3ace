package e2e

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/midflight-dev/midflight/clusters"
	"github.com/midflight-dev/midflight/harness"
	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/scenarios"
)

func soundLeg(t *testing.T, flags scenarios.Flags) *scenarios.Leg {
	flags.Legs = []string{"sound"}
	legs, err := scenarios.Load("builtin:reference", flags)
	if err != nil {
		t.Fatal(err)
	}
	return legs[0]
}

func TestAnAttachedClusterIsGuarded(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	cluster, err := clusters.Attach(ctx, borrow(ctx, t, soundLeg(t, scenarios.Flags{})).Kubeconfig())
	if err != nil {
		t.Fatal(err)
	}
	// run returns the error, or else the verdict with its reasons and what was not tested.
	run := func(leg *scenarios.Leg, options harness.Options) string {
		options.Cluster, options.Out = cluster, runDir(t)
		outcome, err := harness.Run(ctx, leg, options)
		if err != nil {
			return err.Error()
		}
		return fmt.Sprint(outcome.Result.Verdict, outcome.Result.Reasons, outcome.Result.NotTested)
	}
	kept := soundLeg(t, scenarios.Flags{Namespace: fmt.Sprint("kept-", time.Now().UnixNano())})
	defer func() {
		// The cluster goes soon anyway.
		_ = cluster.Client().CoreV1().Namespaces().Delete(context.WithoutCancel(ctx), kept.Namespace, metav1.DeleteOptions{})
	}()
	another := soundLeg(t, scenarios.Flags{})
	another.Cluster.Kubernetes = "1.20.0"
	for _, c := range []struct{ got, want string }{
		{run(soundLeg(t, scenarios.Flags{Faults: []string{"kill-pod@half-rolled"}}), harness.Options{}), "--allow-faults"},
		{run(another, harness.Options{}), "the leg is for Kubernetes 1.20.0"},
		{run(kept, harness.Options{Keep: true}), "pass[] [{Service/web the load went from outside to a stand-in"},
		{run(kept, harness.Options{}), "exists and this run did not make it"},
		{run(kept, harness.Options{ExistingNamespace: true}), "this run did not install it"},
	} {
		if !strings.Contains(c.got, c.want) {
			t.Errorf("got %s, want %s", c.got, c.want)
		}
	}
	web, err := cluster.Client().AppsV1().Deployments(kept.Namespace).Get(ctx, "web", metav1.GetOptions{})
	if err != nil || web.Status.ReadyReplicas != 2 {
		t.Errorf("the release that was kept did not outlast the runs that were refused: %v", err)
	}
}

// hurried is a test whose deadline is near, and that notes its failure in place of failing.
type hurried struct {
	*testing.T
	deadline time.Time
	failure  string
}

func (h *hurried) Deadline() (time.Time, bool)            { return h.deadline, true }
func (h *hurried) Fatal(args ...any)                      { h.failure += fmt.Sprint(args...) }
func (h *hurried) Run(_ string, test func(*hurried)) bool { test(h); return h.failure == "" }

func TestADeadlineLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	cluster, out := borrow(t.Context(), t, soundLeg(t, scenarios.Flags{})), runDir(t)
	test := &hurried{T: t, deadline: time.Now().Add(40 * time.Second)}
	flags := scenarios.Flags{Legs: []string{"sound"}, Soak: time.Hour}
	harness.Test(test, "builtin:reference", flags, harness.Options{Cluster: cluster, Out: out})
	dir, err := results.Open(out + "/sound")
	if err != nil || dir.Damage != nil || !strings.Contains(test.failure, "deadline is near") ||
		!strings.Contains(test.failure, "the verdict is inconclusive") {
		t.Fatalf("it failed with %q, and left %v", test.failure, err)
	}
	own := metav1.ListOptions{LabelSelector: "midflight.dev/run=" + dir.Run.ID}
	if left, err := cluster.Client().CoreV1().Namespaces().List(t.Context(), own); err != nil || len(left.Items) > 0 {
		t.Errorf("its namespace is left: %v", err)
	}
}
