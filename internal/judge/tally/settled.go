package tally

import (
	"slices"
	"time"

	"github.com/midflight-dev/midflight/internal/judge/timeline"
	"github.com/midflight-dev/midflight/results"
)

const (
	// longestSettled keeps hours of a healthy soak from hiding a slowdown at its end.
	longestSettled = 30 * time.Second
	settledParts   = 3
	// A slowdown stalls at least this share of the requests, and this many times the baseline's share.
	minStalledShare = 0.01
	minStallGrowth  = 5
)

// Settled counts the ok requests in the last stretch for which the candidate stayed converged after one roll.
type Settled struct {
	timeline.Span
	Roll       timeline.RollSpan
	OK, Stalls int64

	stalledParts [settledParts]bool
}

func settledStretches(t *timeline.Timeline) (stretches []Settled) {
	for _, roll := range t.Rolls {
		end := min(t.NextRoll(roll), t.Tested().To)
		if roll.To < end && t.IsCandidate(roll.Release) {
			stretches = append(stretches, Settled{Span: timeline.Between(max(roll.To, end-longestSettled), end), Roll: roll})
		}
	}
	return stretches
}

func (t *Stream) countSettled(s *results.Sample, stalled bool) {
	for i := range t.Settled {
		settled := &t.Settled[i]
		if !settled.Contains(s.Due) {
			continue
		}
		settled.OK++
		if stalled && !t.Route.UnderFault(timeline.Between(s.Sent(), s.Done())) {
			settled.Stalls++
			settled.stalledParts[settledParts*(s.Due-settled.From)/(settled.Length()+1)] = true
		}
	}
}

// SlowedDown reports whether requests stalled all through a stretch, and far more often than in the baseline.
// A single pause, or a slow start that ends, leaves a part of the stretch with no stall.
func (t *Stream) SlowedDown(settled Settled) bool {
	if t.Probe != "" || slices.Contains(settled.stalledParts[:], false) {
		return false
	}
	before := float64(t.BaselineStalls) / float64(max(1, t.Baseline.Sent()))
	return float64(settled.Stalls)/float64(settled.OK) >= max(minStalledShare, minStallGrowth*before)
}
