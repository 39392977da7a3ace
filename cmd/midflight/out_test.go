package main

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/midflight-dev/midflight/internal/redact"
	"github.com/midflight-dev/midflight/results"
)

const twoLegs = "legs: [{name: a}, {name: b}]\n"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// snapshot gives the content of everything under a folder, without following a link.
func snapshot(t *testing.T, root string) map[string]string {
	t.Helper()
	all := map[string]string{}
	must(t, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		all[path] = entry.Type().String()
		if entry.Type().IsRegular() {
			content, err := os.ReadFile(path)
			all[path] = string(content)
			return err
		}
		return nil
	}))
	return all
}

// expectRefusal also checks that nothing in the project has changed.
func expectRefusal(t *testing.T, want string, args ...string) {
	t.Helper()
	before := snapshot(t, ".")
	expect(t, exitBadInput, want, args...)
	if after := snapshot(t, "."); !maps.Equal(before, after) {
		t.Errorf("%q changed the project, which now holds %q", args, slices.Sorted(maps.Keys(after)))
	}
}

func runInto(t *testing.T, out string, more ...string) {
	t.Helper()
	expect(t, exitInconclusive, "install shop", append([]string{"run", "s.yaml", "--out", out}, more...)...)
}

func TestNoCommandWritesIntoTheUsersFolder(t *testing.T) {
	url := startSpoiler(t, 1_000_000).URL
	inProject(t, twoLegs)
	runInto(t, "saved", "--leg", "a")
	// This image cannot be built, so an error about the folder shows that no build was tried.
	writeFile(t, "image.yaml", "charts: ./charts\nto: latest\ntargets: [web:80/]\nimages: [{name: 'a:1', go: .}]\n")
	writeFile(t, "reports/report.md", "mine")
	writeFile(t, "other/run.json", `{"formatVersion": 1}`)
	writeFile(t, "other/samples.bin", "mine")
	writeFile(t, "other/events.jsonl", "mine")
	writeFile(t, "hidden/.env", "mine")
	must(t, os.Symlink("reports", "link"))
	runInto(t, "separate/a", "--leg", "a")
	runInto(t, "separate/1", "--leg", "a")
	for out, holds := range map[string]string{
		".": "charts", "reports": "report.md", "other": "events.jsonl",
		"hidden": ".env", "link": "report.md", "separate": "1",
	} {
		for _, args := range [][]string{
			{"run", "s.yaml", "--leg", "a"}, {"run", "s.yaml"}, {"run", "s.yaml", "--repeat", "2"},
			{"run", "image.yaml"}, {"load", url, "--duration", "100ms"}, {"replay", "saved"},
			{"explore", "s.yaml", "--leg", "a"},
		} {
			expectRefusal(t, out+" holds "+holds, append(args, "--out", out)...)
		}
		expectRefusal(t, "--out: "+out, "demo", "--out", out)
	}
	expectRefusal(t, "not a directory", "run", "s.yaml", "--out", "s.yaml")
	expectRefusal(t, "s.yaml exists", "init", "./absent", "--write", "s.yaml")
	expectRefusal(t, "file exists", "agent-image", "agent:1", "--out", "s.yaml")
}

func TestARunLeavesNothingOfAnEarlierOne(t *testing.T) {
	inProject(t, twoLegs)
	layouts := [][]string{{"--repeat", "3"}, {"--repeat", "2"}, nil, {"--leg", "a"}, {"--leg", "b", "--repeat", "2"}}
	for _, flags := range append(layouts, layouts[3], layouts[3], layouts[2]) {
		runInto(t, "out", flags...)
		must(t, os.Rename("out", "replaced"))
		runInto(t, "out", flags...)
		want := slices.Sorted(maps.Keys(snapshot(t, "out")))
		must(t, os.RemoveAll("out"))
		must(t, os.Rename("replaced", "out"))
		if got := slices.Sorted(maps.Keys(snapshot(t, "out"))); !slices.Equal(got, want) {
			t.Fatalf("%q: the folder holds %q, and a new one %q", flags, got, want)
		}
	}
}

