package agentjob

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync"

	"github.com/midflight-dev/midflight/internal/kube/podexec"
)

// relayed is a connection that a second copy of the agent's program made, and joined to its input and output.
type relayed struct {
	net.Conn
	end context.CancelFunc

	mu      sync.Mutex
	stderr  bytes.Buffer
	failure error
}

func (p *Pod) relay(ctx context.Context, network, address string) net.Conn {
	ctx, end := context.WithCancel(ctx)
	near, far := net.Pipe()
	r := &relayed{Conn: near, end: end}
	// An API server that is frozen holds an upgrade of the connection whatever becomes of ctx.
	context.AfterFunc(ctx, func() { far.Close() })
	go func() {
		defer end()
		err := p.run(ctx, []string{p.program, "relay", network, address}, far, relayStderr{r})
		r.mu.Lock()
		defer r.mu.Unlock()
		if err != nil {
			r.failure = fmt.Errorf("%w %s", err, bytes.TrimSpace(r.stderr.Bytes()))
		}
	}()
	return r
}

// run goes through the engine to a node that is one of its containers, since a fault may stop the API server.
func (p *Pod) run(ctx context.Context, args []string, stdio io.ReadWriter, stderr io.Writer) error {
	node := p.pod.Spec.NodeName
	if !slices.Contains(p.cluster.Nodes(), node) {
		command := podexec.Command{Pod: p.pod, Container: container, Args: args, Stdin: stdio, Stdout: stdio, Stderr: stderr}
		return command.Run(ctx, p.cluster)
	}
	_, id, _ := strings.Cut(agentStatus(p.pod).ContainerID, "://")
	ctr := []string{"ctr", "--namespace", "k8s.io", "tasks", "exec", "--exec-id", rand.Text(), id}
	command, err := p.cluster.Command(ctx, node, append(ctr, args...)...)
	if err != nil {
		return err
	}
	command.Stdout, command.Stderr = stdio, stderr
	// With Stdin set, Run would not return before the next write to this connection.
	stdin, err := command.StdinPipe()
	if err != nil {
		return err
	}
	go func() {
		defer stdin.Close()
		_, _ = io.Copy(stdin, stdio) // Run reports why the command ended.
	}()
	return command.Run()
}

type relayStderr struct{ *relayed }

func (r relayStderr) Write(text []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.stderr.Write(text)
}

func (r *relayed) Read(into []byte) (int, error) {
	n, err := r.Conn.Read(into)
	return n, r.explain(err)
}

func (r *relayed) Write(from []byte) (int, error) {
	n, err := r.Conn.Write(from)
	return n, r.explain(err)
}

// explain replaces the pipe's own error with the reason for which the program ended.
func (r *relayed) explain(err error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err != nil && r.failure != nil {
		return r.failure
	}
	return err
}

func (r *relayed) Close() error {
	r.end()
	return r.Conn.Close()
}
