package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/midflight-dev/midflight/clusters"
	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/scenarios"
	"github.com/midflight-dev/midflight/traffic"
)

const (
	// servedInARow is how many probes of each stream must succeed before the load starts.
	servedInARow = 2
	probeEvery   = 250 * time.Millisecond
)

// warm opens a way to each target, and waits until it serves. These probes are not part of the ledger.
func (r *runner) warm(ctx context.Context) error {
	if err := r.expose(ctx); err != nil {
		return err
	}
	for _, stream := range r.streams {
		if err := r.awaitServed(ctx, stream); err != nil {
			return err
		}
	}
	// A first request can make a platform start pods.
	return r.settle(ctx, scenarios.Step{}, 0)
}

func (r *runner) expose(ctx context.Context) error {
	opened := map[[2]string]*clusters.Entry{}
	for i, stream := range r.leg.Streams {
		service, target := r.record.Streams[i].Service, stream.Target
		entry := opened[[2]string{service, target.Port}]
		if entry == nil {
			var err error
			if entry, err = r.cluster.Expose(ctx, r.namespaceOr(target.Namespace), target.Service, target.Port); err != nil {
				return err
			}
			r.later(func(context.Context) error { return entry.Close() })
			opened[[2]string{service, target.Port}], r.entries = entry, append(r.entries, entry)
			access := &results.Access{Service: service, Address: entry.Address, Via: entry.Via, Traced: entry.Traceable && r.stopTrace != nil}
			if r.recorder.Event(results.Event{Access: access}); access.Traced {
				r.routes.watchPort(entry.NodePort)
			}
		}
		r.streams[i].Address = entry.Address
	}
	return nil
}

func (r *runner) awaitServed(ctx context.Context, stream traffic.Stream) error {
	deadline := time.Now().Add(min(r.leg.Timing.Timeout, max(r.leg.Timing.StuckAfter, 10*time.Second)))
	for served := 0; served < servedInARow; {
		// Spaced out, because a platform may start one more pod for each request that meets a cold one.
		if err := sleep(ctx, probeEvery); err != nil {
			return err
		}
		sample := traffic.Probe(ctx, stream)
		if served++; sample.Class == results.OK {
			continue
		}
		if served = 0; time.Now().After(deadline) {
			said := cmp.Or(r.secrets.Excerpt(sample.Failure.Detail), "(empty)")
			if sample.Class == results.Transport || sample.Class == results.Unsent {
				return fmt.Errorf("%s gets no response: %s", stream.Name, said)
			}
			return fmt.Errorf("%s gets the wrong %s: %d %s", stream.Name, sample.Failure.Kind, sample.Status, said)
		}
	}
	return nil
}

func (r *runner) beginLoad() (err error) {
	r.observer.KeepLogs()
	for _, stream := range r.record.Streams {
		r.rollout.behind(stream.Service) // learnt now, in case a Service is empty when a fault needs a victim
	}
	r.phase(results.Phase{Name: results.PhaseBaseline})
	r.load, err = r.startLoad(r.streams, r.routes, 0)
	return err
}

func (r *runner) drain(ctx context.Context) error {
	r.load.stop(ctx)
	var lost []error
	for _, entry := range r.entries {
		lost = append(lost, entry.Err())
	}
	return errors.Join(lost...)
}
