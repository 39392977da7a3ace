package harness

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/midflight-dev/midflight/internal/load/agent"
	"github.com/midflight-dev/midflight/internal/load/probes"
	"github.com/midflight-dev/midflight/results"
)

const (
	// routeWait is how long after its dial a sample is held for its connection's conntrack event.
	routeWait = 500 * time.Millisecond
	// graceOnInterrupt is how long requests in flight get once the run is interrupted.
	graceOnInterrupt = 2 * time.Second
)

// load is traffic on its way into the run directory.
type load struct {
	streams generator
	probes  *probes.Runner
	session *session
	routes  *routes // nil if connections are not traced
	quit    chan struct{}
	ticking sync.WaitGroup

	mu     sync.Mutex
	ledger results.Ledger
	failed time.Duration // when a request last did
	stalls int64
	held   []heldSample
}

type heldSample struct {
	results.Sample
	socket socket
}

func (s *session) startLoad(ctx context.Context, from origin, streams []agent.Stream, work []probes.Probe, routes *routes) (*load, error) {
	l := &load{session: s, quit: make(chan struct{})}
	if routes.active() {
		l.routes = routes
	}
	var err error
	if l.streams, err = from.begin(ctx, streams, s.recorder.Start(), l.routes != nil, l.take); err != nil {
		return nil, err
	}
	l.probes = probes.Start(work, s.recorder.Start(), func(sample *results.Sample) { l.take(sample, socket{}) })
	l.ticking.Go(l.tick)
	return l, nil
}

func (l *load) take(sample *results.Sample, socket socket) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ledger.Add(sample.Class, 1); sample.Failed() {
		l.failed = sample.Done()
	}
	if l.session.metrics.count(sample); sample.Latency > l.session.stallOver {
		l.stalls++
	}
	if !l.record(sample, socket) {
		l.held = append(l.held, heldSample{*sample, socket})
	}
}

// record writes a sample, unless its route may still arrive.
func (l *load) record(sample *results.Sample, socket socket) bool {
	if l.routes != nil && socket.Port != 0 {
		var known bool
		if sample.Backend, known = l.routes.backend(socket, sample.Done()); !known && l.session.recorder.Now() < socket.Dialed+routeWait {
			return false
		}
	}
	l.session.recorder.Sample(sample)
	return true
}

func (l *load) release() (left int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.held = slices.DeleteFunc(l.held, func(held heldSample) bool { return l.record(&held.Sample, held.socket) })
	return len(l.held)
}

func (l *load) counts() results.Ledger {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.ledger
}

// troubles counts the requests that could be over a budget.
func (l *load) troubles() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.ledger.Failed() + l.stalls
}

// Pending covers the probes too.
func (l *load) Pending(dueBefore time.Duration) bool {
	return l.streams.Pending(dueBefore) || l.probes.Pending(dueBefore)
}

func (l *load) lastFailure() time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.failed
}

func (l *load) tick() {
	const perSecond = 20
	ticker := time.NewTicker(time.Second / perSecond)
	defer ticker.Stop()
	for ticks := 1; ; ticks++ {
		<-ticker.C
		select {
		case <-l.quit:
			if l.release() == 0 {
				return
			}
		default:
			l.release()
		}
		if status := l.session.options.Status; status != nil && ticks%perSecond == 0 {
			c := l.counts()
			status(fmt.Sprintf("%6.1fs  %d ok, %d transport, %d platform, %d unattributed, %d unsent", l.session.recorder.Now().Seconds(), c.OK, c.Transport, c.Platform, c.Unattributed, c.Unsent))
		}
	}
}

// stop ends the schedule, and returns when every request has been recorded.
func (l *load) stop(ctx context.Context) {
	ended := l.session.recorder.Now()
	patient, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer abandon()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(graceOnInterrupt, abandon) })()
	var attempted []int64
	var stopping sync.WaitGroup
	stopping.Go(func() { attempted = l.probes.Stop(patient) })
	scheduled := l.streams.Stop(patient)
	stopping.Wait()
	scheduled = append(scheduled, attempted...)
	close(l.quit)
	l.ticking.Wait()
	l.session.recorder.Event(results.Event{At: ended, LoadEnd: &results.LoadEnd{Scheduled: scheduled}})
}
