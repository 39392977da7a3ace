package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/midflight-dev/midflight/harness"
	"github.com/midflight-dev/midflight/results"
)

// helmRuns is what Helm is to have done under a fault.
type helmRuns struct {
	verdict results.Verdict
	// hooks are the outcomes of the migration, in order.
	hooks []string
	// These are parts of the errors on the fault's record, which has none where they are empty.
	helmError, retryError string
}

func (want helmRuns) check(t *testing.T, outcome *harness.Outcome) {
	wantVerdict(t, outcome, want.verdict)
	if want.verdict == results.Fail {
		wantFinding(t, outcome, "upgrade-rejected", "Release/", "immutable")
	}
	var hooks []string
	for _, e := range outcome.Dir.Events {
		if e.Hook != nil {
			hooks = append(hooks, e.Hook.Outcome)
		}
	}
	if !slices.Equal(hooks, want.hooks) {
		t.Errorf("the migration's runs were %q, want %q", hooks, want.hooks)
	}
	says := func(got, part string) bool { return strings.Contains(got, part) && (got == "") == (part == "") }
	fault := outcome.Result.Faults[0]
	if !fault.Confirmed || !says(fault.HelmError, want.helmError) || !says(fault.RetryError, want.retryError) {
		t.Errorf("the fault came to %+v", fault)
	}
}

func TestHelmIsRetriedOnlyForWhatAFaultDid(t *testing.T) {
	once, twice := []string{"Succeeded"}, []string{"Failed", "Succeeded"}
	expected := map[string]expectation{
		"hook-killed":              {check: helmRuns{results.Pass, twice, "migration failed", ""}.check},
		"hook-killed-then-refused": {check: helmRuns{results.Fail, twice, "migration failed", "immutable"}.check},
		"refused":                  {quick: true, check: helmRuns{results.Fail, once, "", ""}.check},
	}
	testLegs(t, "testdata/retries/retries.yaml", func(leg string) expectation { return expected[leg] })
}
