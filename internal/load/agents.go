package load

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"

	"github.com/midflight-dev/midflight/clusters"
	"github.com/midflight-dev/midflight/internal/faults/catalogue"
	"github.com/midflight-dev/midflight/internal/load/agent"
	"github.com/midflight-dev/midflight/internal/load/agentjob"
	"github.com/midflight-dev/midflight/internal/load/probes"
	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/traffic"
)

// ErrAgents marks trouble with the agents, which says nothing of the release.
var ErrAgents = errors.New("the agents")

// agents is the Access of pods in the cluster.
type agents struct {
	cluster *clusters.Cluster
	fleet   *agent.Fleet
	pods    []*agentjob.Pod
}

func (d *Driver) startAgents(ctx context.Context) (_ Access, err error) {
	leg := d.Plan.Leg
	spec := agentjob.Spec{
		Agents: leg.Agents, Namespace: d.Plan.Namespace, RunID: d.Plan.Record.ID,
		FirstWait: leg.Timing.Timeout, Grace: agent.Grace,
		OnControlPlane: slices.ContainsFunc(d.Plan.Record.Faults, func(fault results.PlannedFault) bool {
			return catalogue.Of(fault.Kind).Scope == catalogue.Node
		}),
	}
	spec.Image = d.AgentImage
	d.Recording.Say(fmt.Sprintf("starting the agents: %d of %s", spec.Count, spec.Image))
	tooLate := fmt.Errorf("%s have passed (timing.timeout)", leg.Timing.Timeout)
	ctx, cancel := context.WithTimeoutCause(ctx, leg.Timing.Timeout, tooLate)
	defer cancel()

	job, started := agentjob.New(d.Cluster, spec), &agents{cluster: d.Cluster}
	d.Recording.AddCleanup(job.Remove)
	started.pods, err = job.Start(ctx, leg.Timing.StuckAfter)
	if err != nil {
		return nil, fmt.Errorf("%w did not start: %w", ErrAgents, err)
	}
	pods := make([]agent.Pod, len(started.pods))
	for i, pod := range started.pods {
		pods[i] = pod
	}
	config := agent.Config{Start: d.Recording.Start(), Patience: leg.Agents.Patience, Record: d.recordAgent}
	for _, stop := range d.Plan.Stops {
		config.Patience = max(config.Patience, leg.Agents.Patience+stop.FaultTime())
	}
	started.fleet, err = agent.Gather(ctx, pods, config)
	if err != nil {
		return nil, fmt.Errorf("%w did not answer: %w", ErrAgents, err)
	}
	d.Recording.AddCleanup(func(context.Context) error {
		started.fleet.Close()
		return nil
	})
	return started, nil
}

func (d *Driver) recordAgent(about results.Agent) {
	d.Recording.Event(results.Event{Agent: &about})
	if about.Lost != "" {
		d.Recording.Say(fmt.Sprintf("agent %d is lost: %s", about.Index, about.Lost))
	}
}

func (a *agents) Open(ctx context.Context, port ServicePort) (Endpoint, error) {
	return endpointOf(a.cluster.ExposeInside(ctx, port.Namespace, port.Service, port.Port))
}

// Try asks every agent, since each node learns its routes by itself.
func (a *agents) Try(ctx context.Context, stream traffic.Stream) (sample results.Sample) {
	for i := range a.pods {
		sample = a.fleet.Probe(ctx, i, stream)
		if sample.Class != results.OK {
			break
		}
	}
	return sample
}

func (a *agents) Way() probes.Way {
	return probes.Way{
		Send: func(ctx context.Context, request traffic.Stream) results.Sample {
			return a.fleet.Probe(ctx, a.fleet.Next(), request)
		},
		Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
			return a.pods[a.fleet.Next()].Dial(ctx, network, address)
		},
	}
}

func (a *agents) Begin(ctx context.Context, streams Streams) (Generator, error) {
	clients := make([]netip.Addr, len(a.pods))
	for i, pod := range a.pods {
		clients[i] = pod.Address()
	}
	take := func(index int, sample *results.Sample, socket traffic.Socket) {
		streams.Take(sample, Socket{socket, clients[index]})
	}
	if err := a.fleet.Begin(ctx, streams.Requests, streams.TracePorts, take); err != nil {
		return nil, fmt.Errorf("%w did not begin: %w", ErrAgents, err)
	}
	return a.fleet, nil
}
