package e2e

import (
	"strings"
	"testing"

	"github.com/midflight-dev/midflight/harness"
	"github.com/midflight-dev/midflight/results"
)

func TestReference(t *testing.T) {
	from := func(version string) func(*testing.T, *harness.Outcome) {
		return func(t *testing.T, outcome *harness.Outcome) {
			passes(t, outcome)
			if got := outcome.Result.Releases[0].Version; got != version {
				t.Errorf("it upgraded from %s, want %s", got, version)
			}
		}
	}
	expected := map[string]expectation{
		"sound":      {quick: true, check: from("1.1.0")},
		"sound-skip": {quick: true, check: from("1.0.0")},
		"abrupt": {quick: true, check: func(t *testing.T, outcome *harness.Outcome) {
			wantVerdict(t, outcome, results.Fail)
			leaving := map[string]string{results.PhaseUpgrade: "1.1.0", results.PhaseRestart: "1.2.0"}
			for _, incident := range outcome.Result.Incidents {
				if incident.Class != results.Transport || incident.Release != leaving[incident.Phase] {
					t.Errorf("want only transport failures, laid to the release that was leaving: %+v", incident)
				}
			}
		}},
		"no-prestop": {elsewhere: true}, // The demo runs it.
		"unchanged": {quick: true, check: func(t *testing.T, outcome *harness.Outcome) {
			wantVerdict(t, outcome, results.Inconclusive)
			wantFinding(t, outcome, "no-op-upgrade", "Release/", "replaced no pod")
		}},
		"rejected": {quick: true, check: func(t *testing.T, outcome *harness.Outcome) {
			wantVerdict(t, outcome, results.Fail)
			wantFinding(t, outcome, "upgrade-rejected", "Release/shop", "field is immutable")
		}},
		"stuck": {quick: true, check: func(t *testing.T, outcome *harness.Outcome) {
			wantVerdict(t, outcome, results.Fail)
			wantFinding(t, outcome, "rollout-stuck", "Deployment/web", "didn't match Pod's node affinity/selector")
			for _, step := range outcome.Timeline.Steps {
				if strings.Contains(step.Error, "timing.timeout") {
					t.Errorf("it waited for the timeout: %s", step.Error)
				}
			}
		}},
	}
	testLegs(t, "builtin:reference", func(leg string) expectation { return expected[leg] })
}
