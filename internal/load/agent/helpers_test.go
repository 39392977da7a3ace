package agent

import (
	"context"
	"errors"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/traffic"
)

// localPod runs a real agent in this process, behind a link that a test can break.
type localPod struct {
	socket    string
	terminate context.CancelFunc
	exited    chan struct{}
	exit      error

	mu           sync.Mutex
	links        []net.Conn
	cut, apiDown bool
	killed       bool
}

func startPod(t *testing.T) *localPod {
	t.Helper()
	// A socket's path must be short, and a test's own folder is named after it.
	dir, err := os.MkdirTemp("", "agent")
	if err != nil {
		t.Fatal(err)
	}
	p := &localPod{socket: filepath.Join(dir, "s"), exited: make(chan struct{})}
	listener, err := net.Listen("unix", p.socket)
	if err != nil {
		t.Fatal(err)
	}
	var ctx context.Context
	ctx, p.terminate = context.WithCancel(context.Background())
	go func() {
		p.exit = Serve(ctx, listener, time.Minute)
		close(p.exited)
	}()
	t.Cleanup(func() {
		p.terminate()
		os.RemoveAll(dir)
	})
	return p
}

func (p *localPod) About() results.Agent { return results.Agent{Pod: "local"} }

func (p *localPod) Connect(context.Context) io.ReadWriteCloser {
	p.mu.Lock()
	defer p.mu.Unlock()
	conn, err := net.Dial("unix", p.socket)
	if err != nil {
		conn, _ = net.Pipe()
	}
	p.links = append(p.links, conn)
	if err != nil || p.cut {
		conn.Close()
	}
	return conn
}

func (p *localPod) Fate(context.Context) (string, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case p.apiDown:
		return "", errors.New("no API server")
	case p.killed:
		return "it was killed", nil
	}
	return "", nil
}

func (p *localPod) set(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
	if p.cut {
		for _, link := range p.links {
			link.Close()
		}
	}
}

// trial is a fleet at work on a server that counts what it takes.
type trial struct {
	*testing.T
	*Fleet
	pods   []*localPod
	server *httptest.Server

	mu      sync.Mutex
	failing bool
	took    map[uint64]int
	samples map[uint64]results.Sample
	agents  map[int]results.Agent
}

const trialRate = 200

func startTrial(t *testing.T, size int, patience time.Duration) *trial {
	t.Helper()
	t.Parallel()
	tr := &trial{T: t, took: map[uint64]int{}, samples: map[uint64]results.Sample{}, agents: map[int]results.Agent{}}
	tr.server = httptest.NewServer(http.HandlerFunc(tr.serve))
	t.Cleanup(tr.server.Close)
	var pods []Pod
	for range size {
		// Born apart, so that their clocks differ from each other's and from the run's.
		time.Sleep(30 * time.Millisecond)
		tr.pods = append(tr.pods, startPod(t))
		pods = append(pods, tr.pods[len(pods)])
	}
	var err error
	start := time.Now().Add(-time.Hour)
	tr.Fleet, err = Gather(t.Context(), pods, Config{Start: start, Patience: patience, Record: func(a results.Agent) {
		tr.locked(func() { tr.agents[a.Index] = a })
	}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(tr.Close)
	stream := traffic.Stream{Name: "web", URL: tr.server.URL, Rate: trialRate, Connections: 8}
	if err := tr.Begin(t.Context(), []traffic.Stream{stream}, false, func(agent int, s *results.Sample, _ traffic.Socket) {
		tr.locked(func() {
			if _, twice := tr.samples[s.Seq]; twice || int(s.Seq)%size != agent {
				t.Errorf("request %d came twice, or from agent %d", s.Seq, agent)
			}
			tr.samples[s.Seq] = *s
		})
	}); err != nil {
		t.Fatal(err)
	}
	tr.flow(300 * time.Millisecond)
	return tr
}

func (tr *trial) serve(_ http.ResponseWriter, r *http.Request) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	if tr.failing {
		panic(http.ErrAbortHandler)
	}
	seq, _ := strconv.ParseUint(r.Header.Get("X-Request-Id")[16:], 16, 64)
	tr.took[seq]++
}

func (tr *trial) locked(do func()) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	do()
}

// flow returns once all that falls due in the coming stretch has been merged.
func (tr *trial) flow(length time.Duration) {
	tr.Helper()
	for until := tr.now() + length; tr.Pending(until); time.Sleep(pollEvery) {
		if tr.now() > until+20*time.Second {
			tr.Fatal("requests are still pending")
		}
	}
}

// awaitAll returns once something holds of every member of the fleet.
func (tr *trial) awaitAll(what string, holds func(*member) bool) {
	tr.Helper()
	ctx, cancel := context.WithTimeout(tr.Context(), time.Minute)
	defer cancel()
	if !tr.await(ctx, holds) {
		tr.Fatalf("gave up waiting until %s", what)
	}
}

func isOutOfTouch(m *member) bool { return m.link == nil }

// outcome is a copy of what a trial saw, since its server and its fleet outlive the load.
type outcome struct {
	// ends counts the requests that came to each end, and took those that the server answered.
	ends    map[results.Kind]int
	took    int
	samples map[uint64]results.Sample
	agents  map[int]results.Agent
}

// end stops the load, and checks the ledger against the server's own count.
func (tr *trial) end() outcome {
	tr.Helper()
	scheduled := tr.Stop(tr.Context())
	tr.mu.Lock()
	defer tr.mu.Unlock()
	if int(scheduled[0]) != len(tr.samples) {
		tr.Errorf("%d were scheduled and %d recorded", scheduled[0], len(tr.samples))
	}
	ends := map[results.Kind]int{}
	for seq, s := range tr.samples {
		ends[s.Failure.Kind]++
		if s.Class == results.OK && tr.took[seq] != 1 {
			tr.Errorf("request %d is ok, and the server took it %d times", seq, tr.took[seq])
		}
	}
	return outcome{ends: ends, took: len(tr.took), samples: maps.Clone(tr.samples), agents: maps.Clone(tr.agents)}
}

const wentWell results.Kind = ""
