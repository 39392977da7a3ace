package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/midflight-dev/midflight/internal/plan"
	"github.com/midflight-dev/midflight/results"
)

// longestRelapse is how long the load stays on after a rollback while requests are still failing.
const longestRelapse = time.Minute

var errRollbackTooSlow = errors.New("it did not finish within timing.timeout")

// recoverStep undoes the last upgrade under the load, if the run has failed.
type recoverStep struct{}

func (recoverStep) shouldRun(ctx context.Context, e *env, _ plan.Step) bool {
	return e.hop.deployedTo == e.plan.LastDeployed() && ctx.Err() == nil && e.Err() == nil
}

func (recoverStep) run(ctx context.Context, e *env, planned plan.Step) error {
	breached, err := e.checkBreachNow(ctx)
	if err != nil || !breached {
		return err
	}
	// This rollback is in no plan, so it is numbered one past the last stop.
	back := planned.Stop + 1
	e.Enter(results.Phase{Name: results.PhaseRollback, Hop: back})
	e.Event(results.Event{Roll: &results.Roll{Release: back, Automatic: true}})
	// Nothing watches for a stuck rollout here, since that may be the very thing that is being undone.
	ctx, cancel := context.WithTimeoutCause(ctx, e.plan.Leg.Timing.Timeout, errRollbackTooSlow)
	defer cancel()
	failures := []error{resumeStep{}.run(ctx, e, planned)}
	for _, release := range slices.Backward(e.hop.moved) {
		_, err := e.callDeployer(ctx, e.rollBack(release))
		failures = append(failures, err)
	}
	if err := errors.Join(failures...); err != nil {
		return err
	}
	settledAt, err := e.observer.Converge(ctx, planned.For)
	if err != nil {
		return err
	}
	e.Event(results.Event{At: settledAt, Roll: &results.Roll{Release: back, Converged: true}})
	return e.awaitQuiet(ctx, planned.For, longestRelapse)
}

func (recoverStep) problem(planned plan.Step, err error) error {
	return fmt.Errorf("%s: %w", planned.Title, err)
}
