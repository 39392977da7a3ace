package tally

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/midflight-dev/midflight/internal/judge/timeline"
)

func TestCoverageKeepsTheLongestGapInBoundedMemory(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 7))
	for _, count := range []int{1, 100, maxSpans - 1, 10 * maxSpans} {
		sent := make([]time.Duration, count)
		at, longest := time.Duration(0), time.Duration(0)
		for i := range sent {
			gap := time.Duration(random.ExpFloat64() * float64(time.Millisecond))
			if random.IntN(count) == 0 || i == count/2 {
				gap += time.Duration(random.Int64N(int64(time.Second))) + time.Second
			}
			at, longest = at+gap, max(longest, gap)
			sent[i] = at
		}
		// They are met in the order in which they ended, and one in ten took long.
		ended := map[time.Duration]time.Duration{}
		for _, at := range sent {
			ended[at] = at + time.Duration(random.IntN(10)/9)*10*time.Second
		}
		slices.SortFunc(sent, func(a, b time.Duration) int { return int(ended[a] - ended[b]) })
		var c coverage
		for _, at := range sent {
			c.add(at)
			if len(c.spans) >= maxSpans {
				t.Fatalf("it holds %d spans", len(c.spans))
			}
		}
		if got := c.longestGap(timeline.Between(0, at)); got != longest || c.count != int64(count) {
			t.Errorf("of %d, the longest gap is %s, want %s", count, got, longest)
		}
	}
}
