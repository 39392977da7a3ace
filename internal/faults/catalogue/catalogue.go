// Package catalogue lists the kinds of fault and their traits. Other packages ask for a trait and never compare a
// kind's name. It imports only the standard library, so that scenarios and the judge can use it.
package catalogue

import "slices"

// InterruptHelm names the one kind that has no injector, because the engine performs it itself.
const InterruptHelm = "interrupt-helm"

// The order of kinds is part of what a seed means to `midflight explore`.
// Run directories record a kind by its name, so changing an entry changes the verdicts of recorded runs.
var kinds = []Kind{
	{Name: "kill-pod", Scope: Pod},
	{Name: "delete-pod", Scope: Pod, Graceful: true},
	{Name: "freeze-pod", Scope: Pod, Lasting: true},
	{Name: "blackhole-pod", Scope: Pod, Lasting: true},
	{Name: "packet-loss", Scope: Pod, Lasting: true, TakesLoss: true},
	{Name: "drain-node", Scope: Node, Lasting: true, Graceful: true},
	{Name: "stop-node", Scope: Node, Lasting: true},
	{Name: "partition-node", Scope: Node, Lasting: true},
	{Name: "stall-kube-proxy", Scope: Cluster, Lasting: true, Breaks: KubeProxy},
	{Name: "dns-outage", Scope: Cluster, Lasting: true, Breaks: DNS},
	{Name: "apiserver-outage", Scope: Cluster, Lasting: true, Breaks: APIServer},
	{Name: InterruptHelm, Scope: Deployer, Graceful: true},
}

// Kind is one kind of fault.
type Kind struct {
	// Name is what a scenario writes and a run directory records.
	Name  string
	Scope Scope
	// Breaks is the shared service that the fault stops. Only a kind whose Scope is Cluster has one.
	Breaks Service
	// Lasting is true if the fault stays in force until it is undone.
	Lasting bool
	// Graceful is true if the fault is routine in a cluster, so that a sound chart loses no request to it.
	Graceful bool
	// TakesLoss is true if a scenario may set the percentage of packets that the fault drops.
	TakesLoss bool
}

// Scope is what a kind of fault hits.
type Scope int

// The zero Scope is that of an unknown kind.
const (
	// Pod is the victim alone.
	Pod Scope = iota + 1
	// Node is the victim's node, with its pods in every namespace.
	Node
	// Cluster is a service that every namespace shares.
	Cluster
	// Deployer is the process that performs the upgrade. Such a kind has no injector.
	Deployer
)

// Service is a part of the cluster that every namespace shares.
type Service int

// The zero Service means that a fault stops none.
const (
	// DNS is the cluster's name server.
	DNS Service = iota + 1
	// KubeProxy keeps each node's routes in step with the endpoints.
	KubeProxy
	// APIServer serves Helm, the controllers, the observer and the links to agents.
	APIServer
)

// Of returns the kind that has a name. For an unknown name it returns the zero Kind, which has no traits.
func Of(name string) Kind {
	index := slices.IndexFunc(kinds, func(kind Kind) bool { return kind.Name == name })
	if index < 0 {
		return Kind{}
	}
	return kinds[index]
}

// Names returns the name of every kind, in a fixed order.
func Names() []string {
	names := make([]string, len(kinds))
	for i, kind := range kinds {
		names[i] = kind.Name
	}
	return names
}

// HasVictim reports whether the fault is aimed by choosing a pod.
func (k Kind) HasVictim() bool { return k.Scope == Pod || k.Scope == Node }

// HitsEveryNamespace reports whether the fault can disturb other releases on the same cluster.
func (k Kind) HitsEveryNamespace() bool { return k.Scope == Node || k.Scope == Cluster }

// MinNodes is the size of the smallest cluster that can take the fault.
// A node fault needs the control plane, a worker to hit and a worker to go on serving.
func (k Kind) MinNodes() int {
	if k.Scope == Node {
		return 3
	}
	return 1
}
