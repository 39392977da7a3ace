package report

import (
	"io"
	"testing"
	"time"

	"github.com/midflight-dev/midflight/results"
)

func night(day int, verdict results.Verdict, p99Ms float64, incidents ...results.Incident) Dated {
	var ledger results.Ledger
	for _, incident := range incidents {
		ledger.Add(results.Transport, incident.Count)
	}
	ledger.Add(results.OK, 1000-ledger.Scheduled)
	phases := []results.PhaseResult{
		{Name: results.PhaseBaseline, Ledger: ledger, P99Ms: 20}, {Name: results.PhaseUpgrade, Ledger: ledger, P99Ms: p99Ms},
	}
	return Dated{
		Started: time.Date(2026, 3, day, 3, 0, 0, 0, time.UTC), Dir: "nights/" + time.Weekday(day).String(),
		Result: results.Result{
			Scenario: "shop", Verdict: verdict, Incidents: incidents,
			Streams: []results.StreamResult{{Ledger: ledger, Phases: phases}},
		},
	}
}

func TestATrendIsInOrderOfTimeAndLeavesOutWhatWasNotMeasured(t *testing.T) {
	old := results.Incident{Cause: "in-flight-cut", Origin: results.OriginInherited, Count: 1}
	fresh := results.Incident{Cause: "no-endpoints", Origin: results.OriginCandidate, Count: 70}
	other := night(1, results.Pass, 30)
	other.Result.Leg = "n-2"
	runs := []Dated{
		night(4, results.Fail, 140, fresh), night(5, results.Inconclusive, 900), other,
		night(1, results.Pass, 40), night(2, results.Inconclusive, 900, fresh), night(3, results.Fail, 60, old),
	}
	wantInOrder(t, written(t, func(w io.Writer) error { return Trend(w, runs, Style{}) }),
		"shop 5 runs: 1 passed, 2 failed, 2 inconclusive",
		"2026-03-01 03:00 pass 1,000 0 0 20 ms → 40 ms nights/Monday",
		"2026-03-03 03:00 fail 1,000 1 1 20 ms → 60 ms in-flight-cut nights/Wednesday",
		"2026-03-04 03:00 fail 1,000 70 0",
		"failed ▁▂█ 7.00% in the last run, against a median of 0.05% before it",
		"p99 ▃▄█ 140 ms in the last run, against a median of 50 ms before it",
		"new no-endpoints", "gone in-flight-cut",
		"shop/n-2 1 run: 1 passed", "no trend yet")
}
