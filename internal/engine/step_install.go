package engine

import (
	"context"

	"github.com/midflight-dev/midflight/internal/deploy"
	"github.com/midflight-dev/midflight/internal/plan"
	"github.com/midflight-dev/midflight/results"
)

type installStep struct{}

func (installStep) run(ctx context.Context, e *env, planned plan.Step) error {
	e.Event(results.Event{Rendered: &results.Rendered{
		HelmRelease: e.plan.Namespace + "/" + e.plan.Release, Workloads: e.plan.ChartWorkloads(),
	}})
	return e.unlessStuck(ctx, planned, func(ctx context.Context) error {
		applied, err := e.deployer.Apply(ctx, e.versionAt(planned.Stop))
		e.recordHooks(applied)
		return err
	})
}

func (e *env) versionAt(stop int) deploy.Version {
	return deploy.Version{Chart: e.plan.Stops[stop].Chart, Values: e.plan.Stops[stop].Values}
}

func (e *env) recordHooks(applied deploy.Applied) {
	for _, hook := range applied.Hooks {
		record := results.Hook{
			Name: hook.Name, Kind: hook.Kind, Events: hook.Events, Outcome: hook.Outcome,
			From: hook.Started.Sub(e.Start()), To: e.Now(),
		}
		if !hook.Ended.IsZero() {
			record.To = hook.Ended.Sub(e.Start())
		}
		e.Event(results.Event{Hook: &record})
	}
}
