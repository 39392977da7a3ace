package load

import (
	"context"
	"fmt"
	"slices"

	"github.com/midflight-dev/midflight/internal/load/agent"
	"github.com/midflight-dev/midflight/internal/load/agentjob"
	"github.com/midflight-dev/midflight/internal/load/probes"
	"github.com/midflight-dev/midflight/internal/plan"
	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/traffic"
)

// CommandPodID is the value of agentjob.Label on the pod in which a probe runs its command.
func CommandPodID(p *plan.Plan, probe string) string {
	index := slices.IndexFunc(p.Probes, func(each plan.Probe) bool { return each.Name == probe })
	return fmt.Sprintf("%s-%d", p.Record.ID, index)
}

// startCommand gives a probe an agent of its own, inside the probe's image.
func (d *Driver) startCommand(ctx context.Context, planned plan.Probe) (probes.Work, error) {
	if d.AgentImage == "" {
		return nil, fmt.Errorf("%w are needed to run a command in the cluster; give --agent-image", ErrAgents)
	}
	spec := agentSpec(d.Plan)
	spec.Image, spec.Within, spec.Count, spec.RunID = d.AgentImage, planned.Image, 1, CommandPodID(d.Plan, planned.Name)
	job := agentjob.New(d.Cluster, spec)
	d.Recording.AddCleanup(job.Remove)
	if err := job.Create(ctx); err != nil {
		return nil, fmt.Errorf("%w did not start: %w", ErrAgents, err)
	}
	pods, err := job.AwaitPods(ctx, d.Plan.Leg.Timing.StuckAfter)
	if err != nil {
		return nil, fmt.Errorf("%w did not start in %s: %w", ErrAgents, planned.Image, err)
	}
	fleet, err := agent.Gather(ctx, []agent.Pod{pods[0]}, agent.Config{
		Start: d.Recording.Start(), Patience: spec.Patience, Record: func(results.Agent) {},
	})
	if err != nil {
		return nil, fmt.Errorf("%w did not answer: %w", ErrAgents, err)
	}
	d.Recording.AddCleanup(func(context.Context) error {
		fleet.Close()
		return nil
	})
	send := func(ctx context.Context, request traffic.Stream) results.Sample { return fleet.Probe(ctx, 0, request) }
	return probes.Command{Send: send, Request: planned.Request}, nil
}
