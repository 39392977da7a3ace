package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/midflight-dev/midflight/clusters"
	"github.com/midflight-dev/midflight/harness"
	"github.com/midflight-dev/midflight/internal/experiment/explore"
	"github.com/midflight-dev/midflight/internal/faults"
	"github.com/midflight-dev/midflight/internal/faults/catalogue"
	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/scenarios"
)

// bench runs the trials of one leg, one after another, on one cluster.
type bench struct {
	leg     *scenarios.Leg
	options harness.Options
	out     *console
	began   time.Time

	own  *clusters.Cluster // nil with --kubeconfig
	runs int
	// spoiled says what a trial left behind on the cluster.
	spoiled string
	// failures holds the latest failed run of each trial.
	failures map[string]*harness.Outcome
}

// open makes sure of a cluster that no trial has spoiled.
func (b *bench) open(ctx context.Context) (err error) {
	if err := beginWork(ctx); err != nil {
		return err
	}
	if b.spoiled != "" {
		if b.options.Cluster != nil {
			return fmt.Errorf("a trial was not cleaned up, so no more can be trusted: %s", b.spoiled)
		}
		b.out.note("replacing the cluster: " + b.spoiled)
		if err, b.own, b.spoiled = b.own.Delete(), nil, ""; err != nil {
			return err
		}
	}
	if b.cluster() == nil {
		wanted := b.leg.Cluster
		b.own, err = clusters.Create(ctx, clusters.Config{
			Nodes: wanted.Nodes, Kubernetes: wanted.Kubernetes, NodeImage: wanted.NodeImage, DNSDomain: wanted.DNSDomain, Access: wanted.Access, Progress: b.out.line,
		})
	}
	return err
}

func (b *bench) cluster() *clusters.Cluster {
	if b.own != nil {
		return b.own
	}
	return b.options.Cluster
}

func (b *bench) close() {
	if b.own == nil {
		return
	}
	if b.options.Keep {
		b.out.line(b.own.Keep())
	} else if err := b.own.Delete(); err != nil {
		b.out.note(err.Error())
	}
}

// supported returns the kinds of fault that the cluster can take. One that was asked for by name must be among them.
func (b *bench) supported(ctx context.Context, asked []string) (kinds []string, err error) {
	var refused []string
	for _, kind := range catalogue.Names() {
		if len(asked) > 0 && !slices.Contains(asked, kind) {
			continue
		}
		if err := b.supports(ctx, kind); err == nil {
			kinds = append(kinds, kind)
		} else if ctx.Err() != nil {
			return nil, &exit{exitInconclusive, context.Cause(ctx)}
		} else if refused = append(refused, kind); len(asked) > 0 {
			return nil, fmt.Errorf("--kinds: %w", err)
		}
	}
	if len(refused) > 0 {
		b.out.note("this cluster cannot take " + strings.Join(refused, ", "))
	}
	return kinds, nil
}

func (b *bench) supports(ctx context.Context, kind string) error {
	traits := catalogue.Of(kind)
	switch {
	case b.own == nil && traits.Scope != catalogue.Pod:
		return fmt.Errorf("with --kubeconfig only pods may be hit, and %s does more", kind)
	case traits.Scope == catalogue.Deployer:
		return nil
	case traits.Breaks == catalogue.APIServer && b.leg.Agents.Count > 0 && slices.ContainsFunc(b.leg.Probes, func(p scenarios.Probe) bool { return p.Kind != results.APIWrite }):
		return fmt.Errorf("%s would keep the probes from their agents", kind)
	case b.leg.Cluster.Nodes < traits.MinNodes():
		return fmt.Errorf("%s needs --nodes %d", kind, traits.MinNodes())
	}
	return faults.Check(ctx, b.cluster(), kind)
}

func (b *bench) try(ctx context.Context, purpose string, trial explore.Trial) (results.Result, error) {
	outcome, err := b.perform(ctx, purpose, trial)
	if err != nil {
		return results.Result{}, err
	}
	return outcome.Result, nil
}

func (b *bench) perform(ctx context.Context, purpose string, trial explore.Trial) (*harness.Outcome, error) {
	leg, err := b.leg.WithPath(trial.Path())
	if err != nil {
		return nil, err
	}
	job, err := prepareAgain(ctx, leg)
	if err != nil {
		return nil, err
	}
	defer job.Close()
	if err := errors.Join(job.PrepareImages(ctx), b.open(ctx)); err != nil {
		return nil, err
	}
	b.runs++
	began := time.Now()
	b.out.line(fmt.Sprintf("%7s  run %d, %s: %s", time.Since(b.began).Round(time.Second), b.runs, purpose, trial))
	options := b.options
	options.Out, options.Cluster, options.Keep = filepath.Join(options.Out, strconv.Itoa(b.runs)), b.cluster(), false
	if b.out.live {
		options.Status = b.out.status
	}
	outcome, err := job.Run(ctx, options)
	if err != nil {
		return nil, err
	}
	result := outcome.Result
	b.out.line(strings.TrimSuffix(fmt.Sprintf("%7s  %s in %s: %s", "", result.Verdict, time.Since(began).Round(time.Second), append(slices.Clip(result.Reasons), "")[0]), ": "))
	if b.spoiled = leftBehind(result); result.Verdict == results.Fail {
		if b.failures == nil {
			b.failures = map[string]*harness.Outcome{}
		}
		b.failures[trial.String()] = outcome
	}
	return outcome, nil
}

// leftBehind says what of a run may still be on its cluster, or why the cluster was unfit for it.
func leftBehind(result results.Result) string {
	for _, finding := range result.Findings {
		if finding.Check == "clean-up" {
			return finding.Message
		}
	}
	for _, reason := range result.Reasons {
		if strings.Contains(reason, "undoing ") || strings.Contains(reason, "the cluster has not recovered") || strings.HasPrefix(reason, "setting up the cluster") {
			return reason
		}
	}
	return ""
}
