package results

// Access says how load reached a Service.
type Access struct {
	Service string `json:"service"` // namespace/name
	Address string `json:"address"`
	Via     string `json:"via"` // node-address, published-port or cluster-ip
	// Traced is true if the node's conntrack events tie each connection to its pod.
	Traced bool `json:"traced"`
}

// Link says that one address opened a connection to another, after any Service was resolved.
type Link struct {
	From string `json:"from"`
	To   string `json:"to"`
}
