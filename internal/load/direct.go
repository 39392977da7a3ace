package load

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"time"

	"github.com/midflight-dev/midflight/internal/interrupt"
	"github.com/midflight-dev/midflight/internal/plan"
	"github.com/midflight-dev/midflight/internal/recording"
	"github.com/midflight-dev/midflight/internal/redact"
	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/scenarios"
	"github.com/midflight-dev/midflight/traffic"
)

// Direct is one stream at a URL, with no cluster and so no baseline.
type Direct struct {
	URL string
	// Stream gives the request, its rate and its budget. Its Target is not used.
	Stream      scenarios.Stream
	Attribution []scenarios.Rule
	// For is how long the load lasts. With While, it is a limit, and 0 means none.
	For time.Duration
	// While, if set, is run under the load, which ends when it does.
	While func(context.Context) error
}

// fewestAroundCommand keeps a command that returns at once from passing untested.
const fewestAroundCommand = 5

// Run sends the load and judges it.
func (d Direct) Run(ctx context.Context, options recording.Options) (*recording.Outcome, error) {
	address, err := url.Parse(d.URL)
	if err != nil || address.Host == "" {
		return nil, errors.New("the URL must be like http://host:port/path")
	}
	secrets := &redact.Secrets{}
	secrets.AddNames(address.Hostname())
	request, err := plan.BuildRequest(d.Stream, d.URL, d.Attribution)
	plan.LearnRequest(secrets, request)
	if err != nil {
		return nil, secrets.Error(err)
	}
	if pace := d.Stream.Rate.Pace(); d.While == nil && pace.Count(d.For) < 1 {
		return nil, fmt.Errorf("%v requests a second for %s is no request at all", pace.Rate, d.For)
	}
	rec, err := recording.Begin(d.describe(address), secrets, options)
	if err != nil {
		return nil, err
	}
	if err := d.send(ctx, rec, request); err != nil || ctx.Err() != nil {
		rec.Problem(interrupt.Blame(ctx, err))
	}
	return rec.Finish()
}

func (d Direct) describe(address *url.URL) results.Run {
	stream := plan.DescribeStream(d.Stream)
	stream.Target = (&url.URL{Scheme: address.Scheme, Host: address.Host, Path: address.Path}).String()
	run := results.Run{ID: plan.NewID(), Scenario: "load", LoadOnly: true, Streams: []results.Stream{stream}}
	if d.While != nil {
		run.Rules.MinExposed = fewestAroundCommand
	}
	return run
}

func (d Direct) send(ctx context.Context, rec *recording.Recording, request traffic.Stream) error {
	rec.Enter(results.Phase{Name: results.PhaseLoad})
	access := &host{length: d.For}
	running, err := start(ctx, rec, access, work{requests: []traffic.Stream{request}})
	if err != nil {
		return err
	}
	defer running.stop(ctx)
	if d.While != nil {
		return d.runCommand(ctx)
	}
	for rec.Err() == nil {
		select {
		case <-access.load.Done():
			return nil
		case <-ctx.Done():
			return nil
		case <-time.After(time.Second):
		}
	}
	return rec.Err()
}

func (d Direct) runCommand(ctx context.Context) error {
	began := time.Now()
	if err := d.While(ctx); err != nil {
		return fmt.Errorf("the command failed: %w", err)
	}
	if d.For > 0 && time.Since(began) > d.For {
		return fmt.Errorf("the load ended after %s, before the command did", d.For)
	}
	return nil
}
