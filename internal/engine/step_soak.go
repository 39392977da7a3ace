package engine

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/midflight-dev/midflight/internal/interrupt"
	"github.com/midflight-dev/midflight/internal/plan"
	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/scenarios"
)

const (
	// judgingShare keeps the judging of a long soak to a twentieth of one CPU.
	judgingShare = 20
	// memoryReadings is how often a soak asks for the pods' memory, however long it lasts.
	memoryReadings = 120
)

// soakStep keeps the load on. It has no rules of its own: after any change it judges the directory so far.
type soakStep struct{}

func (soakStep) run(ctx context.Context, e *env, planned plan.Step) error {
	if err := e.soak(ctx, planned); err != nil {
		return err
	}
	// A rollout that a controller began late must end under the load too.
	if !e.breached && e.observer.IsRolling() {
		if _, err := e.settle(ctx, planned, e.plan.Leg.Timing.Settle); err != nil {
			return err
		}
	}
	return e.inspectUndeclared(ctx, planned.Stop)
}

func (e *env) soak(ctx context.Context, planned plan.Step) error {
	began := e.Enter(results.Phase{Name: results.PhaseSoak, Hop: planned.Stop})
	defer e.watchMemory(ctx, planned.For)()
	e.pressure.thin(func() time.Duration { return e.load.Progress().LastFailure })
	defer e.pressure.thin(nil)

	// The hop's own budget may be lost already, so the soak starts in need of judging.
	watch := breachWatch{began: began, changes: e.changeCount(), changedAt: began, needsJudging: true}
	watch.notBefore = began + timeToDisk
	for end := began + planned.For; e.Now() < end; {
		if err := interrupt.Sleep(ctx, min(200*time.Millisecond, end-e.Now())); err != nil {
			return err
		}
		if err := e.Err(); err != nil {
			return err
		}
		if e.plan.Leg.OnBreach != scenarios.ContinueOnBreach && watch.findsBreach(e) {
			return e.awaitCause(ctx, end)
		}
	}
	return nil
}

// breachWatch decides when a soak is judged again.
type breachWatch struct {
	began        time.Duration
	changes      int64
	changedAt    time.Duration
	notBefore    time.Duration
	needsJudging bool
}

func (w *breachWatch) findsBreach(e *env) bool {
	now, changes := e.Now(), e.changeCount()
	switch {
	case e.load.Pending(w.began):
		// The hop is judged only once its last request is in.
		w.needsJudging, w.changedAt, w.notBefore = true, now, now+timeToDisk
	case changes != w.changes:
		w.needsJudging, w.changedAt, w.changes = true, now, changes
	}
	if !w.needsJudging || now < w.notBefore {
		return false
	}
	if e.checkBreach() {
		return true
	}
	w.notBefore = now + max(timeToDisk/2, judgingShare*(e.Now()-now))
	// A change that had not reached the disk yet must be judged once more.
	w.needsJudging = now <= w.changedAt+timeToDisk
	return false
}

// changeCount counts failures, stalls and pod events, which are all that can lose the budget.
func (e *env) changeCount() int64 {
	progress := e.load.Progress()
	return progress.Failed() + progress.Stalls + e.rollout.podEvents.Load()
}

// awaitCause lets the cluster show why it failed, since the kubelet reports an exit seconds after it.
func (e *env) awaitCause(ctx context.Context, end time.Duration) error {
	if e.plan.Leg.OnBreach == scenarios.RollBackOnBreach {
		return nil
	}
	return interrupt.Sleep(ctx, min(e.plan.Leg.Timing.Settle, end-e.Now()))
}

func (e *env) watchMemory(ctx context.Context, soak time.Duration) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var reading sync.WaitGroup
	reading.Go(func() {
		warned := false
		for ctx.Err() == nil {
			err := e.observer.RecordMemory(ctx)
			if err != nil && ctx.Err() == nil && !warned {
				warned = true
				e.Find(results.Finding{
					Check: "not-checked", Severity: results.SeverityWarning,
					Message: fmt.Sprintf("The memory of pods could not be read from %v", err),
				})
			}
			_ = interrupt.Sleep(ctx, max(2*time.Second, soak/memoryReadings)) // The loop sees the context's end.
		}
	})
	return func() {
		cancel()
		reading.Wait()
	}
}
