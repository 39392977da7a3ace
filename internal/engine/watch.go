package engine

import (
	"context"

	"k8s.io/client-go/dynamic"

	"github.com/midflight-dev/midflight/clusters"
	"github.com/midflight-dev/midflight/internal/kube/observe"
	"github.com/midflight-dev/midflight/internal/load"
	"github.com/midflight-dev/midflight/internal/load/agentjob"
	"github.com/midflight-dev/midflight/internal/load/probes"
)

// systemNamespaces are the cluster's own, and no part of a release unless the leg says so.
var systemNamespaces = []string{"kube-system", "kube-public", "kube-node-lease", "local-path-storage"}

// startWatching records what the cluster does. It returns nil routes if connections cannot be traced.
func (e *env) startWatching(ctx context.Context, cluster *clusters.Cluster) (*load.Routes, error) {
	watcher := observe.New(cluster.Client(), e.rollout, e.Secrets, clusters.ControlLabel)
	e.observer, e.watchers = watcher, append(e.watchers, watcher.Close)
	client, err := dynamic.NewForConfig(cluster.RESTConfig())
	if err != nil {
		return nil, err
	}
	watcher.Dynamic, watcher.HelmRelease = client, e.plan.Namespace+"/"+e.plan.Release
	watcher.Ignore(map[string]string{probes.Label: e.Run.ID})
	watcher.Ignore(map[string]string{agentjob.Label: e.Run.ID})
	for _, probe := range e.plan.Probes {
		watcher.Ignore(probe.IgnorePods)
		watcher.Ignore(map[string]string{agentjob.Label: load.CommandPodID(e.plan, probe.Name)})
	}
	for _, namespace := range e.plan.Namespaces() {
		if err := watcher.Watch(ctx, namespace); err != nil {
			return nil, err
		}
	}
	// A cluster that is reused with Keep may still hold the release of an earlier run.
	if e.lease.Exclusive() && (e.lease.Disposable() || !e.options.Keep) {
		if err := watcher.WatchAll(ctx, systemNamespaces...); err != nil {
			return nil, err
		}
	}
	// The watches below outlast an interrupt by the moment that requests in flight get.
	ctx = context.WithoutCancel(ctx)
	e.watchers = append(e.watchers, cluster.WatchPressure(ctx, e.pressure.see))
	return e.startTracing(ctx, cluster, load.NewRoutes(e.Writer, watcher.Knows)), nil
}
