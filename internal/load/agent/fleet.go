package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/traffic"
)

const (
	// deadAfter is how long a link may carry nothing before another is made.
	deadAfter = 5 * time.Second
	// lead is how long the order to begin has to arrive, beyond the slowest agent's round trips.
	lead = 200 * time.Millisecond
	// closeTimeout is how long agents get to hand over what they have, once the run is interrupted.
	closeTimeout = time.Second
	pollEvery    = 10 * time.Millisecond
	// largestPart keeps the streams from holding up a link's pings for so long that it is taken for dead.
	largestPart = 256 << 10
)

// Pod is where one agent runs.
type Pod interface {
	// About gives the pod's name, node and image.
	About() results.Agent
	// Connect opens a link that lasts no longer than ctx. A failure to do so shows in the first read.
	Connect(ctx context.Context) io.ReadWriteCloser
	// Fate says why the agent has ended, if it has. An error means that the API server did not say.
	Fate(ctx context.Context) (ended string, err error)
}

// Config is what a fleet needs of the run.
type Config struct {
	// Start is the run's offset 0.
	Start time.Time
	// Patience is how long each end goes on without hearing the other.
	Patience time.Duration
	Record   func(results.Agent)
	// Learn, if set, stands for that of each stream, which cannot cross a link.
	Learn func(secret string)
}

// Sink is a traffic.Sink that is also told whose request it was.
type Sink func(agent int, sample *results.Sample, socket traffic.Socket)

// Fleet is a run's agents.
type Fleet struct {
	Config
	members []*member
	calls   atomic.Uint64
	turn    atomic.Uint64
	life    context.Context
	end     context.CancelFunc
	running sync.WaitGroup

	streams   []traffic.Stream
	timetable traffic.Timetable
	// stoppedAt is the offset of Stop, or 0 before it.
	stoppedAt atomic.Int64

	sinkMu sync.Mutex
	sink   Sink
}

