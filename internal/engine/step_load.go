package engine

import (
	"context"
	"fmt"

	"github.com/midflight-dev/midflight/internal/interrupt"
	"github.com/midflight-dev/midflight/internal/plan"
	"github.com/midflight-dev/midflight/results"
)

type warmStep struct{}

func (warmStep) run(ctx context.Context, e *env, planned plan.Step) error {
	if err := e.load.Warm(ctx); err != nil {
		return err
	}
	// A first request can make a platform start pods.
	if _, err := e.settle(ctx, planned, 0); err != nil {
		return err
	}
	return e.inspectUndeclared(ctx, 0)
}

func (warmStep) problem(_ plan.Step, err error) error {
	return fmt.Errorf("the old release does not serve: %w", err)
}

type baselineStep struct{}

func (baselineStep) run(ctx context.Context, e *env, planned plan.Step) error {
	e.observer.KeepLogs()
	// The workloads behind each Service are noted now, in case it is empty when a fault needs a victim.
	for _, stream := range e.Run.Streams {
		e.rollout.behind(stream.Service)
	}
	e.Enter(results.Phase{Name: results.PhaseBaseline})
	if err := e.load.Start(ctx); err != nil {
		return err
	}
	e.loadStarted = true
	return interrupt.Sleep(ctx, planned.For)
}

// drainStep ends a load that has begun, whatever became of the steps since.
type drainStep struct{}

func (drainStep) shouldRun(_ context.Context, e *env, _ plan.Step) bool { return e.loadStarted }

func (drainStep) run(ctx context.Context, e *env, _ plan.Step) error {
	// What a cluster does once its load has gone is not judged.
	defer e.stopWatching()
	return e.load.Stop(ctx)
}

type readBackStep struct{}

func (readBackStep) run(ctx context.Context, e *env, _ plan.Step) error {
	ctx, cancel := e.withStepTimeout(ctx)
	defer cancel()
	return e.load.ReadBack(ctx)
}
