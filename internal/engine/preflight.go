package engine

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/midflight-dev/midflight/clusters"
	"github.com/midflight-dev/midflight/internal/plan"
	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/scenarios"
)

// preflight refuses a plan that does not suit a cluster which exists already. It only reads.
func preflight(ctx context.Context, p *plan.Plan, lease clusters.Lease, options Options) error {
	cluster := lease.Cluster()
	if cluster == nil || lease.Disposable() {
		return clusters.CheckLease(lease, plan.ClusterConfig(p.Leg))
	}
	if len(p.Record.Faults) > 0 && cluster.Info().Attached && !options.AllowFaults {
		return errors.New("the plan has faults, and midflight did not make this cluster; allow them with --allow-faults")
	}
	if err := checkKubernetesVersion(p.Leg, cluster.Info().Kubernetes); err != nil {
		return err
	}
	if wanted := p.Leg.Cluster.RouteLag; wanted != cluster.RouteLag() {
		return p.Leg.Errorf("cluster.routeLag", "this cluster was not made with the leg's route lag of %s, "+
			"and midflight sets one only as it makes a cluster", wanted)
	}
	if p.Leg.Via == results.ViaIngress && cluster.Info().Attached {
		return p.Leg.Errorf("via", "midflight installs an ingress controller only on a cluster that it makes; "+
			"drop --via ingress or --kubeconfig")
	}
	byProgram := func(release *plan.Plan) bool { return !release.UsesSDK() }
	if cluster.Info().Attached && slices.ContainsFunc(p.Releases(), byProgram) {
		return errors.New("midflight can neither guard nor undo what your own Helm or command does to a cluster " +
			"that it did not make; drop --kubeconfig, or give --helm 3 or --helm 4 and no deploy")
	}
	if needsOwnAgentImage(p) && len(cluster.Nodes()) == 0 {
		return p.Leg.Errorf("agents.count", "an image cannot be loaded into this cluster; "+
			"run midflight agent-image NAME --push, and give that name as --agent-image or agents.image")
	}
	return checkClashes(ctx, p, cluster, options.ExistingNamespace)
}

// checkKubernetesVersion keeps a leg that names one version of Kubernetes from passing on another.
func checkKubernetesVersion(leg *scenarios.Leg, actual string) error {
	wanted := strings.TrimPrefix(leg.Cluster.Kubernetes, "v")
	withoutSuffix, _, _ := strings.Cut(strings.ReplaceAll(actual, "+", "-"), "-")
	if wanted != "" && withoutSuffix != "v"+wanted {
		return leg.Errorf("cluster.kubernetes", "the leg is for Kubernetes %s, and this cluster has %s", wanted, actual)
	}
	return nil
}
