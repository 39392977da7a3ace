package judge

import (
	"fmt"
	"slices"
	"time"

	"github.com/midflight-dev/midflight/internal/judge/cause"
	"github.com/midflight-dev/midflight/internal/judge/tally"
	"github.com/midflight-dev/midflight/internal/judge/units"
	"github.com/midflight-dev/midflight/results"
)

// A busy machine slows a stretch of a run, and a slower release slows all of it. So a release has regressed only if
// this many of the soak's parts are too slow.
const minSlowParts = tally.SoakParts - 1

// comparedPercentiles each have the samples that both sides need, and the least difference that counts.
var comparedPercentiles = []struct {
	percentile int
	samples    int64
	slack      time.Duration
}{{50, 100, 2 * time.Millisecond}, {99, 1000, 10 * time.Millisecond}}

// judgeSlowdown waits for the whole soak, since a part that has just begun says little.
func (r *record) judgeSlowdown(stream *tally.Stream, out *notes) (compared []results.Slowdown) {
	latencies := stream.Latencies
	if latencies == nil || !r.soakIsWhole() {
		return nil
	}
	samples := min(latencies.Baseline.TotalCount(), latencies.Soak.TotalCount())
	for _, p := range comparedPercentiles {
		if samples >= p.samples {
			compared = append(compared, r.comparePercentile(stream, p.percentile, p.slack, out))
			continue
		}
		reason := fmt.Sprintf("p%d was not compared: it needs %d ok requests on each release, and one had %d; "+
			"raise the stream's rate", p.percentile, p.samples, samples)
		if len(compared) == 0 {
			out.inconclusive("%s: %s", stream.Name, reason)
		} else {
			out.addFinding(results.Finding{
				Check: cause.LatencyRegression, Severity: results.SeverityWarning, Object: "Stream/" + stream.Name,
				Message: reason + ".",
			})
		}
		break
	}
	return compared
}

func (r *record) comparePercentile(
	stream *tally.Stream, percentile int, slack time.Duration, out *notes,
) results.Slowdown {
	latencies, factor := stream.Latencies, r.plan.Rules.MaxSlowdown
	before, after := latencies.Baseline.Percentile(percentile), latencies.Soak.Percentile(percentile)
	compared := results.Slowdown{Percentile: percentile, BeforeMs: before.Seconds() * 1e3, AfterMs: after.Seconds() * 1e3}
	limit := max(time.Duration(float64(before)*factor), before+slack)
	if after <= limit {
		return compared
	}
	slowParts := 0
	for _, part := range latencies.Parts {
		if part.Percentile(percentile) > limit {
			slowParts++
		}
	}
	const precision = 10 * time.Microsecond
	slowdown := fmt.Sprintf("p%d went from %s to %s, over %g times the old release's, in %d of the soak's %d parts",
		percentile, before.Round(precision), after.Round(precision), factor, slowParts, tally.SoakParts)
	finding := results.Finding{Check: cause.LatencyRegression, Object: "Stream/" + stream.Name}
	agentTrouble, agentsTroubled := r.counts.AgentTrouble(Never)
	switch {
	case slowParts < minSlowParts:
		finding.Severity, finding.Message = results.SeverityWarning, slowdown+". That may be the machine's noise."
		out.addFinding(finding)
	case r.starvedInSoakAlone():
		out.inconclusive("%s: %s, but the machine was starved of CPU then and not in the baseline", stream.Name, slowdown)
	case agentsTroubled:
		out.inconclusive("%s: %s, but %s", stream.Name, slowdown, agentTrouble)
	default:
		finding.Severity, finding.Message = results.SeverityError, slowdown+"."
		finding.Fix = "Profile the candidate against the old release."
		out.addFinding(finding)
	}
	return compared
}

func (r *record) starvedInSoakAlone() bool {
	t := r.timeline
	soak, _ := t.Soak()
	return t.StarvedShare(soak) > t.StarvedShare(t.Baseline())+0.5
}

func (r *record) soakIsWhole() bool {
	return r.watchedSoak().Milliseconds() >= r.plan.Rules.Soak.Milliseconds()
}

// checkLastingStalls fails a release under which requests go on stalling, unless a budget says how many may.
func (r *record) checkLastingStalls(out *notes) {
	if !r.follows(results.OutagesEdition) {
		return
	}
	for _, stream := range r.counts.Streams {
		if i := slices.IndexFunc(stream.Settled, func(s tally.Settled) bool { return r.gatesOn(stream, s) }); i >= 0 {
			r.reportLastingStalls(stream, stream.Settled[i], out)
		}
	}
}

func (r *record) gatesOn(stream *tally.Stream, settled tally.Settled) bool {
	// A slow start may yet end in a soak that is still under way.
	mayEnd := r.timeline.NextRoll(settled.Roll) == Never && !r.soakIsWhole()
	account := stream.AccountAt(settled.From)
	return stream.SlowedDown(settled) && !mayEnd && account != nil && account.Budget.Stalls == nil
}

func (r *record) reportLastingStalls(stream *tally.Stream, settled tally.Settled, out *notes) {
	limit := stream.AccountAt(settled.From).Budget.StallOver
	finding := results.Finding{
		Check: cause.LatencyRegression, Severity: results.SeverityError, Object: "Stream/" + stream.Name,
		Message: fmt.Sprintf("After %s had converged, %d of %d requests still took over %s. In the baseline %d of %d did.",
			r.timeline.Version(settled.Roll.Release), settled.Stalls, settled.OK, units.Duration(limit),
			stream.BaselineStalls, stream.Baseline.Sent()),
		Fix: "Profile the candidate against the old release. If it is meant to be this slow, raise budget.stallOver.",
	}
	// An agent in trouble delays some of its requests, and not most of them.
	if trouble, found := r.counts.AgentTrouble(limit); found && 2*settled.Stalls <= settled.OK {
		out.doubt(finding, trouble)
		return
	}
	r.addUnlessMachines(finding, settled.Span, out)
}
