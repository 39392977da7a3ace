package main

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/midflight-dev/midflight/internal/experiment"
	"github.com/midflight-dev/midflight/internal/experiment/explore"
	"github.com/midflight-dev/midflight/internal/recording"
	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/scenarios"
)

// These tests have no engine, so a plan that is accepted gets as far as the cluster and exits 3.

func writeFile(t *testing.T, path, text string) {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o600)); err != nil {
		t.Fatal(err)
	}
}

func publish(t *testing.T, project, version string) {
	t.Helper()
	chart := filepath.Join(project, "charts", "shop-"+version)
	writeFile(t, filepath.Join(chart, "Chart.yaml"), "apiVersion: v2\nname: shop\nversion: "+version+"\n")
	writeFile(t, filepath.Join(chart, "templates/web.yaml"),
		"{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {app: web}, ports: [{port: 80}]}}\n")
}

// inProject enters a folder with two releases and s.yaml.
func inProject(t *testing.T, scenario string) string {
	t.Helper()
	t.Setenv("PATH", "")
	project := filepath.Join(t.TempDir(), "project")
	publish(t, project, "1.0.0")
	publish(t, project, "1.1.0")
	writeFile(t, filepath.Join(project, "s.yaml"), "charts: ./charts\nto: latest\ntargets: [web:80/]\n"+scenario)
	t.Chdir(project)
	return project
}

func expect(t *testing.T, wantCode int, want string, args ...string) string {
	t.Helper()
	code, stdout, stderr := midflight(t.Context(), args...)
	if code != wantCode || !strings.Contains(stdout+stderr, want) {
		t.Fatalf("%q: exit %d, want %d and %q:\n%s%s", args, code, wantCode, want, stdout, stderr)
	}
	return stdout + stderr
}

func TestReplayKeepsTheVersionsAndFindsAProjectThatMoved(t *testing.T) {
	project := inProject(t, "values: {home: '${{ namespace }}'}\nbefore: [{apply: '${{ chartDir }}/../../map.yaml'}]\n")
	writeFile(t, "map.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: m}, data: {in: '${{ namespace }}'}}")
	writeFile(t, "v.yaml", "{tag: 1.10, big: 12345678, word: 'yes', none: null, ci: '${{ github.sha }}'}")
	out := filepath.Join(t.TempDir(), "a run")
	expect(t, exitInconclusive, "report.html\nreplay       midflight replay '"+out+"'\n",
		"run", "s.yaml", "--out", out, "--values", "v.yaml", "--set", `a=1\,2,b={x,y}`, "--rollback", "--fault",
		"kill-pod@half-rolled", "--rate", "30")

	publish(t, project, "1.2.0")
	moved := filepath.Join(t.TempDir(), "elsewhere")
	if err := errors.Join(os.Rename("v.yaml", "renamed.yaml"), os.Rename(project, moved)); err != nil {
		t.Fatal(err)
	}
	t.Chdir(t.TempDir())
	expect(t, exitBadInput, "--dir names another", "replay", out)
	expect(t, exitBadInput, "--set or --values for a, b\n", "replay", out, "--dir", moved)
	expect(t, exitBadInput, "v.yaml: no such file", "replay", out, "--dir", moved, "--set", `a=1\,2,b={x,y}`)
	values := []string{"--values", filepath.Join(moved, "renamed.yaml"), "--set", `a=1\,2,b={x,y}`}
	again := filepath.Join(t.TempDir(), "again")
	expect(t, exitInconclusive, "upgrade to shop 1.1.0 (values: reset), with kill-pod@half-rolled",
		append([]string{"replay", out, "--dir", moved, "--out", again}, values...)...)
	expect(t, exitInconclusive, "install shop 1.0.0", append([]string{"replay", again}, values...)...)

	t.Chdir(moved)
	writeFile(t, "map.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: m}}")
	writeFile(t, "charts/shop-1.0.0/values.yaml", "a: 1")
	said := expect(t, exitBadInput,
		"release 1: chart was shop 1.0.0 (sha256:", append([]string{"replay", out}, values...)...)
	if !strings.Contains(said, "step 1: ConfigMap/m was sha256:") || strings.Contains(said, "release 2") {
		t.Errorf("it does not name just what differs:\n%s", said)
	}
}

