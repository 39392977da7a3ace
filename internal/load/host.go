package load

import (
	"context"
	"time"

	"github.com/midflight-dev/midflight/clusters"
	"github.com/midflight-dev/midflight/internal/load/probes"
	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/traffic"
)

// host is the Access of this machine, through a stand-in Service with a node port.
type host struct {
	cluster *clusters.Cluster
	// length, if it is set, ends the load by itself.
	length time.Duration
	load   *traffic.Load
}

func (h *host) Open(ctx context.Context, port ServicePort) (Endpoint, error) {
	entry, err := h.cluster.Expose(ctx, port.Namespace, port.Service, port.Port)
	if err != nil {
		return Endpoint{}, err
	}
	return Endpoint{
		Address: entry.Address, Via: results.ViaNodeAddress, NodePort: entry.NodePort,
		Traceable: len(h.cluster.Nodes()) > 0, StandIn: entry,
	}, nil
}

func (*host) Try(ctx context.Context, stream traffic.Stream) results.Sample {
	return traffic.Probe(ctx, stream)
}

func (*host) Way() probes.Way { return probes.Direct }

func (h *host) Begin(_ context.Context, streams Streams) (_ Generator, err error) {
	h.load, err = traffic.Begin(streams.Requests, traffic.Options{
		Start: streams.Start, For: h.length, TracePorts: streams.TracePorts,
		Sink: func(sample *results.Sample, socket traffic.Socket) { streams.Take(sample, Socket{Socket: socket}) },
	})
	return h.load, err
}
