package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/midflight-dev/midflight/clusters"
	"github.com/midflight-dev/midflight/internal/check/stored"
	"github.com/midflight-dev/midflight/internal/faults"
	"github.com/midflight-dev/midflight/internal/faults/catalogue"
	"github.com/midflight-dev/midflight/results"
)

// setUp opens the cluster, and gives the env the real parts.
func (e *env) setUp(ctx context.Context) error {
	cluster, err := e.openCluster(ctx)
	if err != nil {
		return err
	}
	e.watchStandIns(cluster)
	helm, err := e.openHelm(cluster)
	if err != nil {
		return err
	}
	objects := clusterObjects{helm.RESTConfig()}
	if err := e.loadImages(ctx, cluster); err != nil {
		return err
	}
	// These two repeat what preflight found, since another run may have come in between.
	if err := objects.claimNamespace(ctx, e.plan, e.lease.Disposable() || e.options.ExistingNamespace); err != nil {
		return err
	}
	if exists, err := helm.Exists(); err != nil || exists {
		return cmp.Or(err, errors.New(releaseTaken(e.plan)))
	}
	routes, err := e.startWatching(ctx, cluster)
	if err != nil {
		return err
	}
	state := &stored.Checker{
		Plan: e.plan, Recording: e.Recording, Cluster: cluster, Guarded: helm.RESTConfig(), InstallFresh: e.installFresh,
	}
	e.watchers = append(e.watchers, state.Close)
	e.objects, e.state, e.kubeconfig = objects, state, cluster.Kubeconfig()
	e.inject = func(ctx context.Context, spec faults.Spec) (*faults.Active, error) {
		return faults.Inject(ctx, cluster, spec)
	}
	return e.setUpLoad(ctx, cluster, routes)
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
