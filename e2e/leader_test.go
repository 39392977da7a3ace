package e2e

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/e2e-framework/klient/k8s"
	"sigs.k8s.io/e2e-framework/klient/k8s/resources"
	"sigs.k8s.io/e2e-framework/klient/wait"
	"sigs.k8s.io/e2e-framework/klient/wait/conditions"
	"sigs.k8s.io/e2e-framework/pkg/envconf"

	"github.com/midflight-dev/midflight/harness"
	"github.com/midflight-dev/midflight/internal/interrupt"
	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/scenarios"
)

// leaseSeconds is several times the leg's settle.
const leaseSeconds = 10

// playOperator holds a lease for as long as the old operator's pod lasts. It then waits that lease out, as the new pod
// would, takes it and rolls the web pods.
func playOperator(ctx context.Context, objects *resources.Resources, namespace string) error {
	eachSecond := []wait.Option{wait.WithContext(ctx), wait.WithInterval(time.Second)}
	var pods corev1.PodList
	until, ofOperator := conditions.New(objects.WithNamespace(namespace)), resources.WithLabelSelector("app=operator")
	if err := wait.For(until.ResourceListN(&pods, 1, ofOperator), eachSecond...); err != nil {
		return err
	}
	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "operator"}}
	lease.Spec = coordinationv1.LeaseSpec{HolderIdentity: new("old"), LeaseDurationSeconds: new(int32(leaseSeconds))}
	if err := objects.Create(ctx, lease); err != nil {
		return err
	}
	renewUntilGone := func(ctx context.Context) (bool, error) {
		leader := &pods.Items[0]
		if gone, err := until.ResourceDeleted(leader)(ctx); gone || err != nil || leader.DeletionTimestamp != nil {
			return gone, err
		}
		lease.Spec.RenewTime = new(metav1.NowMicro())
		return false, objects.Update(ctx, lease)
	}
	if err := errors.Join(wait.For(renewUntilGone, eachSecond...),
		interrupt.Sleep(ctx, leaseSeconds*time.Second)); err != nil {
		return err
	}
	lease.Spec.HolderIdentity = new("new")
	web := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "web"}}
	roll := []byte(`{"spec": {"template": {"metadata": {"annotations": {"operator": "new"}}}}}`)
	return errors.Join(
		objects.Update(ctx, lease), objects.Patch(ctx, web, k8s.Patch{PatchType: types.MergePatchType, Data: roll}))
}

func TestARolloutThatANewLeaderBeginsIsJudged(t *testing.T) {
	notWhenShort(t)
	flags := scenarios.Flags{Legs: []string{"late-leader"}, Namespace: envconf.RandomName("leader", 16)}
	legs, err := scenarios.Load("testdata/edges/edges.yaml", flags)
	must(t, err)
	cluster := borrow(t.Context(), t, legs[0])
	objects, err := resources.New(cluster.RESTConfig())
	must(t, err)

	ctx, cancel := context.WithCancel(t.Context())
	var operator sync.WaitGroup
	defer operator.Wait()
	defer cancel()
	operator.Go(func() {
		if err := playOperator(ctx, objects, flags.Namespace); err != nil {
			t.Errorf("the operator did not get to its rollout: %v", err)
		}
	})
	outcome := harness.TestLeg(t, legs[0], harness.Options{Out: runDir(t), Cluster: cluster})
	wantVerdict(t, outcome, results.Fail)
	if got := mainIncident(outcome.Result); !strings.HasPrefix(got.Pod, "web-") || got.Phase != results.PhaseUpgrade {
		t.Errorf("the main incident is not of the web pods' roll: %+v", got)
	}
}
