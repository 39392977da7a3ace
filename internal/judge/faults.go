package judge

import (
	"github.com/midflight-dev/midflight/internal/judge/units"
	"github.com/midflight-dev/midflight/results"
)

func (r *record) judgeFaults(out *notes) []results.FaultResult {
	judged := []results.FaultResult{}
	for _, fault := range r.timeline.Faults {
		outcome := r.budgets.Fault(fault)
		out.addBudget(fault.Kind+"@"+fault.At, outcome.Outcome)
		result := results.FaultResult{
			Kind: fault.Kind, At: fault.At, Confirmed: fault.Confirmed(), Victim: fault.Victim, Evidence: fault.Evidence,
			Failures: r.attribution.CostOf(fault).Failures, Breaches: outcome.Breaches,
			OverFailures: outcome.OverFailures, OverRecovery: outcome.OverRecovery,
			HelmError: fault.HelmError, RetryError: fault.RetryError,
		}
		if fault.Confirmed() {
			result.Start, result.End = units.Seconds(fault.From), units.Seconds(min(fault.To, r.timeline.End))
		}
		if outcome.Recovery != nil {
			result.RecoverySeconds = new(units.Seconds(*outcome.Recovery))
		}
		judged = append(judged, result)
	}
	return judged
}
