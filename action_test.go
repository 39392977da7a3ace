package midflight_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestTheActionDoesNotPostAnEarlierRun(t *testing.T) {
	for run, want := range map[string]string{":": "no run to report", `echo new >"$INPUT_OUT/run.json"`: "# report"} {
		action, in := actionAround(t, `[ "$1" = run ] || { echo "# report"; exit; }; `+run+"; exit 3")
		action.Env = append(action.Env, "INPUT_OUT="+in(""))
		if err := os.WriteFile(in("run.json"), []byte("earlier"), 0o600); err != nil {
			t.Fatal(err)
		}
		said, _ := action.CombinedOutput() // The exit code is checked.
		if action.ProcessState.ExitCode() != 3 || !strings.Contains(read(in("summary")), want) {
			t.Errorf("it ended with %s and posted %q, want %q: %s", action.ProcessState, read(in("summary")), want, said)
		}
	}
}

func TestTheActionUpdatesItsOneComment(t *testing.T) {
	first, in := actionAround(t, `[ "$1" = run ] || echo "# report"`)
	second := exec.Command(first.Path, first.Args[1:]...)
	second.Env = first.Env
	for _, action := range []*exec.Cmd{first, second} {
		if said, err := action.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, said)
		}
	}
	calls := regexp.MustCompile(`(?m)^(POST|PATCH)\n.*\n.*\n(.*)$`).FindAllStringSubmatch(read(in("gh.args")), -1)
	if len(calls) != 2 || calls[0][1]+calls[0][2] != "POSTrepos/team/shop/issues/7/comments" ||
		calls[1][1]+calls[1][2] != "PATCHrepos/team/shop/issues/comments/9" {
		t.Errorf("gh was called with %q", calls)
	}
}

func TestTheActionBuildsOnlyIfThereIsNoBinary(t *testing.T) {
	dir := t.TempDir()
	binary := filepath.Join(dir, "bin/midflight")
	standIn(t, binary, "")
	for setting, want := range map[string]string{
		"INPUT_BINARY=" + binary:                          "path=" + binary + "\n$",
		"PATH=" + filepath.Dir(binary) + ":/usr/bin:/bin": "path=" + binary + "\n$",
		"PATH=/usr/bin:/bin":                              "\nkey=midflight-Linux-X64-[0-9a-f]{24}\n$",
	} {
		// A copy of the script stands in a source tree of its own, which is quick to hash.
		script := filepath.Join(dir, "scripts/action-binary")
		standIn(t, script, read("scripts/action-binary"))
		find := exec.Command("bash", script, "find")
		find.Env = append(os.Environ(), "RUNNER_TEMP="+dir, "RUNNER_OS=Linux", "RUNNER_ARCH=X64", setting)
		if said, err := find.CombinedOutput(); err != nil || !regexp.MustCompile(want).Match(said) {
			t.Errorf("with %s it said %q: %v", setting, said, err)
		}
	}
}
