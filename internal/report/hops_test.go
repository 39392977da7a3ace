package report

import (
	"testing"
	"time"

	"github.com/midflight-dev/midflight/internal/report/testdata/maderun"
	"github.com/midflight-dev/midflight/results"
)

func TestARestartHasARowAndIsNoStop(t *testing.T) {
	const restartAt = 37 * time.Second
	j := maderun.Upgrade(t, maderun.Shape{
		Abrupt: true,
		Edit: func(run *results.Run) {
			run.Releases, run.Rules.Gate = append(run.Releases, run.Releases[1]), results.GateCandidate
		},
		Events: []results.Event{
			{At: restartAt, Phase: &results.Phase{Name: results.PhaseRestart, Hop: 2}},
			{At: restartAt, Roll: &results.Roll{Release: 2, Affected: true}},
		},
	})
	wantInOrder(t, render(t, "terminal", j), "shop 1.4.2 → 1.5.0 by Helm 3 100 of 3,000 requests failed (100 inherited);",
		"hop sent failed p99 baseline 1,000 0 39 ms upgrade 1,700 100 39 ms → 39 ms restart 1.5.0 300 0 39 ms → 39 ms")
	wantInOrder(t, render(t, "markdown", j), "| restart 1.5.0 | 300 | 0 |")
	wantInOrder(t, render(t, "html", j), "<td>restart 1.5.0</td>", `"origin":"inherited"`)
}

func TestEveryReportSaysWhatWasNotTested(t *testing.T) {
	wantInOrder(t, render(t, "json", maderun.Upgrade(t, maderun.Shape{})), `"notTested": [],`)
	entry := results.Event{At: time.Second, NotTested: &results.NotTested{What: "Ingress/web", Why: "no controller"}}
	j := maderun.Upgrade(t, maderun.Shape{Events: []results.Event{entry, entry}})
	for _, name := range []string{"terminal", "markdown", "html", "timeline"} {
		wantTimes(t, render(t, name, j), 1, "Ingress/web (no controller)")
	}
	wantInOrder(t, render(t, "junit", j), `name="not tested: Ingress/web"`, `<skipped message="no controller"`)
}

func TestStallsThatPassAreOnTheVerdictsLine(t *testing.T) {
	j := maderun.Upgrade(t, maderun.Shape{
		Edit: func(run *results.Run) { run.Streams[1].Budget.StallOver = time.Second },
		Sample: func(s *results.Sample) {
			if s.Due >= 25*time.Second && s.Due < 25100*time.Millisecond {
				s.Latency = 2 * time.Second
			}
		},
	})
	wantInOrder(t, render(t, "summary", j), "PASS", "0 of 3,000 requests failed; 5 stalled (pod-leaving)")
}
