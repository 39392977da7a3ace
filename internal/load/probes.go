package load

import (
	"context"
	"fmt"

	"github.com/midflight-dev/midflight/internal/kube/apply"
	"github.com/midflight-dev/midflight/internal/load/probes"
	"github.com/midflight-dev/midflight/internal/plan"
	"github.com/midflight-dev/midflight/results"
)

// warmProbes has each probe do its work under the old release, outside the ledger.
func (d *Driver) warmProbes(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, d.Plan.Leg.Timing.Timeout)
	defer cancel()
	for i, planned := range d.Plan.Probes {
		prefix := fmt.Sprintf("%s-%d-", d.Plan.Record.ID, i)
		work, err := d.workOf(ctx, planned, prefix)
		if err != nil {
			return fmt.Errorf("%s: %w", planned.Name, err)
		}
		probe := probes.Probe{
			Work: work, Prefix: prefix, Name: planned.Name, Pace: planned.Rate.Pace(), Timeout: planned.Timeout,
		}
		if err := d.warmProbe(ctx, planned, probe); err != nil {
			return err
		}
		d.probes = append(d.probes, probe)
	}
	return nil
}

func (d *Driver) warmProbe(ctx context.Context, planned plan.Probe, probe probes.Probe) error {
	attempts, lastID := 0, ""
	err := d.awaitServed(ctx, planned.Name, func() results.Sample {
		attempts++
		lastID = fmt.Sprintf("%sw%d-x", probe.Prefix, attempts)
		return probe.Attempt(ctx, lastID)
	})
	writes, readsBack := probe.Work.(*probes.Writes)
	if err != nil || !readsBack {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, planned.Timeout)
	defer cancel()
	if err := writes.Calibrate(ctx, lastID); err != nil {
		return fmt.Errorf("%s: %w", planned.Name, err)
	}
	return nil
}

func (d *Driver) workOf(ctx context.Context, planned plan.Probe, prefix string) (probes.Work, error) {
	if planned.Kind == results.CommandProbe {
		return d.startCommand(ctx, planned)
	}
	request, way := planned.Request, d.access.Way()
	if planned.Kind != results.APIWrite {
		if err := d.open(ctx, planned.Target); err != nil {
			return nil, err
		}
		request.Address = d.endpoints[d.portOf(planned.Target)].Address
	}
	if planned.Kind == results.AcknowledgedWrite {
		return &probes.Writes{Way: way, Request: request, ReadBack: planned.ReadBack, Prefix: prefix}, nil
	}
	client, err := apply.NewObjects(d.Cluster.RESTConfig(), d.Plan.Namespace)
	if err != nil {
		return nil, err
	}
	objects, err := probes.Locate(ctx, client, planned.Manifests, d.Plan.Record.ID)
	if err != nil {
		return nil, err
	}
	d.Sweep(objects.Sweep)
	if planned.Kind == results.ColdWork {
		return probes.ColdWork{Objects: objects, Way: way, Request: request}, nil
	}
	return probes.APIWrite{Objects: objects, Update: string(planned.Update), Timeout: planned.Timeout}, nil
}

// ReadBack looks for every write that was acknowledged, and records those that are lost.
func (d *Driver) ReadBack(ctx context.Context) error {
	for i, probe := range d.probes {
		writes, readsBack := probe.Work.(*probes.Writes)
		if !readsBack {
			continue
		}
		name := d.Plan.Probes[i].Name
		audit, err := writes.Audit(ctx)
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		d.Recording.Find(audit.Findings(name)...)
	}
	return nil
}
