package explore

import (
	"cmp"
	"context"
	"math/bits"
	"slices"

	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/scenarios"
)

const (
	// failuresNeeded out of at most mostRuns make a plan worth keeping.
	failuresNeeded = 2
	mostRuns       = 5
	// A smaller plan is given up after this many runs that did not fail.
	triesEach = 2
)

type shrinker struct {
	run func(context.Context, string, Trial) (results.Result, error)
	// reasons are the kinds for which the first plan failed.
	reasons []string
	tried   map[string]*Finding
	// smallest is the best so far, for when time runs out.
	smallest *Finding
}

// shrink returns the smallest plan that failed twice, or the first one if none did.
func shrink(ctx context.Context, run func(context.Context, string, Trial) (results.Result, error), trial Trial, result results.Result) (Finding, error) {
	first := &Finding{Trial: trial, Result: result, Failed: 1, Runs: 1}
	s := &shrinker{run: run, reasons: reasonKinds(result), tried: map[string]*Finding{trial.String(): first}}
	found, err := s.reduce(ctx, first)
	if err != nil {
		found = s.smallest
		found.Unfinished = true
	}
	return *cmp.Or(found, first), err
}

// reduce returns the smallest plan within one that has failed, or nil if neither it nor a part fails twice.
func (s *shrinker) reduce(ctx context.Context, plan *Finding) (*Finding, error) {
	s.smallest = plan
	for _, group := range smallerThan(plan.Trial, plan.Result) {
		for try := 1; try <= triesEach; try++ {
			if found, err := s.firstToFail(ctx, group, try, plan); found != nil || err != nil {
				return found, err
			}
			// Second tries are wasted on the parts of a plan that does not fail again itself.
			if confirmed, err := s.confirm(ctx, plan); !confirmed {
				return nil, err
			}
		}
	}
	if confirmed, err := s.confirm(ctx, plan); !confirmed {
		return nil, err
	}
	return plan, nil
}

func (s *shrinker) firstToFail(ctx context.Context, group []Trial, try int, within *Finding) (*Finding, error) {
	for _, trial := range group {
		if s.tried[trial.String()] == nil {
			s.tried[trial.String()] = &Finding{Trial: trial}
		}
		candidate := s.tried[trial.String()]
		if candidate.Runs >= try {
			continue
		}
		if err := s.try(ctx, "shrink", candidate); err != nil {
			return nil, err
		}
		if candidate.Failed > 0 {
			if found, err := s.reduce(ctx, candidate); found != nil || err != nil {
				return found, err
			}
			s.smallest = within
		}
	}
	return nil, nil
}

func (s *shrinker) confirm(ctx context.Context, plan *Finding) (bool, error) {
	for plan.Failed < failuresNeeded && plan.Runs < mostRuns {
		if err := s.try(ctx, "confirm", plan); err != nil {
			return false, err
		}
	}
	return plan.Failed >= failuresNeeded, nil
}

func (s *shrinker) try(ctx context.Context, purpose string, plan *Finding) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	result, err := s.run(ctx, purpose, plan.Trial)
	if err != nil {
		return err
	}
	if result.Verdict == results.Fail && slices.ContainsFunc(reasonKinds(result), func(kind string) bool { return slices.Contains(s.reasons, kind) }) {
		plan.Failed, plan.Result = plan.Failed+1, result
	} else if err := ctx.Err(); err != nil {
		return err // it was cut short, so it says nothing
	}
	plan.Runs++
	return nil
}

// smallerThan lists the parts of a plan in groups, the simplest first: one fault or the path alone,
// then one fault on the path, and so on. Within a group, those that the result points at come first.
func smallerThan(trial Trial, result results.Result) [][]Trial {
	type part struct {
		Trial
		size, suspicion int
	}
	var parts []part
	all := 1<<len(trial.Faults) - 1
	bases := []Trial{Plain()}
	if trial.shape != plain {
		bases = append(bases, Trial{shape: trial.shape, hold: trial.hold})
	}
	for _, base := range bases {
		for chosen := 0; chosen <= all; chosen++ {
			if (base.shape == plain && chosen == 0) || (base.shape == trial.shape && chosen == all) {
				continue
			}
			p := part{Trial: base, size: 2 * bits.OnesCount(uint(chosen))}
			if base.shape != plain {
				p.size = max(p.size+1, 2)
			}
			for i, fault := range trial.Faults {
				if chosen&(1<<i) != 0 {
					p.Faults, p.suspicion = append(p.Faults, fault), p.suspicion+suspicion(fault, result)
				}
			}
			parts = append(parts, p)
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

// suspicion is how strongly a result points at a fault.
func suspicion(fault scenarios.Fault, result results.Result) int {
	// A plan holds a kind only once.
	at := slices.IndexFunc(result.Faults, func(f results.FaultResult) bool { return f.Kind == fault.Kind })
	if at < 0 || !result.Faults[at].Confirmed {
		return -1
	}
	const aftermath = 5 // seconds
	f, score := result.Faults[at], 0
	if len(f.Breaches) > 0 {
		score += 4
	}
	// Failures that are laid to a fault, and that its budget allows, did not fail the run.
	for _, incident := range result.Incidents {
		if incident.Cause != results.InjectedFault && incident.Start >= f.Start && incident.Start <= f.End+aftermath {
			score |= 1
		}
		if incident.Cause != results.InjectedFault && f.Victim == "Pod/"+incident.Pod {
			score |= 2
		}
	}
	for _, finding := range result.Findings {
		if finding.Severity == results.SeverityError && f.Victim != "" && finding.Object == f.Victim {
			score |= 2
		}
	}
	return score
}
