package judge

import (
	"math"
	"slices"
	"sort"
	"time"
)

// Never is the time of something that did not happen. It is later than every real offset, and safe to add to.
const Never = time.Duration(math.MaxInt64 / 4)

// Span is a stretch of a run, both ends included.
type Span struct{ From, To time.Duration }

func (s Span) holds(at time.Duration) bool { return s.From <= at && at <= s.To }
func (s Span) overlaps(other Span) bool    { return s.From <= other.To && other.From <= s.To }
func (s Span) length() time.Duration       { return s.To - s.From }

func (s Span) widened(before, after time.Duration) Span { return Span{s.From - before, s.To + after} }

// burst is failures that came close together.
type burst struct {
	Span
	count int64
	// onset is the life of the request that failed first.
	onset Span
}

// bursts stays sorted and apart, whatever order it is added to in.
type bursts []burst

func (b *bursts) add(span, life Span, gap time.Duration) {
	list := *b
	first := sort.Search(len(list), func(i int) bool { return list[i].To+gap >= span.From })
	merged, last := burst{span, 1, life}, first
	for ; last < len(list) && list[last].From-gap <= span.To; last++ {
		other := list[last]
		merged.Span, merged.count = Span{min(merged.From, other.From), max(merged.To, other.To)}, merged.count+other.count
		if other.onset.From < merged.onset.From {
			merged.onset = other.onset
		}
	}
	*b = slices.Replace(list, first, last, merged)
}

// at returns the burst that holds a time.
func (b bursts) at(at time.Duration) burst {
	if i := sort.Search(len(b), func(i int) bool { return b[i].To >= at }); i < len(b) {
		return b[i]
	}
	return burst{}
}

func (b bursts) total() (length time.Duration) {
	for _, each := range b {
		length += each.length()
	}
	return length
}
