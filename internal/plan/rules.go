package plan

import (
	"cmp"

	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/scenarios"
)

func (b *builder) describeRules() results.Rules {
	checks := b.Leg.Checks
	rules := results.Rules{MinExposed: int64(checks.MinExposed), Restarts: checks.Restarts}
	rules.Gate, rules.AllowNoOp = results.Gate(checks.Gate), checks.AllowNoOp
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

// DescribeBudget gives a budget as the run directory holds it, or nil for none.
func DescribeBudget(budget *scenarios.Budget) *results.Budget {
	if budget == nil {
		return nil
	}
	return &results.Budget{
		Transport: results.Allowance(budget.Transport), Platform: results.Allowance(budget.Platform),
		Unattributed: results.Allowance(budget.Unattributed), Stalls: (*results.Allowance)(budget.Stalls),
		StallOver: cmp.Or(budget.StallOver, scenarios.DefaultStallOver),
	}
}
