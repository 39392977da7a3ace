package load

import (
	"context"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/midflight-dev/midflight/internal/load/probes"
	"github.com/midflight-dev/midflight/internal/recording"
	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/traffic"
)

const (
	// routeWait is how long after its dial a sample waits for its connection's conntrack event.
	routeWait = 500 * time.Millisecond
	// graceOnInterrupt is how long requests in flight get once the run is interrupted.
	graceOnInterrupt = 2 * time.Second
	flushesPerSecond = 20
)

// Running is traffic on its way into the run directory.
type Running struct {
	recording *recording.Recording
	// generators are the streams' and the probes', where the plan has them. Probes always run on this host.
	generators []Generator
	routes     *Routes // nil if connections are not traced
	blocks     *blockLog
	// stallOver is the least latency that a stream's budget gates on.
	stallOver time.Duration
	stopped   chan struct{}
	flushing  sync.WaitGroup

	mu       sync.Mutex
	progress Progress
	unrouted []unroutedSample
}

// Progress is what has become of the requests so far.
type Progress struct {
	results.Ledger
	// Stalls counts the requests that were slow enough to count against some budget.
	Stalls int64
	// LastFailure is when a request last failed.
	LastFailure time.Duration
}

type unroutedSample struct {
	results.Sample
	socket Socket
}

type work struct {
	requests []traffic.Stream
	probes   []probes.Probe
	routes   *Routes
	blocks   *blockLog
}

func start(ctx context.Context, rec *recording.Recording, access Access, work work) (*Running, error) {
	r := &Running{recording: rec, blocks: work.blocks, stopped: make(chan struct{}), stallOver: math.MaxInt64}
	for _, stream := range rec.Run.Streams {
		if stream.Budget.Stalls != nil {
			r.stallOver = min(r.stallOver, stream.Budget.StallOver)
		}
	}
	if work.routes.hasEndpoints() {
		r.routes = work.routes
	}
	if len(work.requests) > 0 {
		streams, err := access.Begin(ctx, Streams{work.requests, rec.Start(), r.routes != nil, r.take})
		if err != nil {
			return nil, err
		}
		r.generators = []Generator{streams}
	}
	if err := r.startProbes(work.probes, len(work.requests)); err != nil {
		for _, generator := range r.generators {
			generator.Stop(ctx)
		}
		return nil, err
	}
	r.flushing.Go(r.flushUntilStopped)
	return r, nil
}

// startProbes numbers the probes' samples from the first index that the streams leave free.
func (r *Running) startProbes(all []probes.Probe, firstIndex int) error {
	if len(all) == 0 {
		return nil
	}
	var streams []traffic.Stream
	for _, probe := range all {
		streams = append(streams, probe.Stream())
	}
	take := func(sample *results.Sample, _ traffic.Socket) {
		sample.Stream += firstIndex
		r.take(sample, Socket{})
	}
	load, err := traffic.Begin(streams, traffic.Options{Start: r.recording.Start(), Sink: take})
	if err != nil {
		return err
	}
	r.generators = append(r.generators, load)
	return nil
}

func (r *Running) take(sample *results.Sample, socket Socket) {
	r.blocks.excuse(sample)
	r.recording.Count(sample)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.progress.Add(sample.Class, 1)
	if sample.Failed() {
		r.progress.LastFailure = sample.Done()
	}
	if sample.Latency > r.stallOver {
		r.progress.Stalls++
	}
	if !r.tryRecord(sample, socket) {
		r.unrouted = append(r.unrouted, unroutedSample{*sample, socket})
	}
}

// tryRecord writes a sample, unless its route may still arrive.
func (r *Running) tryRecord(sample *results.Sample, socket Socket) bool {
	if r.routes != nil && socket.Port != 0 {
		backend, known := r.routes.backend(socket, sample.Done())
		if !known && r.recording.Now() < socket.Dialed+routeWait {
			return false
		}
		sample.Backend = backend
	}
	r.recording.Sample(sample)
	return true
}

func (r *Running) flush() (left int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.unrouted = slices.DeleteFunc(r.unrouted, func(s unroutedSample) bool { return r.tryRecord(&s.Sample, s.socket) })
	return len(r.unrouted)
}

func (r *Running) flushUntilStopped() {
	ticker := time.NewTicker(time.Second / flushesPerSecond)
	defer ticker.Stop()
	for ticks := 1; ; ticks++ {
		<-ticker.C
		select {
		case <-r.stopped:
			if r.flush() == 0 {
				return
			}
		default:
			r.flush()
		}
		if ticks%flushesPerSecond == 0 {
			p := r.Progress()
			r.recording.Status(fmt.Sprintf("%d ok, %d transport, %d platform, %d unattributed, %d unsent",
				p.OK, p.Transport, p.Platform, p.Unattributed, p.Unsent))
		}
	}
}

// Progress returns the live counts.
func (r *Running) Progress() Progress {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.progress
}

// Pending reports whether a request or a probe that was due before a time has yet to end.
func (r *Running) Pending(dueBefore time.Duration) bool {
	return slices.ContainsFunc(r.generators, func(g Generator) bool { return g.Pending(dueBefore) })
}

// stop ends the schedule, and returns when every request has been recorded.
func (r *Running) stop(ctx context.Context) {
	ended := r.recording.Now()
	graceful, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer abandon()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(graceOnInterrupt, abandon) })()
	scheduled := make([][]int64, len(r.generators))
	var stopping sync.WaitGroup
	for i, generator := range r.generators {
		stopping.Go(func() { scheduled[i] = generator.Stop(graceful) })
	}
	stopping.Wait()
	close(r.stopped)
	r.flushing.Wait()
	r.recording.Event(results.Event{At: ended, LoadEnd: &results.LoadEnd{Scheduled: slices.Concat(scheduled...)}})
}
