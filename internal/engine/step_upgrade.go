package engine

import (
	"context"
	"errors"

	"github.com/midflight-dev/midflight/internal/deploy"
	"github.com/midflight-dev/midflight/internal/plan"
	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/scenarios"
)

var (
	errCannotRollBack  = errors.New("this deployer keeps no history, so it cannot roll back")
	errCannotInterrupt = errors.New("this deployer cannot be interrupted")
)

type upgradeStep struct{}

func (upgradeStep) run(ctx context.Context, e *env, planned plan.Step) error {
	release := e.plan.Of(planned)
	upgrade, version := e.applyStop(release, planned.Stop), versionAt(release, planned.Stop)
	fault, isInterrupted := e.hop.faults.interruption()
	if !isInterrupted || release != e.plan {
		return e.deployHop(ctx, planned, upgrade, upgrade)
	}
	killed := func(ctx context.Context) (deploy.Applied, error) { return e.applyUntilKilled(ctx, fault, version) }
	if fault.Recover == "rollback" {
		return e.deployHop(ctx, planned, killed, nil)
	}
	return e.deployHop(ctx, planned, killed, upgrade)
}

func (e *env) applyUntilKilled(ctx context.Context, fault armedFault, to deploy.Version) (deploy.Applied, error) {
	interrupter, canInterrupt := e.deployers[e.plan].(deploy.Interrupter)
	if !canInterrupt {
		return deploy.Applied{}, errCannotInterrupt
	}
	applied, kill, err := interrupter.ApplyUntil(ctx, e.hop.faults.killDeployer, to)
	record := results.Fault{Victim: "Release/" + e.plan.Release, Evidence: kill.Evidence}
	if !kill.Confirmed {
		e.recordUnconfirmed(fault, record)
		return applied, err
	}
	at := kill.At.Sub(e.Start())
	e.recordConfirmed(fault, record, at)
	e.recordFaultState(fault, results.FaultLifted, at)
	return applied, err
}

// rollbackStep goes back to where the hop before it began.
type rollbackStep struct{}

func (rollbackStep) run(ctx context.Context, e *env, planned plan.Step) error {
	rollBack := e.rollBack(e.plan.Of(planned))
	return e.deployHop(ctx, planned, rollBack, rollBack)
}

// rollBack goes to the revision that the release had before its latest move so far.
func (e *env) rollBack(release *plan.Plan) deployCall {
	revision := e.hop.revisions[release]
	return func(ctx context.Context) (deploy.Applied, error) {
		history, hasHistory := e.deployers[release].(deploy.RollBacker)
		if !hasHistory {
			return deploy.Applied{}, errCannotRollBack
		}
		return history.RollBack(ctx, revision)
	}
}

// deployHop makes the first call, and the retry if a fault gets in its way. The retry may be nil.
func (e *env) deployHop(ctx context.Context, planned plan.Step, first, retry deployCall) error {
	release := e.plan.Of(planned)
	return e.unlessStuck(ctx, planned, func(ctx context.Context) error {
		if history, hasHistory := e.deployers[release].(deploy.RollBacker); hasHistory {
			revision, err := history.Revision()
			if err != nil {
				return err
			}
			e.hop.revisions[release] = revision
		}
		if e.hop.deployedTo != planned.Stop {
			e.hop.moved = nil
		}
		e.hop.deployedTo, e.hop.moved = planned.Stop, append(e.hop.moved, release)
		e.hop.faults.signal(scenarios.UpgradeStarted)
		if err := e.recoverFromFaults(ctx, e.attempt(ctx, first), retry); err != nil {
			return err
		}
		e.hop.faults.signal(scenarios.HelmReturned)
		return nil
	})
}
