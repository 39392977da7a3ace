package judge

import (
	"cmp"
	"slices"
	"time"

	"github.com/midflight-dev/midflight/internal/judge/tally"
	"github.com/midflight-dev/midflight/internal/judge/timeline"
	"github.com/midflight-dev/midflight/internal/judge/units"
	"github.com/midflight-dev/midflight/results"
)

// maxRollLag is how late one request may be during a roll before the generator counts as having fallen behind.
const maxRollLag = time.Second

// scheduled returns the pacer's own count for each stream, or nil if the load did not end.
func (r *record) scheduled() []int64 {
	for _, e := range slices.Backward(r.events) {
		if e.LoadEnd != nil {
			return e.LoadEnd.Scheduled
		}
	}
	return nil
}

func (r *record) judgeStreams(out *notes) []results.StreamResult {
	judged, scheduled := []results.StreamResult{}, r.scheduled()
	for i, stream := range r.counts.Streams {
		result := r.describeStream(stream)
		if unsent := stream.Total.Unsent; unsent > 0 {
			out.inconclusive("%s: the generator could not send %s (%s)",
				stream.Name, units.Count(unsent, "request"), stream.LastUnsent.Kind)
		}
		if recorded := stream.Total.Scheduled; i < len(scheduled) && scheduled[i] != recorded {
			out.inconclusive("%s: %d requests were scheduled and %d were recorded", stream.Name, scheduled[i], recorded)
			result.Add(results.Unsent, max(0, scheduled[i]-recorded))
		}
		checkSchedule(stream, result.Scheduled, out)
		if failed, first := stream.Baseline.Failed(), stream.FirstBaselineFailure; failed > 0 {
			out.baselineFailed("%s failed %d of %d requests before the upgrade (%s)",
				stream.Name, failed, stream.Baseline.Sent(), cmp.Or(first.Detail, string(first.Kind)))
		}
		outcome := r.budgets.Stream(stream, r.gatedAccounts(stream))
		outcome.Breaches = append(outcome.Breaches, r.breachesNotTheMachines(stream, outcome.SlowBreaches, out)...)
		out.addBudget(stream.Name, outcome)
		result.Breaches = outcome.Breaches
		judged = append(judged, result)
	}
	return judged
}

// gatedAccounts leaves out the control, and a restart that was not asked to stand in for an upgrade that did nothing.
func (r *record) gatedAccounts(stream *tally.Stream) []*tally.Account {
	restart := r.timeline.Restart()
	skipsRestart := restart.Affected && !r.plan.Rules.AllowNoOp && r.isNoOp(r.timeline.UpgradeOf(restart))
	return slices.DeleteFunc(slices.Clone(stream.Accounts), func(account *tally.Account) bool {
		return account.Part == tally.Control || (skipsRestart && account.IsMove(restart))
	})
}

func checkSchedule(stream *tally.Stream, scheduled int64, out *notes) {
	if tally.FellBehind(stream.Late, scheduled) {
		out.inconclusive("%s: the generator fell behind: %d of %d requests went out over %s late",
			stream.Name, stream.Late, scheduled, units.Duration(tally.LateAfter))
	} else if stream.WorstRollLag > maxRollLag {
		out.inconclusive("%s: the generator fell behind by %s during the roll",
			stream.Name, units.Duration(stream.WorstRollLag))
	}
}

func (r *record) describeStream(stream *tally.Stream) results.StreamResult {
	result := results.StreamResult{
		Name: stream.Name, Ledger: stream.Total, Stalls: stream.Stalls, Probe: stream.Probe,
		ClosedPolitely: stream.Closed.Total, DisruptionSeconds: units.Seconds(stream.Disruption.Total()),
		Exposure: stream.Exposure(), StallCauses: r.attribution.StallCauses(stream), Phases: []results.PhaseResult{},
	}
	if stream.Probe != "" {
		result.LongestGapSeconds = units.Seconds(stream.LongestGap())
	}
	fewest := stream.Route.Service.FewestReady(timeline.Between(r.timeline.UpgradeAt(), r.timeline.LoadEnd))
	if fewest >= 0 && len(r.timeline.Rolls) > 0 {
		result.LowestReady = &fewest
	}
	for i, span := range r.timeline.Phases {
		phase := results.PhaseResult{Name: span.Name, Hop: span.Hop, Ledger: stream.Phases[i].Ledger}
		if latency := stream.Phases[i].Latency; latency.Histogram != nil {
			phase.P50Ms, phase.P99Ms = units.Millis(latency.Percentile(50)), units.Millis(latency.Percentile(99))
			phase.MaxMs = float64(latency.Max()) / 1e3
		}
		result.Phases = append(result.Phases, phase)
	}
	return result
}
