package judge

import (
	"fmt"
	"slices"

	"github.com/midflight-dev/midflight/internal/judge/timeline"
	"github.com/midflight-dev/midflight/results"
)

// untestedShutdowns keeps a run that gates on the candidate alone from passing one whose pods were never seen to leave.
func (r *record) untestedShutdowns() (reasons []string) {
	t := r.timeline
	add := func(pods string) {
		reason := fmt.Sprintf("only the candidate gates, and no hop replaced its own pods %s; "+
			"add a restart to the path, or gate on all", pods)
		if !slices.Contains(reasons, reason) {
			reasons = append(reasons, reason)
		}
	}
	if !slices.ContainsFunc(t.Pods, t.ShowsCandidatesShutdown) {
		add("under load")
		return reasons
	}
	for _, stream := range r.targetStreams() {
		if !slices.ContainsFunc(stream.Route.KnownPods(), t.ShowsCandidatesShutdown) {
			add("behind Service " + timeline.ShortName(stream.Service))
		}
	}
	for _, pod := range r.podsWithInheritedFailures() {
		if _, tested := t.CandidatesShutdown(pod.Group); !tested {
			add("of " + pod.Workload())
		}
	}
	return reasons
}

func (r *record) podsWithInheritedFailures() []*timeline.PodLife {
	return slices.DeleteFunc(slices.Clone(r.timeline.Pods), func(pod *timeline.PodLife) bool {
		return !slices.ContainsFunc(r.attribution.Incidents, func(in results.Incident) bool {
			return in.Origin == results.OriginInherited && in.PodUID == pod.UID
		})
	})
}
