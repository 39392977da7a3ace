package results

import (
	"math"
	"testing"
	"time"
)

func TestARampReachesItsRateAndKeepsIt(t *testing.T) {
	up := Pace{Rate: 30, Ramp: Ramp{From: 10, Over: 10 * time.Second}}
	down := Pace{Rate: 10, Ramp: Ramp{From: 30, Over: 10 * time.Second}}
	flat := Pace{Rate: 10, Ramp: Ramp{From: 10, Over: 10 * time.Second}}
	for _, test := range []struct {
		pace Pace
		seq  uint64
		due  time.Duration
	}{
		{Pace{Rate: 50}, 0, 0}, {Pace{Rate: 50}, 75, 1500 * time.Millisecond},
		{up, 0, 0}, {up, 75, 5 * time.Second}, {up, 200, 10 * time.Second}, {up, 260, 12 * time.Second},
		{down, 125, 5 * time.Second}, {down, 200, 10 * time.Second}, {down, 220, 12 * time.Second},
		{flat, 50, 5 * time.Second},
	} {
		due, count := test.pace.Due(test.seq), test.pace.Count(test.due)
		if (due-test.due).Abs() > time.Nanosecond || math.Abs(count-float64(test.seq)) > 1e-9 {
			t.Errorf("%s: request %d is due at %s, and %s holds %v", test.pace, test.seq, due, test.due, count)
		}
	}
	if got := up.CountFrom(5*time.Second, 7*time.Second); got != 185 {
		t.Errorf("%s holds %v from 5s to 12s", up, got)
	}
	for _, pace := range []Pace{up, down} {
		if pace.Slowest() != 10 || pace.Fastest() != 30 || pace.At(5*time.Second) != 20 {
			t.Errorf("%s runs from %v to %v", pace, pace.Slowest(), pace.Fastest())
		}
	}
}
