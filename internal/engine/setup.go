package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/midflight-dev/midflight/clusters"
	"github.com/midflight-dev/midflight/internal/check/stored"
	"github.com/midflight-dev/midflight/internal/deploy"
	"github.com/midflight-dev/midflight/internal/faults"
	"github.com/midflight-dev/midflight/internal/faults/catalogue"
	"github.com/midflight-dev/midflight/internal/plan"
	"github.com/midflight-dev/midflight/results"
)

// setUp opens the cluster, and gives the env the real parts.
func (e *env) setUp(ctx context.Context) error {
	cluster, err := e.openCluster(ctx)
	if err != nil {
		return err
	}
	e.watchStandIns(cluster)
	writes, err := e.openWrites(cluster)
	if err != nil {
		return err
	}
	if err := e.loadImages(ctx, cluster); err != nil {
		return err
	}
	if err := e.setUpReleases(ctx, writes); err != nil {
		return err
	}
	routes, err := e.startWatching(ctx, cluster)
	if err != nil {
		return err
	}
	state := &stored.Checker{
		Plan: e.plan, Recording: e.Recording, Cluster: cluster, Guarded: writes.guarded(), InstallFresh: e.installFresh,
	}
	e.watchers = append(e.watchers, state.Close)
	e.objects, e.state, e.provideKinds = clusterObjects{writes.guarded()}, state, writes.provideKinds
	e.kubeconfig, err = writes.kubeconfig("")
	if err != nil {
		return err
	}
	e.inject = func(ctx context.Context, spec faults.Spec) (*faults.Active, error) {
		return faults.Inject(ctx, cluster, spec)
	}
	return e.setUpLoad(ctx, cluster, routes)
}

// setUpReleases repeats what preflight found of each namespace and release, since another run may have come in between.
func (e *env) setUpReleases(ctx context.Context, writes *writeAccess) (err error) {
	e.deployers = map[*plan.Plan]deploy.Deployer{}
	claimed := map[string]bool{}
	for _, release := range slices.Backward(e.plan.Releases()) {
		mayExist := e.lease.Disposable() || e.options.ExistingNamespace || claimed[release.Namespace]
		if err := (clusterObjects{writes.guarded()}).claimNamespace(ctx, release, e.Run.ID, mayExist); err != nil {
			return err
		}
		claimed[release.Namespace] = true
		if exists, err := releaseExists(writes.cluster, release); err != nil || exists {
			return cmp.Or(err, errors.New(releaseTaken(release)))
		}
		e.deployers[release], err = writes.deployerOf(release)
		if err != nil {
			return err
		}
	}
	return nil
}

// addClusterCleanup undoes a change to a cluster that will outlive the run.
func (e *env) addClusterCleanup(cleanup func(context.Context) error) {
	if !e.lease.Disposable() && !e.options.Keep {
		e.AddCleanup(cleanup)
	}
}

// openCluster refuses, before anything is installed, a fault that the cluster cannot support.
func (e *env) openCluster(ctx context.Context) (*clusters.Cluster, error) {
	cluster, err := e.lease.Open(ctx, e.Say)
	if err != nil {
		return nil, err
	}
	if e.options.Keep {
		kept := fmt.Sprintf("release %s is kept in namespace %s", e.plan.Release, e.plan.Namespace)
		if e.lease.Disposable() {
			kept += "\n" + cluster.Keep()
		}
		e.AddCleanup(func(context.Context) error {
			e.Say(kept)
			return nil
		})
	}
	info := cluster.Info()
	info.Namespace = e.plan.Namespace
	e.Event(results.Event{Cluster: &info})
	for _, fault := range e.Run.Faults {
		if catalogue.Of(fault.Kind).Scope == catalogue.Deployer {
			continue
		}
		if err := faults.Check(ctx, cluster, fault.Kind); err != nil {
			return nil, err
		}
	}
	return cluster, nil
}

func (e *env) loadImages(ctx context.Context, cluster *clusters.Cluster) error {
	if len(e.plan.Images) > 0 {
		e.Say("loading images")
	}
	for _, image := range e.plan.Images {
		if err := cluster.LoadImage(ctx, image); err != nil {
			return err
		}
	}
	return nil
}
