package report

import (
	"fmt"
	"io"
	"math"
	"strconv"

	"github.com/midflight-dev/midflight/internal/judge"
	"github.com/midflight-dev/midflight/results"
)

// Rates writes a line for each leg that the runs repeat: how often it failed, of the runs that were conclusive.
func Rates(w io.Writer, runs []*judge.Judgement, style Style) error {
	type tally struct {
		gates                        bool
		failed, passed, inconclusive int
	}
	var names []string
	tallies := map[string]*tally{}
	for _, j := range runs {
		name := legName(&j.Result)
		if tallies[name] == nil {
			names, tallies[name] = append(names, name), &tally{gates: j.Result.Gates}
		}
		switch j.Result.Verdict {
		case results.Fail:
			tallies[name].failed++
		case results.Pass:
			tallies[name].passed++
		default:
			tallies[name].inconclusive++
		}
	}
	t := table{
		Head:    []string{"leg", "failed", "rate", "95% interval", "inconclusive", ""},
		Figures: []bool{false, true, true, true, true, false},
	}
	for _, name := range names {
		leg, rate, interval := tallies[name], "-", "-"
		conclusive := leg.failed + leg.passed
		if conclusive > 0 {
			low, high := wilson(leg.failed, conclusive)
			rate = fmt.Sprintf("%.1f%%", 100*float64(leg.failed)/float64(conclusive))
			interval = fmt.Sprintf("%.1f%% to %.1f%%", 100*low, 100*high)
		}
		t.Rows = append(t.Rows, []string{
			name, fmt.Sprintf("%d of %d", leg.failed, conclusive), rate, interval, strconv.Itoa(leg.inconclusive),
			when(!leg.gates, measuredOnly),
		})
	}
	p := &page{color: style.Color}
	p.table(t, func(row, column int) ink {
		switch leg := tallies[names[row]]; {
		case column == 1 && leg.failed > 0:
			return red
		case column == 4 && leg.inconclusive > 0:
			return yellow
		}
		return noInk
	})
	return p.writeTo(w)
}

// wilson is the 95% score interval of a proportion. Unlike the normal one, it has a width when nothing failed.
func wilson(failed, runs int) (low, high float64) {
	const z = 1.959964
	k, n := float64(failed), float64(runs)
	centre, spread := k+z*z/2, z*math.Sqrt(k*(n-k)/n+z*z/4)
	return max(0, (centre-spread)/(n+z*z)), min(1, (centre+spread)/(n+z*z))
}
