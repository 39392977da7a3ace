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
	// For gives each stream exactly the whole requests that its pace fits in that time. With 0 it runs until Stop.
	For time.Duration
	// TracePorts chooses each client port before dialing, so that a failed dial has one too.
	TracePorts bool
	Sink       Sink
	Share      Share

	// freezeThreshold is set by tests whose counts must hold even if the machine stalls.
	freezeThreshold time.Duration
}

// Load is a set of streams under way.
type Load struct {
	flows    []*flow
	abandon  context.CancelFunc
	stopOnce sync.Once
	stopped  chan struct{}
	done     chan struct{}
}

// Begin starts the streams. If any is invalid, nothing is sent.
func Begin(streams []Stream, options Options) (*Load, error) {
	if err := validateLoad(streams, options); err != nil {
		return nil, err
	}
	if options.Start.IsZero() {
		options.Start = time.Now()
	}
	l := &Load{stopped: make(chan struct{}), done: make(chan struct{})}
	sink, sockets := oneAtATime(options.Sink), 0
	for i, stream := range streams {
		stream = options.Share.part(stream)
		f, err := newFlow(stream, options)
		if err != nil {
			return nil, err
		}
		f.index, f.sink = i, sink
		f.freezes = &freezeDetector{threshold: cmp.Or(options.freezeThreshold, freezeThreshold(stream.timeout()))}
		l.flows = append(l.flows, f)
		sockets += stream.inFlightCap() + stream.Connections
	}
	reserveSockets(sockets)
	l.start(streams, options)
	return l, nil
}

func validateLoad(streams []Stream, options Options) error {
	switch {
	case len(streams) == 0:
		return errors.New("a load needs at least one stream")
	case options.Sink == nil:
		return errors.New("a load needs a sink")
	case options.For < 0:
		return fmt.Errorf("the load's duration is %v; it must not be negative", options.For)
	case options.Share.Index < 0 || options.Share.Index >= max(1, options.Share.Of):
		return fmt.Errorf("there is no share %d of %d", options.Share.Index, options.Share.Of)
	}
	var footprint Footprint
	for _, stream := range streams {
		if err := cmp.Or(stream.validateLimits(), footprint.Add(stream)); err != nil {
			return stream.named(err)
		}
	}
	return nil
}

func oneAtATime(sink Sink) Sink {
	var mu sync.Mutex
	return func(sample *results.Sample, socket Socket) {
		mu.Lock()
		defer mu.Unlock()
		sink(sample, socket)
	}
}

func (l *Load) start(streams []Stream, options Options) {
	ctx, abandon := context.WithCancel(context.Background())
	l.abandon = abandon
	now := time.Since(options.Start)
	opens := max(now, 0)
	if options.Share.Of > 0 {
		opens = options.Share.Opens
	}
	timetable := NewTimetable(streams, opens)
	var running sync.WaitGroup
	for i, f := range l.flows {
		f.schedule, f.freezes.lastCheck = newSchedule(timetable, i, options), now
		go f.freezes.run(ctx, options.Start)
		running.Go(func() { f.run(ctx) })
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

// Probe sends one request on a fresh connection and classes it as a load would. The sample is due at 0.
// Of a journey it takes each step as one user, and returns the first that fails, or else the last.
// It is unsent and abandoned if ctx ends first, or if the stream is invalid; the detail says which.
func Probe(ctx context.Context, stream Stream) (sample results.Sample) {
	stream.Rate, stream.Ramp, stream.Connections, stream.Users = 1, results.Ramp{}, 0, 1
	options := Options{Start: time.Now(), For: time.Second}
	f, err := newFlow(stream.First(), options)
	err = cmp.Or(err, ctx.Err())
	if err != nil {
		markUnsent(&sample, results.Abandoned, err.Error())
		return sample
	}
	f.sink = func(ended *results.Sample, _ Socket) { sample = *ended }
	// The dialer would take the caller's deadline for its own, and report it as the target's timeout.
	detached, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, cancel)()
	var opens time.Duration
	for range max(1, len(stream.Journey)) {
		f.schedule = newSchedule(NewTimetable([]Stream{stream}, opens), 0, options)
		f.run(detached)
		sample.Due, opens = 0, time.Since(options.Start)
		if sample.Class != results.OK {
			break
		}
	}
	return sample
}
