package tally

import (
	"cmp"
	"math/bits"
	"slices"
	"time"

	"github.com/midflight-dev/midflight/internal/judge/timeline"
)

// coverage is the times at which requests went out, kept only as far as the longest gap between them needs.
type coverage struct {
	count int64
	spans []timeline.Span
	// closed is the longest of the gaps that are no longer kept. A later request may have split it, so it is a bound.
	closed time.Duration
}

const maxSpans = 1 << 14

func (c *coverage) add(at time.Duration) {
	c.count++
	// Requests end nearly in order, so most only lengthen the last span.
	if last := len(c.spans) - 1; last >= 0 && at >= c.spans[last].From && at <= c.spans[last].To+c.closed {
		c.spans[last].Include(at)
		return
	}
	c.spans = append(c.spans, timeline.Instant(at))
	if len(c.spans) == maxSpans {
		c.closeTheShorterHalf()
	}
}

// gaps puts the spans in order, and returns what lies between each and the next.
func (c *coverage) gaps() (gaps []time.Duration) {
	slices.SortFunc(c.spans, func(a, b timeline.Span) int { return cmp.Compare(a.From, b.From) })
	reached := c.spans[0].To
	for _, span := range c.spans[1:] {
		gaps = append(gaps, span.From-reached)
		reached = max(reached, span.To)
	}
	return gaps
}

func (c *coverage) closeTheShorterHalf() {
	gaps := c.gaps()
	c.closed = max(c.closed, slices.Sorted(slices.Values(gaps))[len(gaps)/2])
	kept := c.spans[:1]
	for i, span := range c.spans[1:] {
		if gaps[i] <= c.closed {
			kept[len(kept)-1].Include(span.To)
		} else {
			kept = append(kept, span)
		}
	}
	c.spans = kept
}

// longestGap also counts from the start of a stretch, and to its end.
func (c coverage) longestGap(within timeline.Span) time.Duration {
	if c.count == 0 {
		return 0
	}
	c.spans = append(slices.Clone(c.spans), timeline.Instant(within.From), timeline.Instant(within.To))
	return max(c.closed, slices.Max(c.gaps()))
}

// bitSet is a set of numbers that lie close together, as those of a stream's connections do.
type bitSet map[uint64]uint64

func (n bitSet) add(number uint64) { n[number/64] |= 1 << (number % 64) }

func (n bitSet) size() (size int64) {
	for _, word := range n {
		size += int64(bits.OnesCount64(word))
	}
	return size
}
