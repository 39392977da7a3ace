package agentjob

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/midflight-dev/midflight/internal/kube/podexec"
	"github.com/midflight-dev/midflight/results"
)

// Pod is where one agent runs.
type Pod struct {
	cluster podexec.Cluster
	pod     *corev1.Pod
}

// About gives the pod's name, node and image.
func (p *Pod) About() results.Agent {
	about := results.Agent{Pod: p.pod.Name, Node: p.pod.Spec.NodeName}
	for _, each := range p.pod.Spec.Containers {
		if each.Name == container {
			about.Image = each.Image
		}
	}
	return about
}

// Address is where its connections come from.
func (p *Pod) Address() netip.Addr {
	address, _ := netip.ParseAddr(p.pod.Status.PodIP) // without one, its connections are tied to pods by timing
	return address
}

// Fate says why the agent has ended, if it has.
func (p *Pod) Fate(ctx context.Context) (ended string, err error) {
	now, err := p.cluster.Client().CoreV1().Pods(p.pod.Namespace).Get(ctx, p.pod.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) || (err == nil && now.UID != p.pod.UID) {
		return "its pod was deleted", nil
	} else if err != nil {
		return "", err
	}
	return endOf(now), nil
}

func stateOf(pod *corev1.Pod) corev1.ContainerState {
	for _, status := range pod.Status.ContainerStatuses {
		if status.Name == container {
			return status.State
		}
	}
	return corev1.ContainerState{}
}

func endOf(pod *corev1.Pod) string {
	switch exit := stateOf(pod).Terminated; {
	case pod.Status.Phase == corev1.PodFailed && pod.Status.Reason != "":
		return strings.TrimSpace(fmt.Sprintf("its pod failed (%s) %s", pod.Status.Reason, pod.Status.Message))
	case exit != nil:
		return strings.TrimSpace(fmt.Sprintf("it exited with code %d (%s) %s", exit.ExitCode, exit.Reason, exit.Message))
	}
	return ""
}

// Connect opens a link to the agent that lasts no longer than ctx.
func (p *Pod) Connect(ctx context.Context) io.ReadWriteCloser { return p.relay(ctx, "unix", socket) }

// Dial connects to an address from the pod. A failure shows in the first read.
func (p *Pod) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	return p.relay(context.WithoutCancel(ctx), network, address), nil
}

// relayed is a connection that the agent's program made for us. It is also where that program complains.
type relayed struct {
	net.Conn
	end context.CancelFunc

	mu      sync.Mutex
	said    strings.Builder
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
		command := podexec.Command{Pod: p.pod, Container: container, Args: []string{program, "relay", network, address}, Stdin: far, Stdout: far, Stderr: complaints{r}}
		err := command.Run(ctx, p.cluster)
		r.mu.Lock()
		defer r.mu.Unlock()
		if err != nil {
			r.failure = errors.New(strings.TrimSpace(err.Error() + " " + r.said.String()))
		}
	}()
	return r
}

type complaints struct{ *relayed }

func (c complaints) Write(text []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.said.Write(text)
}

func (r *relayed) Read(into []byte) (int, error) {
	n, err := r.Conn.Read(into)
	return n, r.explain(err)
}

func (r *relayed) Write(from []byte) (int, error) {
	n, err := r.Conn.Write(from)
	return n, r.explain(err)
}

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
