package traffic

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/midflight-dev/midflight/internal/spoiler"
	"github.com/midflight-dev/midflight/results"
)

const okResponse = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"

// testTLS returns a server's and a client's settings. The certificate is for example.com.
func testTLS() (server *tls.Config, client *TLS) {
	donor := httptest.NewTLSServer(nil)
	defer donor.Close()
	return donor.TLS, trusting(donor)
}

func trusting(server *httptest.Server) *TLS {
	return &TLS{Authorities: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})}
}

// awaitReadable returns once something has reached the pool's one socket, and leaves it unread.
func awaitReadable(t *testing.T, p *pool) {
	t.Helper()
	held := p.acquire()
	defer p.release(held)
	eventually(t, "the close arrives", func() (readable bool) {
		err := held.conn.wire.raw.Control(func(fd uintptr) {
			n, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
			readable = n > 0
		})
		return err == nil && readable
	})
}

// ending is how a server ends an idle connection. conn is tcp, or TLS over it.
type ending func(tcp *net.TCPConn, conn net.Conn)

func TestIdleCloseIsNoFailure(t *testing.T) {
	for name, end := range map[string]ending{
		"close":       func(_ *net.TCPConn, conn net.Conn) { conn.Close() },
		"bare close":  func(tcp *net.TCPConn, _ net.Conn) { tcp.Close() },
		"reset":       func(tcp *net.TCPConn, _ net.Conn) { _ = tcp.SetLinger(0) },
		"unasked 408": func(_ *net.TCPConn, conn net.Conn) { fmt.Fprint(conn, "HTTP/1.1 408 Request Timeout\r\n\r\n") },
	} {
		for _, scheme := range []string{"http", "https"} {
			t.Run(scheme+" "+name, func(t *testing.T) { testIdleClose(t, scheme, end) })
		}
	}
}

func testIdleClose(t *testing.T, scheme string, end ending) {
	serverTLS, clientTLS := testTLS()
	idle := make(chan struct{})
	var seen atomic.Int64
	address := serveRaw(t, func(tcp *net.TCPConn) {
		var conn net.Conn = tcp
		if scheme == "https" {
			conn = tls.Server(tcp, serverTLS)
		}
		for i := 0; i < 2 && awaitRequest(conn); i++ {
			seen.Add(1)
			fmt.Fprint(conn, okResponse)
		}
		<-idle
		end(tcp, conn)
	})
	c, send := newSender(t, Stream{URL: scheme + "://example.com", Address: address, TLS: clientTLS, Connections: 1})
	for dial := uint64(1); dial <= 5; dial++ {
		for _, reused := range []bool{false, true} {
			if s := send(); s.Class != results.OK || s.Conn != dial || s.Reused != reused {
				t.Fatalf("want OK on dial %d, reused %v; got %+v", dial, reused, s)
			}
		}
		idle <- struct{}{}
		awaitReadable(t, c.pool)
	}
	if seen.Load() != 10 {
		t.Errorf("the server saw %d requests, want 10", seen.Load())
	}
}

func TestConnectionCloseIsHonoured(t *testing.T) {
	// The server stays open, so only the header can stop a reuse.
	address := serveRaw(t, func(conn *net.TCPConn) {
		for awaitRequest(conn) {
			fmt.Fprint(conn, "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 0\r\n\r\n")
		}
	})
	_, send := newSender(t, Stream{URL: "http://" + address, Connections: 1})
	for dial := uint64(1); dial <= 3; dial++ {
		if s := send(); s.Class != results.OK || s.Conn != dial {
			t.Errorf("want OK on dial %d, got %+v", dial, s)
		}
	}
}

func TestConnectionsAreUsedInTurn(t *testing.T) {
	server := startSpoiler(t, spoiler.Every(1))
	_, send := newSender(t, Stream{URL: server.URL, Connections: 5})
	for i := range uint64(50) {
		if s := send(); s.Conn != i%5+1 || s.Reused != (i >= 5) || s.Queued != 0 {
			t.Fatalf("request %d: %+v", i, s)
		}
	}
	for client, n := range server.Tally().ByClient {
		if n != 10 {
			t.Errorf("%s carried %d requests, want 10", client, n)
		}
	}
}

func TestExtraConnectionLastsOnlyWhileNeeded(t *testing.T) {
	var arrived, open atomic.Int64
	release := make(chan struct{})
	address := serveRaw(t, func(conn *net.TCPConn) {
		open.Add(1)
		defer open.Add(-1)
		for awaitRequest(conn) {
			if arrived.Add(1) == 1 {
				<-release
			}
			fmt.Fprint(conn, okResponse)
		}
	})
	c, send := newSender(t, Stream{URL: "http://" + address, Connections: 1, Timeout: patience})
	var stuck sync.WaitGroup
	stuck.Go(func() { send() })
	eventually(t, "the only connection is busy", func() bool { return arrived.Load() == 1 })
	if s := send(); s.Class != results.OK || s.Conn != 2 || s.Queued < maxQueueWait {
		t.Errorf("want a wait and then a dial, got %+v", s)
	}
	if len(c.pool.extras) != 1 {
		t.Fatalf("%d extra connections are kept, want 1", len(c.pool.extras))
	}
	c.pool.extras[0].idleSince = time.Now().Add(time.Hour)
	if s := send(); s.Class != results.OK || s.Conn != 2 || s.Queued != 0 {
		t.Errorf("want the extra connection at once, got %+v", s)
	}
	close(release)
	stuck.Wait()
	c.pool.extras[0].idleSince = time.Now().Add(-extraLifetime)
	if s := send(); s.Conn != 1 {
		t.Errorf("want the regular connection again, got %+v", s)
	}
	eventually(t, "the extra connection closes", func() bool { return open.Load() == 1 })
	c.pool.close()
	eventually(t, "all are closed", func() bool { return open.Load() == 0 })
}

