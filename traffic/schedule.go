package traffic

import (
	"math"
	"slices"
	"sync"
	"time"
)

// schedule says when each of a stream's requests is due, and knows which have yet to reach the sink.
// It is the stream's vegeta.Pacer.
type schedule struct {
	start   time.Time
	first   time.Duration // when request 0 is due
	rate    float64
	share   Share
	total   uint64
	timer   *time.Timer
	stopped chan struct{}
	overdue turnstile

	mu     sync.Mutex
	cutoff time.Duration // nothing due after this is scheduled
	paced  uint64
	next   uint64              // the first request that is not taken up
	open   map[uint64]struct{} // taken up, and not yet handed to the sink
}

// newSchedule makes one that covers length, or has no end if that is 0.
func newSchedule(start time.Time, first time.Duration, rate float64, length time.Duration, share Share) *schedule {
	s := &schedule{
		start: start, first: first, rate: rate, share: share, next: share.Seq(0), total: math.MaxUint64, cutoff: math.MaxInt64,
		timer: time.NewTimer(0), stopped: make(chan struct{}), open: map[uint64]struct{}{},
	}
	if length > 0 {
		// The nudge undoes rounding: 0.29 times 100 comes out just under 29.
		s.total = uint64(rate * length.Seconds() * (1 + 1e-14))
	}
	return s
}

func (s *schedule) due(seq uint64) time.Duration { return dueAt(s.first, s.rate, seq) }

func dueAt(first time.Duration, rate float64, seq uint64) time.Duration {
	return (first + time.Duration(float64(seq)*float64(time.Second)/rate)).Truncate(time.Microsecond)
}

// Timetable says when each request of a load's streams is due.
type Timetable struct {
	opens, stagger time.Duration
	rates          []float64
}

// NewTimetable spreads the streams over the shortest interval from the offset at which they open.
// That keeps them apart even if one's rate is a multiple of another's. There must be at least one.
func NewTimetable(streams []Stream, opens time.Duration) Timetable {
	rates := make([]float64, len(streams))
	for i := range streams {
		rates[i] = streams[i].Rate
	}
	stagger := time.Duration(float64(time.Second) / slices.Max(rates) / float64(len(rates)))
	return Timetable{opens: opens, stagger: stagger, rates: rates}
}

// Due is the offset of one of a stream's requests.
func (t Timetable) Due(stream int, seq uint64) time.Duration {
	return dueAt(t.first(stream), t.rates[stream], seq)
}

func (t Timetable) first(stream int) time.Duration { return t.opens + time.Duration(stream)*t.stagger }

// includes reports whether the request is part of the schedule. The caller holds mu.
func (s *schedule) includes(seq uint64) bool { return seq < s.total && s.due(seq) <= s.cutoff }

// Pace returns when the next request is due. It does its own waiting, as vegeta's cannot be interrupted.
func (s *schedule) Pace(_ time.Duration, hits uint64) (wait time.Duration, stop bool) {
	seq := s.share.Seq(hits)
	if early := s.due(seq) - time.Since(s.start); early > 0 && seq < s.total {
		s.timer.Reset(early)
		select {
		case <-s.timer.C:
		case <-s.stopped:
		}
	} else {
		s.overdue.pass()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.includes(seq) {
		return 0, true
	}
	s.paced++
	return 0, false
}

// Rate completes vegeta.Pacer.
func (s *schedule) Rate(time.Duration) float64 { return s.rate }

// stop ends the schedule at the present. Requests already due are still paced. It may be called only once.
func (s *schedule) stop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cutoff = time.Since(s.start)
	close(s.stopped)
}

// takeUp gives a worker the earliest request that has none.
func (s *schedule) takeUp() (seq uint64, due, lag time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	seq = s.next
	s.next += s.share.stride()
	s.open[seq] = struct{}{}
	due = s.due(seq)
	return seq, due, time.Since(s.start) - due
}

func (s *schedule) settle(seq uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.open, seq)
}

func (s *schedule) pending(dueBefore time.Duration) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for seq := range s.open {
		if s.due(seq) < dueBefore {
			return true
		}
	}
	return s.includes(s.next) && s.due(s.next) < dueBefore
}

func (s *schedule) scheduled() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return int64(s.paced)
}
