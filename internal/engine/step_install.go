package engine

import (
	"context"

	"github.com/midflight-dev/midflight/internal/deploy"
	"github.com/midflight-dev/midflight/internal/helmvalues"
	"github.com/midflight-dev/midflight/internal/plan"
	"github.com/midflight-dev/midflight/results"
)

type installStep struct{}

func (installStep) run(ctx context.Context, e *env, planned plan.Step) error {
	e.Event(results.Event{Rendered: &results.Rendered{
		HelmRelease: e.plan.Namespace + "/" + e.plan.Release, Workloads: e.plan.ChartWorkloads(),
	}})
	return e.unlessStuck(ctx, planned, func(ctx context.Context) error {
		_, err := e.callDeployer(ctx, e.applyStop(planned.Stop))
		return err
	})
}

// deployCall is one action of the deployer's, which can be made again.
type deployCall func(context.Context) (deploy.Applied, error)

func (e *env) applyStop(stop int) deployCall {
	return func(ctx context.Context) (deploy.Applied, error) { return e.deployer.Apply(ctx, e.versionAt(stop)) }
}

func (e *env) versionAt(stop int) deploy.Version {
	return deploy.Version{Chart: e.plan.Stops[stop].Chart, Values: e.plan.Stops[stop].Values}
}

// callDeployer records the hooks that ran. It masks the values in an error, which may quote a whole pod template.
func (e *env) callDeployer(ctx context.Context, call deployCall) (deploy.Applied, error) {
	applied, err := call(ctx)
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
	var values []helmvalues.Values
	for _, stop := range e.plan.Stops {
		values = append(values, stop.Values)
	}
	return applied, e.Secrets.ErrorAbout(err, values...)
}
