package e2e

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/midflight-dev/midflight/harness"
	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/results/verdict"
)

func TestEdges(t *testing.T) {
	expected := map[string]expectation{
		"findings": {quick: true, check: func(t *testing.T, outcome *harness.Outcome) {
			passes(t, outcome)
			wantFinding(t, outcome, "prestop-failed", "Pod/bad-hook-", "")
			wantFinding(t, outcome, "stale-config", "Pod/reader-", "ConfigMap/settings")
			wantFinding(t, outcome, "stale-image", "Pod/paused-", "shop:1.1.0")
			wantFinding(t, outcome, "workload-recreated", "Deployment/remade", "")
			wantFinding(t, outcome, "secret-regenerated", "Secret/keys", "new values to key.")
			if got := outcome.Result.Metrics["reader_survival"]; got != 1 {
				t.Errorf("reader_survival is %v, want 1", got)
			}
			holdsNoCredential(t, outcome.Path)
		}},
		"elsewhere": {quick: true, check: func(t *testing.T, outcome *harness.Outcome) {
			wantVerdict(t, outcome, results.Fail)
			wantFinding(t, outcome, "survivor-lost", "Pod/web-", "was deleted")
			if want := []string{"patch deployment/web"}; !slices.Equal(outcome.Result.Alterations, want) {
				t.Errorf("the alterations are %q, want %q", outcome.Result.Alterations, want)
			}
			if !slices.ContainsFunc(outcome.Timeline.Pods, func(pod *verdict.PodLife) bool {
				return pod.Owner == "Deployment/worker" && pod.Release == old && pod.Removed < outcome.Timeline.LoadEnd
			}) {
				t.Error("the load ended before the old pod in the other namespace was gone")
			}
		}},
		"selector": {quick: true, check: func(t *testing.T, outcome *harness.Outcome) {
			diagnosis{results.Transport, results.NoEndpoints, web, old, results.ByTiming, "selector"}.check(t, outcome)
		}},
		"old-release-broken": {quick: true, check: func(t *testing.T, outcome *harness.Outcome) {
			wantVerdict(t, outcome, results.Inconclusive)
			if reasons := strings.Join(outcome.Result.Reasons, "\n"); !strings.Contains(reasons, "did not install") || !strings.Contains(reasons, "ErrImageNeverPull") {
				t.Errorf("the reasons do not name the missing image: %s", reasons)
			}
		}},
	}
	testLegs(t, "testdata/edges/edges.yaml", func(leg string) expectation { return expected[leg] })
}

// holdsNoCredential relies on every credential of the scenario ending in -credential.
func holdsNoCredential(t *testing.T, dir string) {
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(path)
		for _, kind := range []string{"query", "header", "values", "secret"} {
			if strings.Contains(string(content), kind+"-credential") {
				t.Errorf("%s holds the %s credential", path, kind)
			}
		}
		return err
	})
	if err != nil {
		t.Error(err)
	}
}
