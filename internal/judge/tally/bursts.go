package tally

import (
	"slices"
	"sort"
	"time"

	"github.com/midflight-dev/midflight/internal/judge/timeline"
)

// Burst is failures that came close together.
type Burst struct {
	timeline.Span
	Count int64
	// Onset is the life of the request that failed first.
	Onset timeline.Span
}

// Bursts stays sorted and apart, whatever order it is added to in.
type Bursts []Burst

func (b *Bursts) add(span, life timeline.Span, gap time.Duration) {
	list := *b
	// Failures come nearly in order, so most only lengthen the last burst.
	if last := len(list) - 1; last >= 0 && span.From >= list[last].From && span.From <= list[last].To+gap {
		burst := &list[last]
		burst.To, burst.Count = max(burst.To, span.To), burst.Count+1
		if life.From <= burst.Onset.From {
			burst.Onset = life
		}
		return
	}
	first := sort.Search(len(list), func(i int) bool { return list[i].To+gap >= span.From })
	merged, last := Burst{span, 1, life}, first
	for ; last < len(list) && list[last].From-gap <= span.To; last++ {
		other := list[last]
		merged.Span = timeline.Between(min(merged.From, other.From), max(merged.To, other.To))
		merged.Count += other.Count
		if other.Onset.From < merged.Onset.From {
			merged.Onset = other.Onset
		}
	}
	*b = slices.Replace(list, first, last, merged)
}

// At returns the burst that contains a time.
func (b Bursts) At(at time.Duration) Burst {
	if i := sort.Search(len(b), func(i int) bool { return b[i].To >= at }); i < len(b) {
		return b[i]
	}
	return Burst{}
}

// LastBefore returns the last burst that began before a time.
func (b Bursts) LastBefore(at time.Duration) Burst {
	if i := sort.Search(len(b), func(i int) bool { return b[i].From >= at }); i > 0 {
		return b[i-1]
	}
	return Burst{}
}

// Span runs from the first failure to the last.
func (b Bursts) Span() timeline.Span { return timeline.Between(b[0].From, b[len(b)-1].To) }

// Total adds up the lengths of the bursts.
func (b Bursts) Total() (length time.Duration) {
	for _, burst := range b {
		length += burst.Length()
	}
	return length
}
