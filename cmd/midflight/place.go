package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/midflight-dev/midflight/clusters"
	"github.com/midflight-dev/midflight/internal/engine"
	"github.com/midflight-dev/midflight/internal/experiment"
	"github.com/midflight-dev/midflight/results"
)

const contextUsage = "with --kubeconfig, the context of this `NAME` in place of the current one"

var errLoneContext = errors.New(
	`--context needs --kubeconfig, such as --kubeconfig "$KUBECONFIG" or --kubeconfig ~/.kube/config`)

const metricsUsage = "serve the live counts to Prometheus at `HOST:PORT`/metrics"

// oneRun is the layout of an --out that is itself the run directory.
var oneRun = []string{"."}

// placeFlags say where a run takes place.
type placeFlags struct {
	engine.Options
	kubeconfig, context, cluster string
	// lease is nil until attach or share, and for runs that each make a cluster.
	lease clusters.Lease
}

func (p *placeFlags) add(command *cobra.Command) {
	flags := command.Flags()
	flags.StringVar(&p.Out, "out", "",
		"the run `DIR`, with a folder for each leg if there are several (default: a new one under _runs)")
	flags.BoolVar(&p.Keep, "keep", false, "leave the cluster and the release up, and print how to reach them")
	flags.StringVar(&p.kubeconfig, "kubeconfig", "", "use the cluster of this `FILE` in place of a new one")
	flags.StringVar(&p.context, "context", "", contextUsage)
	flags.StringVar(&p.cluster, "cluster", "", "use the cluster that midflight cluster up keeps under this `NAME`")
	flags.StringVar(&p.MetricsAddress, "metrics", "", metricsUsage)
}

func (p *placeFlags) addPermissions(command *cobra.Command) {
	flags := command.Flags()
	flags.BoolVar(&p.AllowFaults, "allow-faults", false,
		"with --kubeconfig, allow faults, inside the scenario's namespaces")
	flags.BoolVar(&p.ExistingNamespace, "existing-namespace", false,
		"with --kubeconfig, allow a namespace that the run did not create")
}

// attach takes the lease that --cluster or --kubeconfig asks for, if either does.
func (p *placeFlags) attach(command *cobra.Command) error {
	if p.context != "" && !command.Flags().Changed("kubeconfig") {
		return errLoneContext
	}
	if command.Flags().Changed("cluster") {
		return p.findKept(command)
	}
	if !command.Flags().Changed("kubeconfig") {
		return nil
	}
	if p.kubeconfig == "" {
		return errors.New("--kubeconfig: the path is empty")
	}
	cluster, err := clusters.AttachContext(command.Context(), p.kubeconfig, p.context)
	switch {
	case errors.Is(err, clusters.ErrBadKubeconfig):
		return fmt.Errorf("--kubeconfig: %w", err)
	case err != nil:
		return &exit{exitInconclusive, err}
	}
	p.lease = clusters.Borrow(cluster)
	return nil
}

func (p *placeFlags) findKept(command *cobra.Command) error {
	if command.Flags().Changed("kubeconfig") {
		return errors.New("--cluster and --kubeconfig each name a cluster; give one of them")
	}
	kept, err := clusters.FindKept(p.cluster)
	if err != nil {
		return fmt.Errorf("--cluster: %w", err)
	}
	p.lease = kept
	return nil
}

// share makes one cluster for all of a command's runs, unless one is attached. Done deletes it, or keeps it.
func (p *placeFlags) share(ctx context.Context, config clusters.Config, out *console) (done func(), err error) {
	if err := beginWork(ctx); err != nil {
		return func() {}, err
	}
	if p.lease != nil {
		return p.openGiven(ctx, config, out)
	}
	p.lease = &clusters.Own{Config: config, Reused: true}
	if _, err := p.lease.Open(ctx, out.line); err != nil {
		return nil, &exit{exitInconclusive, fmt.Errorf("%w\nmidflight doctor may say why", err)}
	}
	return func() {
		if p.Keep && p.lease.Cluster() != nil {
			out.line(p.lease.Cluster().Keep())
		} else if err := p.lease.Release(true); err != nil {
			out.note(err.Error())
		}
	}, nil
}

func (p *placeFlags) openGiven(ctx context.Context, config clusters.Config, out *console) (done func(), _ error) {
	if err := clusters.CheckLease(p.lease, config); err != nil {
		return nil, err
	}
	if _, err := p.lease.Open(ctx, out.line); err != nil {
		return nil, &exit{exitInconclusive, err}
	}
	return func() {
		if err := p.lease.Release(false); err != nil {
			out.note(err.Error())
		}
	}, nil
}

// reserveOut comes before any work.
func reserveOut(out string, runs []string, inputs ...string) (*results.Folder, error) {
	folder, err := experiment.Reserve(out, runs, inputs...)
	if err != nil {
		return nil, fmt.Errorf("--out: %w", err)
	}
	return folder, nil
}

// checkEmpty is for an --out that will hold more than runs, so that nothing in it can be replaced.
func checkEmpty(out string) error {
	if err := results.CheckFree(out); err != nil {
		return fmt.Errorf("--out: %w", err)
	}
	return nil
}
