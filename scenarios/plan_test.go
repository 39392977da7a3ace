package scenarios

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite the golden plans")

func planOf(t *testing.T, leg *Leg) *Plan {
	t.Helper()
	var charts []Chart
	for i := range leg.Refs() {
		charts = append(charts, Chart{
			Name: "Shop_App", Version: fmt.Sprintf("1.%d.0", i), AppVersion: fmt.Sprintf("v2.%d.0", i),
			Dir: fmt.Sprintf("/charts/%d", i),
		})
	}
	plan, err := leg.Plan(charts, "fresh")
	if err != nil {
		t.Fatal(err)
	}
	return plan
}

func TestGoldenPlans(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	for name, c := range map[string]struct {
		scenario string
		flags    Flags
	}{
		"flags":   {"", Flags{To: "./chart", Targets: []string{"web:80/"}, Soak: 90e9}},
		"path":    {"testdata/path.yaml", Flags{Rollback: true, Faults: []string{"kill-pod@half-rolled"}}},
		"state":   {"testdata/state.yaml", Flags{}},
		"fission": {"builtin:fission", Flags{Legs: []string{"n-1"}}},
		"fission-local": {
			"builtin:fission", Flags{Legs: []string{"n-2"}, With: []string{"local-candidate", "local-releases", "router-drain"}},
		},
	} {
		legs, err := Load(c.scenario, c.flags)
		if err != nil {
			t.Fatal(err)
		}
		plan := planOf(t, legs[0])
		got := fmt.Sprintf("release %s in %s\n", plan.Release, plan.Namespace)
		for _, stop := range plan.Stops {
			for _, image := range stop.Images {
				got += fmt.Sprintf("image for %s: %s\n", stop.Vars["version"], image.Name)
			}
		}
		for i, step := range plan.Steps {
			got += strings.TrimSpace(fmt.Sprintf("%d [stop %d, roll %t] %s %s",
				i+1, step.Stop, step.BeginsRoll, step.Title, strings.TrimPrefix(step.Action.Apply, step.Dir))) + "\n"
		}
		golden := filepath.Join("testdata", name+".plan")
		if *update {
			write(t, "testdata", name+".plan", got)
		}
		if want, err := os.ReadFile(golden); err != nil || string(want) != got {
			t.Errorf("%s differs (%v); got:\n%s", golden, err, got)
		}
	}
}

func TestEachReleaseGetsItsOwnValuesLastTheFlags(t *testing.T) {
	leg := load(t, "targets: [web:80/]\nvalues: {tag: '${{ appVersion }}'}\nto: {chart: ./chart, set: ['v=${{ version "+
		"}}']}", Flags{Set: []string{"flag=1"}})[0]
	want := []Layer{
		{Values: Values{"tag": "v2.1.0"}, Set: []string{}}, {Values: Values{}, Set: []string{"v=1.1.0"}},
		{Set: []string{"flag=1"}}, {Values: Values{}, Set: []string{}},
	}
	plan := planOf(t, leg)
	if got := plan.Stops[1].Layers; !reflect.DeepEqual(got, want) {
		t.Errorf("got %#v", got)
	}
	if got := plan.Stops[0].Layers[0].Values["tag"]; got != "v2.0.0" {
		t.Errorf("the old release has the tag %v", got)
	}
}

func TestChartDirNeedsAFolder(t *testing.T) {
	leg := load(t, minimal+"before:\n  - apply: ${{ chartDir }}/crds", Flags{})[0]
	if _, err := leg.Plan(make([]Chart, 2), "ns"); err == nil ||
		!strings.Contains(err.Error(), "s.yaml:4: chartDir needs") {
		t.Errorf("got %v", err)
	}
}

func TestBuiltinsUnpackWithThreeVersionsOfTheChart(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	legs, err := Load("builtin:catalogue", Flags{})
	if err != nil {
		t.Fatal(err)
	}
	for _, version := range referenceVersions {
		text, err := os.ReadFile(filepath.Join(legs[0].Refs()[0].Charts, "shop-"+version, "Chart.yaml"))
		if err != nil || !strings.Contains(string(text), "\nversion: "+version+"\nappVersion: "+version) {
			t.Errorf("%s: %v\n%s", version, err, text)
		}
	}
}
