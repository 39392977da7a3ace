package engine

import (
	"context"
	"path/filepath"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	"github.com/midflight-dev/midflight/clusters"
	"github.com/midflight-dev/midflight/internal/deploy"
	"github.com/midflight-dev/midflight/internal/deploy/command"
	"github.com/midflight-dev/midflight/internal/deploy/helm"
	"github.com/midflight-dev/midflight/internal/interrupt"
	"github.com/midflight-dev/midflight/internal/kube/apply"
	"github.com/midflight-dev/midflight/internal/load/probes"
	"github.com/midflight-dev/midflight/internal/plan"
)

// writeAccess is how a run writes to its cluster.
type writeAccess struct {
	cluster *clusters.Cluster
	api     *apply.Objects
	// ledger records all that the run makes. It is nil on a cluster that ends with the run.
	ledger *apply.Ledger
	kinds  helm.KindProvider
	// folder holds the kubeconfigs that the user's programs get.
	folder string
}

// openWrites is called once in a run. On a cluster that lasts, it has all that the run makes removed in the end.
func (e *env) openWrites(cluster *clusters.Cluster) (_ *writeAccess, err error) {
	a := &writeAccess{cluster: cluster}
	a.folder, err = interrupt.TempDir("midflight-kubeconfig-")
	if err != nil {
		return nil, err
	}
	e.AddCleanup(func(context.Context) error { return interrupt.Remove(a.folder) })
	a.kinds, err = e.kindProvider(cluster)
	if err != nil {
		return nil, err
	}
	a.api, err = apply.NewObjects(cluster.RESTConfig(), e.plan.Namespace)
	if err == nil && !e.lease.Disposable() {
		a.ledger = apply.NewLedger(a.api, map[string]string{probes.Label: e.Run.ID})
		e.addClusterCleanup(a.ledger.RemoveAll)
	}
	return a, err
}

// guarded returns a configuration whose writes are guarded and recorded as Helm's are.
func (a *writeAccess) guarded() *rest.Config { return a.ledger.Guard(a.cluster.RESTConfig(), false) }

// kubeconfig writes one that reaches no other cluster of the user's. The namespace may be empty.
func (a *writeAccess) kubeconfig(namespace string) (string, error) {
	path := filepath.Join(a.folder, "kubeconfig-"+namespace)
	return path, a.cluster.WriteKubeconfig(path, namespace)
}

// deployerOf returns the deployer of one release.
func (a *writeAccess) deployerOf(p *plan.Plan) (deploy.Deployer, error) {
	client, err := helm.NewClient(a.cluster.RESTConfig(), p.Release, p.Namespace, nil)
	if err != nil {
		return nil, err
	}
	settings, timeout := p.Leg.Helm, p.Leg.Timing.Timeout
	if p.UsesSDK() {
		client.Major, client.ProvideKinds = settings.Major(), a.kinds
		client.Share(a.ledger)
		return &helm.Deployer{Client: client, InstallMajor: settings.InstallMajor(), Options: helm.Options{
			Wait: settings.Wait, Reuse: settings.Reuse, Timeout: timeout, Atomic: settings.Atomic,
			TakeOwnership: settings.TakeOwnership, SkipCRDs: settings.SkipCRDs, NoHooks: settings.NoHooks,
			ForceConflicts: settings.ForceConflicts, ServerSide: settings.ServerSide,
		}}, nil
	}
	runner := command.Runner{Release: p.Release, Namespace: p.Namespace, Ping: a.api.Ping, Mask: p.Secrets.Text}
	runner.Kubeconfig, err = a.kubeconfig(p.Namespace)
	if p.Leg.ByCommand() {
		return &command.Deployer{Runner: runner}, err
	}
	return &command.Helm{Runner: runner, Settings: settings, Timeout: timeout, History: client}, err
}

// provideKinds does for a program of the user's what the SDKs do as they go.
func (a *writeAccess) provideKinds(ctx context.Context, p *plan.Plan, stop int) error {
	if a.kinds == nil || p.UsesSDK() {
		return nil
	}
	var objects []*unstructured.Unstructured
	for _, object := range p.Stops[stop].Rendered {
		objects = append(objects, object.Unstructured)
	}
	_, err := a.kinds(ctx, objects)
	return err
}

// releaseExists reports whether a release has any revision, a failed one included.
func releaseExists(cluster *clusters.Cluster, p *plan.Plan) (bool, error) {
	client, err := helm.NewClient(cluster.RESTConfig(), p.Release, p.Namespace, nil)
	if err != nil {
		return false, err
	}
	return client.Exists()
}
