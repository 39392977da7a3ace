package harness

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"syscall"
	"time"

	"github.com/midflight-dev/midflight/scenarios"
)

// outputKept is how much of the end of a failed command's output is reported.
const outputKept = 2000

func (r *runner) command(ctx context.Context, step scenarios.Step, namespace string) error {
	command := exec.CommandContext(ctx, step.Action.Run[0], step.Action.Run[1:]...)
	command.Dir = step.Dir
	command.Env = append(command.Environ(), "KUBECONFIG="+r.cluster.Kubeconfig(), "MIDFLIGHT_NAMESPACE="+namespace, "MIDFLIGHT_RELEASE="+r.plan.Release)
	// In a group of its own, so that what a script starts ends with it.
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
	command.WaitDelay = time.Second
	output, err := command.CombinedOutput()
	if err == nil || command.ProcessState != nil && command.ProcessState.Success() {
		return nil
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	said := r.secrets.Text(string(bytes.TrimSpace(output)))
	return fmt.Errorf("%w: %s", err, said[max(0, len(said)-outputKept):])
}
