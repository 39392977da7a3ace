package engine

import (
	"context"
	"errors"
	"fmt"

	"github.com/midflight-dev/midflight/clusters"
	"github.com/midflight-dev/midflight/internal/check/stored"
	"github.com/midflight-dev/midflight/internal/interrupt"
	"github.com/midflight-dev/midflight/internal/plan"
	"github.com/midflight-dev/midflight/internal/recording"
)

// freshSuffix names the namespace of a fresh install that shares the run's cluster.
const freshSuffix = "-fresh"

// installFresh installs the candidate by itself, and removes it once use has returned. It gets a second cluster if the
// run's is disposable, since a chart's cluster-wide objects allow one release, and otherwise a second namespace.
func (e *env) installFresh(ctx context.Context, use func(stored.Install) error) (err error) {
	lease, suffix := clusters.Borrow(e.lease.Cluster()), freshSuffix
	if e.lease.Disposable() {
		lease, suffix = &clusters.Own{Config: plan.ClusterConfig(e.plan.Leg)}, ""
	}
	p, err := e.plan.FreshInstall(ctx, suffix)
	if err != nil {
		return err
	}
	scratch, err := interrupt.TempDir("midflight-fresh-")
	if err != nil {
		return err
	}
	defer func() { _ = interrupt.Remove(scratch) }() // A folder that stays is no reason to fail the run.
	fresh, err := newEnv(p, lease, Options{Options: recording.Options{Out: scratch}})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, fresh.tearDown(ctx), fresh.Close()) }()
	if err := fresh.setUp(ctx); err != nil {
		return err
	}
	for _, planned := range p.Steps {
		if err := steps[planned.Kind].run(ctx, fresh, planned); err != nil {
			return fmt.Errorf("%s: %w", planned.Title, err)
		}
	}
	// A release may migrate its schema just after it turns Ready.
	if _, err := fresh.settle(ctx, plan.Step{}, p.Leg.Timing.Settle); err != nil {
		return err
	}
	return use(stored.Install{Cluster: lease.Cluster(), Namespace: p.Namespace, SharesCluster: !lease.Disposable()})
}
