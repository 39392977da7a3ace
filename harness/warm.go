package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/midflight-dev/midflight/clusters"
	"github.com/midflight-dev/midflight/internal/load/agent"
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
	if err := r.warmStreams(ctx); err != nil {
		return err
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

// warmStreams warms the targets together, since nearly all that each one takes is waiting.
func (r *runner) warmStreams(ctx context.Context) error {
	targets := make([]scenarios.Target, len(r.streams))
	for i := range r.streams {
		targets[i] = r.leg.Streams[i].Target
	}
	if err := r.expose(ctx, targets...); err != nil {
		return err
	}
	byTarget := map[scenarios.Target][]agent.Stream{}
	for i, target := range targets {
		r.streams[i].Address = r.entries[r.entryKey(target)].Address
		byTarget[target] = append(byTarget[target], r.streams[i])
	}
	warming, ctx := errgroup.WithContext(ctx)
	for _, streams := range byTarget {
		warming.Go(func() error { return r.warmTarget(ctx, streams[0], streams[1:]) })
	}
	return warming.Wait()
}

// warmTarget lets one stream go first, because a platform may start a pod for each request that meets a cold one.
func (r *runner) warmTarget(ctx context.Context, first agent.Stream, others []agent.Stream) error {
	if err := r.warmStream(ctx, first); err != nil {
		return err
	}
	warming, ctx := errgroup.WithContext(ctx)
	for i, stream := range others {
		warming.Go(func() error {
			// They are spread out as the load's streams are, so that the target meets no burst.
			if err := sleep(ctx, probeEvery*time.Duration(i)/time.Duration(len(others))); err != nil {
				return err
			}
			return r.warmStream(ctx, stream)
		})
	}
	return warming.Wait()
}

func (r *runner) warmStream(ctx context.Context, stream agent.Stream) error {
	if stream.Hold > probeEvery {
		stream.Hold, stream.Expect.Body = probeEvery, nil
	}
	return r.awaitServed(ctx, stream.Name, func() results.Sample { return r.origin.try(ctx, stream) })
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
