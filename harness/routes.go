package harness

import (
	"net/netip"
	"sync"
	"time"

	"github.com/midflight-dev/midflight/clusters"
	"github.com/midflight-dev/midflight/results"
)

// routes learns from the nodes' conntrack events where each of the load's connections went, and which pods call which.
type routes struct {
	recorder *results.Writer
	isPod    func(ip string) bool

	mu        sync.Mutex
	nodePorts map[uint16]bool
	inside    map[netip.AddrPort]bool  // the entries that agents dial
	byClient  map[netip.AddrPort]route // with no address for this host, whose own a node may not see
	links     map[[2]netip.Addr]bool
}

type route struct {
	backend string
	seen    time.Duration
}

func newRoutes(recorder *results.Writer, isPod func(string) bool) *routes {
	return &routes{recorder: recorder, isPod: isPod, nodePorts: map[uint16]bool{},
		inside: map[netip.AddrPort]bool{}, byClient: map[netip.AddrPort]route{}, links: map[[2]netip.Addr]bool{}}
}

func (r *routes) watch(entry *clusters.Entry) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if entry.NodePort != 0 {
		r.nodePorts[entry.NodePort] = true
	} else if address, err := netip.ParseAddrPort(entry.Address); err == nil {
		r.inside[address] = true
	}
}

func (r *routes) active() bool {
	if r == nil {
		return false
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.nodePorts)+len(r.inside) > 0
}

func (r *routes) see(c clusters.Connection) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if fromHost := r.nodePorts[c.Dialed.Port()]; fromHost || r.inside[c.Dialed] {
		if fromHost {
			c.Client = netip.AddrPortFrom(netip.Addr{}, c.Client.Port())
		}
		found := route{seen: r.recorder.Now()}
		if c.Backend != c.Dialed { // or else kube-proxy sent it nowhere
			found.backend = c.Backend.Addr().String()
		}
		r.byClient[c.Client] = found
		return
	}
	// One known end is enough, since a new pod can dial before its address has been reported.
	pair := [2]netip.Addr{c.Client.Addr(), c.Backend.Addr()}
	if from, to := pair[0].String(), pair[1].String(); !r.links[pair] && from != to && (r.isPod(from) || r.isPod(to)) {
		r.links[pair] = true
		r.recorder.Event(results.Event{Link: &results.Link{From: from, To: to}})
	}
}

// backend returns where a socket's connection went. An event from before its dial is of an earlier user of the port,
// and one from long after its request ended is of a later user: an agent's samples can come minutes late.
func (r *routes) backend(socket socket, ended time.Duration) (string, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	found, known := r.byClient[netip.AddrPortFrom(socket.client, socket.Port)]
	if !known || found.seen < socket.Dialed || found.seen > ended+2*routeWait {
		return "", false
	}
	return found.backend, true
}
