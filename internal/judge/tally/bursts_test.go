package tally

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/midflight-dev/midflight/internal/judge/timeline"
)

func TestBurstsDoNotDependOnOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		times := make([]time.Duration, 30)
		for i := range times {
			times[i] = time.Duration(random.IntN(60_000)) * time.Millisecond
		}
		var shuffled, sorted Bursts
		for i, inOrder := range slices.Sorted(slices.Values(times)) {
			sorted.add(timeline.Instant(inOrder), timeline.Instant(inOrder), minBurstGap)
			shuffled.add(timeline.Instant(times[i]), timeline.Instant(times[i]), minBurstGap)
		}
		if !slices.Equal(shuffled, sorted) {
			t.Fatalf("%v gives\n%v\nand in order\n%v", times, shuffled, sorted)
		}
	}
}
