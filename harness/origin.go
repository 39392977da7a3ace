package harness

import (
	"context"
	"net/netip"
	"time"

	"github.com/midflight-dev/midflight/clusters"
	"github.com/midflight-dev/midflight/internal/load/agent"
	"github.com/midflight-dev/midflight/internal/load/probes"
	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/traffic"
)

// origin is where requests come from: this host, or agents.
type origin interface {
	expose(ctx context.Context, cluster *clusters.Cluster, namespace, service, port string) (*clusters.Entry, error)
	// try sends a stream's request outside the ledger.
	try(context.Context, agent.Stream) results.Sample
	way(*agent.TLS) probes.Way
	begin(ctx context.Context, streams []agent.Stream, start time.Time, tracePorts bool, take sink) (generator, error)
}

// generator is streams under way.
type generator interface {
	Pending(dueBefore time.Duration) bool
	Stop(context.Context) (scheduled []int64)
}

type sink func(*results.Sample, socket)

// socket is a request's connection. It has a client only if that is an agent.
type socket struct {
	traffic.Socket
	client netip.Addr
}

// host is this machine as an origin. With a length, its load ends by itself.
type host struct {
	length time.Duration
	load   *traffic.Load
}

func (*host) expose(ctx context.Context, cluster *clusters.Cluster, namespace, service, port string) (*clusters.Entry, error) {
	return cluster.Expose(ctx, namespace, service, port)
}

func (*host) try(ctx context.Context, stream agent.Stream) results.Sample {
	return traffic.Probe(ctx, stream.Stream)
}

func (*host) way(*agent.TLS) probes.Way { return probes.Direct }

func (h *host) begin(_ context.Context, streams []agent.Stream, start time.Time, tracePorts bool, take sink) (_ generator, err error) {
	var own []traffic.Stream
	for _, stream := range streams {
		own = append(own, stream.Stream)
	}
	h.load, err = traffic.Begin(own, traffic.Options{Start: start, For: h.length, TracePorts: tracePorts, Sink: func(sample *results.Sample, dialed traffic.Socket) {
		take(sample, socket{Socket: dialed})
	}})
	return h.load, err
}
