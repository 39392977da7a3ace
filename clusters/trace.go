package clusters

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"strconv"
	"strings"
	"sync"
	"time"
)

// Connection is a TCP connection as a node's connection tracking first saw it.
type Connection struct {
	Client  netip.AddrPort
	Dialed  netip.AddrPort // the original destination
	Backend netip.AddrPort // the source of replies: the pod, if kube-proxy chose one
}

// conntrack does not say when it is listening, or that it has no more to print. So each line of input names a port,
// the script dials that port on markerAddress, and the event of that dial coming back is the proof.
const traceScript = `
exec 3<&0
(while read -r port; do true <>"/dev/tcp/` + markerHost + `/$port"; done; kill $$) <&3 >/dev/null 2>&1 &
exec conntrack -E -e NEW -p tcp --buffer-size 16777216
`

const (
	markerHost    = "127.77.0.1"
	markerTimeout = 20 * time.Second
)

var markerAddress = netip.MustParseAddr(markerHost)

// Trace reports every new TCP connection on every node, one call at a time, until stop is called or ctx ends.
// A connection that crosses nodes is reported by each. Trace returns once all nodes are listening.
// stop delivers what is under way, and returns an error if connections may have been missed.
func (c *Cluster) Trace(ctx context.Context, report func(Connection)) (stop func() error, err error) {
	if len(c.nodes) == 0 {
		return nil, ErrNoNodeAccess
	}
	var delivery sync.Mutex
	tracers := map[string]*tracer{}
	for _, node := range c.nodeNames() {
		tracers[node] = &tracer{markers: make(chan uint16, 256), report: func(connection Connection) {
			delivery.Lock()
			defer delivery.Unlock()
			report(connection)
		}}
	}
	err = c.eachNode(func(node string) error { return tracers[node].start(ctx, c.engine, node) })
	end := sync.OnceValue(func() error {
		return c.eachNode(func(node string) error { return tracers[node].stop() })
	})
	if err != nil {
		_ = end() // err is the cause of whatever this finds
		return nil, fmt.Errorf("tracing connections: %w", err)
	}
	forget := context.AfterFunc(ctx, func() { _ = end() }) // stop returns the same result later
	return func() error {
		forget()
		return end()
	}, nil
}

type tracer struct {
	session *session
	report  func(Connection)
	markers chan uint16
}

func (t *tracer) start(ctx context.Context, e engine, node string) (err error) {
	t.session, err = e.startSession(node, traceScript, t.onLine)
	if err != nil {
		return err
	}
	return t.roundTrip(ctx)
}

func (t *tracer) onLine(line string) {
	connection, ok := parseConntrack(line)
	switch {
	case !ok:
	case connection.Dialed.Addr() != markerAddress:
		t.report(connection)
	default:
		select {
		case t.markers <- connection.Dialed.Port():
		default: // full of other traces' markers; roundTrip sends its own again
		}
	}
}

// roundTrip returns once an event caused after the call has come through.
func (t *tracer) roundTrip(ctx context.Context) error {
	ctx, cancel := context.WithTimeoutCause(ctx, markerTimeout, errors.New("conntrack reports no events"))
	defer cancel()
	again := time.NewTicker(100 * time.Millisecond)
	defer again.Stop()
	port := 40000 + rand.IntN(20000)
	t.session.send(strconv.Itoa(port))
	for {
		select {
		case seen := <-t.markers:
			if int(seen) == port {
				return nil
			}
		case <-again.C:
			t.session.send(strconv.Itoa(port))
		case <-t.session.done:
			return fmt.Errorf("conntrack ended early: %s", lastLines(t.session.stderr.String(), 3))
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (t *tracer) stop() error {
	if t.session == nil {
		return nil
	}
	err := t.roundTrip(context.Background())
	t.session.close()
	if err == nil && strings.Contains(t.session.stderr.String(), "ENOBUFS") {
		return errors.New("conntrack lost events: its buffer overflowed")
	}
	return err
}

// parseConntrack reads an event, in which src, dst, sport and dport each come twice: as sent, then as replied.
// It leaves out a connection that the node had forgotten and picked up again midway, as happens when a pod's
// interface goes: that one is routed to a pod that never had it.
func parseConntrack(line string) (Connection, bool) {
	if strings.Contains(line, " ESTABLISHED ") {
		return Connection{}, false
	}
	values := map[string][]string{}
	for field := range strings.FieldsSeq(line) {
		if key, value, found := strings.Cut(field, "="); found {
			values[key] = append(values[key], value)
		}
	}
	ok := true
	endpoint := func(addressKey, portKey string, direction int) netip.AddrPort {
		if len(values[addressKey]) != 2 || len(values[portKey]) != 2 {
			ok = false
			return netip.AddrPort{}
		}
		address, addressErr := netip.ParseAddr(values[addressKey][direction])
		port, portErr := strconv.ParseUint(values[portKey][direction], 10, 16)
		ok = ok && addressErr == nil && portErr == nil
		return netip.AddrPortFrom(address, uint16(port))
	}
	connection := Connection{
		Client: endpoint("src", "sport", 0), Dialed: endpoint("dst", "dport", 0), Backend: endpoint("src", "sport", 1),
	}
	return connection, ok
}
