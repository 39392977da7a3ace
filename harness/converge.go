package harness

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/midflight-dev/midflight/internal/deploy"
	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/scenarios"
)

var errOutOfTime = errors.New("out of time")

// converge ends the install, or a hop.
func (r *runner) converge(ctx context.Context, step scenarios.Step) error {
	if err := r.settle(ctx, step, step.For); err != nil || step.Stop == 0 {
		return err
	}
	r.chaos.close()
	r.recorder.Event(results.Event{At: r.settledAt, Roll: &results.Roll{Release: step.Stop, Converged: true}})
	// The load stays on while requests are still failing after a fault, for as long as that may take to heal.
	if r.chaos.count() > 0 {
		if err := r.awaitQuiet(ctx, step.For, recoveryTime(r.plan.Stops[step.Stop].Hop)); err != nil {
			return err
		}
	}
	return r.inspectUnasked(ctx, step.Stop)
}

// inspectUnasked checks the CRDs and claims of a run whose plan has no step for stored state.
func (r *runner) inspectUnasked(ctx context.Context, stop int) error {
	if r.leg.State.Declared() {
		return nil
	}
	return r.inspect(ctx, stop)
}

// settle waits until the cluster has been converged for a time, with no fault in force in any of it.
func (r *runner) settle(ctx context.Context, step scenarios.Step, still time.Duration) error {
	return r.unlessStuck(ctx, step, func(ctx context.Context) (err error) {
		for disturbed := true; disturbed && err == nil; {
			if err = r.chaos.awaitLifted(ctx); err == nil {
				fired := r.chaos.count()
				r.settledAt, err = r.observer.Converge(ctx, still)
				disturbed = r.chaos.count() != fired
			}
		}
		return err
	})
}

// unlessStuck runs work until it ends, the rollout is certainly stuck, or the step's time is up.
func (r *runner) unlessStuck(ctx context.Context, step scenarios.Step, work func(context.Context) error) error {
	timing := r.leg.Timing
	timed, stopTimer := context.WithTimeoutCause(ctx, timing.Timeout+step.For+faultTime(r.plan.Stops[step.Stop].Hop), errOutOfTime)
	defer stopTimer()
	watched, cancel := context.WithCancelCause(timed)
	var watcher sync.WaitGroup
	defer watcher.Wait()
	defer cancel(nil)
	watcher.Go(func() {
		// A rollout that stands still under a fault may move again once that is lifted.
		for r.chaos.awaitLifted(watched) == nil && watched.Err() == nil {
			fired := r.chaos.count()
			if stuck := r.observer.AwaitStuck(watched, timing.StuckAfter); stuck != nil && r.chaos.count() == fired {
				cancel(stuck)
			}
		}
	})
	err := work(watched)
	if err != nil && watched.Err() != nil {
		err = context.Cause(watched)
	}
	if errors.Is(err, errOutOfTime) || errors.Is(err, deploy.ErrTimedOut) {
		return fmt.Errorf("not done after %s (timing.timeout): %w", timing.Timeout, r.observer.WhyLate(min(timing.StuckAfter, timing.Timeout/2)))
	}
	return err
}
