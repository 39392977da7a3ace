package report

import (
	"bytes"
	"math/rand/v2"
	"regexp"
	"slices"
	"testing"
)

var jsonValue = regexp.MustCompile(`":\s*(-?[\d.]+|true|"[^"\\]*"|\[[^\[\]{}]*\]|\{[^\[\]{}]*\})`)

// spoil changes one value, or drops or repeats a line, and mostly leaves valid JSON. A fuzzer's bytes seldom do.
func spoil(random *rand.Rand, text []byte) []byte {
	lines := bytes.SplitAfter(text, []byte("\n"))
	chosen := random.IntN(len(lines))
	line, values := lines[chosen], jsonValue.FindAllSubmatchIndex(lines[chosen], -1)
	if len(values) == 0 || random.IntN(4) == 0 {
		lines[chosen] = bytes.Repeat(line, 2*random.IntN(2))
		return bytes.Join(lines, nil)
	}
	at, odd := values[random.IntN(len(values))], []string{"null"}
	if first := line[at[2]]; first == '-' || (first >= '0' && first <= '9') {
		odd = []string{"0", "-1", "1", "99", "300000000000000000", "9223372036854775807", "-9223372036854775808"}
	}
	lines[chosen] = slices.Concat(line[:at[2]], []byte(odd[random.IntN(len(odd))]), line[at[3]:])
	return bytes.Join(lines, nil)
}

func TestARunWithOddValuesIsStillJudgedAndReported(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for _, seed := range recordedRuns(t) {
		for range 10 {
			run, events := seed.run, seed.events
			if random.IntN(2) == 0 {
				run = spoil(random, run)
			}
			for range 8 {
				events = spoil(random, events)
			}
			throughEveryReport(t, run, events, seed.block)
		}
	}
}
