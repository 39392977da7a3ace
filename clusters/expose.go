package clusters

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/midflight-dev/midflight/internal/interrupt"
)

const (
	// sliceTimeout bounds the wait for the EndpointSlice controller.
	sliceTimeout = time.Minute
	// rulesTimeout bounds the search of a node's rules, which do not name Services under every proxy.
	rulesTimeout = 10 * time.Second
	// blindWait stands in for that search without node access. By default kube-proxy syncs at most once a second.
	blindWait = 2 * time.Second
)

// Entry is a way from this machine to one port of a Service, through a stand-in Service with a node port.
type Entry struct {
	Address  string // host:port
	NodePort uint16

	standIn *standIn
}

// Err returns why the entry stopped following the Service, if it did. Load sent since may have gone astray.
func (e *Entry) Err() error { return e.standIn.failure() }

// Close removes the entry from the cluster. It may be called more than once.
func (e *Entry) Close() error { return e.standIn.close() }

// Expose opens an entry to a Service's port, given by number or name. It follows changes to the Service until Close,
// and refuses connections while the Service or the port is missing. The Service itself is not modified.
func (c *Cluster) Expose(ctx context.Context, namespace, service, port string) (*Entry, error) {
	s, err := startStandIn(ctx, c.client, namespace, service, port, nodePorts(c.portTurn.Add(1)))
	if err != nil {
		return nil, fmt.Errorf("exposing %s/%s:%s: %w", namespace, service, port, err)
	}
	address, err := c.reachStandIn(ctx, s)
	if err != nil {
		return nil, fmt.Errorf("exposing %s/%s:%s: %w", namespace, service, port, errors.Join(err, s.close()))
	}
	return &Entry{Address: address, NodePort: uint16(s.nodePort), standIn: s}, nil
}

func (c *Cluster) reachStandIn(ctx context.Context, s *standIn) (address string, err error) {
	if err := c.awaitProxy(ctx, s); err != nil {
		return "", err
	}
	if err := c.forgetConnections(ctx, s.nodePort); err != nil {
		return "", err
	}
	return c.reachNodePort(ctx, s.nodePort)
}

func (c *Cluster) awaitProxy(ctx context.Context, s *standIn) error {
	var serving bool
	err := interrupt.Poll(ctx, sliceTimeout, func(ctx context.Context) error {
		slices, err := c.endpointSlices(ctx, s.namespace, s.name)
		if err == nil && len(slices) == 0 {
			err = fmt.Errorf("the Service %s has no EndpointSlice", s.name)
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
	_ = interrupt.Poll(ctx, rulesTimeout, func(ctx context.Context) error {
		_, err := c.Exec(ctx, c.nodes[0].String(), "bash", "-c", script, s.namespace+"/"+s.name)
		return err
	})
	return context.Cause(ctx)
}

// forgetConnections drops what is tracked of the port's last use.
// A new connection that matched it would go to a pod that is long gone.
func (c *Cluster) forgetConnections(ctx context.Context, nodePort int32) error {
	return c.eachNode(func(node string) error {
		_, err := c.Exec(ctx, node, "conntrack", "-D", "-p", "tcp", "--orig-port-dst", strconv.Itoa(int(nodePort)))
		// conntrack exits 1 if it has nothing to delete.
		if err != nil && strings.Contains(err.Error(), " 0 flow entries") {
			return nil
		}
		return err
	})
}
