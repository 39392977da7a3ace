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
