package traffic

import (
	"context"
	"sync"
	"time"

	"github.com/midflight-dev/midflight/results"
)

const (
	checkEvery = 100 * time.Millisecond
	// A gap between two checks is a freeze if it is over half of the stream's timeout, within these bounds.
	lowestFreezeThreshold, highestFreezeThreshold = 250 * time.Millisecond, time.Second
	// wakingTime is how long after a freeze a broken connection is still put down to it.
	wakingTime = time.Second
)

// freezeDetector notices when this process is stopped, suspended or starved. A deadline that passes meanwhile
// fires even though the response is waiting, and a server may give up on a client that does not read.
type freezeDetector struct {
	// threshold is the longest gap between two checks that is no freeze.
	threshold time.Duration

	mu        sync.Mutex
	lastCheck time.Duration
	freezes   []freeze // the oldest first
}

type freeze struct{ from, to time.Duration }

func freezeThreshold(timeout time.Duration) time.Duration {
	return min(max(timeout/2, lowestFreezeThreshold), highestFreezeThreshold)
}

func (d *freezeDetector) run(ctx context.Context, start time.Time) {
	ticker := time.NewTicker(checkEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			d.check(time.Since(start))
		}
	}
}

// check notes that the process was running at an offset.
func (d *freezeDetector) check(now time.Duration) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if now-d.lastCheck > d.threshold {
		d.freezes = append(d.freezes, freeze{d.lastCheck, now})
	}
	d.lastCheck = max(d.lastCheck, now)
}

// exclude counts the time for which the process was frozen as a request's lag, and not as the target's doing.
// A timeout that spans a freeze becomes unsent, and so does a connection that is found broken on waking.
func (d *freezeDetector) exclude(sample *results.Sample, ended time.Duration) {
	d.check(ended) // a request can wake before the ticker does
	d.mu.Lock()
	defer d.mu.Unlock()
	takenUp := sample.Due + sample.Lag
	mayBeTimeout := sample.Failure.Kind == results.Timeout || sample.Failure.Kind == results.DNS
	for i := len(d.freezes) - 1; i >= 0 && d.freezes[i].to > takenUp; i-- {
		frozen := d.freezes[i]
		if frozen.from >= ended {
			continue
		}
		if sample.Class == results.Transport && (mayBeTimeout || ended-frozen.to < wakingTime) {
			markUnsent(sample, results.Frozen, "the generator stood still while the request was under way")
			return
		}
		sample.Lag += max(0, min(frozen.to, sample.Done())-max(frozen.from, takenUp))
		sample.Queued = min(sample.Queued, sample.Latency-sample.Lag)
	}
}
