package engine

import (
	"context"
	"slices"

	"github.com/midflight-dev/midflight/internal/interrupt"
	"github.com/midflight-dev/midflight/internal/plan"
	"github.com/midflight-dev/midflight/results"
)

// controlStep keeps the load on with no change to the cluster, if the verdict waits on what the machine does by itself.
type controlStep struct{}

func (controlStep) run(ctx context.Context, e *env, planned plan.Step) error {
	began := e.Now()
	if e.breached || !e.mayWantControl() {
		return nil
	}
	if err := e.awaitRequests(ctx, began); err != nil {
		return err
	}
	if err := interrupt.Sleep(ctx, timeToDisk); err != nil {
		return err
	}
	judgement, err := e.JudgeSoFar()
	if err != nil || !judgement.WantsControl {
		return err
	}
	e.Say("the machine was starved, so a control will show whether it is at fault")
	e.Enter(results.Phase{Name: results.PhaseControl, Hop: planned.Stop})
	return interrupt.Sleep(ctx, planned.For)
}

// mayWantControl spares a run the wait for its last requests if it has met no trouble, or has failed anyway.
func (e *env) mayWantControl() bool {
	judgement, err := e.JudgeSoFar()
	// The verdict at the end will meet the same error.
	if err != nil || judgement.Result.Verdict == results.Fail {
		return false
	}
	hasStalled := func(stream results.StreamResult) bool { return stream.Stalls > 0 }
	return judgement.WantsControl || e.load.Progress().Failed() > 0 ||
		slices.ContainsFunc(judgement.Result.Streams, hasStalled)
}
