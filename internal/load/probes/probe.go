// Package probes does new work under the load: API writes, cold work and acknowledged writes.
// Each attempt becomes one sample, and is counted and classed as a request is.
package probes

import (
	"context"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/traffic"
)

// Work is what a probe does.
type Work interface {
	// Attempt does it once, within the timeout. Of the sample it fills in the class, the status and the failure.
	Attempt(ctx context.Context, id string) results.Sample
}

// Way is how a probe's requests reach their target.
type Way struct {
	Send func(context.Context, traffic.Stream) results.Sample
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
}

// Direct is the way from this machine.
var Direct = Way{Send: traffic.Probe, Dial: (&net.Dialer{}).DialContext}

// Probe is work on a schedule.
type Probe struct {
	Work
	// Prefix starts the ID of each attempt, and its number ends it.
	Prefix string
	Stream int // its index in the run
	Rate   float64
}

// ID names one attempt.
func (p Probe) ID(seq uint64) string { return fmt.Sprintf("%s%d", p.Prefix, seq) }

// mostInFlight bounds the objects and sockets that a stalled cluster can leave one probe holding.
const mostInFlight = 4096

// Runner is probes under way. Like the streams it is an open loop.
type Runner struct {
	start   time.Time
	sink    func(*results.Sample)
	abandon context.CancelFunc
	stopped chan struct{}
	running sync.WaitGroup

	mu        sync.Mutex
	scheduled []int64
	open      map[*results.Sample]struct{}
}

// Start begins the probes. The sink may be called from several goroutines at once.
func Start(probes []Probe, start time.Time, sink func(*results.Sample)) *Runner {
	ctx, abandon := context.WithCancel(context.Background())
	r := &Runner{start: start, sink: sink, abandon: abandon, stopped: make(chan struct{}), scheduled: make([]int64, len(probes)), open: map[*results.Sample]struct{}{}}
	first := time.Since(start)
	for i, probe := range probes {
		r.running.Go(func() {
			for seq := uint64(0); ; seq++ {
				due := (first + time.Duration(float64(seq)*float64(time.Second)/probe.Rate)).Truncate(time.Microsecond)
				select {
				case <-r.stopped:
					return
				case <-time.After(due - time.Since(start)):
					r.launch(ctx, i, probe, &results.Sample{Stream: probe.Stream, Seq: seq, Due: due, Lag: time.Since(start) - due})
				}
			}
		})
	}
	return r
}

func (r *Runner) launch(ctx context.Context, index int, probe Probe, sample *results.Sample) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.scheduled[index]++
	r.open[sample] = struct{}{}
	admitted := len(r.open) <= mostInFlight
	r.running.Go(func() {
		outcome := results.Sample{Class: results.Unsent, Failure: results.Failure{Kind: results.OverCap, Detail: "too many attempts were under way"}}
		if admitted {
			outcome = probe.Attempt(ctx, probe.ID(sample.Seq))
		}
		if ctx.Err() != nil && outcome.Class != results.OK {
			outcome = results.Sample{Class: results.Unsent, Failure: results.Failure{Kind: results.Abandoned, Detail: "the run was interrupted"}}
		}
		ended := *sample
		ended.Class, ended.Status, ended.Failure, ended.Identity = outcome.Class, outcome.Status, outcome.Failure, outcome.Identity
		// An attempt that tidies up after its result is in says how long it took itself.
		if ended.Latency = time.Since(r.start) - sample.Due; outcome.Latency > 0 {
			ended.Latency = sample.Lag + outcome.Latency
		}
		r.sink(&ended)
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.open, sample)
	})
}

// Pending reports whether an attempt that was due before the offset has yet to end.
func (r *Runner) Pending(dueBefore time.Duration) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	for sample := range r.open {
		if sample.Due < dueBefore {
			return true
		}
	}
	return false
}

// Stop ends the schedule, waits for the attempts under way, and returns how many each probe made.
// If ctx ends first, those that remain are abandoned.
func (r *Runner) Stop(ctx context.Context) []int64 {
	close(r.stopped)
	defer r.abandon()
	defer context.AfterFunc(ctx, r.abandon)()
	r.running.Wait()
	return r.scheduled
}
