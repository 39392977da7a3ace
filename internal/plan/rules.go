package plan

import (
	"cmp"

	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/scenarios"
)

func (b *builder) describeRules() results.Rules {
	checks := b.Leg.Checks
	rules := results.Rules{
		Edition: results.CurrentEdition, Gate: results.Gate(checks.Gate), AllowNoOp: checks.AllowNoOp,
		OldReleases: oldReleases(b.Stops),
		MinExposed:  int64(checks.MinExposed), Restarts: checks.Restarts,
	}
	if b.Leg.Timing.Soak > 0 {
		rules.Soak, rules.Window = b.Leg.Timing.Soak, checks.Window
		rules.Flaps, rules.MaxSlowdown = checks.Flaps, checks.MaxSlowdown
	}
	for _, survivor := range checks.Survivors {
		survivor.Namespace = b.NamespaceOr(survivor.Namespace)
		rules.Survivors = append(rules.Survivors, results.Survivor(survivor))
	}
	for _, metric := range b.Leg.Metrics {
		rules.Metrics = append(rules.Metrics, results.Metric{
			Name: metric.Name, Streams: metric.Streams, Class: results.Class(metric.Class), Survivor: metric.Survivor,
		})
	}
	return rules
}

// oldReleases indexes the stops after the first at which the candidate is not the one installed.
func oldReleases(stops []Stop) (old []int) {
	isCandidate := make([]bool, len(stops))
	for i := 1; i < len(stops); i++ {
		switch stops[i].Phase {
		case results.PhaseRestart:
			isCandidate[i] = isCandidate[i-1]
		case results.PhaseRollback:
			isCandidate[i] = isCandidate[i-2]
		default:
			isCandidate[i] = stops[i].Hop.Chart == ""
		}
		if !isCandidate[i] {
			old = append(old, i)
		}
	}
	return old
}

// DescribeBudget gives a budget as the run directory holds it, or nil for none.
func DescribeBudget(budget *scenarios.Budget) *results.Budget {
	if budget == nil {
		return nil
	}
	described := &results.Budget{
		Transport: results.Allowance(budget.Transport), Platform: results.Allowance(budget.Platform),
		Unattributed: results.Allowance(budget.Unattributed), Stalls: (*results.Allowance)(budget.Stalls),
		StallOver: cmp.Or(budget.StallOver, scenarios.DefaultStallOver), Causes: map[results.Cause]results.Allowance{},
	}
	for cause, allowed := range budget.Causes {
		described.Causes[results.Cause(cause)] = results.Allowance(allowed)
	}
	return described
}
