package faults

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
)

// recording is a fault that only writes down its steps. Its second argument names a step that fails.
const recording = `
record=$1 failing=$2
did() { echo "$1" >>"$record"; [[ $1 != "$failing" ]] || { echo "no luck" >&2; false; }; }
prepare() { echo "two words"; echo "$failing"; }
apply() { did apply; }
undo() { did undo; }
`

func localShell(t *testing.T, failing string) (s *shell, record func() string) {
	path := filepath.Join(t.TempDir(), "the record")
	ctx, kill := context.WithCancel(context.Background())
	command := shellCommand(recording, []string{path, failing})
	s, err := startShell("here", exec.CommandContext(ctx, command[0], command[1:]...), kill)
	if err != nil {
		t.Fatal(err)
	}
	return s, func() string { text, _ := os.ReadFile(path); return string(text) }
}

func TestShellUndoesWhatItBegan(t *testing.T) {
	for _, test := range []struct{ step, failing, stepError, closeError, record string }{
		{"prepare", "", "", "", ""},
		{"apply", "", "", "", "apply\nundo\n"},
		{"apply", "apply", "on here: no luck", "", "apply\nundo\n"},
		{"apply", "undo", "", "no luck; undo failed", "apply\nundo\n"},
	} {
		s, record := localShell(t, test.failing)
		_, err := s.run(t.Context(), test.step)
		wantError(t, err, test.stepError)
		wantError(t, s.close(), test.closeError)
		if got := record(); got != test.record {
			t.Errorf("%+v: did %q", test, got)
		}
	}
}

func TestShellTakesArgumentsAsText(t *testing.T) {
	s, _ := localShell(t, "$(true)")
	words, err := s.run(t.Context(), "prepare")
	if err != nil || !slices.Equal(words, []string{"two", "words", "$(true)"}) {
		t.Errorf("got %q, %v", words, err)
	}
	wantError(t, s.close(), "")
}

func TestALostShellIsNotTakenForAnUndoneOne(t *testing.T) {
	s, _ := localShell(t, "")
	_, err := s.run(t.Context(), "apply")
	wantError(t, err, "")
	s.kill()
	<-s.lines
	wantError(t, s.close(), "signal: killed")
}

func TestUndoLiftsOnceAndWaitsUntilHealthy(t *testing.T) {
	var did []string
	step := func(name string) func() error { return func() error { did = append(did, name); return nil } }
	a := &Active{undoSteps: []func() error{step("first"), step("second")}, awaitRecovery: func(ctx context.Context) error {
		did = append(did, "settle")
		return ctx.Err()
	}}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	wantError(t, a.Undo(ended), "lifted, but the cluster has not recovered")
	wantError(t, a.Undo(t.Context()), "")
	wantError(t, a.Undo(ended), "")
	if !slices.Equal(did, []string{"second", "first", "settle", "settle"}) {
		t.Errorf("did %v", did)
	}
}
