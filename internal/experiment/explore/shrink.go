package explore

import (
	"cmp"
	"context"
	"slices"

	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/scenarios"
)

const (
	// A plan is confirmed when it has failed failuresNeeded times in at most maxRuns runs.
	failuresNeeded = 2
	maxRuns        = 5
	// A smaller plan is given up after this many runs that did not fail.
	triesPerPart = 2
)

type shrinker struct {
	run runFunc
	// modes are the ways in which the first plan failed. A run that fails only in other ways does not count.
	modes []string
	// tried is keyed by Trial.String.
	tried map[string]*Finding
	// smallest is the smallest plan that has failed so far. It is reported if time runs out.
	smallest *Finding
}

// shrink returns the smallest plan that failed twice, or the first one if none did.
func shrink(ctx context.Context, run runFunc, trial Trial, result results.Result) (Finding, error) {
	first := &Finding{Trial: trial, Result: result, Failed: 1, Runs: 1}
	s := &shrinker{run: run, modes: failureModes(result), tried: map[string]*Finding{trial.String(): first}}
	found, err := s.reduce(ctx, first)
	if err != nil {
		found = s.smallest
		found.Unfinished = true
	}
	return *cmp.Or(found, first), err
}

// reduce returns the smallest part of a failed plan that fails twice, which may be all of it, or nil if none does.
func (s *shrinker) reduce(ctx context.Context, plan *Finding) (*Finding, error) {
	s.smallest = plan
	for _, group := range partsOf(plan.Trial, plan.Result) {
		for try := 1; try <= triesPerPart; try++ {
			found, err := s.firstToFail(ctx, group, try, plan)
			if found != nil || err != nil {
				return found, err
			}
			// Second tries are wasted on the parts of a plan that does not fail again itself.
			confirmed, err := s.confirm(ctx, plan)
			if !confirmed {
				return nil, err
			}
		}
	}
	confirmed, err := s.confirm(ctx, plan)
	if !confirmed {
		return nil, err
	}
	return plan, nil
}

// firstToFail gives each part in the group its run with the number try, and reduces the first that fails.
func (s *shrinker) firstToFail(ctx context.Context, group []Trial, try int, parent *Finding) (*Finding, error) {
	for _, trial := range group {
		if s.tried[trial.String()] == nil {
			s.tried[trial.String()] = &Finding{Trial: trial}
		}
		candidate := s.tried[trial.String()]
		if candidate.Runs >= try {
			continue
		}
		if err := s.runOnce(ctx, "shrink", candidate); err != nil {
			return nil, err
		}
		if candidate.Failed > 0 {
			found, err := s.reduce(ctx, candidate)
			if found != nil || err != nil {
				return found, err
			}
			s.smallest = parent
		}
	}
	return nil, nil
}

// confirm runs a plan until it has failed often enough or has used up its runs.
func (s *shrinker) confirm(ctx context.Context, plan *Finding) (bool, error) {
	for plan.Failed < failuresNeeded && plan.Runs < maxRuns {
		if err := s.runOnce(ctx, "confirm", plan); err != nil {
			return false, err
		}
	}
	return plan.Failed >= failuresNeeded, nil
}

func (s *shrinker) runOnce(ctx context.Context, purpose string, plan *Finding) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	result, err := s.run(ctx, purpose, plan.Trial)
	if err != nil {
		return err
	}
	isKnownMode := func(mode string) bool { return slices.Contains(s.modes, mode) }
	if result.Verdict == results.Fail && slices.ContainsFunc(failureModes(result), isKnownMode) {
		plan.Failed++
		plan.Result = result
	} else if ctx.Err() != nil {
		// A run that was cut short is not evidence that the plan passes.
		return ctx.Err()
	}
	plan.Runs++
	return nil
}

// part is a trial with some of its faults, or its path, left out.
type part struct {
	Trial
	size, suspicion int
}

// partsOf lists the parts of a plan in groups, the simplest first: one fault or the path alone,
// then one fault on the path, and so on. Within a group, those that the result points at come first.
func partsOf(trial Trial, result results.Result) [][]Trial {
	// A subset has one bit for each of the trial's faults.
	all := 1<<len(trial.Faults) - 1
	paths := []Trial{Plain()}
	if trial.shape != plain {
		paths = append(paths, Trial{shape: trial.shape, hold: trial.hold})
	}
	var parts []part
	for _, path := range paths {
		for subset := 0; subset <= all; subset++ {
			isEmpty, isWhole := path.shape == plain && subset == 0, path.shape == trial.shape && subset == all
			if !isEmpty && !isWhole {
				parts = append(parts, newPart(path, trial.Faults, subset, result))
			}
		}
	}
	slices.SortStableFunc(parts, func(a, b part) int { return cmp.Or(a.size-b.size, b.suspicion-a.suspicion) })
	var groups [][]Trial
	for i, p := range parts {
		if i == 0 || p.size != parts[i-1].size {
			groups = append(groups, nil)
		}
		groups[len(groups)-1] = append(groups[len(groups)-1], p.Trial)
	}
	return groups
}

func newPart(path Trial, faults []scenarios.Fault, subset int, result results.Result) part {
	p := part{Trial: path}
	for i, fault := range faults {
		if subset&(1<<i) != 0 {
			p.Faults = append(p.Faults, fault)
			p.suspicion += suspicion(fault, result)
		}
	}
	// A path adds half as much as a fault, and a path alone is as simple as a fault alone.
	p.size = 2 * len(p.Faults)
	if path.shape != plain {
		p.size = max(p.size+1, 2)
	}
	return p
}

// These are the signs that a fault failed a run. Each outweighs all that come before it.
const (
	failuresFollowed = 1 << iota
	victimWasBlamed
	budgetWasBroken
)

// aftermathSeconds is how long after a fault's end an incident still counts as following it.
const aftermathSeconds = 5

// suspicion is how strongly a result points at a fault. It is negative for a fault that never took effect.
func suspicion(fault scenarios.Fault, result results.Result) int {
	// A plan has each kind only once.
	index := slices.IndexFunc(result.Faults, func(f results.FaultResult) bool { return f.Kind == fault.Kind })
	if index < 0 || !result.Faults[index].Confirmed {
		return -1
	}
	f, signs := result.Faults[index], 0
	if f.OverFailures || f.OverRecovery {
		signs |= budgetWasBroken
	}
	for _, incident := range result.Incidents {
		// Failures that are attributed to a fault fail the run only through that fault's budget.
		if incident.Cause == results.InjectedFault {
			continue
		}
		if incident.Start >= f.Start && incident.Start <= f.End+aftermathSeconds {
			signs |= failuresFollowed
		}
		if f.Victim == "Pod/"+incident.Pod {
			signs |= victimWasBlamed
		}
	}
	for _, finding := range result.Findings {
		if finding.Severity == results.SeverityError && f.Victim != "" && finding.Object == f.Victim {
			signs |= victimWasBlamed
		}
	}
	return signs
}
