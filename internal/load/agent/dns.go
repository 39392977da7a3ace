package agent

import (
	"context"
	"net"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	// dnsPatience is how long a lookup waits before it falls back on the last answer.
	dnsPatience   = 100 * time.Millisecond
	dnsIDSize     = 2
	dnsHeaderSize = 12
	dnsNoError    = 0
	dnsNoSuchName = 3
)

// serviceDomain returns what follows NAME.NAMESPACE in a Service's name, given a pod's resolv.conf.
// The kubelet makes that the second search domain. The final dot keeps a lookup from trying the others.
func serviceDomain(resolvConf string) string {
	for line := range strings.Lines(resolvConf) {
		fields := strings.Fields(line)
		if len(fields) > 2 && fields[0] == "search" && strings.HasPrefix(fields[2], "svc.") {
			return strings.TrimSuffix(fields[2], ".") + "."
		}
	}
	return "svc"
}

// NewResolver returns one that asks the name server every time, and repeats the last answer if that server is slow
// or fails. The health of the cluster's DNS says nothing of a chart, whereas an answer that a name is gone does.
func NewResolver() *net.Resolver {
	answers := &dnsAnswers{byQuery: map[string][]byte{}}
	return &net.Resolver{PreferGo: true, Dial: answers.dial}
}

// dnsAnswers holds the latest answer to each query. A key is the query without its ID.
type dnsAnswers struct {
	mu      sync.Mutex
	byQuery map[string][]byte
}

func (a *dnsAnswers) dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{}).DialContext(ctx, network, address)
	if udp, isUDP := conn.(*net.UDPConn); isUDP {
		return &dnsExchange{UDPConn: udp, answers: a}, nil
	}
	return conn, err
}

func (a *dnsAnswers) last(query []byte) []byte {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.byQuery[string(query[dnsIDSize:])]
}

func (a *dnsAnswers) keep(query, answer []byte) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.byQuery[string(query[dnsIDSize:])] = slices.Clone(answer)
}

// dnsExchange carries one query, since Go's resolver dials for each.
type dnsExchange struct {
	*net.UDPConn
	answers *dnsAnswers
	query   []byte
}

func (e *dnsExchange) Write(query []byte) (int, error) {
	e.query = slices.Clone(query)
	return e.UDPConn.Write(query)
}

func (e *dnsExchange) Read(into []byte) (int, error) {
	if e.answers.last(e.query) != nil {
		if err := e.SetReadDeadline(time.Now().Add(dnsPatience)); err != nil {
			return 0, err
		}
	}
	size, err := e.UDPConn.Read(into)
	if err == nil && isDefinite(into[:size]) {
		e.answers.keep(e.query, into[:size])
		return size, nil
	}
	last := e.answers.last(e.query)
	if last == nil {
		return size, err
	}
	size = copy(into, last)
	copy(into, e.query[:dnsIDSize])
	return size, nil
}

// isDefinite reports whether an answer is about the name, and not about the server's own trouble.
func isDefinite(answer []byte) bool {
	if len(answer) < dnsHeaderSize {
		return false
	}
	code := answer[3] & 0x0f
	return code == dnsNoError || code == dnsNoSuchName
}
