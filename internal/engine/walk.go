package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/midflight-dev/midflight/internal/interrupt"
	"github.com/midflight-dev/midflight/internal/plan"
	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/scenarios"
)

// These need no record of their own, since the verdict finds them in the samples.
var (
	errBaselineFailed = errors.New("the baseline is not clean, so the upgrade is skipped")
	errRollbackDue    = errors.New("a rollback is due, so the restart is skipped")
)

// walk performs the steps until one fails, and then only the closing ones.
func (e *env) walk(ctx context.Context) {
	failed := false
	for i, planned := range e.plan.Steps {
		shouldRun := !failed
		if closing, closes := steps[planned.Kind].(closingStep); closes {
			e.hop.faults.close()
			shouldRun = closing.shouldRun(ctx, e, planned)
		}
		if !shouldRun {
			continue
		}
		if err := e.perform(ctx, i); err != nil {
			e.Say("stopped: " + err.Error())
			e.keepLogsOfInstall(ctx, planned)
			e.recordFailure(ctx, planned, err)
			failed = true
		}
	}
}

func (e *env) perform(ctx context.Context, index int) error {
	planned := e.plan.Steps[index]
	if planned.BeginsRoll {
		if err := e.beginHop(ctx, planned); err != nil {
			return err
		}
	}
	record := results.Step{Number: index + 1, Kind: string(planned.Kind), Title: e.Run.Steps[index]}
	e.Say(fmt.Sprintf("%d/%d %s", record.Number, len(e.plan.Steps), record.Title))
	e.Event(results.Event{Step: new(record)})
	err := steps[planned.Kind].run(ctx, e, planned)
	record.Ended = true
	if err != nil {
		record.Error = err.Error()
	}
	e.Event(results.Event{Step: &record})
	return errors.Join(err, e.Err())
}

// beginHop lets the requests of the phase before it end, so that none of them is lost to this roll.
func (e *env) beginHop(ctx context.Context, planned plan.Step) error {
	stop := e.plan.Stops[planned.Stop]
	if stop.Affected && e.plan.Leg.OnBreach == scenarios.RollBackOnBreach {
		if breached, err := e.checkBreachNow(ctx); err != nil || breached {
			return cmp.Or(err, errRollbackDue)
		}
	}
	phaseBegan := e.Enter(e.hopPhase(planned.Stop))
	if err := e.awaitRequests(ctx, phaseBegan); err != nil {
		return err
	}
	if planned.Stop == 1 && e.load.Progress().Failed() > 0 {
		return errBaselineFailed
	}
	roll := results.Roll{Release: planned.Stop, InPlace: stop.InPlace, Affected: stop.Affected}
	e.hop.began = e.Event(results.Event{Roll: &roll}).At
	e.hop.faults = e.armFaults(ctx, planned.Stop)
	e.rollout.begin(e.hop.faults.signal)
	return nil
}

// logsToArrive is how long the logs of an install that failed get to be read.
const logsToArrive = time.Second

// keepLogsOfInstall reads the logs that are otherwise kept only once the load is on.
func (e *env) keepLogsOfInstall(ctx context.Context, failed plan.Step) {
	if failed.Stop == 0 && failed.Kind != scenarios.Baseline && len(e.rollout.everSeen()) > 0 {
		e.observer.KeepLogs()
		_ = interrupt.Sleep(ctx, logsToArrive) // An interrupt leaves them unread.
	}
}
