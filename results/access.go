package results

import "time"

// The values of Access.Via.
const (
	ViaClusterIP = "cluster-ip"
	ViaHeadless  = "headless"
	ViaIngress   = "ingress"
	// ViaNodeAddress is from outside the cluster, through a stand-in Service.
	ViaNodeAddress = "node-address"
)

// Access says how load reached a Service.
type Access struct {
	Service string `json:"service"` // namespace/name
	// Address is the host:port that was dialed. Through an ingress, it is the route's Kind/name.
	Address string `json:"address"`
	Via     string `json:"via"`
	// Traced is true if the node's conntrack events tie each connection to its pod.
	Traced bool `json:"traced"`
	// RouteLag is the least time between two of kube-proxy's syncs, if the scenario set it.
	RouteLag time.Duration `json:"routeLagNs,omitempty"`
}

// Link says that one address opened a connection to another, after any Service was resolved.
type Link struct {
	From string `json:"from"`
	To   string `json:"to"`
}
