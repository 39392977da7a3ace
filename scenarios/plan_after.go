package scenarios

import (
	"fmt"
	"slices"
	"time"

	"github.com/midflight-dev/midflight/results"
)

// ControlTitle is the title of every plan's control step.
const ControlTitle = "if the machine may be at fault, keep the load on as a control"

const controlLength = 10 * time.Second

// withState adds the seeding and the inspection of stored state to the steps that lead to a stop.
func (l *Leg) withState(steps []Step, stop int) []Step {
	if !l.State.Declared() {
		return steps
	}
	seed := func(moment, when string) []Step {
		first, reached := l.candidateHop()
		wanted := slices.ContainsFunc(l.State.Objects, func(s Seed) bool {
			return len(s.At) == 0 || slices.Contains(s.At, moment)
		})
		if !wanted || (moment != SeedOld && (!reached || stop != first+1)) {
			return nil
		}
		return []Step{{Kind: SeedObjects, Moment: moment, Title: "seed objects " + when}}
	}
	before := func(kind StepKind) int { return slices.IndexFunc(steps, func(s Step) bool { return s.Kind == kind }) }
	if stop == 0 {
		steps = slices.Insert(steps, before(Warm), seed(SeedOld, "under the old release")...)
		return slices.Insert(steps, before(Baseline), Step{Kind: Inspect, Title: "record the stored state"})
	}
	if hold := before(HoldSkew); hold >= 0 {
		steps = slices.Insert(steps, hold, seed(SeedSkew, "during the skew")...)
	}
	return slices.Concat(steps, seed(SeedNew, "under the candidate"),
		[]Step{{Kind: Inspect, Title: "inspect the stored state"}})
}

// lastSteps are those after the last hop, which began at the chart given.
func (l *Leg) lastSteps(previous Chart) (steps []Step) {
	if l.Timing.Soak > 0 {
		steps = append(steps, Step{Kind: Soak, For: l.Timing.Soak, Title: fmt.Sprintf("soak for %s", l.Timing.Soak)})
		if l.State.Declared() {
			steps = append(steps, Step{Kind: Inspect, Title: "inspect the stored state again"})
		}
	}
	steps = append(steps, Step{Kind: Control, For: controlLength, Title: ControlTitle})
	if l.OnBreach == RollBackOnBreach {
		steps = append(steps, Step{
			Kind: Recover, For: l.Timing.Settle,
			Title: fmt.Sprintf("if the budget is lost, roll back to %s %s", previous.Name, previous.Version),
		})
	}
	steps = append(steps, Step{Kind: Drain, Title: "stop the load, and let requests in flight end"})
	if slices.ContainsFunc(l.Probes, func(p Probe) bool { return p.Kind == results.AcknowledgedWrite }) {
		steps = append(steps, Step{Kind: ReadBack, Title: "read the acknowledged writes back"})
	}
	_, reached := l.candidateHop()
	if reached && slices.ContainsFunc(l.State.Databases, func(d Database) bool { return !d.SkipFreshInstall }) {
		steps = append(steps,
			Step{Kind: CompareFresh, Title: "install the candidate afresh, and compare its schema with the upgraded one"})
	}
	return steps
}
