package cause

import (
	"slices"
	"strings"
	"time"

	"github.com/midflight-dev/midflight/internal/judge/timeline"
)

// This file finds the pod behind the front one whose departure a failure can be laid to.

// departedBackend returns the likeliest of the pods behind that were leaving, or not yet replaced, during a span.
func (f *Failure) departedBackend(span timeline.Span) (likeliest *timeline.PodLife) {
	for _, pod := range f.route.Behind {
		leftInRoll := pod.Deleted != timeline.Never && pod.Deleted >= f.roll.From && pod.FirstReady() != timeline.Never
		if !leftInRoll || !span.Overlaps(timeline.Between(f.missedFrom(pod), f.missedUntil(pod))) || f.isBystander(pod) {
			continue
		}
		if likeliest == nil || slices.Compare(f.rank(pod, span), f.rank(likeliest, span)) < 0 {
			likeliest = pod
		}
	}
	return likeliest
}

// beganWithDeparture reports whether a pod behind was leaving when the burst began.
func (f *Failure) beganWithDeparture() bool { return f.departedBackend(f.burst.Onset) != nil }

// missedFrom is when a departure starts to matter. A preStop hook delays that only if another pod takes the new work.
func (f *Failure) missedFrom(pod *timeline.PodLife) time.Duration {
	if f.route.HasStandIn(pod) {
		return pod.Departure().From
	}
	return pod.Deleted - timeline.WatchLag
}

// missedUntil is when a departure stops mattering: once routes have forgotten the pod and its Services have another.
func (f *Failure) missedUntil(pod *timeline.PodLife) time.Duration {
	until := max(pod.Departure().To, pod.Deleted+f.timeline.SyncPeriod+routeSlack)
	for _, service := range f.route.Services {
		outage, empty := service.Outage(timeline.Between(pod.Deleted, until))
		if empty && slices.Contains(service.Members, pod) {
			until = max(until, outage.To+timeline.RouteLag)
		}
	}
	return until
}

// rank orders pods that left together, the likeliest lowest: by what the error names, then what the stream's
// responses have named, then by nearness in the chain of calls, and last by nearness in time.
func (f *Failure) rank(pod *timeline.PodLife, span timeline.Span) []int64 {
	firstIf := func(condition bool) int64 {
		if condition {
			return 0
		}
		return 1
	}
	component := strings.ToLower(f.Failure.Component)
	return []int64{
		firstIf(f.namesAddressOf(pod)),
		firstIf(component != "" && strings.Contains(timeline.ShortName(pod.Group), component)),
		firstIf(f.route.Identified[pod]),
		int64(f.route.Depth[pod.Group]),
		int64(distance(f.missedFrom(pod), span.From)),
	}
}
