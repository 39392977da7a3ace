package harness

import (
	"context"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/midflight-dev/midflight/internal/kube/apply"
	"github.com/midflight-dev/midflight/internal/load/agent"
	"github.com/midflight-dev/midflight/internal/load/probes"
	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/scenarios"
)

// preparedProbe has a request unless it is an API write, and manifests unless it is an acknowledged one.
type preparedProbe struct {
	request   agent.Stream
	manifests []*unstructured.Unstructured
}

func (j *Job) prepareProbes(ctx context.Context) (err error) {
	j.probes = make([]preparedProbe, len(j.leg.Probes))
	for i, probe := range j.leg.Probes {
		path, prepared := fmt.Sprintf("probes[%d]", i), &j.probes[i]
		if probe.Kind != results.APIWrite {
			if prepared.request, err = j.buildRequest(probe.Stream); err != nil {
				return j.leg.Errorf(path, "%w", err)
			}
		}
		if probe.Manifest == "" {
			continue
		}
		if prepared.manifests, err = j.loadManifests(ctx, probe.Manifest, 0); err != nil {
			return j.leg.Errorf(path+".manifest", "%w", err)
		}
		for _, object := range prepared.manifests {
			if !scenarios.HasID(object.GetName()) {
				return j.leg.Errorf(path+".manifest", "attempts overlap, so the name of %s/%s must hold ${{ id }}", object.GetKind(), object.GetName())
			}
		}
	}
	return nil
}

func (j *Job) describeProbe(probe scenarios.Probe, prepared preparedProbe) results.Stream {
	described := j.describeTargeted(probe.Stream)
	if described.Probe, described.MaxGap = probe.Kind, probe.MaxGap; probe.Kind == results.APIWrite {
		var kinds []string
		for _, object := range prepared.manifests {
			kinds = append(kinds, object.GetKind())
		}
		described.Method, described.Target, described.Service = "WRITE", strings.Join(kinds, ", "), ""
	}
	return described
}

// readyProbes has each probe do its work once under the old release, outside the ledger.
func (r *runner) readyProbes(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, r.leg.Timing.Timeout)
	defer cancel()
	for i, wanted := range r.leg.Probes {
		probe := probes.Probe{Stream: len(r.streams) + i, Rate: wanted.Rate, Prefix: fmt.Sprintf("%s-%d-", r.record.ID, i)}
		var err error
		if probe.Work, err = r.workOf(ctx, wanted, r.probes[i], probe.Prefix); err != nil {
			return fmt.Errorf("%s: %w", wanted.Name, err)
		}
		var id string
		tries := 0
		if err := r.awaitServed(ctx, wanted.Name, func() results.Sample {
			tries++
			id = fmt.Sprintf("%sw%d-x", probe.Prefix, tries)
			return probe.Attempt(ctx, id)
		}); err != nil {
			return err
		}
		if writes, readsBack := probe.Work.(*probes.Writes); readsBack {
			soon, cancel := context.WithTimeout(ctx, wanted.Timeout)
			err := writes.Calibrate(soon, id)
			if cancel(); err != nil {
				return fmt.Errorf("%s: %w", wanted.Name, err)
			}
		}
		r.readied = append(r.readied, probe)
	}
	return nil
}

func (r *runner) workOf(ctx context.Context, wanted scenarios.Probe, prepared preparedProbe, prefix string) (_ probes.Work, err error) {
	if wanted.Kind != results.APIWrite {
		if prepared.request.Address, err = r.reach(ctx, wanted.Target); err != nil {
			return nil, err
		}
	}
	if wanted.Kind == results.AcknowledgedWrite {
		return &probes.Writes{Way: r.origin.way(prepared.request.TLS), Request: prepared.request.Stream, ReadBack: wanted.ReadBack, Prefix: prefix}, nil
	}
	client, err := apply.NewObjects(r.cluster.RESTConfig(), r.plan.Namespace)
	if err != nil {
		return nil, err
	}
	objects, err := probes.Locate(ctx, client, prepared.manifests, r.record.ID)
	if err != nil {
		return nil, err
	}
	r.laterIfShared(objects.Sweep)
	if wanted.Kind == results.ColdWork {
		return probes.ColdWork{Objects: objects, Way: r.origin.way(prepared.request.TLS), Request: prepared.request.Stream}, nil
	}
	return probes.APIWrite{Objects: objects, Update: string(wanted.Update), Timeout: wanted.Timeout}, nil
}

func (r *runner) readBack(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, r.leg.Timing.Timeout)
	defer cancel()
	for i, probe := range r.readied {
		if writes, readsBack := probe.Work.(*probes.Writes); readsBack {
			audit, err := writes.Audit(ctx)
			if err != nil {
				return fmt.Errorf("%s: %w", r.leg.Probes[i].Name, err)
			}
			r.find(audit.Findings(r.leg.Probes[i].Name)...)
		}
	}
	return nil
}
