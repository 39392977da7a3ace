package harness

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/midflight-dev/midflight/internal/judge"
	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/scenarios"
)

const (
	// onDisk is how long a request that has ended can take to reach the run directory.
	onDisk = 1200 * time.Millisecond
	// judgingShare keeps the judging of a long soak to a twentieth of one CPU.
	judgingShare = 20
	// memoryReadings is how often a soak asks for the pods' memory, however long it lasts.
	memoryReadings = 120
)

// soak keeps the load on. It has no rules of its own: after any sign of trouble it judges the directory so far.
func (r *runner) soak(ctx context.Context, step scenarios.Step) error {
	began := r.phase(results.Phase{Name: results.PhaseSoak, Hop: step.Stop})
	defer r.watchMemory(ctx, step.For)()
	r.pressure.thin(r.load.lastFailure)
	defer r.pressure.thin(nil)
	// The hop's own budget may be lost already, and is judged once its last request is in.
	troubled, mayJudge, signs := began, began+onDisk, r.signs()
	for end := began + step.For; r.recorder.Now() < end; {
		if err := sleep(ctx, min(200*time.Millisecond, end-r.recorder.Now())); err != nil {
			return err
		}
		if err := r.recorder.Err(); err != nil {
			return err
		}
		now := r.recorder.Now()
		if r.load.Pending(began) {
			troubled, mayJudge = now, now+onDisk
		} else if latest := r.signs(); latest != signs {
			troubled, signs = now, latest
		}
		if troubled < 0 || now < mayJudge || r.leg.OnBreach == scenarios.ContinueOnBreach {
			continue
		}
		if r.findBreach() {
			return r.linger(ctx, end)
		}
		if mayJudge = now + max(onDisk/2, judgingShare*(r.recorder.Now()-now)); now > troubled+onDisk {
			troubled = -1
		}
	}
	return nil
}

// signs grows with everything that could lose the budget.
func (r *runner) signs() int64 { return r.load.troubles() + r.rollout.podEvents.Load() }

// linger lets the cluster show why it failed, since the kubelet reports an exit seconds after it.
func (r *runner) linger(ctx context.Context, end time.Duration) error {
	if r.leg.OnBreach == scenarios.RollBackOnBreach {
		return nil
	}
	return sleep(ctx, min(r.leg.Timing.Settle, end-r.recorder.Now()))
}

// findBreach reports whether the run has failed, and records the first time that it has.
func (r *runner) findBreach() bool {
	if r.breached {
		return true
	}
	dir, err := results.Open(r.options.Out)
	if err != nil {
		return false // the verdict at the end will meet the same error
	}
	result := judge.Judge(dir).Result
	if r.breached = result.Verdict == results.Fail; r.breached {
		r.recorder.Event(results.Event{Breach: &results.Breach{Reason: result.Reasons[0]}})
		r.say("the budget is lost: " + result.Reasons[0])
	}
	return r.breached
}

func (r *runner) watchMemory(ctx context.Context, soak time.Duration) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var reading sync.WaitGroup
	reading.Go(func() {
		for said := false; ctx.Err() == nil; _ = sleep(ctx, max(2*time.Second, soak/memoryReadings)) {
			if err := r.observer.RecordMemory(ctx); err != nil && ctx.Err() == nil && !said {
				said = true
				r.find(results.Finding{Check: "not-checked", Severity: results.SeverityWarning, Message: fmt.Sprintf("The memory of pods could not be read from %v", err)})
			}
		}
	})
	return func() {
		cancel()
		reading.Wait()
	}
}
