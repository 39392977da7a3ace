package traffic

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/midflight-dev/midflight/results"
)

// flow is a stream under way. It accounts for each scheduled request, whether that is sent or is a probe's work.
type flow struct {
	index    int
	schedule *schedule
	freezes  *freezeDetector
	sink     Sink

	// Exactly one of these is set.
	client *client
	work   Work
	// journey chooses the client's requests, if the stream has one.
	journey *journey

	maxInFlight int64
	inFlight    atomic.Int64
}

// newFlow returns a flow that lacks its schedule, its freeze detector and its sink.
func newFlow(stream Stream, options Options) (*flow, error) {
	f := &flow{work: stream.Work, maxInFlight: int64(stream.inFlightCap())}
	var err error
	if stream.Command != nil {
		f.work, err = stream.commandWork()
	} else if f.work == nil {
		f.client, err = newClient(stream, options.Start, options.TracePorts)
	}
	if err == nil && f.client != nil && len(stream.Journey) > 0 {
		f.journey, err = newJourney(stream, f.client)
	}
	return f, stream.named(err)
}

// run returns when every scheduled request has reached the sink. Those in flight are abandoned if ctx ends.
func (f *flow) run(ctx context.Context) {
	defer f.schedule.backlog.close()
	switch {
	case f.work != nil:
		f.runEach(ctx, f.doWork)
	case f.journey != nil:
		defer f.client.close()
		f.runEach(ctx, f.takeStep)
	default:
		f.runAttack(ctx)
	}
}

// admit fills in a request's place in the schedule. It then counts the request as in flight, or marks it unsent.
func (f *flow) admit(ctx context.Context, hit uint64, sample *results.Sample) bool {
	sample.Stream, sample.Seq = f.index, f.schedule.share.Seq(hit)
	sample.Due = f.schedule.due(sample.Seq)
	sample.Lag = f.schedule.now() - sample.Due
	sample.Latency = sample.Lag
	switch {
	case ctx.Err() != nil:
		markUnsent(sample, results.Abandoned, abandonedDetail)
	case f.schedule.share.Of > 0 && sample.Lag > mostShareLag:
		markUnsent(sample, results.TooLate, "the generator was over a second behind its schedule")
	case f.inFlight.Add(1) > f.maxInFlight:
		f.inFlight.Add(-1)
		markUnsent(sample, results.OverCap, "too many requests were in flight")
	}
	return sample.Class != results.Unsent
}

// finish hands over the sample of a request that ended at an offset.
func (f *flow) finish(sample *results.Sample, socket Socket, ended time.Duration) {
	seq := sample.Seq
	if f.freezes != nil && sample.Class != results.Unsent {
		f.freezes.exclude(sample, ended)
	}
	f.sink(sample, socket)
	f.schedule.finish(seq)
}

// runEach follows the schedule without vegeta's attacker, which makes only requests that are known beforehand.
func (f *flow) runEach(ctx context.Context, do func(context.Context, *results.Sample) Socket) {
	var working sync.WaitGroup
	defer working.Wait()
	for hit := uint64(0); ; hit++ {
		wait, stop := f.schedule.Pace(0, hit)
		if stop {
			return
		}
		time.Sleep(wait)
		working.Go(func() {
			var sample results.Sample
			var socket Socket
			if f.admit(ctx, hit, &sample) {
				socket = do(ctx, &sample)
				f.inFlight.Add(-1)
			}
			f.finish(&sample, socket, sample.Done())
		})
	}
}

func (f *flow) takeStep(ctx context.Context, sample *results.Sample) Socket {
	socket := f.journey.takeStep(ctx, sample)
	sample.Conn = f.schedule.share.conn(sample.Conn)
	return socket
}

func (f *flow) doWork(ctx context.Context, sample *results.Sample) Socket {
	outcome := f.work(ctx, sample.Seq)
	sample.Class, sample.Status, sample.Failure = outcome.Class, outcome.Status, outcome.Failure
	sample.Identity, sample.Latency = outcome.Identity, f.schedule.now()-sample.Due
	if outcome.Latency > 0 {
		sample.Latency = sample.Lag + outcome.Latency
	}
	if ctx.Err() != nil && sample.Class != results.OK {
		markUnsent(sample, results.Abandoned, abandonedDetail)
	}
	return Socket{}
}
