package traffic

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/midflight-dev/midflight/results"
)

// Sink receives each scheduled request once, when it ends. Calls are never concurrent.
// It must not keep the pointer, nor call Stop.
type Sink func(sample *results.Sample, socket Socket)

// Options are what a load's streams share.
type Options struct {
	// Start is offset 0, by default the present. The schedule opens at Begin, or at Start if that is later.
	Start time.Time
	// For gives each stream exactly floor(Rate*For) requests. With 0 the load runs until Stop.
	For time.Duration
	// TracePorts chooses each client port before dialing, so that a failed dial has one too.
	TracePorts bool
	Sink       Sink
	Share      Share
}

// Load is a set of streams under way.
type Load struct {
	flows    []*flow
	abandon  context.CancelFunc
	stopOnce sync.Once
	stopped  chan struct{}
	done     chan struct{}

	sinkMu sync.Mutex
	sink   Sink
	lent   results.Sample // what the sink's pointer refers to, which spares each request an allocation
}

// Begin starts the streams. If any is invalid, nothing is sent.
func Begin(streams []Stream, options Options) (*Load, error) {
	switch {
	case len(streams) == 0:
		return nil, errors.New("a load needs at least one stream")
	case options.Sink == nil:
		return nil, errors.New("a load needs a sink")
	case options.For < 0:
		return nil, fmt.Errorf("the load's duration is %v; it must not be negative", options.For)
	case options.Share.Index < 0 || options.Share.Index >= max(1, options.Share.Of):
		return nil, fmt.Errorf("there is no share %d of %d", options.Share.Index, options.Share.Of)
	}
	if options.Start.IsZero() {
		options.Start = time.Now()
	}
	l := &Load{sink: options.Sink, stopped: make(chan struct{}), done: make(chan struct{})}
	var footprint Footprint
	for _, stream := range streams {
		if err := cmp.Or(stream.validateLoad(), footprint.Add(stream)); err != nil {
			return nil, stream.named(err)
		}
	}
	var sockets int
	for i, stream := range streams {
		stream = options.Share.of(stream)
		c, err := newClient(stream, options.Start, options.TracePorts)
		if err != nil {
			return nil, err
		}
		l.flows = append(l.flows, &flow{index: i, client: c, deliver: l.deliver, maxInFlight: int64(stream.inFlightCap())})
		sockets += stream.inFlightCap() + stream.Connections
	}
	reserveSockets(sockets)

	ctx, abandon := context.WithCancel(context.Background())
	l.abandon = abandon
	opens := max(time.Since(options.Start), 0)
	if options.Share.Of > 0 {
		opens = options.Share.Opens
	}
	timetable := NewTimetable(streams, opens)
	var running sync.WaitGroup
	for i, f := range l.flows {
		f.ctx, f.pulse = ctx, newPulse(options.Start, f.client.timeout)
		go f.pulse.run(ctx)
		f.schedule = newSchedule(options.Start, timetable.first(i), streams[i].Rate, options.For, options.Share)
		running.Go(f.run)
	}
	go func() {
		running.Wait()
		select {
		case <-time.After(time.Until(options.Start.Add(opens).Add(options.For))):
		case <-l.stopped:
		}
		abandon()
		close(l.done)
	}()
	return l, nil
}

func (l *Load) deliver(sample results.Sample, socket Socket) {
	l.sinkMu.Lock()
	defer l.sinkMu.Unlock()
	l.lent = sample
	l.sink(&l.lent, socket)
}

// Pending reports whether any request due before the offset has yet to be handed to the sink.
func (l *Load) Pending(dueBefore time.Duration) bool {
	return slices.ContainsFunc(l.flows, func(f *flow) bool { return f.schedule.pending(dueBefore) })
}

// Stop ends the schedule, waits until every request already due has ended, and closes the connections.
// If ctx ends first, the requests that remain are recorded as unsent and abandoned.
// It returns how many requests each stream's pacer scheduled, and may be called again.
func (l *Load) Stop(ctx context.Context) []int64 {
	l.stopOnce.Do(func() {
		for _, f := range l.flows {
			f.schedule.stop()
		}
		close(l.stopped)
	})
	select {
	case <-l.done:
	case <-ctx.Done():
		l.abandon()
		<-l.done
	}
	scheduled := make([]int64, len(l.flows))
	for i, f := range l.flows {
		scheduled[i] = f.schedule.scheduled()
	}
	return scheduled
}

// Done is closed once Options.For has passed or Stop was called, and every request has reached the sink.
func (l *Load) Done() <-chan struct{} { return l.done }
