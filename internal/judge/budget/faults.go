package budget

import (
	"fmt"
	"time"

	"github.com/midflight-dev/midflight/internal/judge/cause"
	"github.com/midflight-dev/midflight/internal/judge/timeline"
	"github.com/midflight-dev/midflight/internal/judge/units"
)

// FaultOutcome adds to an Outcome how long recovery took, which is nil if it never came.
type FaultOutcome struct {
	Outcome
	Recovery *time.Duration
	// OverFailures and OverRecovery say which of its budgets the fault broke.
	OverFailures, OverRecovery bool
}

// Fault checks how many requests a fault failed, and how long the recovery from it took.
func (c Checker) Fault(fault *timeline.FaultLife) FaultOutcome {
	out := FaultOutcome{Outcome: Outcome{Breaches: []string{}}}
	if !fault.Confirmed() {
		reason := fmt.Sprintf("the fault %s@%s was not confirmed: %s", fault.Kind, fault.At, fault.Evidence)
		out.InconclusiveReasons = []string{reason}
		return out
	}
	addBreach := func(format string, args ...any) { out.Breaches = append(out.Breaches, fmt.Sprintf(format, args...)) }
	cost := c.Attribution.CostOf(fault)
	if !fault.Failures.Permits(cost.Failures, c.scheduledIn(fault.Hop)) {
		out.OverFailures = true
		addBreach("it failed %s, over its budget of %s", units.Count(cost.Failures, "request"), fault.Failures)
	}
	recovered, watched := recoveredAt(fault, cost), min(c.Timeline.LoadEnd, c.Timeline.End)-fault.To
	switch {
	case recovered < timeline.Never:
		took := recovered - fault.To
		out.Recovery = &took
		if took > fault.Recovery {
			out.OverRecovery = true
			addBreach("recovery took %s, over its budget of %s", units.Duration(took), units.Duration(fault.Recovery))
		}
	case watched >= fault.Recovery:
		out.OverRecovery = true
		addBreach("there was no recovery within its budget of %s", units.Duration(fault.Recovery))
	default:
		reason := fmt.Sprintf("the load ended before there was a recovery from %s@%s", fault.Kind, fault.At)
		out.InconclusiveReasons = []string{reason}
	}
	return out
}

// scheduledIn counts the requests of all streams in one hop.
func (c Checker) scheduledIn(hop int) (scheduled int64) {
	for _, stream := range c.Counts.Streams {
		for _, account := range stream.Accounts {
			if account.Hop == hop {
				scheduled += account.Scheduled
			}
		}
	}
	return scheduled
}

// recoveredAt is when a fault's failures had stopped and its pods were Ready or gone, or Never.
func recoveredAt(fault *timeline.FaultLife, cost cause.FaultCost) time.Duration {
	if cost.Lasting {
		return timeline.Never
	}
	recovered := max(fault.To, cost.LastFailure)
	for pod := range fault.Hit {
		if !pod.Batch {
			recovered = max(recovered, fault.Healed(pod))
		}
	}
	return recovered
}
