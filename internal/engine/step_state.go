package engine

import (
	"context"
	"fmt"
	"time"

	"github.com/midflight-dev/midflight/internal/plan"
	"github.com/midflight-dev/midflight/scenarios"
)

// oldStateProblem keeps what is wrong with the old release's state off the candidate's account.
type oldStateProblem struct{}

func (oldStateProblem) problem(planned plan.Step, err error) error {
	if planned.Stop > 0 {
		return nil
	}
	return fmt.Errorf("the stored state of the old release: %w", err)
}

type seedStep struct{ oldStateProblem }

func (seedStep) run(ctx context.Context, e *env, planned plan.Step) error {
	seeding, cancel := e.withStepTimeout(ctx)
	defer cancel()
	if err := e.state.Seed(seeding, planned.Stop, planned.Moment); err != nil || planned.Moment == scenarios.SeedSkew {
		return err
	}
	// What was seeded may have pods of its own.
	_, err := e.settle(ctx, planned, time.Second)
	return err
}

type inspectStep struct{ oldStateProblem }

func (inspectStep) run(ctx context.Context, e *env, planned plan.Step) error {
	// A rollback that is due must not wait for the inspection.
	if e.plan.Leg.OnBreach == scenarios.RollBackOnBreach && planned.Stop >= e.plan.LastDeployed() {
		if breached, err := e.checkBreachNow(ctx); err != nil || breached {
			return err
		}
	}
	return e.inspect(ctx, planned.Stop)
}

// inspectUndeclared checks the CRDs and claims of a run whose plan has no step for stored state.
func (e *env) inspectUndeclared(ctx context.Context, stop int) error {
	if e.plan.Leg.State.Declared() {
		return nil
	}
	return e.inspect(ctx, stop)
}

func (e *env) inspect(ctx context.Context, stop int) error {
	ctx, cancel := context.WithTimeout(ctx, e.plan.Leg.Timing.Timeout+e.plan.Leg.State.Within)
	defer cancel()
	return e.state.Inspect(ctx, stop, e.hop.began, e.hop.settledAt)
}

type compareFreshStep struct{}

func (compareFreshStep) run(ctx context.Context, e *env, _ plan.Step) error {
	return e.state.CompareFresh(ctx)
}

func (compareFreshStep) problem(planned plan.Step, err error) error {
	return fmt.Errorf("%s: %w", planned.Title, err)
}
