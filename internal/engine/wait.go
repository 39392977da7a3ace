package engine

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/midflight-dev/midflight/internal/deploy"
	"github.com/midflight-dev/midflight/internal/interrupt"
	"github.com/midflight-dev/midflight/internal/plan"
)

var errOutOfTime = errors.New("out of time")

// settle waits until the cluster has been converged for a time, with no fault in force in any of it.
// It returns when that time began.
func (e *env) settle(ctx context.Context, planned plan.Step, still time.Duration) (at time.Duration, err error) {
	faults := e.hop.faults
	err = e.unlessStuck(ctx, planned, func(ctx context.Context) error {
		for {
			if err := faults.awaitLifted(ctx); err != nil {
				return err
			}
			fired := faults.count()
			settledAt, err := e.observer.Converge(ctx, still)
			if err != nil || faults.count() == fired {
				at = settledAt
				return err
			}
		}
	})
	return at, err
}

// unlessStuck runs work until it ends, the rollout is certainly stuck, or the step's time is up.
func (e *env) unlessStuck(ctx context.Context, planned plan.Step, work func(context.Context) error) error {
	timing, faults := e.plan.Leg.Timing, e.hop.faults
	limit := timing.Timeout + planned.For + e.plan.Stops[planned.Stop].FaultTime()
	ctx, stopTimer := context.WithTimeoutCause(ctx, limit, errOutOfTime)
	defer stopTimer()
	ctx, cancel := context.WithCancelCause(ctx)
	var watcher sync.WaitGroup
	defer watcher.Wait()
	defer cancel(nil)
	watcher.Go(func() {
		// A rollout that stands still under a fault may move again once that is lifted.
		for faults.awaitLifted(ctx) == nil && ctx.Err() == nil {
			fired := faults.count()
			if stuck := e.observer.AwaitStuck(ctx, timing.StuckAfter); stuck != nil && faults.count() == fired {
				cancel(stuck)
			}
		}
	})
	err := work(ctx)
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if errors.Is(err, errOutOfTime) || errors.Is(err, deploy.ErrTimedOut) {
		why := e.observer.WhyLate(min(timing.StuckAfter, timing.Timeout/2))
		return fmt.Errorf("not done after %s (timing.timeout): %w", timing.Timeout, why)
	}
	return err
}

// awaitRequests waits until every request that was due before a time has ended.
func (e *env) awaitRequests(ctx context.Context, dueBefore time.Duration) error {
	return interrupt.Until(ctx, 10*time.Millisecond, func() bool { return !e.load.Pending(dueBefore) })
}

// awaitQuiet keeps the load on until no request has failed for a time, or its patience is over.
func (e *env) awaitQuiet(ctx context.Context, quiet, patience time.Duration) error {
	deadline := e.Now() + patience
	return interrupt.Until(ctx, 100*time.Millisecond, func() bool {
		return e.Now() >= deadline || e.Now()-e.load.Progress().LastFailure >= quiet
	})
}
