package engine

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"syscall"

	"github.com/midflight-dev/midflight/internal/interrupt"
	"github.com/midflight-dev/midflight/internal/plan"
)

// outputKept is how much of the end of a failed command's output is reported.
const outputKept = 2000

// commandStep is a run step. What it leaves in the background lasts until the run ends.
type commandStep struct{}

func (commandStep) run(ctx context.Context, e *env, planned plan.Step) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	ctx, cancel := e.withStepTimeout(ctx)
	defer cancel()
	var output bytes.Buffer
	command := exec.Command(planned.Action.Run[0], planned.Action.Run[1:]...)
	command.Dir, command.Stdout, command.Stderr = planned.Dir, &output, &output
	command.Env = append(command.Environ(), "KUBECONFIG="+e.kubeconfig,
		"MIDFLIGHT_NAMESPACE="+e.plan.NamespaceOr(planned.Action.Namespace),
		"MIDFLIGHT_RELEASE="+e.plan.Of(planned).Release)
	// Ctrl-C must reach it through ctx alone, or the step would seem to have failed by itself.
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	child, err := interrupt.Start(command)
	if err != nil {
		return err
	}
	e.AddCleanup(func(context.Context) error {
		child.End()
		return nil
	})
	if err := child.Wait(ctx); err != nil {
		// The output is masked before it is cut, since half of a secret would not be found.
		masked := e.Secrets.Text(string(bytes.TrimSpace(output.Bytes())))
		return fmt.Errorf("%w: %s", err, masked[max(0, len(masked)-outputKept):])
	}
	return nil
}
