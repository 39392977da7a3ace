// Package harness runs midflight's scenarios from other projects' Go tests.
package harness

import (
	"context"
	"sync"

	"github.com/midflight-dev/midflight/clusters"
	"github.com/midflight-dev/midflight/internal/engine"
	"github.com/midflight-dev/midflight/internal/experiment"
	"github.com/midflight-dev/midflight/internal/interrupt"
	"github.com/midflight-dev/midflight/internal/plan"
	"github.com/midflight-dev/midflight/internal/recording"
	"github.com/midflight-dev/midflight/scenarios"
)

// Options say where a leg runs. By default it makes a cluster of its own, and deletes it.
type Options struct {
	// Out is the run directory. The default is a new folder under _runs.
	Out string
	// Cluster is one to use in place of a new one. Legs may share it, even at once.
	Cluster *clusters.Cluster
	// ExistingNamespace lets a leg on such a cluster install into a namespace that it did not create.
	ExistingNamespace bool
	// AllowFaults lets a leg inject faults on a cluster that midflight did not make.
	AllowFaults bool
	// Keep leaves the cluster and the release in place.
	Keep bool
	// MetricsAddress, if set, is the host:port at which /metrics gives Prometheus the live counts.
	MetricsAddress string
	// Progress gets a line for each step, and Status the live counts once a second. Either may be nil.
	Progress, Status func(string)
}

// Outcome is a run that has been judged. Its Result is what result.json holds, and its Path is the run directory.
type Outcome = recording.Outcome

// Run performs one leg and judges it. What goes wrong on the cluster is in the verdict.
// An error means that the run could not start or could not be saved. In the second case there may be an outcome too.
func Run(ctx context.Context, leg *scenarios.Leg, options Options) (*Outcome, error) {
	folder, err := experiment.Reserve(options.Out, []string{"."})
	if err != nil {
		return nil, err
	}
	defer folder.Release()
	return run(ctx, leg, options)
}

func run(ctx context.Context, leg *scenarios.Leg, options Options) (*Outcome, error) {
	if options.Cluster != nil && leg.Cluster.Kubernetes == "" {
		// The charts are rendered for the cluster's own version.
		leg = new(*leg)
		leg.Cluster.Kubernetes = options.Cluster.Version()
	}
	p, err := resolve(ctx, leg, options.Progress)
	if err != nil {
		return nil, interrupt.Blame(ctx, err)
	}
	p, err = p.WithImages(ctx)
	if err != nil {
		return nil, err
	}
	defer p.Close()
	var lease clusters.Lease = p.OwnCluster()
	if options.Cluster != nil {
		lease = clusters.Borrow(options.Cluster)
	}
	return engine.Run(ctx, p, lease, engine.Options{
		Options: recording.Options{
			Out: options.Out, MetricsAddress: options.MetricsAddress, Progress: options.Progress, Status: options.Status,
		},
		ExistingNamespace: options.ExistingNamespace, AllowFaults: options.AllowFaults, Keep: options.Keep,
	})
}

// resolve does not wait for a template after an interrupt. Work that was abandoned must fall silent,
// since a test that has ended panics if it is logged to.
func resolve(ctx context.Context, leg *scenarios.Leg, progress func(string)) (*plan.Plan, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	var mu sync.Mutex
	silent := progress == nil
	note := func(text string) {
		mu.Lock()
		defer mu.Unlock()
		if !silent {
			progress(text)
		}
	}
	p, err := interrupt.Abandon(ctx, func() (*plan.Plan, error) { return plan.Resolve(ctx, leg, note) })
	mu.Lock()
	defer mu.Unlock()
	silent = true
	return p, err
}
