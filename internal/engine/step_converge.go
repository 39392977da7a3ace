package engine

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/midflight-dev/midflight/internal/plan"
	"github.com/midflight-dev/midflight/results"
)

// convergeStep ends the install, or a hop.
type convergeStep struct{}

func (convergeStep) run(ctx context.Context, e *env, planned plan.Step) (err error) {
	for _, release := range e.plan.Releases() {
		if err := e.followCustom(ctx, release, planned.Stop); err != nil {
			return err
		}
	}
	e.hop.settledAt, err = e.settle(ctx, planned, planned.For)
	if err != nil || planned.Stop == 0 {
		return err
	}
	e.hop.faults.close()
	e.Event(results.Event{At: e.hop.settledAt, Roll: &results.Roll{Release: planned.Stop, Converged: true}})
	if planned.Stop == e.plan.LastDeployed() {
		for _, custom := range e.observer.NeverHealthy() {
			e.NotTested(custom.Object, "it was never healthy on this cluster, and "+custom.Reason)
		}
	}
	// The load stays on while requests are still failing after a fault, for as long as that may take to heal.
	if e.hop.faults.count() > 0 {
		var longestRecovery time.Duration
		for _, fault := range e.plan.Stops[planned.Stop].Hop.Faults {
			longestRecovery = max(longestRecovery, fault.Budget.Recovery)
		}
		if err := e.awaitQuiet(ctx, planned.For, longestRecovery); err != nil {
			return err
		}
	}
	return e.inspectUndeclared(ctx, planned.Stop)
}

func (e *env) followCustom(ctx context.Context, release *plan.Plan, stop int) error {
	var objects []*unstructured.Unstructured
	for _, object := range release.Stops[stop].Rendered {
		objects = append(objects, plan.InNamespace(object.Unstructured, release.Namespace))
	}
	ctx, cancel := e.withStepTimeout(ctx)
	defer cancel()
	return e.observer.FollowCustom(ctx, objects)
}
