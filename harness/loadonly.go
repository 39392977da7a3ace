package harness

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/midflight-dev/midflight/internal/load/agent"
	"github.com/midflight-dev/midflight/internal/redact"
	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/scenarios"
)

// LoadOnly is one stream at a URL, with no cluster and so no baseline.
type LoadOnly struct {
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

// Run sends the load and judges it. Of the options it uses Out, MetricsAddress, Progress and Status.
func (l LoadOnly) Run(ctx context.Context, options Options) (outcome *Outcome, err error) {
	address, err := url.Parse(l.URL)
	if err != nil || address.Host == "" {
		return nil, errors.New("the URL must be like http://host:port/path")
	}
	secrets := &redact.Secrets{}
	secrets.AddNames(address.Hostname())
	stream, err := buildStream(l.Stream, l.URL, l.Attribution)
	learnRequest(secrets, stream)
	if err != nil {
		return nil, secrets.Error(err)
	}
	if l.While == nil && l.Stream.Rate*l.For.Seconds() < 1 {
		return nil, fmt.Errorf("%v requests a second for %s is no request at all", l.Stream.Rate, l.For)
	}
	if l.Stream.Budget == nil {
		l.Stream.Budget = &scenarios.Budget{StallOver: scenarios.DefaultStallOver}
	}
	described := describeStream(l.Stream)
	described.Target = (&url.URL{Scheme: address.Scheme, Host: address.Host, Path: address.Path}).String()
	run := results.Run{ID: strings.ToLower(rand.Text()[:6]), Scenario: "load", LoadOnly: true, Streams: []results.Stream{described}}
	if l.While != nil {
		run.Rules.MinExposed = fewestAroundCommand
	}
	session, err := beginSession(run, secrets, options)
	if err != nil {
		return nil, err
	}
	defer func() { outcome, err = session.finish(ctx) }()
	if err := l.hold(ctx, session, stream); err != nil || ctx.Err() != nil {
		session.problem(interruption(ctx, err))
	}
	return outcome, err
}

func (l LoadOnly) hold(ctx context.Context, session *session, stream agent.Stream) error {
	session.phase(results.Phase{Name: results.PhaseLoad})
	from := &host{length: l.For}
	load, err := session.startLoad(ctx, from, []agent.Stream{stream}, nil, nil)
	if err != nil {
		return err
	}
	defer load.stop(ctx)
	if l.While == nil {
		for session.recorder.Err() == nil {
			select {
			case <-from.load.Done():
				return nil
			case <-ctx.Done():
				return nil
			case <-time.After(time.Second):
			}
		}
		return session.recorder.Err()
	}
	began := time.Now()
	if err := l.While(ctx); err != nil {
		return fmt.Errorf("the command failed: %w", err)
	}
	if l.For > 0 && time.Since(began) > l.For {
		return fmt.Errorf("the load ended after %s, before the command did", l.For)
	}
	return nil
}
