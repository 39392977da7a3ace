package timeline

import (
	"math"
	"slices"
	"time"
)

// Never is the time of something that did not happen. It is later than every real offset, and safe to add to.
const Never = time.Duration(math.MaxInt64 / 4)

// What the harness sees can trail what happened by these times.
const (
	// WatchLag is for a change to an object to reach the harness, on a busy machine.
	WatchLag = 500 * time.Millisecond
	// ExitLag is for the kubelet, which looks at its containers once a second, to report an exit.
	ExitLag = 2500 * time.Millisecond
	// RouteLag is for kube-proxy, which syncs at most once a second, to act on an endpoint.
	RouteLag = 2 * time.Second
)

// defaultSyncPeriod is kube-proxy's own minSyncPeriod.
const defaultSyncPeriod = time.Second

// Span is a stretch of a run, both ends included.
type Span struct{ From, To time.Duration }

// Between returns the span from one time to another.
func Between(from, to time.Duration) Span { return Span{from, to} }

// Instant returns the span of a single moment.
func Instant(at time.Duration) Span { return Span{at, at} }

// Empty returns a span that contains no time until one is included in it.
func Empty() Span { return Span{Never, -Never} }

// Contains reports whether a time lies in the span.
func (s Span) Contains(at time.Duration) bool { return s.From <= at && at <= s.To }

// Overlaps reports whether two spans share a moment.
func (s Span) Overlaps(other Span) bool { return s.From <= other.To && other.From <= s.To }

// Length is how long the span lasts.
func (s Span) Length() time.Duration { return s.To - s.From }

// Widened returns the span with time added at each end.
func (s Span) Widened(before, after time.Duration) Span { return Span{s.From - before, s.To + after} }

// Include stretches the span to contain a time.
func (s *Span) Include(at time.Duration) { s.From, s.To = min(s.From, at), max(s.To, at) }

type stamped[T any] struct {
	at    time.Duration
	value T
}

// valueAt returns the latest value by a time, or nil.
func valueAt[T any](history []stamped[*T], at time.Duration) *T {
	for _, state := range slices.Backward(history) {
		if state.at <= at {
			return state.value
		}
	}
	return nil
}
