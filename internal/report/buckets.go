package report

import (
	"cmp"
	"math/bits"
	"slices"
	"sort"
	"time"

	"github.com/midflight-dev/midflight/internal/judge"
	"github.com/midflight-dev/midflight/internal/judge/timeline"
	"github.com/midflight-dev/midflight/results"
)

// A stream's chart has at most about the sum of these buckets, however long the run.
const (
	evenBuckets     = 1500
	rollBuckets     = 1500
	incidentBuckets = 2000

	narrowestBucket = 100 * time.Millisecond
)

// loadSpan is the part of a run in which there can be samples.
func loadSpan(t *timeline.Timeline) timeline.Span {
	span := timeline.Span{To: min(t.LoadEnd, t.End)}
	if len(t.Phases) > 0 {
		span.From = min(t.Phases[0].From, span.To)
	}
	return span
}

// bucketEdges cuts a stretch of the run into buckets that are finer in rolls and at the start of incidents.
// Every width is the narrowest times a power of two, so the grids nest and leave no slivers.
func bucketEdges(j *judge.Judgement, whole timeline.Span, narrowest time.Duration) []time.Duration {
	var rolls, incidents []timeline.Span
	for _, roll := range j.Timeline.Rolls {
		rolls = append(rolls, timeline.Span{From: roll.From, To: min(roll.To+5*time.Second, roll.From+20*time.Minute)})
	}
	for _, in := range j.Result.Incidents {
		incidents = append(incidents, timeline.Span{From: offset(in.Start - 8), To: offset(min(in.End, in.Start+60) + 8)})
	}
	edges := slices.Concat(
		grid([]timeline.Span{whole}, whole, narrowest, evenBuckets),
		grid(rolls, whole, narrowest, rollBuckets),
		grid(incidents, whole, narrowest, incidentBuckets),
	)
	slices.Sort(edges)
	return slices.Compact(edges)
}

// grid covers spans, which are in order, with the narrowest buckets that the budget allows.
func grid(spans []timeline.Span, whole timeline.Span, width time.Duration, budget int) (edges []time.Duration) {
	for ; ; width *= 2 {
		edges = edges[:0]
		next := whole.From
		for _, span := range spans {
			next = max(next, whole.From+(span.From-whole.From).Truncate(width))
			for ; next <= min(span.To, whole.To)+width && len(edges) <= budget; next += width {
				edges = append(edges, next)
			}
		}
		if len(edges) <= budget {
			return edges
		}
	}
}

// bucket is the requests that were due between two edges.
type bucket struct {
	results.Ledger
	// latency is sparse, since thousands of dense histograms for each stream would take hundreds of megabytes.
	latency []latencyCount
}

type latencyCount struct{ microseconds, count uint32 }

// latencyBits is how many leading bits of a latency are kept, which is within 1.6% of it.
const latencyBits = 6

func (b *bucket) add(s *results.Sample) {
	b.Add(s.Class, 1)
	if s.Class == results.Unsent {
		return
	}
	value := uint32(max(1, min(s.Latency, longestLatency).Microseconds()))
	if dropped := bits.Len32(value) - latencyBits; dropped > 0 {
		value = value>>dropped<<dropped | 1<<(dropped-1)
	}
	at, found := slices.BinarySearchFunc(b.latency, value, func(c latencyCount, value uint32) int {
		return cmp.Compare(c.microseconds, value)
	})
	if !found {
		b.latency = slices.Insert(b.latency, at, latencyCount{microseconds: value})
	}
	b.latency[at].count++
}

// percentile is in microseconds, and 0 if nothing was sent.
func (b *bucket) percentile(percent int64) uint32 {
	var below int64
	for _, each := range b.latency {
		below += int64(each.count)
		if below*100 >= b.Sent()*percent {
			return each.microseconds
		}
	}
	return 0
}

// series is one stream's chart. Edges has one more item than the other lists.
type series struct {
	Name   shown           `json:"name"`
	Edges  []int64         `json:"edges"` // milliseconds
	Due    []int64         `json:"due"`
	P50    []uint32        `json:"p50"`
	P99    []uint32        `json:"p99"`
	Losses []bucketFailure `json:"losses"`
}

type bucketFailure struct {
	Bucket int `json:"bucket"`
	results.Ledger
}

// lastDue bounds the rate, since a damaged directory may give any.
func lastDue(stream results.Stream, scheduled int64) time.Duration {
	stream.Rate = max(stream.Rate, 1e-3)
	return offset(stream.Pace().Due(uint64(scheduled)).Seconds())
}

// streamSeries reads the samples once, in memory that does not grow with their number.
func streamSeries(j *judge.Judgement) []series {
	streams := j.Dir.Run.Streams
	edges, buckets := make([][]time.Duration, len(streams)), make([][]bucket, len(streams))
	for i, stream := range streams {
		load, rate := loadSpan(j.Timeline), max(stream.Pace().Slowest(), 1e-3)
		if j.Timeline.LoadEnd == judge.Never {
			// A run that was killed can have samples long after its last event.
			load.To = max(load.To, load.From+lastDue(stream, j.Result.Streams[i].Scheduled))
		}
		edges[i] = bucketEdges(j, load, max(narrowestBucket, offset(2/rate)))
		buckets[i] = make([]bucket, len(edges[i])-1)
	}
	_ = j.Dir.Samples(func(s *results.Sample) { // the verdict's reasons name any damage
		inner := edges[s.Stream][1:len(buckets[s.Stream])]
		buckets[s.Stream][sort.Search(len(inner), func(i int) bool { return inner[i] > s.Due })].add(s)
	})
	all := make([]series, len(streams))
	for i, stream := range streams {
		out := series{Name: shown(stream.Name), Losses: []bucketFailure{}}
		for _, edge := range edges[i] {
			out.Edges = append(out.Edges, edge.Milliseconds())
		}
		for at, b := range buckets[i] {
			out.Due = append(out.Due, b.Scheduled)
			out.P50, out.P99 = append(out.P50, b.percentile(50)), append(out.P99, b.percentile(99))
			if b.OK < b.Scheduled {
				out.Losses = append(out.Losses, bucketFailure{at, b.Ledger})
			}
		}
		all[i] = out
	}
	return all
}
