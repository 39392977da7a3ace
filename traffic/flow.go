package traffic

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/midflight-dev/midflight/results"
)

// flow is a stream under way. It accounts for each scheduled request, whether that is HTTP or a probe's work.
type flow struct {
	index    int
	schedule *schedule
	freezes  *freezeDetector
	sink     Sink

	// Exactly one of these is set.
	client *client
	work   Work

	maxInFlight int64
	inFlight    atomic.Int64
}

// newFlow returns a flow that lacks its schedule, its freeze detector and its sink.
func newFlow(stream Stream, options Options) (*flow, error) {
	f := &flow{work: stream.Work, maxInFlight: int64(stream.inFlightCap())}
	if f.work != nil {
		return f, nil
	}
	var err error
	f.client, err = newClient(stream, options.Start, options.TracePorts)
	return f, stream.named(err)
}

// run returns when every scheduled request has reached the sink. Those in flight are abandoned if ctx ends.
func (f *flow) run(ctx context.Context) {
	defer f.schedule.backlog.close()
	if f.work != nil {
		f.runWork(ctx)
	} else {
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

// runWork follows the schedule without vegeta's attacker, which can only make HTTP requests.
func (f *flow) runWork(ctx context.Context) {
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
			if f.admit(ctx, hit, &sample) {
				f.doWork(ctx, &sample)
			}
			f.finish(&sample, Socket{}, sample.Done())
		})
	}
}

func (f *flow) doWork(ctx context.Context, sample *results.Sample) {
	defer f.inFlight.Add(-1)
	outcome := f.work(ctx, sample.Seq)
	sample.Class, sample.Status, sample.Failure = outcome.Class, outcome.Status, outcome.Failure
	sample.Identity, sample.Latency = outcome.Identity, f.schedule.now()-sample.Due
	if outcome.Latency > 0 {
		sample.Latency = sample.Lag + outcome.Latency
	}
	if ctx.Err() != nil && sample.Class != results.OK {
		markUnsent(sample, results.Abandoned, abandonedDetail)
	}
}
