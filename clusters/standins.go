package clusters

import (
	"context"
	"maps"

	"k8s.io/apimachinery/pkg/util/version"
	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"

	"github.com/midflight-dev/midflight/internal/kube/standin"
)

// StandIns returns what supplies the things that a bare cluster lacks. It is nil for an attached cluster.
func (c *Cluster) StandIns() *standin.Controller { return c.standIns }

// enableAdmissionPolicies turns on what the stand-ins need, in the versions in which it is a beta.
func enableAdmissionPolicies(kind *v1alpha4.Cluster, kubernetes *version.Version) {
	api, isBeta := standin.PolicyAPI(kubernetes)
	if !isBeta {
		return
	}
	gates, apis := map[string]bool{}, map[string]string{}
	maps.Copy(gates, kind.FeatureGates)
	maps.Copy(apis, kind.RuntimeConfig)
	gates["MutatingAdmissionPolicy"], apis[api] = true, "true"
	kind.FeatureGates, kind.RuntimeConfig = gates, apis
}

func (c *Cluster) startStandIns(ctx context.Context) error {
	kubernetes, err := version.ParseSemantic(c.info.Kubernetes)
	if err != nil {
		return err
	}
	c.standIns, err = standin.Start(ctx, standin.Cluster{
		REST: c.RESTConfig(), Version: kubernetes,
		MakeFolder: func(ctx context.Context, node, path string) error {
			_, err := c.Exec(ctx, node, "mkdir", "-p", "-m", "777", path)
			return err
		},
	})
	return err
}
