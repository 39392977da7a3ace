package traffic

import (
	"testing"
	"time"

	"github.com/midflight-dev/midflight/results"
)

func TestAFreezeIsNotLaidToTheTarget(t *testing.T) {
	const s = time.Second
	for name, c := range map[string]struct {
		kind             results.Kind
		sent, ended, lag time.Duration
		// recorded is when the sample is handed over, if that is later than its end.
		recorded time.Duration
		unsent   bool
	}{
		"a timeout":                 {kind: results.Timeout, sent: 9 * s, ended: 19 * s, unsent: true},
		"a look-up that timed out":  {kind: results.DNS, sent: 9 * s, ended: 19 * s, unsent: true},
		"a reset, found on waking":  {kind: results.Reset, sent: 9 * s, ended: 12 * s, unsent: true},
		"a reset, long after":       {kind: results.Reset, sent: 9 * s, ended: 40 * s, lag: 2 * s},
		"a reset, before":           {kind: results.Reset, sent: 8 * s, ended: 9 * s, recorded: 13 * s},
		"a timeout, sent after":     {kind: results.Timeout, sent: 13 * s, ended: 23 * s},
		"a response that was slow":  {sent: 9 * s, ended: 17 * s, lag: 2 * s},
		"one that was only waiting": {sent: 10 * s, ended: 12 * s, lag: 2 * s},
	} {
		// The process is frozen from 10 s to 12 s.
		detector := freezeDetector{threshold: freezeThreshold(10 * s)}
		for now := time.Duration(0); now < max(c.ended, c.recorded); now += checkEvery {
			if now <= 10*s || now >= 12*s {
				detector.check(now)
			}
		}
		sample := results.Sample{Class: results.OK, Due: c.sent, Latency: c.ended - c.sent}
		if c.kind != "" {
			sample.Class, sample.Failure.Kind = results.Transport, c.kind
		}
		detector.exclude(&sample, c.ended)
		if sample.Lag != c.lag || (sample.Class == results.Unsent) != c.unsent {
			t.Errorf("%s came to %+v", name, sample)
		}
	}
}
