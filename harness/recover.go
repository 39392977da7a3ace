package harness

import (
	"context"
	"errors"
	"time"

	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/scenarios"
)

// longestRelapse is how long the load stays on after a rollback while requests are still failing.
const longestRelapse = time.Minute

// rollBack undoes the last hop under the load, if the run has failed.
func (r *runner) rollBack(ctx context.Context, step scenarios.Step) error {
	if err := r.awaitOnDisk(ctx); err != nil || !r.findBreach() {
		return err
	}
	back := step.Stop + 1
	r.phase(results.Phase{Name: results.PhaseRollback, Hop: back})
	r.recorder.Event(results.Event{Roll: &results.Roll{Release: back, Automatic: true}})
	// Nothing watches for a stuck rollout here, since that may be the very thing that is being undone.
	ctx, cancel := context.WithTimeoutCause(ctx, r.leg.Timing.Timeout, errors.New("it did not finish within timing.timeout"))
	defer cancel()
	if err := errors.Join(r.resume(ctx), r.recordHooks(r.helm.Rollback(ctx, r.revision, r.helmOptions()))); err != nil {
		return err
	}
	settled, err := r.observer.Converge(ctx, step.For)
	if err != nil {
		return err
	}
	r.recorder.Event(results.Event{At: settled, Roll: &results.Roll{Release: back, Converged: true}})
	return r.awaitQuiet(ctx, step.For, longestRelapse)
}

// awaitOnDisk waits until every request that is due by now can be judged.
func (r *runner) awaitOnDisk(ctx context.Context) error {
	if r.breached {
		return nil
	}
	if err := r.awaitEnded(ctx, r.recorder.Now()); err != nil {
		return err
	}
	return sleep(ctx, onDisk)
}

func (r *runner) awaitEnded(ctx context.Context, dueBefore time.Duration) error {
	for r.load.Pending(dueBefore) {
		if err := sleep(ctx, 10*time.Millisecond); err != nil {
			return err
		}
	}
	return nil
}

// awaitQuiet keeps the load on until no request has failed for a time, or its patience is over.
func (r *runner) awaitQuiet(ctx context.Context, quiet, patience time.Duration) error {
	for deadline := time.Now().Add(patience); time.Now().Before(deadline) && r.recorder.Now()-r.load.lastFailure() < quiet; {
		if err := sleep(ctx, 100*time.Millisecond); err != nil {
			return err
		}
	}
	return nil
}
