// Package experiment makes several runs of a plan or of its variants: legs, repeats, and the trials of a search.
package experiment

import (
	"context"
	"errors"
	"path/filepath"
	"strconv"

	"github.com/midflight-dev/midflight/clusters"
	"github.com/midflight-dev/midflight/internal/engine"
	"github.com/midflight-dev/midflight/internal/interrupt"
	"github.com/midflight-dev/midflight/internal/plan"
	"github.com/midflight-dev/midflight/internal/recording"
	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/scenarios"
)

// Series runs plans one after another.
type Series struct {
	// Options are those of every run. Their Out holds the folders of all.
	Options engine.Options
	// Lease is that of every run. If it is nil, each run makes a cluster of its own.
	Lease clusters.Lease
	// Rounds is how often each plan is run. Zero means once.
	Rounds int
	// Before is called ahead of each run, and After with its outcome. An error from either ends the series.
	Before func(ctx context.Context, p *plan.Plan, round int) error
	After  func(*recording.Outcome) error
}

// Run runs every plan once before any twice, so that an interrupt leaves a figure for each.
// The plans must have their images. It returns the outcomes so far with any error.
func (s Series) Run(ctx context.Context, plans []*plan.Plan) (outcomes []*recording.Outcome, err error) {
	rounds := max(s.Rounds, 1)
	for round := 1; round <= rounds; round++ {
		for _, p := range plans {
			outcome, err := s.runRound(ctx, p, round, runDir(s.Options.Out, p.Leg, len(plans), round, rounds))
			if outcome != nil {
				outcomes = append(outcomes, outcome)
			}
			if err != nil {
				return outcomes, err
			}
		}
	}
	return outcomes, nil
}

// runRound resolves a later round anew, and refuses it if it has changed, since a failure rate is of one plan.
func (s Series) runRound(ctx context.Context, p *plan.Plan, round int, dir string) (*recording.Outcome, error) {
	if round > 1 {
		again, err := resolve(ctx, p.Leg)
		if err != nil {
			return nil, err
		}
		p, err = again.Repeating(ctx, p.Record)
		if err != nil {
			return nil, err
		}
		defer p.Close()
	}
	if err := s.Before(ctx, p, round); err != nil {
		return nil, err
	}
	options, lease := s.Options, s.Lease
	options.Out = dir
	if lease == nil {
		lease = p.OwnCluster()
	}
	outcome, err := engine.Run(ctx, p, lease, options)
	if outcome != nil {
		err = errors.Join(err, s.After(outcome))
	}
	return outcome, err
}

// resolve does not wait for a template after an interrupt, since the series must get to its clean-up.
func resolve(ctx context.Context, leg *scenarios.Leg) (*plan.Plan, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return interrupt.Abandon(ctx, func() (*plan.Plan, error) { return plan.Resolve(ctx, leg, nil) })
}

// runDir gives each leg a folder if there are several, and each round one within that. With no out it gives none.
func runDir(out string, leg *scenarios.Leg, legs, round, rounds int) string {
	if out == "" {
		return ""
	}
	if legs > 1 {
		out = filepath.Join(out, leg.Name)
	}
	if rounds > 1 {
		out = filepath.Join(out, strconv.Itoa(round))
	}
	return out
}

// Layout returns the run directories that a series makes within its Out.
func Layout(legs []*scenarios.Leg, rounds int) (runs []string) {
	for _, leg := range legs {
		for round := 1; round <= rounds; round++ {
			runs = append(runs, runDir(".", leg, len(legs), round, rounds))
		}
	}
	return runs
}

// Reserve claims a folder for runs before any work. With no out there is nothing to claim, and it returns nil.
func Reserve(out string, runs []string, inputs ...string) (*results.Folder, error) {
	if out == "" {
		return nil, nil
	}
	return results.Reserve(out, runs, inputs...)
}

// Plans are those of several legs.
type Plans []*plan.Plan

// Resolve resolves every leg before any runs, so that bad input in the last does not wait for the first.
func Resolve(ctx context.Context, legs []*scenarios.Leg, note func(string)) (plans Plans, _ error) {
	for _, leg := range legs {
		p, err := plan.Resolve(ctx, leg, note)
		if err != nil {
			return nil, err
		}
		plans = append(plans, p)
	}
	return plans, nil
}

// AddImages replaces each plan by one that has its images, as far as the first error. The caller must Close them.
func (plans Plans) AddImages(ctx context.Context) error {
	for i, p := range plans {
		ready, err := p.WithImages(ctx)
		if err != nil {
			return err
		}
		plans[i] = ready
	}
	return nil
}

// Close removes the images that were built.
func (plans Plans) Close() {
	for _, p := range plans {
		_ = p.Close() // A folder that stays is no reason to fail the command.
	}
}
