// Package engine performs a plan's steps on a cluster, records what happens, and cleans up however the run ends.
package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/midflight-dev/midflight/clusters"
	"github.com/midflight-dev/midflight/internal/check/lint"
	"github.com/midflight-dev/midflight/internal/interrupt"
	"github.com/midflight-dev/midflight/internal/plan"
	"github.com/midflight-dev/midflight/internal/recording"
	"github.com/midflight-dev/midflight/results"
)

// Options say where a run is recorded, and what it may do to its cluster.
type Options struct {
	recording.Options
	// ExistingNamespace lets a run install into a namespace that it did not create.
	ExistingNamespace bool
	// AllowFaults lets a run inject faults on a cluster that midflight did not make.
	AllowFaults bool
	// Keep leaves the cluster and the release in place.
	Keep bool
}

// Run performs a plan that has its images, and judges it. What goes wrong on the cluster is in the verdict.
// An error means that the run could not start or could not be saved. In the second case there may be an outcome too.
func Run(ctx context.Context, p *plan.Plan, lease clusters.Lease, options Options) (_ *recording.Outcome, err error) {
	defer func() { err = p.Secrets.Error(err) }()
	p = p.On(lease.Cluster())
	if err := preflight(ctx, p, lease, options); err != nil {
		return nil, err
	}
	e, err := newEnv(p, lease, options)
	if err != nil {
		return nil, err
	}
	return e.run(ctx, e.setUp)
}

// run has setUp give the env its parts, and then walks the plan.
func (e *env) run(ctx context.Context, setUp func(context.Context) error) (outcome *recording.Outcome, err error) {
	// This is deferred so that a panic also cleans up.
	defer func() {
		e.WarnOfCleanUp(e.tearDown(ctx))
		outcome, err = e.Finish()
		if outcome != nil {
			outcome.Leftover = e.leftover.get()
		}
	}()
	if err := e.plan.Save(e.Path()); err != nil {
		e.Say("this run cannot be replayed: " + err.Error())
	}
	// Lint needs no cluster, so it goes on while one is made.
	var linting sync.WaitGroup
	linting.Go(func() {
		for _, release := range e.plan.Releases() {
			if release == e.plan || release.IsUpgraded() {
				e.recordLint(ctx, release)
			}
		}
	})
	err = setUp(ctx)
	linting.Wait()
	if err != nil {
		err = interrupt.Blame(ctx, fmt.Errorf("setting up the cluster: %w", err))
		e.leftover.note(err)
		e.Problem(err)
		return nil, nil
	}
	e.walk(ctx)
	return nil, nil
}

// tearDown stops watching first, since the clean-up is no part of what is judged.
func (e *env) tearDown(ctx context.Context) error {
	e.hop.faults.close()
	e.stopWatching()
	err := e.CleanUp(ctx)
	e.leftover.note(e.Secrets.Error(err))
	return errors.Join(err, e.lease.Release(e.leftover.get() != ""))
}

// recordLint writes lint's predictions into the run, before anything is observed.
func (e *env) recordLint(ctx context.Context, release *plan.Plan) {
	if !release.Leg.HasChart() {
		e.NotTested("lint of "+release.Release, "a command deploys it with no chart")
		return
	}
	found, err := release.Lint(ctx, nil)
	err = cmp.Or(err, ctx.Err())
	gates := release.Leg.Lint.Gate
	switch {
	case err != nil && gates:
		e.Problem(fmt.Errorf("lint gates this run, and could not finish: %w", err))
	case err != nil:
		e.NotTested("the routes, and whether the candidate reads the values", "lint could not finish")
		found.Findings = []results.Finding{{
			Check: "not-checked", Severity: results.SeverityWarning, Source: "lint",
			Message: "Lint could not finish: " + err.Error(),
		}}
	}
	e.Find(lint.ForRun(found.Findings, gates)...)
}
