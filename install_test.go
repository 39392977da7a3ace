package midflight_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// standIn writes a command that notes each of its arguments on a line, and then does as told.
func standIn(t *testing.T, path, then string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte("#!/bin/sh\nprintf '%s\\n' \"$@\" >>\"$0.args\"\n"+then+"\n"), 0o755); err != nil {
		t.Fatal(err)
	}
}

func read(path string) string {
	text, _ := os.ReadFile(path) // one that was never written reads as empty
	return string(text)
}

// actionAround returns the action's step with a script for midflight, and where its files are.
func actionAround(t *testing.T, midflight string) (*exec.Cmd, func(name string) string) {
	dir := t.TempDir()
	in := func(name string) string { return filepath.Join(dir, name) }
	standIn(t, in("midflight"), midflight)
	// It lists comment 9 once one has been posted, and refuses each post after it has noted it.
	standIn(t, in("gh"), `[ "$2" != --paginate ] || { [ ! -e "$0.body" ] || echo 9; exit; }
		tail -n +2 "${6#body=@}" >"$0.body"; [ "$GH_TOKEN" = secret ] || echo "no token" >"$0.body"; exit 1`)
	action := exec.Command("scripts/action", in("midflight"))
	action.Env = append(os.Environ(), "PATH="+dir+":"+os.Getenv("PATH"), "GITHUB_OUTPUT="+in("output"),
		"GITHUB_STEP_SUMMARY="+in("summary"), "GITHUB_REPOSITORY=team/shop",
		"INPUT_ARGS='my scenario.yaml'\n--set a=$(id);* -n", "INPUT_OUT=my run", "INPUT_TOKEN=secret", "PULL_REQUEST=7")
	return action, in
}

func TestTheActionDoesNotPassWithNoRunAndLetsACancelledOneCleanUp(t *testing.T) {
	for _, midflight := range []string{
		`[ "$1" = run ]`,
		`[ "$1" = run ] || { cat "$0.cleaned"; exit; }; trap 'sleep 0.2; echo done >"$0.cleaned"; exit 3' TERM; ` +
			`sleep 0.5; kill -INT $PPID; for i in $(seq 100); do sleep 0.1; done`,
	} {
		action, in := actionAround(t, midflight)
		said, _ := action.CombinedOutput()
		if cleaned := read(in("summary")) == "done\n"; action.ProcessState.ExitCode() != 3 ||
			read(in("output")) != "verdict=inconclusive\n" || cleaned != strings.Contains(midflight, "trap") {
			t.Errorf("it exited %d with %q and %q: %s",
				action.ProcessState.ExitCode(), read(in("output")), read(in("summary")), said)
		}
	}
}

func TestTheActionPostsEveryVerdictAndExitsAsTheRunDid(t *testing.T) {
	for code, want := range [][2]string{
		{"pass", "# report"}, {"fail", "# report"}, {"bad-input", "no run to report"}, {"inconclusive", "# report"},
	} {
		action, in := actionAround(t, fmt.Sprintf(`[ "$1" = run ] && exit %d; echo "# report$INPUT_TOKEN"`, code))
		if said, _ := action.CombinedOutput(); action.ProcessState.ExitCode() != code ||
			read(in("output")) != "verdict="+want[0]+"\n" {
			t.Errorf("after exit %d it exited %d with %q: %s", code, action.ProcessState.ExitCode(), read(in("output")), said)
		}
		if args := read(in("midflight.args")); !strings.HasPrefix(args,
			"run\nmy scenario.yaml\n--set\na=$(id);*\n-n\n--out\nmy run\n") {
			t.Errorf("midflight was given %q", args)
		}
		if summary := read(in("summary")); !strings.Contains(summary, want[1]) || strings.Contains(summary, "secret") ||
			read(in("gh.body")) != summary {
			t.Errorf("after exit %d the summary is %q, and the comment %q", code, summary, read(in("gh.body")))
		}
	}
}

func TestThePluginRefusesAFlagThatHelmHasTaken(t *testing.T) {
	dir := t.TempDir()
	standIn(t, filepath.Join(dir, "bin/midflight"), "exit 3")
	standIn(t, filepath.Join(dir, "helm"), `"$(dirname "$0")/scripts/helm-plugin" run; exit`)
	if err := os.CopyFS(filepath.Join(dir, "scripts"), os.DirFS("scripts")); err != nil {
		t.Fatal(err)
	}
	for typed, want := range map[string]int{
		"--node-image,a": 3, "--set,a=-n": 3, "--kubeconfig,prod": 2, "--namespace=shop": 2, "-n,shop": 2,
		"--kube-context,prod": 2,
	} {
		helm := exec.Command(filepath.Join(dir, "helm"), strings.Split("midflight,run,"+typed, ",")...)
		if said, _ := helm.CombinedOutput(); helm.ProcessState.ExitCode() != want {
			t.Errorf("with %s it exited %d, want %d: %s", typed, helm.ProcessState.ExitCode(), want, said)
		}
	}
}
