package clusters

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strconv"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
)

const (
	dialTimeout = 3 * time.Second
	tryAgents   = "send the load from a pod: give --agent-image, or on kind --agents 1"
)

// Kubernetes gives out node ports below 30086 only on request, and charts that request one favour round numbers.
const firstNodePort, nodePortCount = 30011, 38

// nodePorts lists the node ports to try, starting one further on each turn so that a port rests between uses.
// The last is 0, which leaves the choice to Kubernetes.
func nodePorts(turn uint32) []int32 {
	ports := make([]int32, nodePortCount+1)
	for i := range uint32(nodePortCount) {
		ports[i] = firstNodePort + int32((turn+i)%nodePortCount)
	}
	return ports
}

// reachControlPlane checks the API server's certificate.
// Where the engine runs in a VM, the address may be a stranger's.
func (c *Cluster) reachControlPlane(ctx context.Context) (string, error) {
	v4, v6, err := c.nodes[0].IP()
	if err != nil {
		return "", err
	}
	config, err := rest.TLSConfigFor(c.rest)
	if err != nil {
		return "", err
	}
	host := cmp.Or(v4, v6)
	// The kernel answers a dial at once, but a busy API server may be slow to shake hands.
	conn, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", net.JoinHostPort(host, "6443"))
	if err != nil {
		return "", err
	}
	defer conn.Close()
	if config == nil {
		config = &tls.Config{}
	}
	config.ServerName = "kubernetes"
	ctx, cancel := context.WithTimeout(ctx, 5*dialTimeout)
	defer cancel()
	return host, tls.Client(conn, config).HandshakeContext(ctx)
}

// reachNodePort returns an address at which this machine reaches a node port.
func (c *Cluster) reachNodePort(ctx context.Context, port int32) (string, error) {
	if len(c.nodes) == 0 {
		return c.reachAnyNode(ctx, port)
	}
	host, err := c.reachControlPlane(ctx)
	if err != nil {
		return "", fmt.Errorf("the node's address is out of this host's reach: %w; %s", err, tryAgents)
	}
	return net.JoinHostPort(host, strconv.Itoa(int(port))), nil
}

func (c *Cluster) reachAnyNode(ctx context.Context, port int32) (string, error) {
	const triesOfEachType = 3
	list, err := c.client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return "", fmt.Errorf("%w; %s", err, tryAgents)
	}
	failures := []error{errors.New("no Ready node's address is within this host's reach; " + tryAgents)}
	for _, kind := range []corev1.NodeAddressType{corev1.NodeInternalIP, corev1.NodeExternalIP} {
		var hosts []string
		for _, node := range list.Items {
			if isReady(&node) {
				hosts = append(hosts, addressesOf(&node, kind)...)
			}
		}
		for _, host := range hosts[:min(len(hosts), triesOfEachType)] {
			address := net.JoinHostPort(host, strconv.Itoa(int(port)))
			conn, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", address)
			if err == nil {
				return address, conn.Close()
			}
			if errors.Is(err, syscall.ECONNREFUSED) { // the node is there, and no pod is Ready yet
				return address, nil
			}
			failures = append(failures, err)
		}
	}
	return "", errors.Join(failures...)
}
