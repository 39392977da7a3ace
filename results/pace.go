package results

import (
	"fmt"
	"math"
	"time"
)

// Ramp is how a stream reaches its rate: in a straight line from another one. The zero value is no ramp.
type Ramp struct {
	// From is the rate at the start of the load, in requests a second.
	From float64       `json:"from"`
	Over time.Duration `json:"overNs"`
}

// Pace says when a stream's requests are due. Its times count from the stream's first request.
type Pace struct {
	// Rate is in requests a second. It holds from the end of the ramp to the end of the load.
	Rate float64
	Ramp Ramp
}

// Due returns when the request with a number is due.
func (p Pace) Due(seq uint64) time.Duration {
	n, inRamp := float64(seq), p.Count(p.Ramp.Over)
	if n >= inRamp {
		return p.Ramp.Over + time.Duration((n-inRamp)*float64(time.Second)/p.Rate)
	}
	// This solves Count(t) = n, in the form that stays exact when the slope is near 0.
	from, slope := p.Ramp.From, (p.Rate-p.Ramp.From)/p.Ramp.Over.Seconds()
	return time.Duration(2 * n * float64(time.Second) / (from + math.Sqrt(max(0, from*from+2*slope*n))))
}

// Count returns how many requests the load holds up to a time, with the fraction of the next.
func (p Pace) Count(until time.Duration) float64 { return p.CountFrom(0, until) }

// CountFrom returns how many requests a stretch of the load holds.
func (p Pace) CountFrom(start, length time.Duration) float64 {
	start = max(0, start)
	inRamp := max(0, min(length, p.Ramp.Over-start))
	return (p.At(start)+p.At(start+inRamp))/2*inRamp.Seconds() + p.Rate*(length-inRamp).Seconds()
}

// At returns the rate at a time.
func (p Pace) At(elapsed time.Duration) float64 {
	elapsed = max(0, elapsed)
	if elapsed >= p.Ramp.Over {
		return p.Rate
	}
	return p.Ramp.From + (p.Rate-p.Ramp.From)*elapsed.Seconds()/p.Ramp.Over.Seconds()
}

// Slowest returns the lowest rate that the stream ever has.
func (p Pace) Slowest() float64 { return min(p.At(0), p.Rate) }

// Fastest returns the highest rate that the stream ever has.
func (p Pace) Fastest() float64 { return max(p.At(0), p.Rate) }

// String reads like "50 a second", or "10 to 50 a second over 1m0s".
func (p Pace) String() string {
	if p.Ramp.Over == 0 {
		return fmt.Sprintf("%v a second", p.Rate)
	}
	return fmt.Sprintf("%v to %v a second over %s", p.Ramp.From, p.Rate, p.Ramp.Over)
}
