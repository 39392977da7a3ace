package harness

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/scenarios"
)

func TestARunFailsOnLintOnlyIfItGates(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	for gate, want := range map[bool]results.Severity{false: results.SeverityWarning, true: results.SeverityError} {
		legs, err := scenarios.Load("builtin:reference", scenarios.Flags{Legs: []string{"rejected"}})
		if err != nil {
			t.Fatal(err)
		}
		legs[0].Lint.Gate = gate
		job, err := Prepare(t.Context(), legs[0], nil)
		if err != nil {
			t.Fatal(err)
		}
		session, err := beginSession(job.record, job.secrets, Options{Out: filepath.Join(t.TempDir(), "run")})
		if err != nil {
			t.Fatal(err)
		}
		job.recordLint(t.Context(), session)
		outcome, err := session.finish(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		recorded := slices.ContainsFunc(outcome.Result.Findings, func(f results.Finding) bool {
			return f.Check == "immutable-field" && f.Severity == want && f.Source == "lint"
		})
		if !recorded || (outcome.Result.Verdict == results.Fail) != gate {
			t.Errorf("gate %v: %s with %+v", gate, outcome.Result.Verdict, outcome.Result.Findings)
		}
	}
}
