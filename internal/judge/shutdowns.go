package judge

import (
	"fmt"
	"slices"

	"github.com/midflight-dev/midflight/internal/judge/timeline"
	"github.com/midflight-dev/midflight/internal/judge/units"
	"github.com/midflight-dev/midflight/results"
)

func (r *record) checkShutdowns(out *notes) {
	for _, pod := range r.timeline.Pods {
		if pod.Deleted < r.timeline.UpgradeAt() || pod.Deleted == Never {
			continue
		}
		if pod.KilledAtDeadline() {
			out.addFinding(r.shutdownFinding(pod, (*timeline.PodLife).KilledAtDeadline, results.Finding{
				Check: "killed-at-deadline",
				Message: fmt.Sprintf("It was still running at the end of its grace period of %s, and was killed.",
					units.Duration(pod.Grace)),
				Fix: "Handle SIGTERM, or raise terminationGracePeriodSeconds above the preStop hook and the drain.",
			}))
		}
		if failedPreStop(pod) {
			out.addFinding(r.shutdownFinding(pod, failedPreStop, results.Finding{
				Check:   "prestop-failed",
				Message: "Its preStop hook failed, so SIGTERM came without the wait: " + pod.PreStopFailure,
				Fix:     "Use the preStop sleep action, which needs no program in the image, or mend the command.",
			}))
		}
	}
}

func failedPreStop(pod *timeline.PodLife) bool { return pod.PreStopFailure != "" }

// shutdownFinding lays a defect to its origin, and drops the advice if the candidate's pods left without that defect.
func (r *record) shutdownFinding(
	pod *timeline.PodLife, hasDefect func(*timeline.PodLife) bool, finding results.Finding,
) results.Finding {
	finding.Severity, finding.Object, finding.Origin = results.SeverityWarning, "Pod/"+pod.Name, results.OriginCandidate
	if !pod.InheritedShutdown {
		return finding
	}
	finding.Origin = results.OriginInherited
	roll, tested := r.timeline.CandidatesShutdown(pod.Group)
	recurs := slices.ContainsFunc(r.timeline.Pods, func(other *timeline.PodLife) bool {
		return other.Group == pod.Group && other.Deleted >= roll.From && hasDefect(other)
	})
	if tested && !recurs {
		finding.Message += " " + r.timeline.Version(roll.Release-1) + " has fixed this."
		finding.Fix = ""
	}
	return finding
}
