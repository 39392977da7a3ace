package tally

import (
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"

	"github.com/midflight-dev/midflight/internal/judge/timeline"
	"github.com/midflight-dev/midflight/results"
)

// SoakParts is how many equal parts of the soak have their latency counted apart.
const SoakParts = 5

// longestWait is the top of every histogram's range.
const longestWait = time.Hour

// Histogram counts latencies, to the microsecond.
type Histogram struct{ *hdrhistogram.Histogram }

func newHistogram() Histogram {
	return Histogram{hdrhistogram.New(1, longestWait.Microseconds(), 3)}
}

func (h Histogram) record(latency time.Duration) {
	_ = h.RecordValue(min(latency, longestWait).Microseconds()) // The value is in range, so this cannot fail.
}

// Percentile returns the latency at a percentile, or zero if nothing was counted.
func (h Histogram) Percentile(percentile int) time.Duration {
	if h.Histogram == nil {
		return 0
	}
	return time.Duration(h.ValueAtQuantile(float64(percentile))) * time.Microsecond
}

// Latencies compares a stream's ok requests in the baseline and in the soak, without the generator's own lag.
type Latencies struct {
	Baseline, Soak Histogram
	Parts          [SoakParts]Histogram

	soak        timeline.Span
	plannedSoak time.Duration
}

func newLatencies(t *timeline.Timeline, plannedSoak time.Duration) *Latencies {
	l := &Latencies{Baseline: newHistogram(), Soak: newHistogram(), plannedSoak: plannedSoak}
	l.soak, _ = t.Soak()
	for i := range l.Parts {
		l.Parts[i] = newHistogram()
	}
	return l
}

func (l *Latencies) count(s *results.Sample, beforeUpgrade bool) {
	latency := s.Latency - s.Lag
	if beforeUpgrade {
		l.Baseline.record(latency)
	} else if l.soak.Contains(s.Due) {
		part := int(SoakParts * (s.Due - l.soak.From).Seconds() / l.plannedSoak.Seconds())
		l.Soak.record(latency)
		l.Parts[min(part, SoakParts-1)].record(latency)
	}
}
