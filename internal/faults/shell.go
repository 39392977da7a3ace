package faults

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"sync"
	"time"

	"github.com/midflight-dev/midflight/clusters"
)

const shellPrelude = `
set -eu
fail() { echo "$*" >&2; exit 1; }
`

// stepLoop follows a script that defines apply, undo and any other steps. It runs the step that each line of input
// names, and ends each answer with a dot. Once apply has begun, undo runs however the shell ends, and the shell ends
// when its input closes. A fault is therefore undone even if this process is killed.
const stepLoop = `
trap '' HUP PIPE
while read -r step; do
  [[ $step != apply ]] || trap 'set +e; undo </dev/null >/dev/null || echo "` + undoFailed + `" >&2' EXIT
  "$step" </dev/null
  echo .
done
`

// undoFailed is printed when undo fails, to tell that from a shell that ended for another reason.
const undoFailed = "undo failed"

// closeTimeout is how long a shell has to undo its work.
const closeTimeout = time.Minute

// shell is a script on a node that runs steps on request. It is for one goroutine at a time.
type shell struct {
	node  string
	input io.WriteCloser
	kill  context.CancelFunc
	// lines is closed when the script has ended. Only then may stderr and exit be read.
	lines  chan string
	stderr bytes.Buffer
	exit   error
	// exitReported is true once run has returned the script's end as an error, so that close does not repeat it.
	exitReported bool
}

func runScript(ctx context.Context, c *clusters.Cluster, node, script string, args ...string) (string, error) {
	return c.Exec(ctx, node, append([]string{"bash", "-c", script, "midflight"}, args...)...)
}

func shellCommand(script string, args []string) []string {
	return append([]string{"bash", "-c", shellPrelude + script + stepLoop, "midflight"}, args...)
}

func openShell(c *clusters.Cluster, node, script string, args ...string) (*shell, error) {
	ctx, kill := context.WithCancel(context.Background())
	cmd, err := c.Command(ctx, node, shellCommand(script, args)...)
	if err != nil {
		kill()
		return nil, err
	}
	return startShell(node, cmd, kill)
}

func startShell(node string, cmd *exec.Cmd, kill context.CancelFunc) (*shell, error) {
	s := &shell{node: node, lines: make(chan string), kill: kill}
	cmd.Stderr = &s.stderr
	output, err := cmd.StdoutPipe()
	if err == nil {
		s.input, err = cmd.StdinPipe()
	}
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		kill()
		return nil, fmt.Errorf("starting a shell on %s: %w", node, err)
	}
	go func() {
		defer close(s.lines)
		for lines := bufio.NewScanner(output); lines.Scan(); {
			s.lines <- lines.Text()
		}
		s.exit = cmd.Wait()
	}()
	return s, nil
}

// run runs a step and returns the words that it printed. After an error, only close may be called.
func (s *shell) run(ctx context.Context, step string) (words []string, err error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	// The write fails only if the script has ended, which the closing of lines reports.
	_, _ = io.WriteString(s.input, step+"\n")
	for {
		select {
		case line, running := <-s.lines:
			if !running {
				s.exitReported = true
				return nil, s.failure()
			}
			if line == "." {
				return words, nil
			}
			words = append(words, strings.Fields(line)...)
		case <-ctx.Done():
			return nil, fmt.Errorf("on %s: %w", s.node, context.Cause(ctx))
		}
	}
}

func (s *shell) failure() error {
	lines := strings.Split(strings.TrimSpace(s.stderr.String()), "\n")
	lastLines := strings.Join(lines[max(0, len(lines)-5):], "; ")
	if lastLines != "" {
		return fmt.Errorf("on %s: %s", s.node, lastLines)
	}
	return fmt.Errorf("on %s: the shell ended (%s)", s.node, fmt.Sprint(s.exit))
}

// close has the script undo what it applied, and waits for it.
func (s *shell) close() error {
	defer s.kill()
	_ = s.input.Close()
	defer time.AfterFunc(closeTimeout, s.kill).Stop()
	for running := true; running; {
		_, running = <-s.lines
	}
	if (s.exit != nil && !s.exitReported) || strings.Contains(s.stderr.String(), undoFailed) {
		return s.failure()
	}
	return nil
}

// shells run one script on several nodes at once.
type shells []*shell

// startShells starts a script on each node, and leaves it to Undo to close them.
func (a *Active) startShells(c *clusters.Cluster, nodes []string, script string, args ...string) (shells, error) {
	var opened shells
	a.undoSteps = append(a.undoSteps, func() error {
		return errors.Join(inParallel(opened, func(_ int, s *shell) error { return s.close() })...)
	})
	for _, node := range nodes {
		s, err := openShell(c, node, script, args...)
		if err != nil {
			return nil, err
		}
		opened = append(opened, s)
	}
	return opened, nil
}

// run returns the words of all the nodes, in their order.
func (all shells) run(ctx context.Context, step string) (words []string, err error) {
	answers := make([][]string, len(all))
	err = errors.Join(inParallel(all, func(i int, s *shell) (err error) {
		answers[i], err = s.run(ctx, step)
		return err
	})...)
	for _, answer := range answers {
		words = append(words, answer...)
	}
	return words, err
}

// apply begins the fault. It must follow another step, so that Began does not include the start of the shells.
func (a *Active) apply(ctx context.Context, all shells) error {
	a.Began = time.Now()
	_, err := all.run(ctx, "apply")
	return err
}

// inParallel calls do for all the items at once, and returns the errors in the order of the items.
func inParallel[T any](items []T, do func(int, T) error) []error {
	errs := make([]error, len(items))
	var group sync.WaitGroup
	for i, item := range items {
		group.Go(func() { errs[i] = do(i, item) })
	}
	group.Wait()
	return errs
}

// kubectlScript makes a change through the API when it is undone. It runs on the control plane.
const kubectlScript = `
arguments=("$@")
apply() { :; }
undo() { kubectl --kubeconfig /etc/kubernetes/admin.conf "${arguments[@]}"; }
`

// kubectlOnUndo has kubectl run with the arguments on Undo, or when this process dies.
func (a *Active) kubectlOnUndo(ctx context.Context, c *clusters.Cluster, arguments ...string) error {
	script, err := a.startShells(c, c.Nodes()[:1], kubectlScript, arguments...)
	if err == nil {
		_, err = script.run(ctx, "apply")
	}
	return err
}
