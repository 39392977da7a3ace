package load

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/midflight-dev/midflight/internal/interrupt"
	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/scenarios"
	"github.com/midflight-dev/midflight/traffic"
)

const (
	// servedInARow is how many requests of each stream must succeed before the load starts.
	servedInARow = 2
	// tryEvery spaces those out, because a platform may start one more pod for each request that meets a cold one.
	tryEvery = 250 * time.Millisecond
	// leastPatience is how long a target gets to serve, however short timing.stuckAfter is.
	leastPatience = 10 * time.Second
)

var errNoResponse = errors.New("gets no response")

// warmStreams warms the targets together, since nearly all the time that each one takes is waiting.
func (d *Driver) warmStreams(ctx context.Context) (err error) {
	if d.ingress != nil {
		d.requests = d.routedRequests()
	} else {
		d.requests, err = d.directRequests(ctx)
	}
	if err != nil {
		return err
	}
	for i := range d.requests {
		d.requests[i].Learn = d.Recording.Secrets.AddIssued
	}
	byTarget := map[scenarios.Target][]traffic.Stream{}
	for i, stream := range d.Plan.Streams {
		byTarget[stream.Target] = append(byTarget[stream.Target], d.requests[i])
	}
	warming, ctx := errgroup.WithContext(ctx)
	for _, streams := range byTarget {
		warming.Go(func() error { return d.warmTarget(ctx, streams[0], streams[1:]) })
	}
	return warming.Wait()
}

// warmTarget lets one stream go first, so that only one request meets a cold platform.
func (d *Driver) warmTarget(ctx context.Context, first traffic.Stream, others []traffic.Stream) error {
	if err := d.warmStream(ctx, first); err != nil {
		return err
	}
	warming, ctx := errgroup.WithContext(ctx)
	for i, stream := range others {
		warming.Go(func() error {
			// They are spread out as the load's streams are, so that the target meets no burst.
			if err := interrupt.Sleep(ctx, tryEvery*time.Duration(i)/time.Duration(len(others))); err != nil {
				return err
			}
			return d.warmStream(ctx, stream)
		})
	}
	return warming.Wait()
}

func (d *Driver) warmStream(ctx context.Context, stream traffic.Stream) error {
	if stream.Hold > tryEvery {
		stream.Hold, stream.Expect.Body = tryEvery, nil
	}
	return d.awaitServed(ctx, stream.Name, func() results.Sample { return d.access.Try(ctx, stream) })
}

func (d *Driver) awaitServed(ctx context.Context, name string, try func() results.Sample) error {
	timing := d.Plan.Leg.Timing
	patience := min(timing.Timeout, max(timing.StuckAfter, leastPatience)) + d.Plan.Leg.Cluster.RouteLag
	deadline := time.Now().Add(patience)
	for successes := 0; successes < servedInARow; {
		if err := interrupt.Sleep(ctx, tryEvery); err != nil {
			return err
		}
		sample := try()
		if sample.Class == results.OK {
			successes++
			continue
		}
		successes = 0
		if time.Now().After(deadline) {
			return d.notServed(name, sample)
		}
	}
	return nil
}

func (d *Driver) notServed(name string, last results.Sample) error {
	// The detail may end inside a secret, which could not be seen once it is part of a longer message.
	detail := cmp.Or(d.Recording.Secrets.Excerpt(last.Failure.Detail), "(empty)")
	switch {
	case last.Failure.Kind == results.AgentLost:
		return fmt.Errorf("%w cannot send %s: %s", ErrAgents, name, detail)
	case last.Class == results.Transport, last.Class == results.Unsent:
		return fmt.Errorf("%s %w: %s", name, errNoResponse, detail)
	}
	return fmt.Errorf("%s gets the wrong %s: %d %s", name, last.Failure.Kind, last.Status, detail)
}
