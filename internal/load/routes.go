package load

import (
	"net/netip"
	"sync"
	"time"

	"github.com/midflight-dev/midflight/clusters"
	"github.com/midflight-dev/midflight/results"
)

// Routes learns from the nodes' conntrack events where each of the load's connections went, and which pods call which.
type Routes struct {
	recorder *results.Writer
	isPod    func(ip string) bool

	mu         sync.Mutex
	nodePorts  map[uint16]bool
	agents     map[netip.Addr]bool
	clusterIPs map[netip.Addr]bool
	byClient   map[netip.AddrPort]route // with no address for this host, whose own a node may not see
	links      map[[2]netip.Addr]bool
}

type route struct {
	backend string
	seen    time.Duration
}

// NewRoutes records each link that has a pod at one end.
func NewRoutes(recorder *results.Writer, isPod func(string) bool) *Routes {
	return &Routes{
		recorder: recorder, isPod: isPod, nodePorts: map[uint16]bool{},
		agents: map[netip.Addr]bool{}, clusterIPs: map[netip.Addr]bool{},
		byClient: map[netip.AddrPort]route{}, links: map[[2]netip.Addr]bool{},
	}
}

func (r *Routes) watch(endpoint Endpoint) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if endpoint.NodePort != 0 {
		r.nodePorts[endpoint.NodePort] = true
	}
	for _, address := range endpoint.Clients {
		r.agents[address] = true
	}
	for _, address := range endpoint.ClusterIPs {
		r.clusterIPs[address] = true
	}
}

func (r *Routes) hasEndpoints() bool {
	if r == nil {
		return false
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.nodePorts)+len(r.agents) > 0
}

// See takes one new connection.
func (r *Routes) See(c clusters.Connection) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.agents[c.Client.Addr()]:
		// An agent dials a pod itself if the Service is headless. The pod's node sees every connection that way.
		r.addRoute(c.Client, c.Backend.Addr(), !r.clusterIPs[c.Backend.Addr()])
	case r.nodePorts[c.Dialed.Port()]:
		r.addRoute(netip.AddrPortFrom(netip.Addr{}, c.Client.Port()), c.Backend.Addr(), c.Backend != c.Dialed)
	default:
		r.addLink(c)
	}
}

// addRoute notes no backend for a connection that kube-proxy did not route.
func (r *Routes) addRoute(client netip.AddrPort, backend netip.Addr, routed bool) {
	found := route{seen: r.recorder.Now()}
	if routed {
		found.backend = backend.String()
	}
	r.byClient[client] = found
}

func (r *Routes) addLink(c clusters.Connection) {
	// One known end is enough, since a new pod can dial before its address has been reported.
	pair := [2]netip.Addr{c.Client.Addr(), c.Backend.Addr()}
	from, to := pair[0].String(), pair[1].String()
	if !r.links[pair] && from != to && (r.isPod(from) || r.isPod(to)) {
		r.links[pair] = true
		r.recorder.Event(results.Event{Link: &results.Link{From: from, To: to}})
	}
}

// backend returns where a socket's connection went. An event from before its dial is of an earlier user of the port,
// and one from long after its request ended is of a later user: an agent's samples can come minutes late.
func (r *Routes) backend(socket Socket, ended time.Duration) (string, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	found, known := r.byClient[netip.AddrPortFrom(socket.Client, socket.Port)]
	if !known || found.seen < socket.Dialed || found.seen > ended+2*routeWait {
		return "", false
	}
	return found.backend, true
}

// Connected reports whether one address was seen to open a connection to another.
func (r *Routes) Connected(from, to string) bool {
	client, clientErr := netip.ParseAddr(from)
	server, serverErr := netip.ParseAddr(to)
	r.mu.Lock()
	defer r.mu.Unlock()
	return clientErr == nil && serverErr == nil && r.links[[2]netip.Addr{client, server}]
}
