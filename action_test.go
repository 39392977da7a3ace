package midflight_test

import (
	"os"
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
