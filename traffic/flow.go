package traffic

import (
	"context"
	"net/http"
	"sync/atomic"
	"time"

	vegeta "github.com/tsenart/vegeta/v12/lib"

	"github.com/midflight-dev/midflight/results"
)

// sinkBacklog is how many samples of a stream can wait for the sink, however many requests are in flight.
// Once the workers run out the schedule slips, and every later sample shows that as lag.
const sinkBacklog = 4096

// flow is a stream under way. vegeta runs its schedule and its workers, and calls it as the transport.
type flow struct {
	index    int
	ctx      context.Context // ends when requests in flight are to be abandoned
	schedule *schedule
	client   *client
	pulse    *pulse
	deliver  func(results.Sample, Socket)

	maxInFlight int64
	inFlight    atomic.Int64
}

// run returns when every scheduled request has reached the sink.
func (f *flow) run() {
	attacker := vegeta.NewAttacker(
		vegeta.Client(&http.Client{Transport: f}),
		vegeta.Workers(1),
		vegeta.MaxWorkers(uint64(f.maxInFlight)+sinkBacklog),
	)
	// vegeta's request is only a signal, so its target is blank and none of its headers reach the wire.
	blank := func(*vegeta.Target) error { return nil }
	for range attacker.Attack(blank, f.schedule, 0, "") { //nolint:revive // drained only: samples go to the sink
	}
	if f.schedule.overdue.close(); f.client.pool != nil {
		f.client.pool.close()
	}
}

// RoundTrip carries out the next request that is due. vegeta's Result has no room for what a sample holds,
// so the sample is delivered here and vegeta gets an empty response.
func (f *flow) RoundTrip(*http.Request) (*http.Response, error) {
	sample := results.Sample{Stream: f.index}
	sample.Seq, sample.Due, sample.Lag = f.schedule.takeUp()
	sample.Latency = sample.Lag
	var socket Socket
	switch {
	case f.ctx.Err() != nil:
		markUnsent(&sample, results.Abandoned, abandonedDetail)
	case f.schedule.share.Of > 0 && sample.Lag > latestShared:
		markUnsent(&sample, results.TooLate, "the generator was over a second behind its schedule")
	case !f.admit():
		markUnsent(&sample, results.OverCap, "too many requests were in flight")
	default:
		socket = f.client.send(f.ctx, &sample)
		f.inFlight.Add(-1)
		sample.Conn = f.schedule.share.conn(sample.Conn)
		f.pulse.discount(&sample, time.Since(f.pulse.start))
	}
	f.deliver(sample, socket)
	f.schedule.settle(sample.Seq)
	return &http.Response{StatusCode: http.StatusNoContent, Body: http.NoBody}, nil
}

func (f *flow) admit() bool {
	for {
		n := f.inFlight.Load()
		if n >= f.maxInFlight {
			return false
		}
		if f.inFlight.CompareAndSwap(n, n+1) {
			return true
		}
	}
}
