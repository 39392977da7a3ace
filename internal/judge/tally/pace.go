package tally

import (
	"time"

	"github.com/midflight-dev/midflight/internal/judge/timeline"
	"github.com/midflight-dev/midflight/results"
)

// Planned returns how many of the stream's requests were to be due in a stretch of the run.
func (t *Stream) Planned(from, length time.Duration) float64 {
	return t.Pace().CountFrom(from-loadStart(t.timeline), length)
}

// loadStart is where a ramp begins.
func loadStart(t *timeline.Timeline) time.Duration {
	if len(t.Phases) == 0 {
		return 0
	}
	return t.Phases[0].From
}

func slowestAfterBaseline(stream results.Stream, t *timeline.Timeline) float64 {
	if len(t.Phases) < 2 {
		return stream.Pace().Slowest()
	}
	return min(stream.Pace().At(t.Phases[1].From-loadStart(t)), stream.Rate)
}

func intervalAt(rate float64) time.Duration {
	return min(time.Duration(float64(time.Second)/max(rate, 1e-6)), longestWait)
}
