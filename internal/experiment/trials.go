package experiment

import (
	"context"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/midflight-dev/midflight/clusters"
	"github.com/midflight-dev/midflight/internal/engine"
	"github.com/midflight-dev/midflight/internal/experiment/explore"
	"github.com/midflight-dev/midflight/internal/faults"
	"github.com/midflight-dev/midflight/internal/faults/catalogue"
	"github.com/midflight-dev/midflight/internal/plan"
	"github.com/midflight-dev/midflight/internal/recording"
	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/scenarios"
)

// Trials runs variants of one leg, one after another, on one cluster.
type Trials struct {
	Leg     *scenarios.Leg
	Options engine.Options
	Lease   clusters.Lease
	// Say gets a line as each run begins and ends, with the time since Began.
	Say   func(string)
	Began time.Time

	// Runs counts those so far, and Failures holds the latest failed run of each trial.
	Runs     int
	Failures map[string]*recording.Outcome
	leftover string
}

// Supports returns why the cluster, which must be open, cannot take a kind of fault.
func (t *Trials) Supports(ctx context.Context, name string) error {
	kind := catalogue.Of(name)
	switch {
	case !t.Lease.Exclusive() && kind.Scope != catalogue.Pod:
		return fmt.Errorf("with --kubeconfig only pods may be hit, and %s does more", name)
	case kind.Scope == catalogue.Deployer:
		return nil
	case t.Leg.Cluster.Nodes < kind.MinNodes():
		return fmt.Errorf("%s needs --nodes %d", name, kind.MinNodes())
	}
	return faults.Check(ctx, t.Lease.Cluster(), name)
}

// Result is Run for a search.
func (t *Trials) Result(ctx context.Context, purpose string, trial explore.Trial) (results.Result, error) {
	outcome, err := t.Run(ctx, purpose, trial)
	if err != nil {
		return results.Result{}, err
	}
	return outcome.Result, nil
}

// Run runs one trial, in the next numbered folder.
func (t *Trials) Run(ctx context.Context, purpose string, trial explore.Trial) (*recording.Outcome, error) {
	if err := t.reopen(ctx); err != nil {
		return nil, err
	}
	p, err := t.planOf(ctx, trial)
	if err != nil {
		return nil, err
	}
	defer p.Close()
	t.Runs++
	began := time.Now()
	t.Say(fmt.Sprintf("%7s  run %d, %s: %s", time.Since(t.Began).Round(time.Second), t.Runs, purpose, trial))
	options := t.Options
	options.Out, options.Keep = filepath.Join(options.Out, strconv.Itoa(t.Runs)), false
	outcome, err := engine.Run(ctx, p, t.Lease, options)
	if err != nil {
		return nil, err
	}
	summary := []string{fmt.Sprintf("%7s  %s in %s", "", outcome.Result.Verdict, time.Since(began).Round(time.Second))}
	t.Say(strings.Join(append(summary, outcome.Result.Reasons[:min(1, len(outcome.Result.Reasons))]...), ": "))
	t.leftover = outcome.Leftover
	if outcome.Result.Verdict == results.Fail {
		t.Failures[trial.String()] = outcome
	}
	return outcome, nil
}

// reopen replaces a cluster that the last trial left dirty, which its lease has deleted if it was midflight's own.
func (t *Trials) reopen(ctx context.Context) error {
	switch {
	case t.leftover == "":
		return nil
	case !t.Lease.Exclusive():
		return fmt.Errorf("a trial was not cleaned up, so no more can be trusted: %s", t.leftover)
	}
	t.Say("note: replacing the cluster: " + t.leftover)
	t.leftover = ""
	_, err := t.Lease.Open(ctx, t.Say)
	return err
}

func (t *Trials) planOf(ctx context.Context, trial explore.Trial) (*plan.Plan, error) {
	leg, err := t.Leg.WithPath(trial.Path())
	if err != nil {
		return nil, err
	}
	p, err := resolve(ctx, leg)
	if err != nil {
		return nil, err
	}
	return p.WithImages(ctx)
}
