package judge

import (
	"fmt"
	"slices"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"

	"github.com/midflight-dev/midflight/results"
)

// A busy machine slows a stretch of a run, and a slower release slows all of it. So the soak is cut into parts,
// and it has regressed only if nearly every part is over the bar.
const (
	soakParts = 5
	partsOver = 4
)

// bars are the percentiles compared, with the samples that each side needs, and the least difference that counts.
var bars = []struct {
	percentile int
	samples    int64
	slack      time.Duration
}{{50, 100, 2 * time.Millisecond}, {99, 1000, 10 * time.Millisecond}}

// latencies holds a stream's ok requests, without the generator's own lag, in microseconds.
type latencies struct {
	before, after *hdrhistogram.Histogram
	parts         [soakParts]*hdrhistogram.Histogram
}

func newHistogram() *hdrhistogram.Histogram {
	return hdrhistogram.New(1, longestWait.Microseconds(), 3)
}

func newLatencies() *latencies {
	l := &latencies{before: newHistogram(), after: newHistogram()}
	for i := range l.parts {
		l.parts[i] = newHistogram()
	}
	return l
}

func (j *judge) countLatency(l *latencies, s *results.Sample) {
	value := min(s.Latency-s.Lag, longestWait).Microseconds()
	// The values are in range, so recording cannot fail.
	if j.beforeUpgrade(s) {
		_ = l.before.RecordValue(value)
	} else if j.soak.holds(s.Due) {
		part := int(soakParts * (s.Due - j.soak.From).Seconds() / j.Dir.Run.Rules.Soak.Seconds())
		_, _ = l.after.RecordValue(value), l.parts[min(part, soakParts-1)].RecordValue(value)
	}
}

func percentileOf(h *hdrhistogram.Histogram, percentile int) time.Duration {
	return time.Duration(h.ValueAtQuantile(float64(percentile))) * time.Microsecond
}

const checkSlowdown = "latency-regression"

// judgeSlowdowns waits for the whole soak, or for a run that has ended, since a part that has just begun says little.
func (j *judge) judgeSlowdowns() {
	if soak := j.Result.Soak; soak == nil || soak.WatchedSeconds < soak.PlannedSeconds {
		return
	}
	for i, t := range j.tallies {
		if t.latencies != nil {
			j.Result.Streams[i].Slowdowns = j.compareLatency(t)
		}
	}
}

func (j *judge) compareLatency(t *tally) (compared []results.Slowdown) {
	l, object, most := t.latencies, "Stream/"+t.Name, j.Dir.Run.Rules.MaxSlowdown
	for _, bar := range bars {
		if fewer := min(l.before.TotalCount(), l.after.TotalCount()); fewer < bar.samples {
			short := fmt.Sprintf("p%d was not compared: it needs %d ok requests on each release, and one had %d; raise the stream's rate", bar.percentile, bar.samples, fewer)
			if len(compared) == 0 {
				j.doubt("%s: %s", t.Name, short)
			} else {
				j.find(checkSlowdown, results.SeverityWarning, object, "", "%s.", short)
			}
			return compared
		}
		before, after := percentileOf(l.before, bar.percentile), percentileOf(l.after, bar.percentile)
		compared = append(compared, results.Slowdown{Percentile: bar.percentile, BeforeMs: before.Seconds() * 1e3, AfterMs: after.Seconds() * 1e3})
		limit := max(time.Duration(float64(before)*most), before+bar.slack)
		over := len(slices.DeleteFunc(slices.Clone(l.parts[:]), func(part *hdrhistogram.Histogram) bool { return percentileOf(part, bar.percentile) <= limit }))
		said := fmt.Sprintf("p%d went from %s to %s, over %g times the old release's, in %d of the soak's %d parts", bar.percentile, before.Round(10*time.Microsecond), after.Round(10*time.Microsecond), most, over, soakParts)
		switch {
		case after <= limit:
		case over < partsOver:
			j.find(checkSlowdown, results.SeverityWarning, object, "", "%s. That may be the machine's noise.", said)
		case j.starvedShare(j.soak) > j.starvedShare(Span{j.Timeline.Phases[0].From, j.Timeline.upgradeAt()})+0.5:
			j.doubt("%s: %s, but the machine was starved of CPU then and not in the baseline", t.Name, said)
		case j.unsteady(Never) != "":
			j.doubt("%s: %s, but %s", t.Name, said, j.unsteady(Never))
		default:
			j.find(checkSlowdown, results.SeverityError, object, "Profile the candidate against the old release.", "%s.", said)
		}
	}
	return compared
}

// starvedShare is the share of the readings in a span that show a starved machine.
func (j *judge) starvedShare(span Span) float64 {
	var all, bad float64
	for _, p := range j.Timeline.pressure {
		if !span.holds(p.at) {
			continue
		}
		if all++; starved(p.value) {
			bad++
		}
	}
	return bad / max(all, 1)
}
