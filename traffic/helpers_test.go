package traffic

import (
	"bufio"
	"cmp"
	"context"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	vegeta "github.com/tsenart/vegeta/v12/lib"

	"github.com/midflight-dev/midflight/internal/spoiler"
	"github.com/midflight-dev/midflight/results"
)

// patience bounds waits for things that must happen. Only a broken test uses it up.
const patience = 30 * time.Second

// counter is how a handler tells a test what it saw. A response that has arrived does not order their memory.
type counter struct {
	mu   sync.Mutex
	seen map[string]int
}

func (c *counter) add(key string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.seen == nil {
		c.seen = map[string]int{}
	}
	c.seen[key]++
}

func (c *counter) counts() map[string]int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Clone(c.seen)
}

// recording is a load and what its sink got. It takes no lock, so -race catches concurrent calls.
type recording struct {
	*Load
	samples []results.Sample
	sockets []Socket
}

func begin(t *testing.T, options Options, streams ...Stream) *recording {
	t.Helper()
	r := &recording{}
	// A stall of the machine would otherwise turn failures that a test counts on into unsent requests.
	options.freezeThreshold = cmp.Or(options.freezeThreshold, patience)
	also := options.Sink
	options.Sink = func(sample *results.Sample, socket Socket) {
		r.samples, r.sockets = append(r.samples, *sample), append(r.sockets, socket)
		if also != nil {
			also(sample, socket)
		}
	}
	var err error
	r.Load, err = Begin(streams, options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { r.Stop(t.Context()) })
	return r
}

// stop checks what holds of every load: one sample for each scheduled request, and no goroutine left.
func (r *recording) stop(ctx context.Context, t *testing.T) []int64 {
	t.Helper()
	scheduled := r.Stop(ctx)
	seen := map[[2]uint64]bool{}
	for _, s := range r.samples {
		key := [2]uint64{uint64(s.Stream), s.Seq}
		share := r.flows[s.Stream].schedule.share
		if seen[key] || s.Seq >= share.Seq(uint64(scheduled[s.Stream])) {
			t.Errorf("sample is repeated or was never scheduled: %+v", s)
		}
		seen[key] = true
		if s.Lag < 0 || s.Latency < s.Lag+s.Queued {
			t.Errorf("sample's times do not add up: %+v", s)
		}
	}
	var total int64
	for _, n := range scheduled {
		total += n
	}
	if int64(len(r.samples)) != total {
		t.Errorf("%d samples for %v scheduled", len(r.samples), scheduled)
	}
	if r.Pending(time.Hour) {
		t.Error("requests are pending after Stop")
	}
	eventually(t, "the load's goroutines end", func() bool {
		buffer := make([]byte, 8<<20)
		stacks := string(buffer[:runtime.Stack(buffer, true)])
		return !strings.Contains(stacks, "tsenart/vegeta") && !strings.Contains(stacks, "traffic.(*Load)") &&
			!strings.Contains(stacks, "traffic.(*connection)")
	})
	return scheduled
}

func (r *recording) finish(t *testing.T) *recording {
	t.Helper()
	select {
	case <-r.Done():
	case <-time.After(patience):
		t.Fatal("the load did not end")
	}
	r.stop(t.Context(), t)
	return r
}

func (r *recording) count(class results.Class, kind results.Kind) (n int) {
	for _, s := range r.samples {
		if s.Class == class && s.Failure.Kind == kind {
			n++
		}
	}
	return n
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func startSpoiler(t *testing.T, plan spoiler.Plan) *spoiler.Server {
	t.Helper()
	server, err := spoiler.Start(plan)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Close)
	return server
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// serveRaw hands each connection to handle, then closes it. It returns host:port.
func serveRaw(t testing.TB, handle func(*net.TCPConn)) string {
	t.Helper()
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			conn, err := listener.AcceptTCP()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				handle(conn)
			}()
		}
	}()
	return listener.Addr().String()
}

// awaitRequest reads the head of a request.
func awaitRequest(conn net.Conn) bool {
	_, err := http.ReadRequest(bufio.NewReader(conn))
	return err == nil
}

// refusingAddress returns a port of our own on which nothing listens: the client end of a connection.
func refusingAddress(t *testing.T) string {
	t.Helper()
	conn, err := net.Dial("tcp", serveRaw(t, func(conn *net.TCPConn) { awaitRequest(conn) }))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return conn.LocalAddr().String()
}

// newSender returns a client and a function that sends its next request, with no schedule.
func newSender(t *testing.T, stream Stream) (*client, func() results.Sample) {
	t.Helper()
	c, err := newClient(stream, time.Now(), false)
	if err != nil {
		t.Fatal(err)
	}
	var sent atomic.Uint64
	return c, func() results.Sample {
		request, _ := c.targets[0].Request() // newClient has checked it
		a := &attempt{request: request, sample: results.Sample{Seq: sent.Add(1) - 1, Due: time.Since(c.start)}}
		var result vegeta.Result
		if response, err := c.send(t.Context(), a); err == nil {
			defer response.Body.Close()
			result.Code, result.Headers = uint16(response.StatusCode), response.Header
			result.Body, _ = io.ReadAll(response.Body) // it is in memory
		}
		c.classify(a, &result)
		return a.sample
	}
}
