package scenarios

import (
	"math"
	"time"

	"github.com/midflight-dev/midflight/results"
)

// Rate is in requests a second. With From it is a ramp, which goes to To in a straight line and stays there.
// A plain number stands for To.
type Rate struct {
	From float64 `yaml:"from"`
	To   float64 `yaml:"to"`
	// Over is how long the ramp lasts from the start of the load.
	Over time.Duration `yaml:"over"`
}

func (Rate) shortField() string { return "to" }

// Pace says when the requests are due.
func (r Rate) Pace() results.Pace {
	return results.Pace{Rate: r.To, Ramp: results.Ramp{From: r.From, Over: r.Over}}
}

// secondsFor returns a time that holds a number of requests, both at the start of the load and after any ramp.
func (r Rate) secondsFor(requests uint64) float64 {
	seconds := max(float64(requests)/r.To, r.Pace().Due(requests).Seconds())
	if r.From > 0 && r.Over == 0 {
		seconds = max(seconds, float64(requests)/((r.From+r.To)/2))
	}
	return math.Ceil(seconds)
}

// completeRamps ends each ramp halfway through the baseline, unless it says when. The old release is then
// seen to bear the rate at which it is upgraded. The baseline's length must be final.
func (l *Leg) completeRamps() {
	complete := func(r *Rate) {
		if r.From > 0 && r.Over == 0 {
			r.Over = l.Timing.Baseline / 2
		}
	}
	for i := range l.Streams {
		complete(&l.Streams[i].Rate)
	}
	for i := range l.Probes {
		complete(&l.Probes[i].Rate)
	}
}
