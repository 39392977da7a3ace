package clusters

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"sigs.k8s.io/kind/pkg/cluster/nodes"
)

// kindNodes lists a cluster's nodes by name, which puts the first control plane first.
func (e engine) kindNodes(clusterName string) ([]nodes.Node, error) {
	list, err := e.kind().ListInternalNodes(clusterName)
	if err != nil {
		return nil, fmt.Errorf("listing the nodes of %s: %w", clusterName, withCommandOutput(err))
	}
	slices.SortFunc(list, func(a, b nodes.Node) int { return strings.Compare(a.String(), b.String()) })
	return list, nil
}

func (c *Cluster) nodeNames() []string {
	names := make([]string, len(c.nodes))
	for i, node := range c.nodes {
		names[i] = node.String()
	}
	return names
}

// eachNode runs do for all nodes at once.
func (c *Cluster) eachNode(do func(node string) error) error {
	errs := make([]error, len(c.nodes))
	var group sync.WaitGroup
	for i, node := range c.nodeNames() {
		group.Go(func() {
			if err := do(node); err != nil {
				errs[i] = fmt.Errorf("on %s: %w", node, err)
			}
		})
	}
	group.Wait()
	return errors.Join(errs...)
}

// Nodes names the nodes that Exec reaches, a control plane first. It is empty without node access.
func (c *Cluster) Nodes() []string { return c.nodeNames() }

// Exec runs a command on the named node and returns its standard output. An error holds its standard error.
func (c *Cluster) Exec(ctx context.Context, node string, command ...string) (string, error) {
	if err := c.canRun(node, command); err != nil {
		return "", err
	}
	return c.engine.run(ctx, append([]string{"exec", "--privileged", node}, command...)...)
}

// Command prepares a command to run on the named node, for a caller that needs its input and output as streams.
// The end of ctx, or of this process, only closes those streams: the command must end when its input does.
func (c *Cluster) Command(ctx context.Context, node string, command ...string) (*exec.Cmd, error) {
	if err := c.canRun(node, command); err != nil {
		return nil, err
	}
	return c.engine.command(ctx, append([]string{"exec", "--privileged", "-i", node}, command...)...), nil
}

func (c *Cluster) canRun(node string, command []string) error {
	switch names := c.nodeNames(); {
	case len(names) == 0:
		return ErrNoNodeAccess
	case !slices.Contains(names, node):
		return fmt.Errorf("the cluster has no node %q; it has %s", node, strings.Join(names, ", "))
	case len(command) == 0:
		return fmt.Errorf("no command to run on %s", node)
	}
	return nil
}

// sessionGrace is how long a script has to end once its input is closed.
const sessionGrace = 10 * time.Second

// session is a long-lived script on a node. The script must end when its input does:
// killing the engine's client does not kill it, whereas its input closes even if this process is killed.
type session struct {
	input  io.WriteCloser
	kill   context.CancelFunc
	done   chan struct{}
	stderr bytes.Buffer // valid once done is closed
}

func (e engine) startSession(node, script string, onLine func(string)) (*session, error) {
	ctx, kill := context.WithCancel(context.Background())
	s := &session{kill: kill, done: make(chan struct{})}
	cmd := e.command(ctx, "exec", "--privileged", "-i", node, "bash", "-c", script)
	cmd.Stderr = &s.stderr
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		s.input, err = cmd.StdinPipe()
	}
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		kill()
		return nil, fmt.Errorf("starting %s exec: %w", e, err)
	}
	go func() {
		defer close(s.done)
		for lines := bufio.NewReader(stdout); ; {
			line, err := lines.ReadString('\n')
			if err != nil {
				break
			}
			onLine(strings.TrimSuffix(line, "\n"))
		}
		_ = cmd.Wait() // any end before close is early, whatever the exit code
	}()
	return s, nil
}

// send fails only if the script has ended, which done reports.
func (s *session) send(line string) { _, _ = io.WriteString(s.input, line+"\n") }

// close ends the script. onLine is not called after it returns.
func (s *session) close() {
	defer s.kill()
	_ = s.input.Close()
	defer time.AfterFunc(sessionGrace, s.kill).Stop()
	<-s.done
}
