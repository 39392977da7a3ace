package e2e

import (
	"testing"

	"github.com/midflight-dev/midflight/harness"
	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/scenarios"
)

// A web pod is deleted while the hook runs. The API server then refuses the new selector, which is no fault's doing.
func TestAnErrorThatNoFaultExplainsIsNotRetried(t *testing.T) {
	t.Parallel()
	legs, err := scenarios.Load("builtin:chaos", scenarios.Flags{
		Legs: []string{"delete-pod"}, Set: []string{"selectorLabels.version=v${{ appVersion }}"},
	})
	if err != nil {
		t.Fatal(err)
	}
	testUpgrade(t, legs[0], true, func(t *testing.T, outcome *harness.Outcome) {
		wantVerdict(t, outcome, results.Fail)
		wantFinding(t, outcome, "upgrade-rejected", "Release/", "immutable")
		migrations := 0
		for _, e := range outcome.Dir.Events {
			if e.Hook != nil {
				migrations++
			}
		}
		if fault := outcome.Result.Faults[0]; !fault.Confirmed || migrations != 1 {
			t.Errorf("the migration ran %d times, and the fault came to %+v", migrations, fault)
		}
	})
}
