package judge

import (
	"fmt"
	"slices"

	"github.com/midflight-dev/midflight/internal/judge/budget"
	"github.com/midflight-dev/midflight/internal/judge/tally"
	"github.com/midflight-dev/midflight/internal/judge/units"
	"github.com/midflight-dev/midflight/results"
)

// notes collects what the checks have to say. They only add to it, and decide alone reads it.
type notes struct {
	findings []results.Finding
	// breaches are the budgets that were broken.
	breaches []string
	// baselineFailures show that the old release was not sound, so nothing can be laid to the upgrade.
	baselineFailures []string
	// inconclusiveReasons keep a run from passing, but not from failing.
	inconclusiveReasons []string
	// wantsControl is true if one of those stands only because no control ran.
	wantsControl bool
}

func (n *notes) inconclusive(format string, args ...any) {
	n.inconclusiveReasons = append(n.inconclusiveReasons, fmt.Sprintf(format, args...))
}

func (n *notes) baselineFailed(format string, args ...any) {
	n.baselineFailures = append(n.baselineFailures, "the baseline was not clean: "+fmt.Sprintf(format, args...))
}

func (n *notes) addFinding(finding results.Finding) {
	if !slices.Contains(n.findings, finding) {
		n.findings = append(n.findings, finding)
	}
}

// doubt lowers an error that may not be the release's to a warning, and keeps the run from passing.
func (n *notes) doubt(finding results.Finding, reason string) {
	finding.Severity, finding.Fix = results.SeverityWarning, ""
	n.addFinding(finding)
	n.inconclusive("%s on %s, but %s", finding.Check, finding.Object, reason)
}

func (n *notes) addBudget(owner string, outcome budget.Outcome) {
	for _, breach := range outcome.Breaches {
		n.breaches = append(n.breaches, owner+": "+breach)
	}
	n.inconclusiveReasons = append(n.inconclusiveReasons, outcome.InconclusiveReasons...)
}

// decide gives the verdict, and its reasons with the deciding ones first.
func (r *record) decide(n *notes) (results.Verdict, []string) {
	failures, inconclusive := slices.Clone(n.breaches), slices.Clone(n.inconclusiveReasons)
	for _, finding := range n.findings {
		switch {
		case finding.Severity != results.SeverityError || finding.Waived != "":
		case finding.Check == noOpCheck || finding.Check == notRolledCheck:
			inconclusive = append(inconclusive, finding.Check+": "+finding.Message)
		default:
			failures = append(failures, finding.String())
		}
	}
	// A rollback can take the evidence away with it.
	if len(failures) == 0 && r.timeline.Breach != nil {
		failures = append(failures, r.timeline.Breach.Reason)
	}
	switch {
	case len(n.baselineFailures) > 0:
		return results.Inconclusive, slices.Concat(n.baselineFailures, inconclusive, failures)
	case len(failures) > 0:
		return results.Fail, slices.Concat(failures, inconclusive)
	case len(inconclusive) > 0:
		return results.Inconclusive, inconclusive
	}
	if untested := r.untested(); len(untested) > 0 {
		return results.Inconclusive, untested
	}
	return results.Pass, []string{}
}

// untested says why a run in which nothing went wrong has still tested too little.
func (r *record) untested() (reasons []string) {
	rolls, streams := r.timeline.Rolls, r.counts.Streams
	finished := len(rolls) > 0 && len(rolls) >= len(r.plan.Releases)-1 && rolls[len(rolls)-1].To != Never
	switch {
	case len(streams) == 0 || len(r.scheduled()) != len(streams):
		reasons = append(reasons, "no load was recorded to its end")
	case !r.plan.LoadOnly && !finished:
		reasons = append(reasons, "the upgrade did not finish")
	}
	for _, stream := range streams {
		if !r.sentEnough(stream) {
			reasons = append(reasons, stream.Name+": too few requests were sent to judge by")
		}
		reasons = append(reasons, r.underexposed(stream)...)
	}
	if r.plan.Rules.Gate == results.GateCandidate && finished {
		reasons = append(reasons, r.untestedShutdowns()...)
	}
	return reasons
}

func (r *record) underexposed(stream *tally.Stream) (reasons []string) {
	needed := r.plan.Rules.MinExposed
	if stream.Probe != "" {
		needed = 1
	}
	for i, roll := range r.timeline.Rolls {
		// checkReplacement says whether a roll may replace nothing.
		if exposed := stream.ExposedTo(i); exposed < needed && !r.isNoOp(roll) {
			reasons = append(reasons, fmt.Sprintf("%s: only %s overlapped the roll, and %d are needed; raise its rate",
				stream.Name, units.Count(exposed, "request"), needed))
		}
	}
	return reasons
}

func (r *record) sentEnough(stream *tally.Stream) bool {
	if r.plan.LoadOnly {
		return stream.Gated.Sent() >= max(1, r.plan.Rules.MinExposed)
	}
	return stream.Gated.Sent() > 0 && stream.Baseline.Sent() > 0
}
