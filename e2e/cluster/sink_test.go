package cluster

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/midflight-dev/midflight/clusters"
)

// countLeaks counts what a node hands to its default gateway for a pod or a Service, so it tells the node's own drop
// from one further on. It also drops those packets, so that a failing test sends nothing off the node.
const countLeaks = `read -r _ _ gateway _ < <(ip route show default)
nft "table ip leaks {
  chain leaving {
    type filter hook postrouting priority 200
    ip daddr {10.244.0.0/16, 10.96.0.0/16} rt ip nexthop $gateway counter drop
  }
}"`

// sendFromNode succeeds if a datagram is sent without an error, and a connection is neither made nor refused.
const sendFromNode = `echo >"/dev/udp/$0/8080" && { timeout 1 bash -c ": <>/dev/tcp/$0/8080"; (($? == 124)); }`

// testStrayPackets deletes pod a, and keeps its address in a Service's routes as a kube-proxy that lags would.
func testStrayPackets(t *testing.T, c *clusters.Cluster) {
	ctx := t.Context()
	address, entry := staleRoute(t, c, "a")
	for _, node := range c.Nodes() {
		_, err := c.Exec(ctx, node, "bash", "-c", countLeaks)
		must(t, err)
	}

	var traced []clusters.Connection
	stop, err := c.Trace(ctx, func(connection clusters.Connection) { traced = append(traced, connection) })
	must(t, err)
	_, _, err = ask(entry)
	must(t, stop())
	if failure, ok := errors.AsType[net.Error](err); !ok || !failure.Timeout() {
		t.Errorf("a request for the deleted pod got %v, want a timeout", err)
	}
	if !slices.ContainsFunc(traced, func(c clusters.Connection) bool { return c.Backend.Addr().String() == address }) {
		t.Errorf("no connection was traced to the deleted pod at %s: %v", address, traced)
	}

	const unprogrammed = "10.96.255.254"
	for _, node := range c.Nodes() {
		for _, to := range []string{address, unprogrammed} {
			if _, err := c.Exec(ctx, node, "bash", "-c", sendFromNode, to); err != nil {
				t.Errorf("%s got something other than silence from %s: %v", node, to, err)
			}
		}
	}
	for _, node := range c.Nodes() {
		table, err := c.Exec(ctx, node, "nft", "list", "table", "ip", "leaks")
		if err != nil || !strings.Contains(table, "counter packets 0 ") {
			t.Errorf("%s sent packets to its default gateway: %s %v", node, table, err)
		}
	}
}

// staleRoute returns the address that the pod had, and that of a node port which still leads there.
func staleRoute(t *testing.T, c *clusters.Cluster, name string) (address, entry string) {
	ctx, core, create := t.Context(), c.Client().CoreV1(), metav1.CreateOptions{}
	eventually(t, func() error {
		pod, err := core.Pods("default").Get(ctx, name, metav1.GetOptions{})
		if err != nil || pod.Status.PodIP == "" {
			return errors.Join(errors.New("the pod has no address"), err)
		}
		address = pod.Status.PodIP
		return nil
	})
	service := serviceFor("stale", name)
	service.Spec.Selector, service.Spec.Type = nil, corev1.ServiceTypeNodePort
	service, err := core.Services("default").Create(ctx, service, create)
	must(t, err)
	_, err = c.Client().DiscoveryV1().EndpointSlices("default").Create(ctx, &discoveryv1.EndpointSlice{
		ObjectMeta:  metav1.ObjectMeta{Name: "stale", Labels: map[string]string{discoveryv1.LabelServiceName: "stale"}},
		AddressType: discoveryv1.AddressTypeIPv4,
		Endpoints:   []discoveryv1.Endpoint{{Addresses: []string{address}}},
		Ports:       []discoveryv1.EndpointPort{{Name: new("http"), Port: new(int32(8080))}},
	}, create)
	must(t, err)
	host := docker(t, "inspect", "-f", "{{.NetworkSettings.Networks.kind.IPAddress}}", c.Nodes()[0])
	entry = fmt.Sprintf("%s:%d", host, service.Spec.Ports[0].NodePort)
	awaitAnswer(t, entry, name)

	must(t, core.Pods("default").Delete(ctx, name, *metav1.NewDeleteOptions(1)))
	eventually(t, func() error {
		_, err := core.Pods("default").Get(ctx, name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			return nil
		}
		return errors.Join(errors.New("the pod is still there"), err)
	})
	return address, entry
}
