package faults

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/midflight-dev/midflight/internal/interrupt"
)

// containersAsFiles stands in for containerd and the kernel: a container is a file that holds its state.
const containersAsFiles = `
cd "$filter"
choose() { for id in *; do [[ $(<"$id") != running ]] || pids[$id]=0; done; }
states() { for id in "${!pids[@]}"; do echo "$(cat "$id" 2>/dev/null || echo gone)"; done; }
to_each() {
  local -A result=([pause]=frozen [resume]=running)
  for id in "${!pids[@]}"; do [[ ! -e $id ]] || printf %s "${result[$1]}" >"$id"; done
}
`

func TestAPIServerThatIsReplacedIsFrozenToo(t *testing.T) {
	dir := t.TempDir()
	first, second := filepath.Join(dir, "first"), filepath.Join(dir, "second")
	wantError(t, os.WriteFile(first, []byte("running"), 0o600), "")
	ctx, kill := context.WithCancel(t.Context())
	command := shellCommand(apiServerScript+containersAsFiles, []string{dir})
	s, err := startShell("here", exec.CommandContext(ctx, command[0], command[1:]...), kill)
	if err != nil {
		t.Fatal(err)
	}
	for _, step := range []string{"prepare", "apply"} {
		_, err := s.run(ctx, step)
		wantError(t, err, "")
	}
	wantError(t, os.WriteFile(second, []byte("running"), 0o600), "")
	wantError(t, os.Remove(first), "")
	wantError(t, interrupt.Poll(ctx, recoveryTimeout, func(context.Context) error {
		if state, _ := os.ReadFile(second); string(state) != "frozen" {
			return os.ErrDeadlineExceeded
		}
		return nil
	}), "")
	wantError(t, s.close(), "")
	if state, _ := os.ReadFile(second); string(state) != "running" {
		t.Errorf("after the undo it is %q", state)
	}
}
