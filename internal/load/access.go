// Package load sends a plan's requests to a cluster, and records each one.
package load

import (
	"context"
	"net/netip"
	"time"

	"github.com/midflight-dev/midflight/internal/load/probes"
	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/traffic"
)

// Access is how requests reach their targets: from agents in the cluster, or from this host.
type Access interface {
	// Open makes a way to a Service's port.
	Open(ctx context.Context, port ServicePort) (Endpoint, error)
	// Try sends one request, outside the ledger.
	Try(context.Context, traffic.Stream) results.Sample
	// Way is how a probe sends its requests.
	Way() probes.Way
	// Begin starts the streams.
	Begin(context.Context, Streams) (Generator, error)
}

// ServicePort is a port of a Service, by number or by name.
type ServicePort struct{ Namespace, Service, Port string }

// Endpoint is an open way to a ServicePort.
type Endpoint struct {
	// Address is what a client dials, and Via names the kind of route to it.
	Address, Via string
	// NodePort is 0 for a route within the cluster. Clients are then the pods that dial, and ClusterIPs the Service's.
	NodePort            uint16
	Clients, ClusterIPs []netip.Addr
	// Traceable is true if the nodes' conntrack events tie its connections to their pods.
	Traceable bool
	// StandIn is nil if the load goes to the Service itself.
	StandIn StandIn
}

// StandIn is a Service of midflight's own that follows the target.
type StandIn interface {
	// Err returns why it stopped following, if it did.
	Err() error
	Close() error
}

// Streams is what an Access is to send, and where the samples go.
type Streams struct {
	Requests []traffic.Stream
	// Start is the instant from which times count.
	Start time.Time
	// TracePorts asks for each connection's own port.
	TracePorts bool
	Take       func(*results.Sample, Socket)
}

// Socket is a request's connection. It has a Client only if that is an agent.
type Socket struct {
	traffic.Socket
	Client netip.Addr
}

// Generator is streams under way.
type Generator interface {
	// Pending reports whether a request that was due before a time has yet to end.
	Pending(dueBefore time.Duration) bool
	// Stop returns once every request has ended, with how many each stream scheduled.
	Stop(context.Context) (scheduled []int64)
}
