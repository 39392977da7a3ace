package harness

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/midflight-dev/midflight/internal/release"
	"github.com/midflight-dev/midflight/scenarios"
)

func (r *runner) act(ctx context.Context, step scenarios.Step, manifests []*unstructured.Unstructured) error {
	ctx, cancel := context.WithTimeout(ctx, r.leg.Timing.Timeout)
	defer cancel()
	namespace := r.namespaceOr(step.Action.Namespace)
	if step.Kind == scenarios.Command {
		return r.command(ctx, step, namespace)
	}
	// One for each step, so that the clean-up removes fixtures before the release, and CRDs after it.
	objects, err := release.NewObjects(r.cluster.RESTConfig(), namespace)
	if err != nil {
		return err
	}
	if patch := step.Action.Patch; patch != nil {
		return objects.Patch(ctx, patch.Object, namespace, patch.Type, []byte(patch.With))
	}
	r.laterIfShared(objects.RemoveCreated)
	return objects.Apply(ctx, manifests)
}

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
