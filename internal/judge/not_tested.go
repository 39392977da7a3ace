package judge

import (
	"slices"
	"time"

	"github.com/midflight-dev/midflight/internal/judge/tally"
	"github.com/midflight-dev/midflight/internal/judge/timeline"
	"github.com/midflight-dev/midflight/results"
)

// notTested lists what the run noted that it left out, and what only its record can show.
func (r *record) notTested() []results.NotTested {
	all := []results.NotTested{}
	add := func(entry results.NotTested) {
		if !slices.Contains(all, entry) {
			all = append(all, entry)
		}
	}
	for _, e := range r.events {
		if e.NotTested != nil {
			add(*e.NotTested)
		}
	}
	for _, roll := range r.timeline.Rolls {
		if !roll.Affected && r.isNoOp(roll) && r.laterRollStandsIn(roll) {
			add(results.NotTested{What: "the upgrade to " + r.timeline.Version(roll.Release), Why: "it replaced no pod"})
		}
	}
	for _, fault := range r.timeline.Faults {
		if fault.Confirmed() && fault.Traits.HasVictim() && !r.metLoad(fault) {
			add(results.NotTested{
				What: fault.Kind + "@" + fault.At + " under load", Why: fault.Victim + " was not seen to serve a request then",
			})
		}
	}
	return all
}

// metLoad reports whether a fault hit a pod that was serving one of the streams.
func (r *record) metLoad(fault *timeline.FaultLife) bool {
	for pod, at := range fault.Hit {
		during := timeline.Between(at, max(at, fault.To))
		if slices.ContainsFunc(r.counts.Streams, func(stream *tally.Stream) bool { return served(pod, stream, during) }) {
			return true
		}
	}
	return r.attribution.CostOf(fault).Failures > 0
}

func served(pod *timeline.PodLife, stream *tally.Stream, during timeline.Span) bool {
	if stream.Route.Traced && stream.Route.InFront(pod) {
		seen := stream.Pods[pod]
		return seen != nil && seen.OK.Overlaps(during.Widened(time.Second+stream.Interval+stream.Hold, 0))
	}
	// No request is tied to such a pod, so it counts as serving if it was Ready on the stream's path.
	return stream.Route.PassesThrough(pod) && pod.Deleted+timeline.WatchLag >= during.From &&
		pod.ReadyDuring(timeline.Instant(during.From))
}
