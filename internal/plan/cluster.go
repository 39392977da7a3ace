package plan

import (
	"github.com/midflight-dev/midflight/clusters"
	"github.com/midflight-dev/midflight/scenarios"
)

// ClusterConfig is the cluster that the leg asks for.
func ClusterConfig(leg *scenarios.Leg) clusters.Config {
	wanted := leg.Cluster
	return clusters.Config{
		Nodes: wanted.Nodes, Kubernetes: wanted.Kubernetes, NodeImage: wanted.NodeImage,
		DNSDomain: wanted.DNSDomain, RouteLag: wanted.RouteLag,
	}
}

// OwnCluster is the lease of a cluster that is made for this plan alone, with its images.
func (p *Plan) OwnCluster() *clusters.Own {
	config := ClusterConfig(p.Leg)
	config.Images = p.Images
	return &clusters.Own{Config: config}
}

// On returns the plan for a cluster, which is nil if it is yet to be made. Only an attached one can do without agents:
// midflight puts no image there unless it is asked to.
func (p *Plan) On(cluster *clusters.Cluster) *Plan {
	if cluster == nil || !cluster.Info().Attached {
		return p
	}
	placed := *p
	placed.attached = true
	if p.Leg.Agents.Count == 0 && p.Leg.Agents.Image == "" {
		placed.Record.Agents = 0
	}
	return &placed
}

// AgentNamespace is empty if there are no agents. It is the release's, where a NetworkPolicy can admit them by their
// labels, unless they would count against a quota there and nothing that the user gave ties them to it.
func (p *Plan) AgentNamespace() string {
	agents := p.Leg.Agents
	switch {
	case p.Record.Agents == 0:
		return ""
	case !p.attached && len(agents.Labels) == 0 && agents.PullSecret == "" && p.limitsItsNamespace():
		return "midflight-agents-" + p.Record.ID
	}
	return p.Namespace
}

func (p *Plan) limitsItsNamespace() bool {
	for stop := range p.Stops {
		for namespace, object := range p.Objects(stop) {
			if namespace == p.Namespace && (object.GetKind() == "ResourceQuota" || object.GetKind() == "LimitRange") {
				return true
			}
		}
	}
	return false
}
