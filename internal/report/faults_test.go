package report

import (
	"strings"
	"testing"
	"time"

	"github.com/midflight-dev/midflight/internal/report/testdata/maderun"
	"github.com/midflight-dev/midflight/results"
)

func TestReportsShowBothOfHelmsErrors(t *testing.T) {
	at := maderun.UpgradeAt + time.Second
	j := maderun.Upgrade(t, maderun.Shape{
		Edit: func(run *results.Run) { run.Faults = []results.PlannedFault{{Kind: "apiserver-outage", Hop: 1}} },
		Events: []results.Event{
			{At: at, Fault: &results.Fault{State: results.FaultConfirmed}},
			{At: at + 1, HelmError: &results.HelmError{Explained: true, Message: "unanswered"}},
			{At: at + 2, Fault: &results.Fault{State: results.FaultLifted}},
			{At: at + 3, HelmError: &results.HelmError{Message: "immutable"}},
		},
	})
	if fault := j.Result.Faults[0]; fault.HelmError != "unanswered" || fault.RetryError != "immutable" {
		t.Errorf("the fault came to %+v", fault)
	}
	for _, format := range []string{"terminal", "markdown", "html", "timeline", "json", "junit"} {
		if text := render(t, format, j); !strings.Contains(text, "unanswered") || !strings.Contains(text, "immutable") {
			t.Errorf("%s lacks one of the errors", format)
		}
	}
}
