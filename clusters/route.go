package clusters

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
)

const (
	dialTimeout = 3 * time.Second
	tryAgents   = "--agents N sends the load from inside the cluster"
)

type portRange struct{ first, count int32 }

// Kubernetes gives out node ports below 30086 only on request, and charts that request one favour round numbers.
var (
	nodeAddressPorts = portRange{30011, 38}
	publishedPorts   = portRange{30061, 8}
)

func (r portRange) all() []int32 {
	ports := make([]int32, r.count)
	for i := range ports {
		ports[i] = r.first + int32(i)
	}
	return ports
}

// route is how this host reaches the cluster's node ports.
type route struct {
	via       string
	host      string           // a kind node's address; empty for another kind of cluster
	published map[int32]string // node port → address on this host
}

func (c *Cluster) findRoute(ctx context.Context) (*route, error) {
	if known := c.route.Load(); known != nil {
		return known, nil
	}
	if len(c.nodes) == 0 {
		return &route{via: viaNodeAddress}, nil
	}
	var direct error
	if c.access != viaPublishedPort {
		var host string
		if host, direct = c.reachControlPlane(ctx); direct == nil {
			c.route.Store(&route{via: viaNodeAddress, host: host})
			return c.route.Load(), nil
		}
		direct = fmt.Errorf("the node's address is out of this host's reach: %w", direct)
		if c.access == viaNodeAddress {
			return nil, direct
		}
	}
	listing, err := c.engine.run(ctx, "port", c.nodes[0].String())
	if err != nil {
		return nil, errors.Join(direct, err)
	}
	published := parsePublishedPorts(listing)
	if len(published) == 0 {
		return nil, errors.Join(direct, fmt.Errorf("%s publishes none of the node ports %v", c.nodes[0], publishedPorts.all()))
	}
	c.route.Store(&route{via: viaPublishedPort, published: published})
	return c.route.Load(), nil
}

// reachControlPlane checks the API server's certificate: where the engine runs in a VM, the address may be a stranger's.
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

// parsePublishedPorts reads lines such as "30061/tcp -> 127.0.0.1:41234".
func parsePublishedPorts(listing string) map[int32]string {
	published := map[int32]string{}
	for line := range strings.Lines(listing) {
		inside, outside, _ := strings.Cut(strings.TrimSpace(line), "/tcp -> ")
		port, portErr := strconv.ParseInt(inside, 10, 32)
		address, addressErr := netip.ParseAddrPort(outside)
		if portErr != nil || addressErr != nil || !address.Addr().Is4() || !slices.Contains(publishedPorts.all(), int32(port)) {
			continue
		}
		if address.Addr().IsUnspecified() {
			address = netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), address.Port())
		}
		published[int32(port)] = address.String()
	}
	return published
}

// ports lists the node ports to try, starting one further on each turn so that a port rests between uses.
// Zero leaves the choice to Kubernetes.
func (r *route) ports(turn uint32) []int32 {
	ports := nodeAddressPorts.all()
	if r.via == viaPublishedPort {
		ports = slices.DeleteFunc(publishedPorts.all(), func(port int32) bool { return r.published[port] == "" })
	}
	first := int(turn) % len(ports)
	ports = slices.Concat(ports[first:], ports[:first])
	if r.via == viaNodeAddress {
		ports = append(ports, 0)
	}
	return ports
}

func (c *Cluster) addressOf(ctx context.Context, r *route, port int32) (string, error) {
	if r.via == viaPublishedPort {
		return r.published[port], nil
	}
	if r.host != "" {
		return net.JoinHostPort(r.host, strconv.Itoa(int(port))), nil
	}
	return c.reachAnyNode(ctx, port)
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