// The first release of format 1 saved the values themselves, with no digest and no source.
func TestARunThatHoldsItsValuesIsReplayed(t *testing.T) {
	saved := t.TempDir()
	if err := os.CopyFS(saved, os.DirFS("testdata/format-1")); err != nil {
		t.Fatal(err)
	}
	inProject(t, "")
	expect(t, exitBadInput, "--set or --values for db.password\n", "replay", saved, "--dir", ".")
	expect(t, exitInconclusive, "install shop 1.0.0", "replay", saved, "--dir", ".", "--set", "db.password=MARKER")
	expect(t, exitBadInput, "they change colour", "replay", saved, "--dir", ".", "--set", "db.password=a,colour=green")
}

func TestReplayTakesChartsFromWhereTheyAreNow(t *testing.T) {
	inProject(t, "")
	expect(t, exitInconclusive, "", "run", "--from", "charts/shop-1.0.0", "--to", "charts/shop-1.1.0", "--target",
		"web:80/", "--out", "out")
	if err := os.Rename("charts", "archive"); err != nil {
		t.Fatal(err)
	}
	expect(t, exitBadInput, "does not exist", "replay", "out")
	expect(t, exitInconclusive, "install shop 1.0.0", "replay", "out", "--from", "archive", "--to", "archive/shop-1.1.0")
	expect(t, exitBadInput,
		"release 2: chart was shop 1.1.0", "replay", "out", "--from", "archive", "--to", "archive/shop-1.0.0")
}

func TestReplayNamesEachKindOfDifference(t *testing.T) {
	inProject(t, "values: {replicas: 2}\nrate: 30\nfaults: [kill-pod@half-rolled]\ntiming: {settle: 4s}\n")
	expect(t, exitInconclusive, "", "run", "s.yaml", "--out", "out")
	for _, c := range [][4]string{
		{"scenario.yaml", "replicas: 2", "replicas: 3", "release 1: value replicas was 2, and is 3"},
		{"scenario.yaml", "rate: 30", "rate: 31", "stream web/fresh: rate was 30, and is 31"},
		{"scenario.yaml", "kill-pod", "delete-pod", "fault 1: kind was kill-pod, and is delete-pod"},
		{"scenario.yaml", "settle: 4s", "settle: 5s", "still for 4s, and is"},
		{
			"run.json", `"images": []`, `"images": [{"ref": "shop:1", "id": "sha256:aa"}]`,
			"image shop:1 is gone; it was sha256:aa",
		},
	} {
		path := filepath.Join("out", c[0])
		saved, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		writeFile(t, path, strings.Replace(string(saved), c[1], c[2], 1))
		expect(t, exitBadInput, c[3], "replay", "out")
		writeFile(t, path, string(saved))
	}
	expect(t, exitBadInput, "they change replicas", "replay", "out", "--set", "replicas=3")
}

func TestReplayRefusesAnImageThatWasRebuilt(t *testing.T) {
	t.Setenv("STAMP", "1")
	t.Chdir(t.TempDir())
	writeFile(t, "s.yaml", "dir: builtin:reference\ncharts: ./charts\nto: latest\ntargets: [web:80/]\nimages: [{name: "+
		"'shop:1', go: ./app, env: {STAMP: '${{ env.STAMP }}'}}]\n")
	// Planning builds the program while Go can still be found.
	expect(t, exitPass, "image   ", "plan", "s.yaml")
	t.Setenv("PATH", "")
	expect(t, exitInconclusive, "", "run", "s.yaml", "--out", "out")
	expect(t, exitInconclusive, "install shop 1.1.0", "replay", "out")
	t.Setenv("STAMP", "2")
	expect(t, exitBadInput, "shop:1 was sha256:", "replay", "out")
}

