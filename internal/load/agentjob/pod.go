package agentjob

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/netip"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/midflight-dev/midflight/results"
)

// Pod is where one agent runs.
type Pod struct {
	cluster Cluster
	pod     *corev1.Pod
	program string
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

// Object is the pod as it was when it had started.
func (p *Pod) Object() *corev1.Pod { return p.pod }

// Address is where its connections come from.
func (p *Pod) Address() netip.Addr {
	address, _ := netip.ParseAddr(p.pod.Status.PodIP) // Without one, its connections are tied to pods by timing.
	return address
}

// Fate says why the agent has ended, if it has.
func (p *Pod) Fate(ctx context.Context) (ended string, err error) {
	now, err := p.cluster.Client().CoreV1().Pods(p.pod.Namespace).Get(ctx, p.pod.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) || (err == nil && now.UID != p.pod.UID) {
		return "its pod was deleted", nil
	}
	if err != nil {
		return "", err
	}
	return whyEnded(now), nil
}

func agentStatus(pod *corev1.Pod) corev1.ContainerStatus {
	for _, status := range pod.Status.ContainerStatuses {
		if status.Name == container {
			return status
		}
	}
	return corev1.ContainerStatus{}
}

func whyEnded(pod *corev1.Pod) string {
	if pod.Status.Phase == corev1.PodFailed && pod.Status.Reason != "" {
		return strings.TrimSpace(fmt.Sprintf("its pod failed (%s) %s", pod.Status.Reason, pod.Status.Message))
	}
	for _, status := range pod.Status.ContainerStatuses {
		if exit := status.State.Terminated; exit != nil {
			return strings.TrimSpace(fmt.Sprintf("its %s container exited with code %d (%s) %s",
				status.Name, exit.ExitCode, exit.Reason, exit.Message))
		}
	}
	return ""
}

// Connect opens a link to the agent that lasts no longer than ctx.
func (p *Pod) Connect(ctx context.Context) io.ReadWriteCloser { return p.relay(ctx, "unix", socket) }

// Dial connects to an address from the pod. A failure shows in the first read.
func (p *Pod) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	return p.relay(context.WithoutCancel(ctx), network, address), nil
}
