package harness

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"time"

	"github.com/midflight-dev/midflight/clusters"
	"github.com/midflight-dev/midflight/internal/faults/catalogue"
	"github.com/midflight-dev/midflight/internal/load/agent"
	"github.com/midflight-dev/midflight/internal/load/agentimage"
	"github.com/midflight-dev/midflight/internal/load/agentjob"
	"github.com/midflight-dev/midflight/internal/load/probes"
	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/traffic"
)

// errAgents marks trouble that says nothing of the release.
var errAgents = errors.New("the agents")

// lacksRoom is how the scheduler and a quota refuse a pod that would fit if others left.
var lacksRoom = regexp.MustCompile(`exceeded quota|Insufficient (cpu|memory)|Too many pods`)

// agents are the origin of a load that comes from inside the cluster.
type agents struct {
	fleet *agent.Fleet
	pods  []*agentjob.Pod
}

// prepareAgents builds their image, unless the leg names one. It is no part of the plan, as it follows midflight's release.
func (j *Job) prepareAgents(ctx context.Context, cluster *clusters.Cluster) error {
	if j.agentImage = j.leg.Agents.Image; j.leg.Agents.Count == 0 || j.agentImage != "" {
		return nil
	}
	if cluster != nil && len(cluster.Nodes()) == 0 {
		return j.leg.Errorf("agents.count", "an image cannot be loaded into this cluster; run midflight agent-image NAME --push, and give that name as --agent-image or agents.image")
	}
	archive, err := j.scratchFile("agent.tar")
	if err != nil {
		return err
	}
	j.agentImage, err = agentimage.ForKind(ctx, archive)
	j.images = append(j.images, archive)
	return err
}

func (r *runner) startAgents(ctx context.Context) (*agents, error) {
	timing, patience := r.leg.Timing, r.leg.Agents.Patience
	for _, stop := range r.plan.Stops {
		patience = max(patience, r.leg.Agents.Patience+faultTime(stop.Hop))
	}
	spec := agentjob.Spec{Agents: r.leg.Agents, Namespace: r.plan.Namespace, RunID: r.record.ID, FirstWait: timing.Timeout, Grace: agent.Grace}
	spec.Image, spec.OnControlPlane = r.agentImage, slices.ContainsFunc(r.record.Faults, func(fault results.PlannedFault) bool {
		return catalogue.Of(fault.Kind).Scope == catalogue.Node
	})
	r.say(fmt.Sprintf("starting the agents: %d of %s", spec.Count, spec.Image))
	ctx, cancel := context.WithTimeoutCause(ctx, timing.Timeout, fmt.Errorf("%s have passed (timing.timeout)", timing.Timeout))
	defer cancel()
	job, a := agentjob.New(r.cluster, spec), &agents{}
	r.later(job.Remove)
	var err error
	if a.pods, err = job.Start(ctx, timing.StuckAfter); err != nil {
		return nil, fmt.Errorf("%w did not start: %w", errAgents, err)
	}
	pods := make([]agent.Pod, len(a.pods))
	for i, pod := range a.pods {
		pods[i] = pod
	}
	if a.fleet, err = agent.Gather(ctx, pods, agent.Config{Start: r.recorder.Start(), Patience: patience, Record: r.recordAgent}); err != nil {
		return nil, fmt.Errorf("%w did not answer: %w", errAgents, err)
	}
	r.later(func(context.Context) error { a.fleet.Close(); return nil })
	return a, nil
}

func (r *runner) recordAgent(about results.Agent) {
	if r.recorder.Event(results.Event{Agent: &about}); about.Lost != "" {
		r.say(fmt.Sprintf("agent %d is lost: %s", about.Index, about.Lost))
	}
}

func (a *agents) expose(ctx context.Context, cluster *clusters.Cluster, namespace, service, port string) (*clusters.Entry, error) {
	return cluster.ExposeInside(ctx, namespace, service, port)
}

// try asks every agent, since each node learns its routes by itself.
func (a *agents) try(ctx context.Context, stream agent.Stream) (sample results.Sample) {
	for i := range a.pods {
		if sample = a.fleet.Probe(ctx, i, stream); sample.Class != results.OK {
			break
		}
	}
	return sample
}

func (a *agents) way(tls *agent.TLS) probes.Way {
	return probes.Way{
		Send: func(ctx context.Context, request traffic.Stream) results.Sample {
			return a.fleet.Probe(ctx, a.fleet.Next(), agent.Stream{Stream: request, TLS: tls})
		},
		Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
			return a.pods[a.fleet.Next()].Dial(ctx, network, address)
		},
	}
}

func (a *agents) begin(ctx context.Context, streams []agent.Stream, _ time.Time, tracePorts bool, take sink) (generator, error) {
	clients := make([]netip.Addr, len(a.pods))
	for i, pod := range a.pods {
		clients[i] = pod.Address()
	}
	err := a.fleet.Begin(ctx, streams, tracePorts, func(index int, sample *results.Sample, dialed traffic.Socket) {
		take(sample, socket{dialed, clients[index]})
	})
	if err != nil {
		return nil, fmt.Errorf("%w did not begin: %w", errAgents, err)
	}
	return a.fleet, nil
}
