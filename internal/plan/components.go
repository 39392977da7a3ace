package plan

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/midflight-dev/midflight/results"

	"github.com/midflight-dev/midflight/scenarios"
)

// Releases are the components and then the plan itself, in the order of their install.
func (p *Plan) Releases() []*Plan { return append(slices.Clip(p.Components), p) }

// Of returns the release that a step concerns.
func (p *Plan) Of(step Step) *Plan {
	for _, component := range p.Components {
		if component.Release == step.Component {
			return component
		}
	}
	return p
}

// IsUpgraded is false for a prerequisite.
func (p *Plan) IsUpgraded() bool { return slices.ContainsFunc(p.Steps, isMove) }

func isMove(step Step) bool { return step.Kind == scenarios.Upgrade || step.Kind == scenarios.Rollback }

// addComponents resolves the other releases, and weaves their steps into the plan's.
func (b *builder) addComponents(ctx context.Context) error {
	for _, index := range b.Leg.Others() {
		own := &builder{Plan: Plan{Leg: b.Leg.OfComponent(index), Secrets: b.Secrets}, onNote: b.onNote}
		own.learnScenario()
		if err := own.build(ctx, b.Namespace, own.renderStops, own.readManifests, own.checkCommands); err != nil {
			return fmt.Errorf("component %s: %w", own.Leg.Release, err)
		}
		b.Components = append(b.Components, &own.Plan)
	}
	order, err := b.Leg.UpgradeOrder(b.Release)
	if err != nil || len(b.Components) == 0 {
		return err
	}
	var installs []Step
	for _, component := range b.Components {
		installs = slices.Concat(installs, component.movesAt(0), []Step{component.await(0, component.Release)})
	}
	b.Steps = slices.Concat(installs, b.Steps)
	for stop := 1; stop < len(b.Stops); stop++ {
		b.weaveHop(stop, order)
	}
	return nil
}

// movesAt returns the steps that take a component to a stop. It has none if it stays as it is.
func (p *Plan) movesAt(stop int) (moves []Step) {
	own := []scenarios.StepKind{
		scenarios.Apply, scenarios.PatchOne, scenarios.Command, scenarios.Install, scenarios.Upgrade, scenarios.Rollback,
	}
	for _, step := range p.Steps {
		if step.Stop == stop && slices.Contains(own, step.Kind) {
			step.Component, step.BeginsRoll = p.Release, false
			step.Title, step.Action.Namespace = p.Release+": "+step.Title, cmp.Or(step.Action.Namespace, p.Namespace)
			moves = append(moves, step)
		}
	}
	return moves
}

// await is given no component for the main release.
func (p *Plan) await(stop int, component string) Step {
	return Step{Step: scenarios.Step{
		Kind: scenarios.Await, Stop: stop, Component: component, Title: "wait until " + p.Release + " is ready",
	}}
}

// weaveHop moves the releases one after another. A rollback takes them in reverse.
func (b *builder) weaveHop(stop int, order []string) {
	if b.Stops[stop].Phase == results.PhaseRollback {
		order = slices.Clone(order)
		slices.Reverse(order)
	}
	var before, after []Step
	main := slices.Index(order, b.Release)
	last := b.await(stop, "")
	for i, name := range order {
		component := b.Of(Step{Step: scenarios.Step{Component: name}})
		switch moves := component.movesAt(stop); {
		case i == main || len(moves) == 0:
		case i < main:
			before = slices.Concat(before, moves, []Step{component.await(stop, name)})
		default:
			after, last = slices.Concat(after, []Step{last}, moves), component.await(stop, name)
		}
	}
	first := slices.IndexFunc(b.Steps, func(s Step) bool { return s.Stop == stop && s.BeginsRoll })
	end := slices.IndexFunc(b.Steps, func(s Step) bool { return s.Stop == stop && s.Kind == scenarios.Converge })
	b.Steps[first].BeginsRoll = false
	b.Steps = slices.Concat(b.Steps[:first], before, b.Steps[first:end], after, b.Steps[end:])
	b.Steps[first].BeginsRoll = true
}
