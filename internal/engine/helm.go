package engine

import (
	"github.com/midflight-dev/midflight/clusters"
	"github.com/midflight-dev/midflight/internal/deploy/helm3"
	"github.com/midflight-dev/midflight/internal/load/probes"
)

// openHelm makes the client through which the run writes. On a cluster that lasts, it records all that the run makes.
func (e *env) openHelm(cluster *clusters.Cluster) (*helm3.Client, error) {
	client, err := helm3.NewClient(cluster.RESTConfig(), e.plan.Release, e.plan.Namespace, nil)
	if err != nil {
		return nil, err
	}
	client.ProvideKinds, err = e.kindProvider(cluster)
	if err != nil {
		return nil, err
	}
	if !e.lease.Disposable() {
		client.Guard(map[string]string{probes.Label: e.Run.ID})
	}
	leg := e.plan.Leg
	e.deployer = &helm3.Deployer{
		Client: client, Options: helm3.Options{Wait: leg.Helm.Wait, Reuse: leg.Helm.Reuse, Timeout: leg.Timing.Timeout},
	}
	e.addClusterCleanup(e.deployer.Remove)
	return client, nil
}
