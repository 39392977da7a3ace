package load

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/midflight-dev/midflight/internal/faults/catalogue"
	"github.com/midflight-dev/midflight/internal/load/agent"
	"github.com/midflight-dev/midflight/internal/load/agentjob"
	"github.com/midflight-dev/midflight/internal/plan"
	"github.com/midflight-dev/midflight/results"
)

// LaunchAgents asks for the agents' pods, once, and does not wait for them. Warm calls it if nothing else has.
func (d *Driver) LaunchAgents(ctx context.Context) (err error) {
	if d.job != nil {
		return nil
	}
	spec := agentSpec(d.Plan)
	spec.Image, spec.Sidecar = d.AgentImage, d.controllerSidecar()
	d.job = agentjob.New(d.Cluster, spec)
	d.Recording.Say(fmt.Sprintf("starting the agents: %d of %s", spec.Count, spec.Image))
	d.Recording.AddCleanup(d.job.Remove)
	if spec.Namespace != d.Plan.Namespace {
		err = d.job.CreateNamespace(ctx)
	}
	if err == nil && spec.Sidecar != nil {
		err = d.installController(ctx, spec.Sidecar)
	}
	if err == nil {
		err = d.job.Create(ctx)
	}
	if err != nil {
		return fmt.Errorf("%w did not start: %w", ErrAgents, err)
	}
	return nil
}

func agentSpec(p *plan.Plan) agentjob.Spec {
	spec := agentjob.Spec{
		Agents: p.Leg.Agents, Namespace: p.AgentNamespace(), RunID: p.Record.ID, Grace: agent.Grace,
		// The agents may be launched before the first step.
		FirstWait: p.Leg.Timing.Timeout * time.Duration(len(p.Steps)),
		OnControlPlane: slices.ContainsFunc(p.Record.Faults, func(fault results.PlannedFault) bool {
			return catalogue.Of(fault.Kind).Scope == catalogue.Node
		}),
	}
	spec.Count = p.Record.Agents
	return spec
}
