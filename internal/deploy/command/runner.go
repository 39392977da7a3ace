// Package command deploys a release with a program of the user's: any command, or their own Helm.
package command

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/midflight-dev/midflight/internal/deploy"
	"github.com/midflight-dev/midflight/internal/interrupt"
)

// outputKept is how much of the end of a failed program's output is reported.
const outputKept = 2000

// A shell exits with these if it could not run a program.
const notExecutable, notFound = 126, 127

// Runner runs programs for one release.
type Runner struct {
	Release, Namespace string
	// Kubeconfig reaches only the run's cluster, and has the release's namespace as its default.
	Kubeconfig string
	// Ping fails if the API server does not answer.
	Ping func(context.Context) error
	// Mask takes secrets out of a program's output.
	Mask func(string) string
}

// inputs are a version's chart and values on disk. Both are empty if it has no chart.
type inputs struct{ chart, values string }

// withInputs removes the files once use has returned.
func withInputs(to deploy.Version, use func(inputs) error) error {
	if to.Chart.Info.Digest == "" {
		return use(inputs{})
	}
	folder, err := interrupt.TempDir("midflight-release-")
	if err != nil {
		return err
	}
	defer func() { _ = interrupt.Remove(folder) }() // A folder that stays is no reason to fail the run.
	files := inputs{chart: filepath.Join(folder, "chart"), values: filepath.Join(folder, "values.yaml")}
	values, err := json.Marshal(to.Values)
	if err != nil {
		return err
	}
	if err := errors.Join(os.WriteFile(files.values, values, 0o600), os.Mkdir(files.chart, 0o700)); err != nil {
		return err
	}
	if err := to.Chart.Unpack(files.chart); err != nil {
		return err
	}
	return use(files)
}

// run returns what the program printed on its standard output.
func (r Runner) run(ctx context.Context, dir string, args []string, env ...string) ([]byte, error) {
	var stdout, stderr bytes.Buffer
	command := exec.Command(args[0], args[1:]...)
	command.Dir, command.Stdout, command.Stderr = dir, &stdout, &stderr
	command.Env = append(withoutClusterSettings(command.Environ()), env...)
	command.Env = append(command.Env,
		"KUBECONFIG="+r.Kubeconfig, "MIDFLIGHT_RELEASE="+r.Release, "MIDFLIGHT_NAMESPACE="+r.Namespace)
	// Ctrl-C must reach it through ctx alone, or it would seem to have failed by itself.
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	child, err := interrupt.Start(command)
	if err != nil {
		return nil, err
	}
	defer child.End()
	if err := child.Wait(ctx); err != nil {
		// The output is masked before it is cut, since half of a secret would not be found.
		said := r.Mask(string(bytes.TrimSpace(append(stdout.Bytes(), stderr.Bytes()...))))
		said = strings.ToValidUTF8(said[max(0, len(said)-outputKept):], "")
		return nil, r.blame(ctx, fmt.Errorf("%s: %w: %s", filepath.Base(args[0]), err, said))
	}
	return stdout.Bytes(), nil
}

// withoutClusterSettings drops the variables that would send Helm to another cluster than the kubeconfig's.
func withoutClusterSettings(env []string) []string {
	return slices.DeleteFunc(env, func(variable string) bool {
		return strings.HasPrefix(variable, "HELM_KUBE") || strings.HasPrefix(variable, "HELM_NAMESPACE=") ||
			strings.HasPrefix(variable, "HELM_DRIVER") || strings.HasPrefix(variable, "HELMFILE_KUBE_CONTEXT=")
	})
}

// blame lays a failure to the release only if the program ran to its end against a cluster that was up.
func (r Runner) blame(ctx context.Context, err error) error {
	exit, hasEnded := errors.AsType[*exec.ExitError](err)
	if ctx.Err() != nil || !hasEnded || !exit.Exited() || exit.ExitCode() == notExecutable || exit.ExitCode() == notFound {
		return err
	}
	if down := r.Ping(ctx); down != nil {
		return fmt.Errorf("the API server does not answer (%w): %w", down, err)
	}
	return fmt.Errorf("%w: %w", deploy.ErrRejected, err)
}
