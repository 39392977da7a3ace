package cause

import (
	"time"

	"github.com/midflight-dev/midflight/internal/judge/tally"
	"github.com/midflight-dev/midflight/internal/judge/timeline"
)

// burstFacts are the same for each failure of one burst in one roll, and too slow to work out for each.
type burstFacts struct {
	burstKey
	// persists is true if the symptom outlasted the roll, and was still there when the next began or the load ended.
	persists bool
	// oldPodFailedToo is true if a pod of the old release also failed requests during the burst.
	oldPodFailedToo bool
	// halved is a Service on the route that had half or fewer of its pods ready throughout, or nil.
	halved *timeline.ServiceLife
}

type burstKey struct {
	symptom *tally.Symptom
	route   *timeline.Route
	from    time.Duration
	release int
}

// factsKept is how many bursts of one stream can overlap before their facts are worked out again.
const factsKept = 8

func (f *Failure) factsOfBurst() *burstFacts {
	key, kept := burstKey{f.symptom, f.route, f.burst.From, f.roll.Release}, f.recentFacts[f.Stream]
	for _, facts := range kept {
		if facts.burstKey == key {
			return facts
		}
	}
	facts := &burstFacts{key, f.outlastsRoll(), f.anyOldPodFailed(), f.halvedService()}
	f.recentFacts[f.Stream] = append([]*burstFacts{facts}, kept[:min(len(kept), factsKept-1)]...)
	return facts
}

// outlastsRoll leaves out the bursts of later rolls, in which a passing failure comes again.
func (f *Failure) outlastsRoll() bool {
	end, seen := f.stream.LoadEnd-f.stream.Interval, f.symptom.Bursts.Span()
	if next := f.timeline.NextRoll(f.roll); next != timeline.Never {
		end, seen.To = next, f.symptom.Bursts.LastBefore(next).To
	}
	if f.roll.To == timeline.Never {
		return f.symptom.Count >= minPattern && seen.To >= end-f.stream.BurstGap() && seen.Length() > timeline.RouteLag
	}
	return f.symptom.AfterConvergence >= minPattern && seen.To >= f.roll.To+(end-f.roll.To)/2
}

func (f *Failure) anyOldPodFailed() bool {
	for pod, seen := range f.stream.Pods {
		if !f.isNew(pod) && seen.Failed.Overlaps(f.burst.Span) {
			return true
		}
	}
	return false
}

func (f *Failure) halvedService() *timeline.ServiceLife {
	for _, service := range f.route.Services {
		before := service.FewestReady(timeline.Instant(f.timeline.UpgradeOf(f.roll).From))
		isHalved := func(at time.Duration) bool {
			ready := service.FewestReady(timeline.Between(at-timeline.RouteLag, at+timeline.WatchLag))
			return ready > 0 && 2*ready <= before
		}
		if isHalved(f.burst.From) && isHalved(f.burst.To) {
			return service
		}
	}
	return nil
}
