package report

import (
	"strings"
	"testing"

	"github.com/midflight-dev/midflight/internal/judge"
	"github.com/midflight-dev/midflight/results"
)

func TestARateIsOfTheConclusiveRunsWithItsWilsonInterval(t *testing.T) {
	var runs []*judge.Judgement
	add := func(leg string, outcome results.Verdict, times int) {
		for range times {
			runs = append(runs, &judge.Judgement{Result: results.Result{Leg: leg, Verdict: outcome, Gates: true}})
		}
	}
	add("flaky", results.Fail, 3)
	add("sound", results.Pass, 20)
	add("flaky", results.Pass, 7)
	add("flaky", results.Inconclusive, 2)
	add("broken", results.Fail, 5)
	add("unknown", results.Inconclusive, 2)
	var text strings.Builder
	if err := Rates(&text, runs, Style{}); err != nil {
		t.Fatal(err)
	}
	const want = "leg failed rate 95% interval inconclusive flaky 3 of 10 30.0% 10.8% to 60.3% 2 " +
		"sound 0 of 20 0.0% 0.0% to 16.1% 0 " +
		"broken 5 of 5 100.0% 56.6% to 100.0% 0 unknown 0 of 0 - - 2"
	if got := strings.Join(strings.Fields(text.String()), " "); got != want {
		t.Errorf("got\n%s", &text)
	}
}
