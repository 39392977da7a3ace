package traffic

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/midflight-dev/midflight/results"
)

const (
	beatEvery = 100 * time.Millisecond
	// A gap between beats shows that the process was stopped, suspended or starved if it is half of a stream's timeout,
	// within these bounds.
	shortestFreeze, longestGap = 250 * time.Millisecond, time.Second
)

// pulse notices when this process stands still. A deadline that passes then fires even though the response is waiting.
type pulse struct {
	start       time.Time
	frozenAfter time.Duration
	// beat is the offset of the latest, and thawed that of the latest to follow a gap.
	beat, thawed atomic.Int64

	mu      sync.Mutex
	freezes []freeze
}

type freeze struct{ from, to time.Duration }

func newPulse(start time.Time, timeout time.Duration) *pulse {
	p := &pulse{start: start, frozenAfter: min(max(timeout/2, shortestFreeze), longestGap)}
	p.beat.Store(int64(time.Since(start)))
	return p
}

func (p *pulse) run(ctx context.Context) {
	ticker := time.NewTicker(beatEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			p.note(time.Since(p.start))
		}
	}
}

func (p *pulse) note(now time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	last := time.Duration(p.beat.Load())
	if now-last > p.frozenAfter {
		p.freezes = append(p.freezes, freeze{last, now})
		p.thawed.Store(int64(now))
	}
	p.beat.Store(int64(max(last, now)))
}

// discount takes from the target what a request that has just ended met while the process stood still:
// that part of its wait, a timeout, and a connection that was found broken on waking.
func (p *pulse) discount(sample *results.Sample, now time.Duration) {
	if now-time.Duration(p.beat.Load()) > p.frozenAfter {
		p.note(now) // a worker can wake before the pulse does
	}
	thawed, sent := time.Duration(p.thawed.Load()), sample.Due+sample.Lag
	if thawed <= sent {
		return
	}
	if sample.Class == results.Transport && (sample.Failure.Kind == results.Timeout || now-thawed < longestGap) {
		markUnsent(sample, results.Frozen, "the generator stood still while the request was under way")
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, f := range p.freezes {
		sample.Lag += max(0, min(f.to, sample.Done())-max(f.from, sent))
	}
	sample.Queued = min(sample.Queued, sample.Latency-sample.Lag)
}
