package timeline

import (
	"sort"
	"time"

	"github.com/midflight-dev/midflight/results"
)

// A machine is starved when tasks wait for a CPU half of the time, or every CPU is busy with a queue behind it.
func starved(p *results.Pressure) bool {
	return (p.Stalled != nil && *p.Stalled >= 0.5) || (p.Busy >= 0.95 && p.Runnable >= 2)
}

// WorstStarvation returns the worst reading of a machine that was starved of CPU during a span, or nil.
func (t *Timeline) WorstStarvation(span Span) (worst *results.Pressure) {
	first := sort.Search(len(t.pressure), func(i int) bool { return t.pressure[i].at >= span.From })
	for _, reading := range t.pressure[first:] {
		// A reading covers the second before it.
		if reading.at > span.To+time.Second {
			break
		}
		if starved(reading.value) && (worst == nil || reading.value.Runnable > worst.Runnable) {
			worst = reading.value
		}
	}
	return worst
}

// StarvedShare is the share of the readings in a span that show a starved machine.
func (t *Timeline) StarvedShare(span Span) float64 {
	var all, bad float64
	for _, reading := range t.pressure {
		if !span.Contains(reading.at) {
			continue
		}
		all++
		if starved(reading.value) {
			bad++
		}
	}
	return bad / max(all, 1)
}
