package traffic

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/midflight-dev/midflight/results"
)

const (
	beatEvery = 100 * time.Millisecond
	// frozenAfter is the gap between beats that shows that the process was stopped, suspended or starved.
	frozenAfter = time.Second
)

// pulse notices when this process stands still. A deadline that passes then fires even though the response is waiting.
type pulse struct {
	start time.Time
	// beat is the offset of the latest, and thawed that of the latest to follow a gap.
	beat, thawed atomic.Int64
}

func newPulse(start time.Time) *pulse {
	p := &pulse{start: start}
	p.beat.Store(int64(time.Since(start)))
	p.thawed.Store(p.beat.Load() - int64(time.Hour))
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
		}
		now := time.Since(p.start)
		if now-time.Duration(p.beat.Load()) > frozenAfter {
			p.thawed.Store(int64(now))
		}
		p.beat.Store(int64(now))
	}
}

// missedSince reports whether the process has stood still since an offset. The caller may wake before the pulse does.
func (p *pulse) missedSince(offset time.Duration) bool {
	return time.Since(p.start)-time.Duration(p.beat.Load()) > frozenAfter || time.Duration(p.thawed.Load()) >= offset
}

// discount takes from the target what a request met while the process stood still. A response counts, but not its wait.
func discount(sample *results.Sample) {
	if sample.Class == results.Transport {
		markUnsent(sample, results.Frozen, "the generator stood still while the request was under way")
	} else {
		sample.Lag, sample.Queued = sample.Latency, 0
	}
}
