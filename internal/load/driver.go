package load

import (
	"context"
	"errors"

	"github.com/midflight-dev/midflight/clusters"
	"github.com/midflight-dev/midflight/internal/load/agentjob"
	"github.com/midflight-dev/midflight/internal/load/probes"
	"github.com/midflight-dev/midflight/internal/plan"
	"github.com/midflight-dev/midflight/internal/recording"
	"github.com/midflight-dev/midflight/traffic"
)

// Driver takes one plan's load through its life: Warm, Start, Stop and ReadBack, in that order.
type Driver struct {
	Plan      *plan.Plan
	Recording *recording.Recording
	Cluster   *clusters.Cluster
	// AgentImage is what the agents run, if the plan has any.
	AgentImage string
	// Routes is nil if connections cannot be traced.
	Routes *Routes
	// Sweep is given the removal of what the probes make.
	Sweep func(remove func(context.Context) error)

	// Running is nil until Start.
	*Running
	access    Access
	job       *agentjob.Job
	ingress   *plan.Ingress
	blocks    *blockLog
	endpoints map[ServicePort]Endpoint
	requests  []traffic.Stream
	probes    []probes.Probe
}

// Warm opens a way to each target, and waits until it serves. These requests are not part of the ledger.
func (d *Driver) Warm(ctx context.Context) (err error) {
	d.listUnloaded(d.Cluster.Info().Attached)
	d.access = &host{cluster: d.Cluster}
	if d.Plan.Record.Agents > 0 {
		d.access, err = d.startAgents(ctx)
		if err != nil {
			return err
		}
	}
	err = d.warmStreams(ctx)
	if err == nil {
		err = d.warmProbes(ctx)
	}
	return d.blocks.afterWarming(err)
}

// Start begins the load.
func (d *Driver) Start(ctx context.Context) (err error) {
	d.Running, err = start(ctx, d.Recording, d.access, work{d.requests, d.probes, d.Routes, d.blocks})
	return err
}

// Stop ends the load once every request is recorded. It returns why any endpoint stopped following its Service.
func (d *Driver) Stop(ctx context.Context) error {
	d.stop(ctx)
	d.blocks.report()
	var failures []error
	for _, endpoint := range d.endpoints {
		if endpoint.StandIn != nil {
			failures = append(failures, endpoint.StandIn.Err())
		}
	}
	return errors.Join(failures...)
}
