package cause

import (
	"slices"

	"github.com/midflight-dev/midflight/internal/judge/timeline"
	"github.com/midflight-dev/midflight/results"
)

// badExitSign is a Rule whose failures can show that the pod which it blames shut down badly.
type badExitSign interface {
	showsBadExit(f *Failure, d Diagnosis) bool
}

// badExit is embedded in each rule whose failures always show that.
type badExit struct{}

func (badExit) showsBadExit(*Failure, Diagnosis) bool { return true }

// origin lays a failure to the candidate unless it is shown to be another's.
func (f *Failure) origin(found *match) results.Origin {
	switch {
	case found.Fault != nil:
		return results.OriginFault
	case f.timeline.BeforeUpgrade(f.Sample):
		return results.OriginInherited
	case found.Pod == nil || !found.Pod.InheritedShutdown:
		return results.OriginCandidate
	}
	if rule, implements := found.rule.(badExitSign); implements && rule.showsBadExit(f, found.Diagnosis) {
		return results.OriginInherited
	}
	return results.OriginCandidate
}

// fixedIn returns the roll in which the candidate's pods left well, if the incident's pod left badly before them.
func (in *Incident) fixedIn(all []*Incident) (roll timeline.RollSpan, fixed bool) {
	if in.origin != results.OriginInherited || in.beforeUpgrade {
		return roll, false
	}
	roll, tested := in.timeline.CandidatesShutdown(in.Pod.Group)
	if !tested || in.stream.ExposedTo(slices.Index(in.timeline.Rolls, roll)) < max(1, in.rules.MinExposed) {
		return roll, false
	}
	during := timeline.Between(roll.From, in.timeline.NextRoll(roll))
	return roll, !slices.ContainsFunc(all, func(other *Incident) bool {
		isOfAnotherWorkload := other.Pod != nil && other.Pod.Group != in.Pod.Group && other.Cause != results.Unknown
		return other.origin != results.OriginInherited && other.span().Overlaps(during) && !isOfAnotherWorkload
	})
}

// noteFixed replaces the advice on an incident that the candidate has put right.
func (e *Explanation) noteFixed(in *Incident, roll timeline.RollSpan) {
	e.FixedIn, e.Fixes = in.timeline.Version(roll.Release-1), nil
	hint := " To gate on the candidate alone: --gate candidate"
	if in.rules.Gate == results.GateCandidate {
		hint = ""
	}
	e.addEvidence("%s has fixed this: its own pods of %s lost nothing as they left.%s", e.FixedIn, in.Pod.Workload(), hint)
}
