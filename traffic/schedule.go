package traffic

import (
	"math"
	"sync"
	"time"

	"github.com/midflight-dev/midflight/results"
)

// longestSleep is the most that vegeta is asked to sleep, since nothing can wake it.
// A request that is due within this time of Stop may therefore still go out.
const longestSleep = 20 * time.Millisecond

// Timetable says when each request of a load's streams is due.
type Timetable struct {
	opens, stagger time.Duration
	paces          []results.Pace
}

// NewTimetable spreads the streams over the shortest interval from the offset at which they open.
// That keeps them apart even if one's rate is a multiple of another's. There must be at least one.
func NewTimetable(streams []Stream, opens time.Duration) Timetable {
	t, fastest := Timetable{opens: opens}, 0.0
	for _, stream := range streams {
		t.paces = append(t.paces, stream.pace())
		fastest = max(fastest, stream.pace().Fastest())
	}
	t.stagger = time.Duration(float64(time.Second) / fastest / float64(len(streams)))
	return t
}

// Due is the offset of one of a stream's requests.
func (t Timetable) Due(stream int, seq uint64) time.Duration {
	return (t.opens + time.Duration(stream)*t.stagger + t.paces[stream].Due(seq)).Truncate(time.Microsecond)
}

// schedule is a stream's vegeta.Pacer. It also knows which requests have yet to reach the sink.
// vegeta's LinearPacer will not do for a ramp: its waits depend on when it is asked, so agents would disagree.
type schedule struct {
	start     time.Time
	timetable Timetable
	stream    int
	share     Share
	total     uint64
	stopped   chan struct{}
	backlog   backlog

	mu     sync.Mutex
	cutoff time.Duration // nothing due after this is paced
	paced  uint64
	open   map[uint64]struct{} // paced, and not yet handed to the sink
}

func newSchedule(timetable Timetable, stream int, options Options) *schedule {
	s := &schedule{
		start: options.Start, timetable: timetable, stream: stream, share: options.Share,
		total: math.MaxUint64, cutoff: math.MaxInt64, stopped: make(chan struct{}), open: map[uint64]struct{}{},
	}
	if options.For > 0 {
		// The factor undoes rounding: 0.29 times 100 comes out just under 29.
		s.total = uint64(timetable.paces[stream].Count(options.For) * (1 + 1e-14))
	}
	return s
}

func (s *schedule) now() time.Duration { return time.Since(s.start) }

func (s *schedule) due(seq uint64) time.Duration { return s.timetable.Due(s.stream, seq) }

// Pace returns how long it is until the next request is due. It counts from the load's start, not from vegeta's.
func (s *schedule) Pace(_ time.Duration, hits uint64) (wait time.Duration, stop bool) {
	seq := s.share.Seq(hits)
	if seq >= s.total {
		return 0, true
	}
	due := s.due(seq)
	wait = due - s.now()
	if wait <= 0 {
		s.backlog.release()
	} else if wait > longestSleep {
		select {
		case <-time.After(wait - longestSleep):
		case <-s.stopped:
		}
		wait = due - s.now()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if due > s.cutoff {
		return 0, true
	}
	s.paced++
	s.open[seq] = struct{}{}
	return wait, false
}

// Rate completes vegeta.Pacer.
func (s *schedule) Rate(elapsed time.Duration) float64 {
	return s.timetable.paces[s.stream].At(elapsed) / float64(s.share.count())
}

// stop ends the schedule at the present. Requests already due are still paced. It may be called only once.
func (s *schedule) stop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cutoff = s.now()
	close(s.stopped)
}

func (s *schedule) finish(seq uint64) {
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
	next := s.share.Seq(s.paced)
	return next < s.total && s.due(next) <= s.cutoff && s.due(next) < dueBefore
}

func (s *schedule) scheduled() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return int64(s.paced)
}
