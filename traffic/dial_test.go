package traffic

import (
	"errors"
	"fmt"
	"net"
	"syscall"
	"testing"
	"time"

	"github.com/midflight-dev/midflight/internal/spoiler"
	"github.com/midflight-dev/midflight/results"
)

func TestTracedPorts(t *testing.T) {
	server := startSpoiler(t, spoiler.Every(1))
	refusing, serving := Stream{URL: "http://" + refusingAddress(t), Rate: 200}, Stream{URL: server.URL, Rate: 200}
	r := begin(t, Options{For: 100 * time.Millisecond, TracePorts: true}, refusing, serving).finish(t)
	ports, clients := map[uint16]bool{}, server.Tally().ByClient
	for i, s := range r.samples {
		socket := r.sockets[i]
		if socket.Port < lowestPort || ports[socket.Port] || socket.Dialed < s.Sent() || socket.Dialed > s.Done() {
			t.Errorf("socket %+v for %+v", socket, s)
		}
		ports[socket.Port] = true
		refused := results.Failure{
			Kind: results.Refused, Stage: results.Dialing, Detail: "connection refused", RequestID: s.Failure.RequestID,
		}
		if s.Stream == 0 && (s.Failure != refused || s.Conn == 0) {
			t.Errorf("want a refused dial, got %+v", s)
		}
		if s.Stream == 1 && clients[fmt.Sprint("127.0.0.1:", socket.Port)] != 1 {
			t.Errorf("the server saw no request from port %d", socket.Port)
		}
	}
}

func TestPortInUseIsSkipped(t *testing.T) {
	address := serveRaw(t, func(conn *net.TCPConn) { awaitRequest(conn) })
	before := portsTaken.Load()
	ports := map[uint16]bool{}
	for range 3 * portSteps {
		portsTaken.Store(before) // so each dial meets the ports of all those before it
		conn, socket, err := dialer{address: address, tracePorts: true}.dial(t.Context(), time.Now().Add(patience))
		port := socket.Port
		if err != nil || ports[port] {
			t.Fatalf("port %d: %v", port, err)
		}
		defer conn.Close()
		ports[port] = true
	}
}

func TestOutOfFilesIsUnsent(t *testing.T) {
	url := startSpoiler(t, spoiler.Every(1)).URL
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		t.Fatal(err)
	}
	lowered := syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 3, Max: limit.Max})
	sample := Probe(t.Context(), Stream{URL: url})
	if err := errors.Join(lowered, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit)); err != nil {
		t.Fatal(err)
	}
	if sample.Class != results.Unsent || sample.Failure.Kind != results.NoResources {
		t.Errorf("got %+v", sample)
	}
}
