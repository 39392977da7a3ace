package explore

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/midflight-dev/midflight/internal/faults/catalogue"
	"github.com/midflight-dev/midflight/scenarios"
)

var update = flag.Bool("update", false, "rewrite the golden files")

func deployment(name, image string) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{
		"kind": "Deployment", "metadata": map[string]any{"name": name},
		"spec": map[string]any{
			"replicas": int64(2), "selector": map[string]any{"matchLabels": map[string]any{"app": name}},
			"template": map[string]any{"image": image},
		},
	}}
}

func hookJob(hook string) *unstructured.Unstructured {
	job := &unstructured.Unstructured{Object: map[string]any{"kind": "Job"}}
	job.SetAnnotations(map[string]string{"helm.sh/hook": hook})
	return job
}

// shop has two tiers that roll, and one that does not.
func shop(more ...*unstructured.Unstructured) Space {
	space := SpaceOf(
		[]*unstructured.Unstructured{deployment("web", "1"), deployment("proxy", "1"), deployment("cache", "1")},
		append(more, deployment("web", "2"), deployment("proxy", "2"), deployment("cache", "1"), deployment("added", "2")))
	space.Kinds = catalogue.Names()
	return space
}

func TestTrialsDependOnSeedAndNumberAlone(t *testing.T) {
	var text strings.Builder
	for seed := range uint64(2) {
		for number := 1; number <= 12; number++ {
			fmt.Fprintf(&text, "seed %d, trial %d: %s\n", seed+1, number, shop(hookJob("pre-upgrade")).Trial(seed+1, number))
		}
	}
	const golden = "testdata/trials.txt"
	if *update {
		if err := os.WriteFile(golden, []byte(text.String()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if want, err := os.ReadFile(golden); err != nil || string(want) != text.String() {
		t.Errorf("the trials differ from %s (%v):\n%s", golden, err, &text)
	}
}

func TestEveryKindComesWithinSevenTrials(t *testing.T) {
	for seed := range uint64(200) {
		seen := map[string]bool{}
		for number := 1; number <= 7; number++ {
			for _, fault := range shop().Trial(seed, number).Faults {
				seen[fault.Kind] = true
			}
		}
		if len(seen) != len(catalogue.Names()) {
			t.Errorf("seed %d dealt only %v", seed, seen)
		}
	}
}

func TestTrialsHoldOnlyWhatCanHappen(t *testing.T) {
	space := shop(hookJob("test"), hookJob("pre-install"))
	space.Kinds = []string{"kill-pod", "dns-outage"}
	for number := 1; number <= 100; number++ {
		trial := space.Trial(3, number)
		text := trial.String()
		if strings.Contains(text, scenarios.HookRunning) || strings.Contains(text, "added") ||
			strings.Contains(text, "new app=cache") || strings.Contains(text, "(cache ") {
			t.Errorf("trial %d waits for what never comes: %s", number, text)
		}
		isOtherKind := func(f scenarios.Fault) bool { return !slices.Contains(space.Kinds, f.Kind) }
		if len(trial.Faults) == 0 || slices.ContainsFunc(trial.Faults, isOtherKind) {
			t.Errorf("trial %d is not of the kinds asked for: %s", number, trial)
		}
	}
}

func TestEveryTrialAndEveryPartOfItIsAValidScenario(t *testing.T) {
	legs, err := scenarios.Load("builtin:reference", scenarios.Flags{Legs: []string{"sound"}, Nodes: 3})
	if err != nil {
		t.Fatal(err)
	}
	for seed := range uint64(4) {
		space := shop(hookJob("post-upgrade"))
		space.HelmWaits = seed%2 == 0
		for number := 1; number <= 24; number++ {
			trial := space.Trial(seed, number)
			for _, part := range slices.Concat(partsOf(trial, failure(trial, ""))...) {
				if _, err := legs[0].WithPath(part.Path()); err != nil {
					t.Fatalf("%s: %v", part, err)
				}
			}
			checkRoundTrip(t, legs[0], trial)
		}
	}
}

func checkRoundTrip(t *testing.T, base *scenarios.Leg, trial Trial) {
	t.Helper()
	leg, err := base.WithPath(trial.Path())
	file := filepath.Join(t.TempDir(), "found.yaml")
	if err == nil {
		_, err = leg.WriteFile(file, "")
	}
	if err != nil {
		t.Fatalf("%s: %v", trial, err)
	}
	again, err := scenarios.Load(file, scenarios.Flags{})
	if err != nil || !reflect.DeepEqual(again[0].Path, leg.Path) {
		t.Fatalf("%s does not load as it was written: %v", trial, err)
	}
}