// Gather returns once every agent has answered and had its clock measured.
func Gather(ctx context.Context, pods []Pod, config Config) (*Fleet, error) {
	f := &Fleet{Config: config}
	f.life, f.end = context.WithCancel(context.WithoutCancel(ctx))
	for i, pod := range pods {
		m := &member{
			fleet: f, pod: pod, about: pod.About(), heard: f.now(),
			nudge: make(chan struct{}, 1), calls: map[uint64]chan *answer{},
		}
		m.about.Index, f.members = i, append(f.members, m)
	}
	for _, m := range f.members {
		f.running.Go(func() { m.keepInTouch(f.life) })
		f.running.Go(func() { m.watch(f.life) })
	}
	var err error
	if !f.await(ctx, func(m *member) bool { return m.clock.readings >= firstReadings || m.gone != "" }) {
		err = context.Cause(ctx)
	}
	f.each(func(m *member) {
		if m.gone != "" && err == nil {
			err = fmt.Errorf("%s (pod %s): %s", m.name(), m.about.Pod, m.gone)
		}
	})
	if err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

// ServiceDomain is what follows NAME.NAMESPACE in the DNS name of a Service, as the agents' pods have it.
func (f *Fleet) ServiceDomain() (domain string) {
	f.each(func(m *member) { domain = m.domain })
	return domain
}

func (f *Fleet) now() time.Duration { return time.Since(f.Start) }

// each visits the members with their locks held.
func (f *Fleet) each(visit func(*member)) {
	for _, m := range f.members {
		m.mu.Lock()
		visit(m)
		m.mu.Unlock()
	}
}

// await reports whether every member met a condition before ctx ended.
func (f *Fleet) await(ctx context.Context, isMet func(*member) bool) bool {
	for {
		all := true
		f.each(func(m *member) { all = all && isMet(m) })
		if all {
			return true
		}
		if !pause(ctx, pollEvery) {
			return false
		}
	}
}

// Begin splits the streams among the agents, and returns as their schedule opens. It may be called once.
func (f *Fleet) Begin(ctx context.Context, streams []traffic.Stream, tracePorts bool, sink Sink) error {
	if err := f.prepare(ctx, streams); err != nil {
		return err
	}
	f.sink, f.streams = sink, streams
	var slowest time.Duration
	f.each(func(m *member) { slowest = max(slowest, m.clock.err) })
	opens := f.now() + lead + 4*slowest
	f.timetable = traffic.NewTimetable(f.streams, opens)
	f.each(func(m *member) {
		m.clock.fixed, m.arrivals = true, make([]arrivals, len(streams))
		m.wanted.Begin = &begin{
			Zero: m.clock.ahead, TracePorts: tracePorts,
			Share: traffic.Share{Index: m.about.Index, Of: len(f.members), Opens: opens},
		}
		m.hurry()
		m.record()
	})
	f.running.Go(f.writeOffLostAgents)
	pause(ctx, opens-f.now())
	return nil
}

// prepare gives every agent the streams, from one copy.
func (f *Fleet) prepare(ctx context.Context, streams []traffic.Stream) error {
	if len(streams) == 0 {
		return errors.New("a load needs at least one stream")
	}
	var footprint traffic.Footprint
	for _, stream := range streams {
		if err := footprint.Add(stream); err != nil {
			return err
		}
	}
	encoded, err := json.Marshal(streams)
	if err != nil {
		return fmt.Errorf("encoding the streams: %w", err)
	}
	preparing, ctx := errgroup.WithContext(ctx)
	for _, m := range f.members {
		preparing.Go(func() error {
			for part := range slices.Chunk(encoded, largestPart) {
				if _, err := m.ask(ctx, call{Part: part}); err != nil {
					return err
				}
			}
			_, err := m.ask(ctx, call{Last: true})
			return err
		})
	}
	return preparing.Wait()
}

// writeOffLostAgents keeps the ledger whole, request by request, so that nothing waits for an agent that is gone.
func (f *Fleet) writeOffLostAgents() {
	for pause(f.life, pollEvery) {
		now, stoppedAt := f.now(), time.Duration(f.stoppedAt.Load())
		f.each(func(m *member) {
			if m.gone == "" || m.scheduled != nil {
				return
			}
			m.writeOff(cmp.Or(stoppedAt, now))
			if stoppedAt > 0 {
				for _, arrived := range m.arrivals {
					m.scheduled = append(m.scheduled, int64(arrived.next))
				}
			}
		})
	}
}

func (f *Fleet) learn(secrets []string) {
	for _, secret := range secrets {
		if f.Learn != nil {
			f.Learn(secret)
		}
	}
}

func (f *Fleet) deliver(agent int, sample *results.Sample, socket traffic.Socket) {
	f.sinkMu.Lock()
	defer f.sinkMu.Unlock()
	f.sink(agent, sample, socket)
}

// Pending reports whether any request due before the offset has yet to be handed to the sink.
func (f *Fleet) Pending(dueBefore time.Duration) (pending bool) {
	f.each(func(m *member) {
		for stream := range m.arrivals {
			pending = pending || (m.scheduled == nil && m.due(stream) < dueBefore)
		}
	})
	return pending
}

// Stop ends the schedule, and waits until every request is accounted for. It returns how many each stream had.
// If ctx ends first, those that remain are unsent.
func (f *Fleet) Stop(ctx context.Context) []int64 {
	f.stoppedAt.CompareAndSwap(0, int64(f.now()))
	finished := func(m *member) bool { return m.scheduled != nil }
	f.tell(func(p *ping) { p.Stop = true })
	if !f.await(ctx, finished) {
		f.tell(func(p *ping) { p.Abandon = true })
		brief, cancel := context.WithTimeout(f.life, closeTimeout)
		defer cancel()
		f.await(brief, finished)
		f.each(func(m *member) { m.lose("the run was interrupted before it had handed over its samples") })
		f.await(f.life, finished)
	}
	scheduled := make([]int64, len(f.streams))
	f.each(func(m *member) {
		for stream, count := range m.scheduled {
			scheduled[stream] += count
		}
	})
	return scheduled
}

func (f *Fleet) tell(change func(*ping)) {
	f.each(func(m *member) {
		change(&m.wanted)
		m.hurry()
	})
}

// Next returns the agents in turn, passing over those that are out of touch if any is not.
func (f *Fleet) Next() int {
	var present []int
	f.each(func(m *member) {
		if m.link != nil && m.gone == "" {
			present = append(present, m.about.Index)
		}
	})
	if len(present) == 0 {
		return 0
	}
	return present[f.turn.Add(1)%uint64(len(present))]
}

// Probe is traffic.Probe, by one agent. The sample is unsent if that agent does not say what became of it.
func (f *Fleet) Probe(ctx context.Context, agent int, stream traffic.Stream) results.Sample {
	var samples results.Batch
	stream = stream.First()
	reply, err := f.members[agent].ask(ctx, call{Probe: &stream})
	if err == nil {
		f.learn(reply.Secrets)
		err = samples.UnmarshalBinary(reply.Sample)
	}
	if err == nil && len(samples) == 1 {
		return samples[0]
	}
	failure := results.Failure{Kind: results.AgentLost, Detail: fmt.Sprint(err)}
	if ctx.Err() != nil {
		failure.Kind = results.Abandoned
	}
	return results.Sample{Class: results.Unsent, Failure: failure}
}

// Close tells the agents to quit. One that does not hear it stops once its patience is over.
func (f *Fleet) Close() {
	f.tell(func(p *ping) { p.Quit = true })
	brief, cancel := context.WithTimeout(f.life, closeTimeout)
	defer cancel()
	f.await(brief, func(m *member) bool { return m.link == nil })
	f.end()
	f.running.Wait()
}
