// Package units writes times and counts as a result shows them.
package units

import (
	"fmt"
	"strings"
	"time"
)

// Duration writes a length of time for a sentence, such as "40 ms" or "1.5 s".
func Duration(d time.Duration) string {
	if d < time.Second {
		return fmt.Sprintf("%d ms", d.Milliseconds())
	}
	return strings.TrimSuffix(fmt.Sprintf("%.1f", d.Seconds()), ".0") + " s"
}

// Count writes a number with its noun, such as "1 request" or "2 requests".
func Count[N int | int32 | int64](count N, noun string) string {
	if count == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", count, noun)
}

// Seconds converts a time for result.json, to the millisecond.
func Seconds(d time.Duration) float64 { return float64(d.Milliseconds()) / 1e3 }

// Millis converts a time for result.json, to the microsecond.
func Millis(d time.Duration) float64 { return float64(d.Microseconds()) / 1e3 }
