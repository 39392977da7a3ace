package clusters

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"
)

const (
	// sliceTimeout bounds the wait for the EndpointSlice controller.
	sliceTimeout = time.Minute
	// rulesTimeout bounds the search of a node's rules, which do not name Services under every proxy.
	rulesTimeout = 10 * time.Second
	// blindWait stands in for that search without node access. By default kube-proxy syncs at most once a second.
	blindWait = 2 * time.Second
)

// Entry is a way to one port of a Service, through kube-proxy.
type Entry struct {
	Address  string // host:port
	Via      string // node-address or cluster-ip
	NodePort uint16 // 0 for cluster-ip
	// Traceable is true if Trace sees connections to Address with the client's own port.
	Traceable bool

	twin *twin
}

// Err returns why the entry stopped following the Service, if it did. Load sent since may have gone astray.
func (e *Entry) Err() error { return e.twin.failure() }

// Close removes the entry from the cluster. It may be called more than once.
func (e *Entry) Close() error { return e.twin.close() }

// Expose opens an entry to a Service's port, given by number or name. It follows changes to the Service until Close,
// and refuses connections while the Service or the port is missing. The Service itself is not modified.
func (c *Cluster) Expose(ctx context.Context, namespace, service, port string) (*Entry, error) {
	entry, err := c.expose(ctx, namespace, service, port)
	if err != nil {
		return nil, fmt.Errorf("exposing %s/%s:%s: %w", namespace, service, port, err)
	}
	return entry, nil
}

// ExposeInside is Expose for clients that are pods. It opens nothing to the outside.
func (c *Cluster) ExposeInside(ctx context.Context, namespace, service, port string) (*Entry, error) {
	t, err := startTwin(ctx, c.client, namespace, service, port, nil)
	if err == nil {
		if err = c.awaitProxy(ctx, t); err != nil {
			err = errors.Join(err, t.close())
		}
	}
	if err != nil {
		return nil, fmt.Errorf("exposing %s/%s:%s: %w", namespace, service, port, err)
	}
	return &Entry{Address: net.JoinHostPort(t.clusterIP, strconv.Itoa(twinPort)), Via: "cluster-ip", Traceable: len(c.nodes) > 0, twin: t}, nil
}

func (c *Cluster) expose(ctx context.Context, namespace, service, port string) (*Entry, error) {
	t, err := startTwin(ctx, c.client, namespace, service, port, nodePorts(c.portTurn.Add(1)))
	if err != nil {
		return nil, err
	}
	entry := &Entry{Via: "node-address", NodePort: uint16(t.nodePort), Traceable: len(c.nodes) > 0, twin: t}
	if err = c.awaitProxy(ctx, t); err == nil {
		err = c.forgetConnections(ctx, t.nodePort)
	}
	if err == nil {
		entry.Address, err = c.reachNodePort(ctx, t.nodePort)
	}
	if err != nil {
		return nil, errors.Join(err, t.close())
	}
	return entry, nil
}

func (c *Cluster) awaitProxy(ctx context.Context, t *twin) error {
	var serving bool
	err := poll(ctx, sliceTimeout, func(ctx context.Context) error {
		slices, err := c.endpointSlices(ctx, t.namespace, t.name)
		if err == nil && len(slices) == 0 {
			err = fmt.Errorf("the Service %s has no EndpointSlice", t.name)
		}
		serving = anyReady(slices)
		return err
	})
	if err != nil {
		return err
	}
	if len(c.nodes) == 0 {
		select {
		case <-time.After(blindWait):
		case <-ctx.Done():
		}
		return context.Cause(ctx)
	}
	// With pods to route to, the rule that refuses connections for want of any does not count.
	script := `{ iptables-save; nft list table ip kube-proxy; } | grep -F -- "$0"`
	if serving {
		script += ` | grep -v 'has no endpoints'`
	}
	_ = poll(ctx, rulesTimeout, func(ctx context.Context) error {
		_, err := c.Exec(ctx, c.nodes[0].String(), "bash", "-c", script, t.namespace+"/"+t.name)
		return err
	})
	return context.Cause(ctx)
}

// forgetConnections drops what is tracked of the port's last use. A new connection that matched it would go to a pod long gone.
func (c *Cluster) forgetConnections(ctx context.Context, nodePort int32) error {
	return c.eachNode(func(node string) error {
		_, err := c.Exec(ctx, node, "conntrack", "-D", "-p", "tcp", "--orig-port-dst", strconv.Itoa(int(nodePort)))
		if err != nil && strings.Contains(err.Error(), " 0 flow entries") { // having nothing to delete is exit code 1
			return nil
		}
		return err
	})
}
