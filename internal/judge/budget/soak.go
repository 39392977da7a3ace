package budget

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/midflight-dev/midflight/internal/judge/cause"
	"github.com/midflight-dev/midflight/internal/judge/tally"
	"github.com/midflight-dev/midflight/internal/judge/units"
)

// checkSoakRatio applies a ratio to every window of the soak, so that hours of health cannot hide a bad minute.
// The allowance comes from the plan and not from what was sent, so a window that is lost stays lost.
func (c Checker) checkSoakRatio(stream *tally.Stream, limit line, lost cause.Count) (string, bool) {
	check := func(failures int64, from, length time.Duration) (string, bool) {
		planned := math.Ceil(stream.Planned(from, length))
		if float64(failures) <= math.Ceil(limit.allowed.Ratio*planned) {
			return "", false
		}
		return fmt.Sprintf("%s in the %s of the soak from %s, which held %.0f requests, over the budget of %s",
			limit.describe(failures), units.Duration(length), c.Timeline.Clock(from), planned, limit.allowed), true
	}
	length := max(time.Second, min(c.Rules.Window, c.Rules.Soak)).Truncate(time.Second)
	failures, from := worstWindow(lost.BySecond, length)
	if breach, broken := check(failures, from, length); broken {
		return breach, true
	}
	// Rounding each window up must not add up to more than the whole soak may lose.
	soak, _ := c.Timeline.Soak()
	return check(lost.Total, soak.From, c.Rules.Soak)
}

// worstWindow returns the most failures in any window of a length, and when that window began.
func worstWindow(bySecond map[int64]int64, length time.Duration) (most int64, from time.Duration) {
	seconds := slices.Sorted(maps.Keys(bySecond))
	oldest, sum := 0, int64(0)
	for _, second := range seconds {
		sum += bySecond[second]
		for time.Duration(second-seconds[oldest])*time.Second >= length {
			sum -= bySecond[seconds[oldest]]
			oldest++
		}
		if sum > most {
			most, from = sum, time.Duration(seconds[oldest])*time.Second
		}
	}
	return most, from
}
