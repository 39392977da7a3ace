package experiment

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"time"

	"github.com/midflight-dev/midflight/scenarios"

	"github.com/midflight-dev/midflight/clusters"
	"github.com/midflight-dev/midflight/internal/engine"
	"github.com/midflight-dev/midflight/internal/plan"
	"github.com/midflight-dev/midflight/results"
)

// Reruns runs one plan again and again with patches, on one cluster, each time in the next numbered folder.
type Reruns struct {
	Plan    *plan.Plan
	Options engine.Options
	// Open is called before the first run, so that a search with nothing to try needs no cluster.
	Open func(context.Context) (clusters.Lease, error)
	// Say gets a line as each run begins and ends.
	Say func(string)

	lease clusters.Lease
	runs  int
}

// Run refuses a plan that has changed since the run that is being fixed.
func (r *Reruns) Run(ctx context.Context, purpose string, patches []results.Fix) (_ results.Result, err error) {
	if r.lease == nil {
		r.lease, err = r.Open(ctx)
		if err != nil {
			return results.Result{}, err
		}
	}
	p, err := resolve(ctx, r.Plan.Leg)
	if err == nil {
		p, err = p.SharingImagesOf(r.Plan)
	}
	if err == nil {
		p, err = p.WithPatches(patches)
	}
	if err != nil {
		return results.Result{}, err
	}
	r.runs++
	r.Say(fmt.Sprintf("run %d: %s", r.runs, purpose))
	options, began := r.Options, time.Now()
	options.Out, options.Keep = filepath.Join(options.Out, strconv.Itoa(r.runs)), false
	outcome, err := engine.Run(ctx, p, r.lease, options)
	if err != nil {
		return results.Result{}, err
	}
	r.Say(fmt.Sprintf("  %s in %s  %s", outcome.Result.Verdict, time.Since(began).Round(time.Second),
		cmp.Or(outcome.Result.Reasons...)))
	if outcome.Leftover != "" && !r.lease.Exclusive() {
		return outcome.Result, fmt.Errorf("a run was not cleaned up, so no more can be trusted: %s", outcome.Leftover)
	}
	return outcome.Result, nil
}

// PlanToFix resolves a saved run's plan again, for a Helm through which patches can be passed.
func PlanToFix(ctx context.Context, dir string, replay scenarios.Replay, note func(string)) (*plan.Plan, error) {
	p, err := plan.Replay(ctx, dir, replay, note)
	if err != nil || p.UsesSDK() {
		return p, err
	}
	defer p.Close()
	if p.Leg.ByCommand() {
		return nil, errors.New("a command deploys this release, so midflight cannot patch it; " +
			"the run's result.json has each patch under incidents[].fixes")
	}
	replay.Helm = strconv.Itoa(p.Leg.Helm.Major())
	note("the reruns use midflight's own Helm " + replay.Helm + ", which can take the patches")
	return plan.Replay(ctx, dir, replay, note)
}
