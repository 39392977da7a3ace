package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/midflight-dev/midflight/harness"
	"github.com/midflight-dev/midflight/internal/judge/cause"
	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/scenarios"
)

// tool returns the path of one of the programs that `make tools` installs.
func tool(t *testing.T, name string) string {
	t.Helper()
	path, err := exec.Command("../scripts/tool", name).Output()
	if err != nil {
		t.Fatalf("there is no %s (`make tools` installs it): %v", name, err)
	}
	return strings.TrimSpace(string(path))
}

var toolsOnPath sync.Once

func needTools(t *testing.T) {
	if testing.Short() {
		t.Skip("make e2e runs it")
	}
	toolsOnPath.Do(func() {
		for _, name := range []string{"helm4", "kubectl", "helmfile"} {
			must(t, os.Setenv("PATH", filepath.Dir(tool(t, name))+":"+os.Getenv("PATH")))
		}
	})
}

func deployedBy(tool string, then check) check {
	return func(t *testing.T, outcome *harness.Outcome) {
		then(t, outcome)
		if got := outcome.Result.Deployers[0].Tool; got != tool {
			t.Errorf("it was deployed by %s, want %s", got, tool)
		}
	}
}

func TestDeployers(t *testing.T) {
	needTools(t)
	t.Parallel()
	for example, program := range map[string]string{
		"kustomize": "kubectl", "helmfile": "helmfile", "template-apply": "bash",
	} {
		t.Run(example, func(t *testing.T) {
			expected := map[string]check{"sound": passes, "no-prestop": failsOnlyInTheRestart(web)}
			testLegs(t, "../examples/"+example+"/upgrade.yaml", func(leg string) expectation {
				return expectation{check: deployedBy(program, expected[leg])}
			})
		})
	}
}

func TestDeployersIncludeTheUsersOwnHelm(t *testing.T) {
	needTools(t)
	t.Parallel()
	for _, run := range []struct {
		name, helm, leg string
		rollback        bool
		check           check
	}{
		{"there-and-back", "helm3", "sound", true, passes},
		{"no-prestop", "helm4", "no-prestop", false, catalogue["exit-before-deregistration"].check},
		{"rejected", "helm4", "rejected", false, finds("upgrade-rejected", "Release/shop", "immutable")},
	} {
		t.Run(run.name, func(t *testing.T) {
			t.Parallel()
			legs, err := scenarios.Load("builtin:reference", scenarios.Flags{
				Legs: []string{run.leg}, Rollback: run.rollback, Rate: 25, Helm: scenarios.Helm{Version: tool(t, run.helm)},
			})
			must(t, err)
			testUpgrade(t, legs[0], true, run.check)
		})
	}
}

func TestDeployersUpgradeComponentsInOrder(t *testing.T) {
	expected := map[string]check{
		"sound": passes,
		"wrong-order": func(t *testing.T, outcome *harness.Outcome) {
			wantVerdict(t, outcome, results.Fail)
			if main := mainIncident(outcome.Result); main.Cause != cause.VersionSkew {
				t.Errorf("the main incident is %+v", main)
			}
		},
	}
	testLegs(t, "../examples/components/upgrade.yaml", func(leg string) expectation {
		return expectation{check: expected[leg]}
	})
}
