package probes

import (
	"context"
	"fmt"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/midflight-dev/midflight/internal/kube/apply"
	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/scenarios"
	"github.com/midflight-dev/midflight/traffic"
)

const retryEvery = 250 * time.Millisecond

// ColdWork creates objects, and times how long it is until a request for them is served.
type ColdWork struct {
	*Objects
	Way
	// Request's timeout is that of the whole attempt.
	Request traffic.Stream
}

// Attempt keeps trying, as a user who waits for the work would. It fails with the last answer that it got.
func (c ColdWork) Attempt(ctx context.Context, id string) results.Sample {
	defer c.tidy(ctx, id)
	began := time.Now()
	timed, cancel := context.WithTimeout(ctx, c.Request.Timeout)
	defer cancel()
	sample := c.untilServed(timed, id)
	sample.Latency = time.Since(began)
	return sample
}

func (c ColdWork) untilServed(ctx context.Context, id string) results.Sample {
	for i := range c.manifests {
		if err := c.createWithRetries(ctx, i, id); err != nil {
			return classify("create", id, err)
		}
	}
	last := results.Sample{Class: results.Transport, Failure: results.Failure{
		Kind: results.Timeout, Stage: results.Awaiting, RequestID: id,
		Detail: fmt.Sprintf("no answer within %s", c.Request.Timeout),
	}}
	for {
		sample := c.Send(ctx, requestFor(c.Request, id))
		if sample.Class == results.OK || ctx.Err() == nil {
			last = sample
		}
		if sample.Class == results.OK || sample.Failure.Kind == results.AgentLost || !waitToRetry(ctx) {
			return last
		}
	}
}

func (c ColdWork) createWithRetries(ctx context.Context, i int, id string) error {
	for {
		_, err := c.create(ctx, i, id)
		// A try that seemed to fail may have gone through.
		if err == nil || apierrors.IsAlreadyExists(err) {
			return nil
		}
		if apply.Refused(err) || !waitToRetry(ctx) {
			return err
		}
	}
}

// waitToRetry returns false if ctx ends first.
func waitToRetry(ctx context.Context) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(retryEvery):
		return true
	}
}

func requestFor(request traffic.Stream, id string) traffic.Stream {
	vars, header := withID(id), http.Header{}
	for name := range request.Header {
		header.Set(name, scenarios.Expand(request.Header.Get(name), vars))
	}
	request.URL, request.Header = scenarios.Expand(request.URL, vars), header
	request.Body = []byte(scenarios.Expand(string(request.Body), vars))
	return request
}