func TestRepeatGivesEachRunAFolderAndEachLegARate(t *testing.T) {
	inProject(t, "matrix: {values: {small: {n: 1}, ha: {n: 3}}}\n")
	expect(t, exitInconclusive,
		"s/ha     0 of 0     -             -             3\n", "run", "s.yaml", "--repeat", "3", "--out", "out")
	ids := map[string]bool{}
	for _, run := range []string{"small/1", "small/2", "small/3", "ha/1", "ha/2", "ha/3"} {
		dir, err := results.Open(filepath.Join("out", run))
		if err != nil || ids[dir.Run.ID] {
			t.Fatalf("%s is not a run of its own: %v", run, err)
		}
		ids[dir.Run.ID] = true
	}
	expect(t, exitInconclusive, "95% interval", "judge", "out/ha")
	expect(t, exitBadInput, "such as out/ha/1", "replay", "out/ha")
	expect(t, exitBadInput, "--repeat takes", "run", "s.yaml", "--repeat", "0")
}

func TestExploreRefusesBadInputBeforeAnyCluster(t *testing.T) {
	inProject(t, "legs: [{name: a}, {name: b}]\n")
	for want, more := range map[string][]string{
		"such as --leg a":          nil,
		`did you mean "kill-pod"?`: {"--leg", "a", "--kinds", "dns-outage,kil-pod"},
		"--write needs a new file": {"--leg", "a", "--write", "s.yaml"},
		"no such file":             {"--leg", "a", "--write", "absent/found.yaml"},
		"--allow-faults":           {"--leg", "a", "--kubeconfig", "s.yaml"},
		"--for needs a time":       {"--leg", "a", "--for", "0s"},
		"takes no --fault":         {"--leg", "a", "--rollback"},
	} {
		expect(t, exitBadInput, want, append([]string{"explore", "s.yaml"}, more...)...)
	}
	expect(t, exitInconclusive, "", "explore", "s.yaml", "--leg", "a")
	if _, err := os.Stat("explored-1.yaml"); err == nil {
		t.Error("it wrote a scenario with nothing found")
	}
}

func TestHowASearchEnds(t *testing.T) {
	inProject(t, "")
	legs, err := scenarios.Load("s.yaml", scenarios.Flags{})
	if err != nil {
		t.Fatal(err)
	}
	finding := explore.Finding{Trial: explore.Space{Kinds: []string{"kill-pod"}}.Trial(1, 1), Failed: 2, Runs: 3}
	for want, c := range map[string]struct {
		report explore.Report
		err    error
		code   int
	}{
		"missed   dns-outage":     {explore.Report{Passed: 2, Kinds: map[string]int{"kill-pod": 2}}, nil, exitPass},
		"found    nothing":        {explore.Report{Passed: 2}, context.Canceled, exitInconclusive},
		"no trial was conclusive": {explore.Report{Inconclusive: 2}, nil, exitInconclusive},
		"no plan failed twice": {
			explore.Report{Passed: 2, Flukes: []explore.Finding{finding}}, nil, exitInconclusive,
		},
		"wrote    f.yaml, with 1 fault": {explore.Report{Found: &finding}, nil, exitFail},
	} {
		var text bytes.Buffer
		command := &cobra.Command{}
		command.SetOut(&text)
		e := &exploration{file: "f.yaml", out: newConsole(command), trials: &experiment.Trials{Leg: legs[0]}}
		if c.report.Flukes != nil {
			e.trials.Failures = map[string]*recording.Outcome{finding.String(): {Path: "2"}}
		}
		ended, _ := errors.AsType[*exit](e.conclude(c.report, []string{"kill-pod", "dns-outage"}, c.err))
		if ended.code != c.code || !strings.Contains(text.String(), want) {
			t.Errorf("%v, want %d and %q:\n%s", ended, c.code, want, &text)
		}
	}
	expect(t, exitPass, "with kill-pod@", "plan", "f.yaml")
}
