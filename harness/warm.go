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
)

const (
	// servedInARow is how many requests of each stream must succeed before the load starts.
	servedInARow = 2
	probeEvery   = 250 * time.Millisecond
)

// warm opens a way to each target, and waits until it serves. These requests are not part of the ledger.
func (r *runner) warm(ctx context.Context) (err error) {
	if r.entries, r.origin = map[[3]string]*clusters.Entry{}, (&host{}); r.leg.Agents.Count > 0 {
		if r.origin, err = r.startAgents(ctx); err != nil {
			return err
		}
	}
	for i := range r.streams {
		stream := &r.streams[i]
		if stream.Address, err = r.reach(ctx, r.leg.Streams[i].Target); err != nil {
			return err
		}
		if err := r.awaitServed(ctx, stream.Name, func() results.Sample {
			brief := *stream
			if brief.Hold > probeEvery {
				brief.Hold, brief.Expect.Body = probeEvery, nil
			}
			return r.origin.try(ctx, brief)
		}); err != nil {
			return err
		}
	}
	if err := r.readyProbes(ctx); err != nil {
		return err
	}
	// A first request can make a platform start pods.
	if err := r.settle(ctx, scenarios.Step{}, 0); err != nil {
		return err
	}
	return r.inspectUnasked(ctx, 0)
}

// reach returns the address at which a target takes load, opening a way to it if there is none.
func (r *runner) reach(ctx context.Context, target scenarios.Target) (string, error) {
	key := [3]string{r.namespaceOr(target.Namespace), target.Service, target.Port}
	if entry := r.entries[key]; entry != nil {
		return entry.Address, nil
	}
	entry, err := r.origin.expose(ctx, r.cluster, key[0], key[1], key[2])
	if err != nil {
		return "", err
	}
	r.later(func(context.Context) error { return entry.Close() })
	r.entries[key] = entry
	access := &results.Access{Service: key[0] + "/" + key[1], Address: entry.Address, Via: entry.Via, Traced: entry.Traceable && r.stopTrace != nil}
	if r.recorder.Event(results.Event{Access: access}); access.Traced {
		r.routes.watch(entry)
	}
	return entry.Address, nil
}

func (r *runner) awaitServed(ctx context.Context, name string, try func() results.Sample) error {
	deadline := time.Now().Add(min(r.leg.Timing.Timeout, max(r.leg.Timing.StuckAfter, 10*time.Second)))
	for served := 0; served < servedInARow; {
		// Spaced out, because a platform may start one more pod for each request that meets a cold one.
		if err := sleep(ctx, probeEvery); err != nil {
			return err
		}
		sample := try()
		if served++; sample.Class == results.OK {
			continue
		}
		if served = 0; time.Now().After(deadline) {
			said := cmp.Or(r.secrets.Excerpt(sample.Failure.Detail), "(empty)")
			if sample.Failure.Kind == results.AgentLost {
				return fmt.Errorf("%w cannot send %s: %s", errAgents, name, said)
			}
			if sample.Class == results.Transport || sample.Class == results.Unsent {
				return fmt.Errorf("%s gets no response: %s", name, said)
			}
			return fmt.Errorf("%s gets the wrong %s: %d %s", name, sample.Failure.Kind, sample.Status, said)
		}
	}
	return nil
}

func (r *runner) beginLoad(ctx context.Context) (err error) {
	r.observer.KeepLogs()
	for _, stream := range r.record.Streams {
		r.rollout.behind(stream.Service) // learnt now, in case a Service is empty when a fault needs a victim
	}
	r.phase(results.Phase{Name: results.PhaseBaseline})
	r.load, err = r.startLoad(ctx, r.origin, r.streams, r.readied, r.routes)
	return err
}

func (r *runner) drain(ctx context.Context) error {
	r.load.stop(ctx)
	r.stopWatching() // what a cluster does once its load has gone is not judged
	var lost []error
	for _, entry := range r.entries {
		lost = append(lost, entry.Err())
	}
	return errors.Join(lost...)
}
