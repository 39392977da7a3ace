package harness

import (
	"net/netip"
	"sync"
	"time"

	"github.com/midflight-dev/midflight/clusters"
	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/traffic"
)

// routes learns from the nodes' conntrack events where each of the load's connections went, and which pods call which.
type routes struct {
	recorder *results.Writer
	isPod    func(ip string) bool

	mu        sync.Mutex
	nodePorts map[uint16]bool
	byPort    map[uint16]route // by the client's port
	links     map[[2]netip.Addr]bool
}

type route struct {
	backend string
	seen    time.Duration
}

func newRoutes(recorder *results.Writer, isPod func(string) bool) *routes {
	return &routes{recorder: recorder, isPod: isPod, nodePorts: map[uint16]bool{}, byPort: map[uint16]route{}, links: map[[2]netip.Addr]bool{}}
}

func (r *routes) watchPort(nodePort uint16) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.nodePorts[nodePort] = true
}

func (r *routes) active() bool {
	if r == nil {
		return false
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.nodePorts) > 0
}

func (r *routes) see(c clusters.Connection) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.nodePorts[c.Dialed.Port()] {
		found := route{seen: r.recorder.Now()}
		if c.Backend != c.Dialed { // or else kube-proxy sent it nowhere
			found.backend = c.Backend.Addr().String()
		}
		r.byPort[c.Client.Port()] = found
		return
	}
	// One known end is enough, since a new pod can dial before its address has been reported.
	pair := [2]netip.Addr{c.Client.Addr(), c.Backend.Addr()}
	if from, to := pair[0].String(), pair[1].String(); !r.links[pair] && from != to && (r.isPod(from) || r.isPod(to)) {
		r.links[pair] = true
		r.recorder.Event(results.Event{Link: &results.Link{From: from, To: to}})
	}
}

// backend returns where a socket's connection went. An event from before its dial is of an earlier user of the port.
func (r *routes) backend(socket traffic.Socket) (string, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	found, known := r.byPort[socket.Port]
	if !known || found.seen < socket.Dialed {
		return "", false
	}
	return found.backend, true
}
