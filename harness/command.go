package harness

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"syscall"

	"github.com/midflight-dev/midflight/internal/interrupt"
	"github.com/midflight-dev/midflight/scenarios"
)

// outputKept is how much of the end of a failed command's output is reported.
const outputKept = 2000

// command performs a run step. What the step leaves in the background lasts until the run ends.
func (r *runner) command(ctx context.Context, step scenarios.Step, namespace string) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	var output bytes.Buffer
	command := exec.Command(step.Action.Run[0], step.Action.Run[1:]...)
	command.Dir, command.Stdout, command.Stderr = step.Dir, &output, &output
	command.Env = append(command.Environ(),
		"KUBECONFIG="+r.cluster.Kubeconfig(), "MIDFLIGHT_NAMESPACE="+namespace, "MIDFLIGHT_RELEASE="+r.plan.Release)
	// Ctrl-C must reach it through ctx alone, or the step would seem to have failed by itself.
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	child, err := interrupt.Start(command)
	if err != nil {
		return err
	}
	r.later(func(context.Context) error {
		child.End()
		return nil
	})
	if err := child.Wait(ctx); err != nil {
		said := r.secrets.Text(string(bytes.TrimSpace(output.Bytes())))
		return fmt.Errorf("%w: %s", err, said[max(0, len(said)-outputKept):])
	}
	return nil
}
