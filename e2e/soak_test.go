package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/midflight-dev/midflight/harness"
	"github.com/midflight-dev/midflight/results"
)

type check = func(*testing.T, *harness.Outcome)

// finds is a run that fails with a finding.
func finds(name, object, inMessage string, more ...check) check {
	return func(t *testing.T, outcome *harness.Outcome) {
		t.Helper()
		wantVerdict(t, outcome, results.Fail)
		wantFinding(t, outcome, name, object, inMessage)
		for _, each := range more {
			each(t, outcome)
		}
	}
}

func breaks(inReason string, more ...check) check {
	return func(t *testing.T, outcome *harness.Outcome) {
		t.Helper()
		wantVerdict(t, outcome, results.Fail)
		if !strings.Contains(strings.Join(outcome.Result.Reasons, "\n"), inReason) {
			t.Errorf("no reason says %q: %q", inReason, outcome.Result.Reasons)
		}
		for _, each := range more {
			each(t, outcome)
		}
	}
}

// withTwins expects each -fixed leg to pass, and to show no sign of any defect.
func withTwins(defects map[string]check, quick ...string) func(string) expectation {
	return func(leg string) expectation {
		defect, fixed := strings.CutSuffix(leg, "-fixed")
		if !fixed {
			return expectation{quick: slices.Contains(quick, defect), check: defects[leg]}
		}
		return expectation{quick: slices.Contains(quick, defect), check: func(t *testing.T, outcome *harness.Outcome) {
			passes(t, outcome)
			for _, f := range outcome.Result.Findings {
				if f.Source == "" && f.Severity != results.SeverityInfo && f.Waived == "" {
					t.Errorf("the twin has a finding: %+v", f)
				}
			}
			if soak := outcome.Result.Soak; outcome.Result.Rollback != nil ||
				(soak != nil && soak.WatchedSeconds < soak.PlannedSeconds) {
				t.Errorf("the twin was cut short: %+v, %+v", soak, outcome.Result.Rollback)
			}
		}}
	}
}

func stoppedEarly(t *testing.T, outcome *harness.Outcome) {
	if soak := outcome.Result.Soak; soak.WatchedSeconds == 0 || soak.WatchedSeconds >= soak.PlannedSeconds {
		t.Errorf("the soak was not stopped partway: %+v", soak)
	}
}

func rolledBack(t *testing.T, outcome *harness.Outcome) {
	endsOn("1.1.0")(t, outcome)
	back, failed := outcome.Result.Rollback, outcome.Result.Streams[0].Failed()
	if back == nil || back.DetectSeconds <= 0 || back.RecoverSeconds == nil || back.RequestsLost != failed {
		t.Errorf("the rollback came to %+v, with %d requests failed", back, failed)
	}
}

func TestSoak(t *testing.T) {
	testLegs(t, "builtin:soak", withTwins(map[string]check{
		"crash-rolled-back": finds("restarts", "Pod/web-", "nil map", stoppedEarly, rolledBack,
			also("min-ready-unset", "Deployment/web", "")),
		"stuck-rolled-back": finds("rollout-stuck", "Deployment/web", "ErrImageNeverPull", rolledBack),
		"crash-loop":        finds("crash-loop", "Pod/web-", "3 times", stoppedEarly),
		"oom-killed":        finds("oom-killed", "Pod/web-", "out of memory", stoppedEarly),
		"readiness-flap":    finds("readiness-flap", "Pod/web-", "503", stoppedEarly),
		"error-window": breaks("in the 10 s of the soak", func(t *testing.T, outcome *harness.Outcome) {
			if soak := outcome.Result.Streams[0].Phases[2]; float64(soak.Failed()) > 0.3*float64(soak.Sent()) {
				t.Errorf("the soak as a whole is over the budget, so the window shows nothing: %+v", soak)
			}
		}),
		"latency-regression": finds("latency-regression", "Stream/web", "p50 went from"),
		"memory-growing": func(t *testing.T, outcome *harness.Outcome) {
			passes(t, outcome)
			wantFinding(t, outcome, "memory-growing", "Pod/web-", "MiB an hour")
		},
	}, "crash-rolled-back"))
}
