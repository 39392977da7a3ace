// Package probes does new work under the load: API writes, cold work and acknowledged writes.
// Each attempt becomes one sample, and is counted and classed as a request is.
package probes

import (
	"context"
	"fmt"
	"net"
	"time"

	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/traffic"
)

// Work is what a probe does.
type Work interface {
	// Attempt does it once, within the timeout. Of the sample it fills in the class, the status and the failure.
	Attempt(ctx context.Context, id string) results.Sample
}

// Way is how a probe's requests reach their target.
type Way struct {
	Send func(context.Context, traffic.Stream) results.Sample
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
}

// Direct is the way from this machine.
var Direct = Way{Send: traffic.Probe, Dial: (&net.Dialer{}).DialContext}

// mostInFlight bounds the objects and sockets that a stalled cluster can leave one probe holding.
const mostInFlight = 4096

// Probe is work on a schedule.
type Probe struct {
	Work
	// Prefix starts the ID of each attempt, and its number ends it.
	Prefix  string
	Name    string
	Pace    results.Pace
	Timeout time.Duration
}

// Stream returns the probe as the generator runs it.
func (p Probe) Stream() traffic.Stream {
	return traffic.Stream{
		Name: p.Name, Rate: p.Pace.Rate, Ramp: p.Pace.Ramp, Timeout: p.Timeout, MaxInFlight: mostInFlight,
		Work: func(ctx context.Context, seq uint64) results.Sample { return p.Attempt(ctx, fmt.Sprint(p.Prefix, seq)) },
	}
}