func TestTimedOutConnectionIsReplaced(t *testing.T) {
	server := startSpoiler(t, spoiler.Every(2, spoiler.Hang))
	c, send := newSender(t, Stream{URL: server.URL, Connections: 1})
	send()
	c.timeout = 100 * time.Millisecond
	if s := send(); s.Failure.Kind != results.Timeout || s.Conn != 1 || s.Latency < c.timeout {
		t.Errorf("want a timeout on dial 1, got %+v", s)
	}
	c.timeout = patience
	if s := send(); s.Conn != 2 || s.Reused {
		t.Errorf("want a new connection, got %+v", s)
	}
}

func TestRequestArrivesAsGiven(t *testing.T) {
	t.Setenv("HTTPS_PROXY", "http://"+refusingAddress(t))
	body := bytes.Repeat([]byte("0123456789abcdef"), 1<<19)
	arrived := make(chan *http.Request, 2)
	var echoed atomic.Int64
	// An echo of 8 MiB jams unless the client reads while it writes.
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		arrived <- r
		var got bytes.Buffer
		_ = http.NewResponseController(w).EnableFullDuplex()
		if _, err := io.Copy(io.MultiWriter(w, &got), r.Body); err == nil && bytes.Equal(got.Bytes(), body) {
			echoed.Add(1)
		}
	}))
	defer server.Close()
	_, clientTLS := testTLS()
	sample := Probe(t.Context(), Stream{
		URL: "https://ann:pw@example.com/a%2Fb?q=1", Address: server.Listener.Addr().String(), TLS: clientTLS,
		Method: http.MethodPut, Body: body, RequestIDHeader: "x-trace", Timeout: patience,
		Header: http.Header{"host": {"shop.test"}, "x-tier": {"gold", "new"}},
	})
	if sample.Class != results.OK || echoed.Load() != 1 {
		t.Fatalf("%d bodies arrived whole: %+v", echoed.Load(), sample)
	}
	r := <-arrived
	user, password, _ := r.BasicAuth()
	got := fmt.Sprintln(r.Proto, r.Method, r.RequestURI, r.Host, r.TLS.ServerName, r.Header["X-Tier"],
		user, password, len(r.Header.Get("X-Trace")))
	if want := "HTTP/1.1 PUT /a%2Fb?q=1 shop.test example.com [gold new] ann pw 32\n"; got != want {
		t.Errorf("got %swant %s", got, want)
	}
}

func TestLoadAddsOnlyItsOwnHeaders(t *testing.T) {
	names := make(chan []string, 1)
	url := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		var got []string
		for name := range r.Header {
			got = append(got, name)
		}
		slices.Sort(got)
		names <- got
	})
	begin(t, Options{For: 10 * time.Millisecond}, Stream{URL: url, Rate: 100, Connections: 1}).finish(t)
	if got := <-names; !slices.Equal(got, []string{"User-Agent", "X-Request-Id"}) {
		t.Errorf("headers %v", got)
	}
}

func TestEarlyAnswerToALargeBodyCounts(t *testing.T) {
	address := serveRaw(t, func(conn *net.TCPConn) {
		awaitRequest(conn)
		fmt.Fprint(conn, "HTTP/1.1 413 Too Large\r\nContent-Length: 0\r\n\r\n")
		<-t.Context().Done()
	})
	large := make([]byte, 32<<20)
	_, send := newSender(t, Stream{URL: "http://" + address, Method: http.MethodPost, Body: large, Connections: 1})
	for dial := uint64(1); dial <= 2; dial++ {
		if s := send(); s.Class != results.Unattributed || s.Status != http.StatusRequestEntityTooLarge || s.Conn != dial {
			t.Errorf("want a 413 on dial %d, got %+v", dial, s)
		}
	}
}

func TestProbeCutShortIsNotTheTargetsFault(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	s := Probe(ctx, Stream{URL: startSpoiler(t, spoiler.Every(1, spoiler.Hang)).URL, Timeout: time.Hour})
	if s.Class != results.Unsent || s.Failure.Kind != results.Abandoned {
		t.Errorf("got %+v", s)
	}
}

func TestHandshakeFailures(t *testing.T) {
	serverTLS, clientTLS := testTLS()
	demanding := serverTLS.Clone()
	demanding.ClientAuth = tls.RequireAnyClientCert
	shake := func(config *tls.Config) string {
		return serveRaw(t, func(conn *net.TCPConn) {
			_ = tls.Server(conn, config).Handshake()
			_, _ = io.Copy(io.Discard, conn)
		})
	}
	for name, test := range map[string]struct {
		url    string
		server *tls.Config
		stage  results.Stage
		detail string
	}{
		"wrong name":     {"https://shop.test", serverTLS, results.Handshake, "not shop.test"},
		"no client cert": {"https://example.com", demanding, results.Awaiting, "certificate required"},
	} {
		f := Probe(t.Context(), Stream{URL: test.url, Address: shake(test.server), TLS: clientTLS}).Failure
		if f.Kind != results.TLS || f.Stage != test.stage || !strings.Contains(f.Detail, test.detail) {
			t.Errorf("%s: got %+v", name, f)
		}
	}
}
