// Package tally counts a run's samples in one pass, in memory that does not grow with their number.
package tally

import (
	"time"

	"github.com/midflight-dev/midflight/internal/judge/timeline"
	"github.com/midflight-dev/midflight/results"
)

// LateAfter is the lag beyond which a request counts as sent late.
const LateAfter = 100 * time.Millisecond

// FellBehind reports whether so many requests were late that the generator did not keep its schedule.
func FellBehind(late, scheduled int64) bool {
	const maxLateShare = 0.05
	return float64(late) > maxLateShare*float64(scheduled)
}

// Run is all that one pass over the samples leaves.
type Run struct {
	Streams []*Stream
	Agents  []Agent
	// Damage says why the samples could not be read to their end.
	Damage error
}

// Count reads every sample of a run.
func Count(dir *results.Dir, t *timeline.Timeline) *Run {
	run := &Run{Agents: newAgents(dir)}
	churns := make([]timeline.Span, len(t.Rolls))
	for i, roll := range t.Rolls {
		churns[i] = t.Churn(roll)
	}
	for _, planned := range dir.Run.Streams {
		stream := newStream(planned, &dir.Run.Rules, t, churns)
		stream.shareWitnesses(run.Streams)
		run.Streams = append(run.Streams, stream)
	}
	run.Damage = dir.Samples(func(s *results.Sample) {
		stream := run.Streams[s.Stream]
		stream.count(s)
		if len(run.Agents) > 0 && stream.Probe == "" {
			run.Agents[s.Seq%uint64(len(run.Agents))].count(s)
		}
	})
	for _, stream := range run.Streams {
		stream.markStrayPods()
	}
	return run
}

// Disruption is the time for which at least one stream was failing.
func (r *Run) Disruption() time.Duration {
	var all Bursts
	for _, stream := range r.Streams {
		for _, burst := range stream.Disruption {
			all.add(burst.Span, burst.Onset, 0)
		}
	}
	return all.Total()
}

// RouteLag is the longest that new connections were seen to go to a pod after its deletion.
func (r *Run) RouteLag() (lag time.Duration) {
	for _, stream := range r.Streams {
		for pod, seen := range stream.Pods {
			// A fault that stops kube-proxy says nothing of how it works otherwise.
			if !stream.Route.UnderFault(timeline.Between(pod.Deleted, seen.LastDial)) {
				lag = max(lag, seen.LastDial-pod.Deleted)
			}
		}
	}
	return lag
}
