package timeline

import (
	"slices"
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

// hostSource marks a reading of the whole machine. Any other source is a node.
const hostSource = "host"

// ClusterStarved reports whether the machine that runs the cluster was starved at some time in a span.
// With no reading of a node, the cluster runs elsewhere, and the host's state says nothing of it.
func (t *Timeline) ClusterStarved(span Span) bool {
	isOfNode := func(reading stamped[*results.Pressure]) bool { return reading.value.Source != hostSource }
	return slices.ContainsFunc(t.pressure, isOfNode) && t.WorstStarvation(span) != nil
}

// MostlyStarved reports whether any one source found the machine starved for half of a span or more.
func (t *Timeline) MostlyStarved(span Span) bool {
	for _, readings := range t.pressureBySource(span) {
		all := len(readings)
		if calm := len(slices.DeleteFunc(readings, starved)); 2*calm <= all {
			return true
		}
	}
	return false
}

// OthersShare is the share of the CPUs that work outside the cluster took during a span, or 0 if that is not known.
func (t *Timeline) OthersShare(span Span) (share float64) {
	sources := t.pressureBySource(span)
	if len(sources) < 2 {
		return 0
	}
	for source, readings := range sources {
		busy := 0.0
		for _, reading := range readings {
			busy += reading.Busy / float64(len(readings))
		}
		if source == hostSource {
			share += busy
		} else {
			share -= busy
		}
	}
	return max(0, share)
}

func (t *Timeline) pressureBySource(span Span) map[string][]*results.Pressure {
	sources := map[string][]*results.Pressure{}
	for _, reading := range t.pressure {
		if span.Contains(reading.at) {
			sources[reading.value.Source] = append(sources[reading.value.Source], reading.value)
		}
	}
	return sources
}