func TestWhatTheUserAddsToAnEarlierRunStays(t *testing.T) {
	inProject(t, twoLegs)
	runInto(t, "out")
	mine := []string{"out/notes.txt", "out/a/notes.txt", "out/b/logs/mine.log", "out/plots/report.md"}
	for _, path := range mine {
		writeFile(t, path, "mine")
	}
	writeFile(t, "out/mine.yaml", "charts: ../charts\nto: latest\ntargets: [web:80/]\n")
	runInto(t, "out")
	expect(t, exitInconclusive, "install shop", "run", "out/mine.yaml", "--out", "out")
	after := snapshot(t, "out")
	for _, path := range mine {
		if after[path] != "mine" {
			t.Errorf("%s is lost", path)
		}
	}
	if runs := runsIn("out", outDepth); !slices.Equal(runs, []string{"out"}) || results.HoldsRun("out/a") {
		t.Errorf("the runs are %q", runs)
	}
}

func TestAnEarlierRunStaysIfAnythingWouldBeLost(t *testing.T) {
	write := func(path string) func(*testing.T) { return func(t *testing.T) { writeFile(t, path, "mine") } }
	moveAndLink := func(path string) func(*testing.T) {
		return func(t *testing.T) {
			moved, err := filepath.Abs("moved")
			must(t, err)
			must(t, os.Rename(path, moved))
			must(t, os.Symlink(moved, path))
		}
	}
	for want, change := range map[string]func(*testing.T){
		"out/a/scenario.yaml is not":        write("out/a/scenario.yaml"),
		"out/b/report.md is not":            write("out/b/report.md"),
		"out/b/logs/a_b_c_0123abcd.log is":  write("out/b/logs/a_b_c_0123abcd.log"),
		"out/c/run.json would be judged":    func(t *testing.T) { runInto(t, "out/c", "--leg", "a") },
		"out/a is not":                      moveAndLink("out/a"),
		"out/a/logs is not":                 moveAndLink("out/a/logs"),
		"out/b/result.json is not":          moveAndLink("out/b/result.json"),
		"is not an earlier run's folder; c": moveAndLink("out/.midflight-runs"),
	} {
		t.Run(want, func(t *testing.T) {
			inProject(t, twoLegs)
			runInto(t, "out")
			change(t)
			expectRefusal(t, want, "run", "s.yaml", "--out", "out")
		})
	}
}

func TestARunDoesNotReplaceWhatItReads(t *testing.T) {
	inProject(t, twoLegs)
	runInto(t, "one", "--leg", "a")
	runInto(t, "both")
	must(t, os.Symlink("one", "link"))
	for _, args := range [][]string{
		{"replay", "one", "--out", "one"}, {"replay", "one", "--out", "link"}, {"replay", "both/a", "--out", "both"},
	} {
		expectRefusal(t, "would replace it", args...)
	}
}

func TestAnEarlierRunStaysUntilTheNewOneStarts(t *testing.T) {
	inProject(t, twoLegs)
	runInto(t, "out")
	for _, out := range []string{"out", "new/folder"} {
		expectRefusal(t, "./absent", "run", "s.yaml", "--to", "./absent", "--out", out)
		expectRefusal(t, "--kubeconfig", "run", "s.yaml", "--kubeconfig", "absent", "--out", out)
		expectRefusal(t, "--metrics", "run", "s.yaml", "--metrics", "127.0.0.1:no port", "--out", out)
	}
}

func TestARunThatIsStillGoingIsNotAnEarlierOne(t *testing.T) {
	url := startSpoiler(t, 1_000_000).URL
	t.Chdir(t.TempDir())
	load := func(out string) []string { return []string{"load", url, "--duration", "100ms", "--out", out} }
	folder, err := results.Reserve("out", []string{"a"})
	must(t, err)
	going, err := results.Create("out/a", results.Run{}, &redact.Secrets{})
	must(t, err)
	defer going.Close()
	expectRefusal(t, "still going", load("out")...)
	expectRefusal(t, "still going", load("out/a")...)

	unlocked, err := results.Create("unlocked", results.Run{}, &redact.Secrets{})
	must(t, err)
	expectRefusal(t, "has not ended", load("unlocked")...)
	must(t, unlocked.Close())

	// With its lock gone and no end, the first run is as a killed one.
	folder.Release()
	writeFile(t, "out/a/logs/shop_web-0_web_0123abcd.log", "old")
	writeFile(t, "out/a/.report.html-123", "half")
	for _, out := range []string{"out", "unlocked"} {
		if code, _, stderr := midflight(t.Context(), load(out)...); code == exitBadInput {
			t.Errorf("%s was refused: %s", out, stderr)
		}
	}
	for path := range snapshot(t, "out") {
		if strings.HasPrefix(path, "out/a") {
			t.Errorf("%s is left", path)
		}
	}
}
