package engine

import (
	"context"
	"time"

	"github.com/midflight-dev/midflight/internal/interrupt"
	"github.com/midflight-dev/midflight/results"
)

// timeToDisk is how long a request that has ended can take to reach the run directory.
const timeToDisk = 1200 * time.Millisecond

// checkBreach judges the directory so far. It reports whether the run has failed, and records the first time it has.
func (e *env) checkBreach() bool {
	if e.breached {
		return true
	}
	judgement, err := e.JudgeSoFar()
	// The verdict at the end will meet the same error.
	if err != nil || judgement.Result.Verdict != results.Fail {
		return false
	}
	e.breached = true
	reason := judgement.Result.Reasons[0]
	e.Event(results.Event{Breach: &results.Breach{Reason: reason}})
	e.Say("the budget is lost: " + reason)
	return true
}

// checkBreachNow first waits until every request that is due by now can be judged.
func (e *env) checkBreachNow(ctx context.Context) (bool, error) {
	if e.breached {
		return true, nil
	}
	if err := e.awaitRequests(ctx, e.Now()); err != nil {
		return false, err
	}
	if err := interrupt.Sleep(ctx, timeToDisk); err != nil {
		return false, err
	}
	return e.checkBreach(), nil
}
