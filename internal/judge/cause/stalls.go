package cause

import (
	"slices"
	"time"

	"github.com/midflight-dev/midflight/internal/judge/tally"
	"github.com/midflight-dev/midflight/internal/judge/timeline"
	"github.com/midflight-dev/midflight/results"
)

// LatencyRegression names a slowdown that outlasts the roll.
const LatencyRegression = "latency-regression"

// coldStart is how long after Ready a slow answer is laid to the pod's start.
const coldStart = 5 * time.Second

// stallCause names what a request met that was slow and ended well.
func stallCause(t *timeline.Timeline, stream *tally.Stream, s *results.Sample) string {
	life := timeline.Between(s.Sent(), s.Done())
	pod, _ := stream.Route.PodOf(s)
	isRegression := func(settled tally.Settled) bool {
		return s.Due >= settled.Roll.From && stream.SlowedDown(settled)
	}
	isLeaving := func(p *timeline.PodLife) bool { return p.Deleted != timeline.Never && p.Departure().Overlaps(life) }
	switch {
	case stream.Route.UnderFault(life):
		return string(results.InjectedFault)
	case slices.ContainsFunc(stream.Settled, isRegression):
		return LatencyRegression
	case 2*stream.BaselineStalls*stream.Gated.Sent() >= stream.Stalls*max(1, stream.Baseline.Sent()):
		return "as-in-the-baseline"
	case pod != nil && pod.Deleted <= life.To:
		return "pod-leaving"
	case pod != nil && life.From <= pod.FirstReady()+coldStart:
		return "pod-starting"
	case stream.Route.Traced && slices.ContainsFunc(stream.Route.Behind, isLeaving):
		return "backend-leaving"
	case t.ClusterStarved(life):
		return "starved-machine"
	case t.RollAt(life.To).Overlaps(life) && !t.LoadOnly:
		return "roll-under-way"
	}
	return string(results.Unknown)
}
