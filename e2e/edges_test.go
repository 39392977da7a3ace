package e2e

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/midflight-dev/midflight/harness"
	"github.com/midflight-dev/midflight/internal/judge/cause"
	"github.com/midflight-dev/midflight/internal/judge/timeline"
	"github.com/midflight-dev/midflight/results"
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
			wantFinding(t, outcome, "config-without-roll", "Deployment/reader", "")
			wantFinding(t, outcome, "workload-is-hook", "Deployment/remade", "")
			holdsNoCredential(t, outcome.Path)
		}},
		"elsewhere": {quick: true, check: func(t *testing.T, outcome *harness.Outcome) {
			wantVerdict(t, outcome, results.Fail)
			wantFinding(t, outcome, "survivor-lost", "Pod/web-", "was deleted")
			if want := []string{"patch deployment/web"}; !slices.Equal(outcome.Result.Alterations, want) {
				t.Errorf("the alterations are %q, want %q", outcome.Result.Alterations, want)
			}
			if !slices.ContainsFunc(outcome.Timeline.Pods, func(pod *timeline.PodLife) bool {
				return pod.Owner == "Deployment/worker" && pod.Release == old && pod.Removed < outcome.Timeline.LoadEnd
			}) {
				t.Error("the load ended before the old pod in the other namespace was gone")
			}
		}},
		"selector": {quick: true, check: func(t *testing.T, outcome *harness.Outcome) {
			diagnosis{results.Transport, cause.ServiceChanged, web, old, results.ByTiming, "selector"}.check(t, outcome)
			wantFinding(t, outcome, "service-selector-changed", "Service/web", "")
		}},
		"old-release-broken": {quick: true, check: isInconclusive("did not install", "ErrImageNeverPull")},
		"late-leader":        {elsewhere: true},
		"custom-paused":      {check: isInconclusive("Canary/shop: it is paused")},
		"registry-down":      {check: isInconclusive("the test cluster lacks an answer from the registry")},
		"check-failed":       {check: finds("check-failed", "checks.commands[0]", "has lost them")},
	}
	for predicted, happened := range predictions {
		expected[predicted] = expectation{check: func(t *testing.T, outcome *harness.Outcome) {
			wantFinding(t, outcome, predicted, "", "")
			happened(t, outcome)
		}}
	}
	testLegs(t, "testdata/edges/edges.yaml", func(leg string) expectation { return expected[leg] })
}

// predictions give, for a check of lint, what the cluster then does.
var predictions = map[string]check{
	"missing-reference":  finds("rollout-stuck", "Deployment/web", "couldn't find key absent"),
	"invalid-object":     finds("upgrade-rejected", "Release/", "minReadySeconds"),
	"api-removed":        finds("upgrade-rejected", "Release/", "policy/v1beta1"),
	"name-collision":     breaks("unattributed failure"), // the second overwrites the first
	"surge-conflict":     finds("rollout-stuck", "Deployment/web", "free ports"),
	"leader-deadlock":    finds("rollout-stuck", "Deployment/web", "is not Ready"),
	"old-pods-undrained": breaks("transport failure"),
	"no-readiness-probe": diagnosis{
		results.Unattributed, cause.ReadyTooEarly, web, next, results.ByConntrack, "Add a readiness probe",
	}.check,
	"replicas-reset": func(t *testing.T, outcome *harness.Outcome) {
		if lowest := *outcome.Result.Streams[0].LowestReady; lowest != 1 {
			t.Errorf("three pods fell to %d, want 1", lowest)
		}
	},
	"crd-version-removed": finds("upgrade-rejected", "Release/", "storedVersions"),
	"crd-type-changed":    finds("object-rejected", "Box/box-new", "spec.size"),
	"crd-field-required":  finds("object-rejected", "Box/box-new", "spec.owner"),
	"crd-narrowed":        finds("object-rejected", "Box/box-new", "spec.colour"),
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

func isInconclusive(inReasons ...string) check {
	return func(t *testing.T, outcome *harness.Outcome) {
		wantVerdict(t, outcome, results.Inconclusive)
		for _, want := range inReasons {
			if !strings.Contains(strings.Join(outcome.Result.Reasons, "\n"), want) {
				t.Errorf("no reason says %q: %q", want, outcome.Result.Reasons)
			}
		}
	}
}
