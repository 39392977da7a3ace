package load

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"

	"github.com/midflight-dev/midflight/clusters"
	"github.com/midflight-dev/midflight/internal/load/agent"
	"github.com/midflight-dev/midflight/internal/load/agentjob"
	"github.com/midflight-dev/midflight/internal/load/probes"
	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/traffic"
)

// ErrAgents marks trouble with the agents, which says nothing of the release.
var ErrAgents = errors.New("the agents")

// agents is the Access of pods in the cluster, which dial the real Service.
type agents struct {
	cluster *clusters.Cluster
	fleet   *agent.Fleet
	pods    []*agentjob.Pod
	// viaIngress is true if the streams go to a controller in the agents' pods. It hides which pod a request went to.
	viaIngress bool
}

func (d *Driver) startAgents(ctx context.Context) (_ *agents, err error) {
	leg := d.Plan.Leg
	tooLate := fmt.Errorf("%s have passed (timing.timeout)", leg.Timing.Timeout)
	ctx, cancel := context.WithTimeoutCause(ctx, leg.Timing.Timeout, tooLate)
	defer cancel()
	if err := d.LaunchAgents(ctx); err != nil {
		return nil, err
	}
	started := &agents{cluster: d.Cluster, viaIngress: d.ingress != nil}
	started.pods, err = d.job.AwaitPods(ctx, leg.Timing.StuckAfter)
	if err != nil && d.ingress != nil {
		err = fmt.Errorf("%w; to run another image of Traefik, name it in $MIDFLIGHT_INGRESS_IMAGE", err)
	}
	if err != nil {
		return nil, fmt.Errorf("%w did not start: %w", ErrAgents, err)
	}
	pods := make([]agent.Pod, len(started.pods))
	for i, pod := range started.pods {
		pods[i] = pod
	}
	config := agent.Config{
		Start: d.Recording.Start(), Patience: leg.Agents.Patience, Record: d.recordAgent,
		Learn: d.Recording.Secrets.AddIssued,
	}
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
	d.watchPolicies(ctx, started)
	return started, nil
}

func (d *Driver) recordAgent(about results.Agent) {
	d.Recording.Event(results.Event{Agent: &about})
	if about.Lost != "" {
		d.Recording.Say(fmt.Sprintf("agent %d is lost: %s", about.Index, about.Lost))
	}
}

// Open fixes the port's number now, as the configuration of the old release's clients has.
func (a *agents) Open(ctx context.Context, port ServicePort) (Endpoint, error) {
	resolved, err := a.cluster.ResolvePort(ctx, port.Namespace, port.Service, port.Port)
	if err != nil {
		return Endpoint{}, fmt.Errorf("finding port %s of Service %s/%s: %w", port.Port, port.Namespace, port.Service, err)
	}
	host := port.Service + "." + port.Namespace + "." + a.fleet.ServiceDomain()
	endpoint := Endpoint{
		Address: net.JoinHostPort(host, strconv.Itoa(int(resolved.Number))), Via: results.ViaClusterIP,
		Clients: a.addresses(), ClusterIPs: resolved.ClusterIPs, Traceable: len(a.cluster.Nodes()) > 0 && !a.viaIngress,
	}
	if len(resolved.ClusterIPs) == 0 {
		endpoint.Via = results.ViaHeadless
	}
	return endpoint, nil
}

func (a *agents) addresses() []netip.Addr {
	addresses := make([]netip.Addr, len(a.pods))
	for i, pod := range a.pods {
		addresses[i] = pod.Address()
	}
	return addresses
}

// Try asks every agent, since each node learns its routes by itself.
func (a *agents) Try(ctx context.Context, stream traffic.Stream) (sample results.Sample) {
	stream.TLS = withAuthorities(stream.TLS)
	for i := range a.pods {
		sample = a.fleet.Probe(ctx, i, stream)
		if sample.Class != results.OK {
			break
		}
	}
	if a.viaIngress && excuseController(&sample) {
		ended, _ := a.pods[0].Fate(ctx) // It only adds to the detail.
		sample.Failure.Detail = cmp.Or(ended, sample.Failure.Detail)
	}
	return sample
}

func (a *agents) Way() probes.Way {
	return probes.Way{
		Send: func(ctx context.Context, request traffic.Stream) results.Sample {
			request.TLS = withAuthorities(request.TLS)
			return a.fleet.Probe(ctx, a.fleet.Next(), request)
		},
		Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
			return a.pods[a.fleet.Next()].Dial(ctx, network, address)
		},
	}
}

func (a *agents) Begin(ctx context.Context, streams Streams) (Generator, error) {
	requests := slices.Clone(streams.Requests)
	for i := range requests {
		requests[i].TLS = withAuthorities(requests[i].TLS)
	}
	clients := a.addresses()
	take := func(index int, sample *results.Sample, socket traffic.Socket) {
		if a.viaIngress {
			excuseController(sample)
		}
		streams.Take(sample, Socket{socket, clients[index]})
	}
	if err := a.fleet.Begin(ctx, requests, streams.TracePorts, take); err != nil {
		return nil, fmt.Errorf("%w did not begin: %w", ErrAgents, err)
	}
	return a.fleet, nil
}
