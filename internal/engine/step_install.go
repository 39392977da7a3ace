package engine

import (
	"context"
	"time"

	"github.com/midflight-dev/midflight/internal/deploy"
	"github.com/midflight-dev/midflight/internal/helmvalues"
	"github.com/midflight-dev/midflight/internal/plan"
	"github.com/midflight-dev/midflight/results"
)

type installStep struct{}

func (installStep) run(ctx context.Context, e *env, planned plan.Step) error {
	release := e.plan.Of(planned)
	if release == e.plan {
		e.Event(results.Event{Rendered: &results.Rendered{
			HelmRelease: e.plan.Namespace + "/" + e.plan.Release, Workloads: e.plan.ChartWorkloads(),
			ByCommand: e.plan.Leg.ByCommand(),
		}})
	}
	return e.unlessStuck(ctx, planned, func(ctx context.Context) error {
		_, err := e.callDeployer(ctx, e.applyStop(release, planned.Stop))
		return err
	})
}

// awaitStep lets one release converge before the next one moves.
type awaitStep struct{}

func (awaitStep) run(ctx context.Context, e *env, planned plan.Step) error {
	if err := e.followCustom(ctx, e.plan.Of(planned), planned.Stop); err != nil {
		return err
	}
	// A controller needs a moment to notice what was applied.
	_, err := e.settle(ctx, planned, time.Second)
	return err
}

// deployCall is one action of the deployer's, which can be made again.
type deployCall func(context.Context) (deploy.Applied, error)

func (e *env) applyStop(release *plan.Plan, stop int) deployCall {
	return func(ctx context.Context) (deploy.Applied, error) {
		if err := e.provideKinds(ctx, release, stop); err != nil {
			return deploy.Applied{}, err
		}
		return e.deployers[release].Apply(ctx, versionAt(release, stop))
	}
}

func versionAt(release *plan.Plan, index int) deploy.Version {
	stop := release.Stops[index]
	version := deploy.Version{Chart: stop.Chart, Values: stop.Values, Command: stop.Command, Dir: stop.Dir}
	if len(stop.Patches) > 0 {
		version.PostRender = stop.Patches.ApplyToManifests
	}
	return version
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
	for _, release := range e.plan.Releases() {
		for _, stop := range release.Stops {
			values = append(values, stop.Values)
		}
	}
	return applied, e.Secrets.ErrorAbout(err, values...)
}
