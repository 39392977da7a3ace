package harness

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/midflight-dev/midflight/clusters"
	"github.com/midflight-dev/midflight/internal/load/agent"
	"github.com/midflight-dev/midflight/internal/redact"
	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/scenarios"
	"github.com/midflight-dev/midflight/traffic"
)

// coldPlatform takes a second to expose a Service, as kube-proxy may, and another to start what a first request names.
type coldPlatform struct {
	host
	mu      sync.Mutex
	exposed int
	// coldStarts counts the requests that met a URL before it was warm, and served the others by stream.
	coldStarts, served map[string]int
	warm               map[string]bool
}

func (p *coldPlatform) expose(_ context.Context, _ *clusters.Cluster, _, service, _ string) (*clusters.Entry, error) {
	time.Sleep(time.Second)
	if service == "absent" {
		return nil, errors.New("there is no such Service")
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.exposed++
	return &clusters.Entry{Address: service + ":80"}, nil
}

func (p *coldPlatform) try(_ context.Context, stream agent.Stream) results.Sample {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !strings.HasPrefix(stream.URL, stream.Address) {
		return results.Sample{Class: results.Transport, Failure: results.Failure{Detail: "refused"}}
	}
	if !p.warm[stream.URL] {
		p.coldStarts[stream.URL]++
		p.mu.Unlock()
		time.Sleep(time.Second)
		p.mu.Lock()
		p.warm[stream.URL] = true
	}
	p.served[stream.Name]++
	return results.Sample{Class: results.OK}
}

// runnerOn returns a runner with a stream for each of the Services.
func runnerOn(t *testing.T, services ...string) (*runner, *coldPlatform) {
	recorder, err := results.Create(t.TempDir(), results.Run{}, &redact.Secrets{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { recorder.Close() })
	platform := &coldPlatform{coldStarts: map[string]int{}, served: map[string]int{}, warm: map[string]bool{}}
	job := &Job{leg: &scenarios.Leg{Timing: scenarios.Timing{Timeout: time.Minute}}, plan: &scenarios.Plan{}}
	for i, service := range services {
		target := scenarios.Target{Service: service, Port: "80", Path: "/"}
		job.leg.Streams = append(job.leg.Streams, scenarios.Stream{Target: target})
		stream := traffic.Stream{Name: fmt.Sprint("s", i), URL: service + ":80/"}
		job.streams = append(job.streams, agent.Stream{Stream: stream})
	}
	r := &runner{Job: job, session: &session{recorder: recorder}, origin: platform}
	r.entries = map[[3]string]*clusters.Entry{}
	return r, platform
}

func TestAHundredStreamsWarmTogetherAndStartEachTargetOnce(t *testing.T) {
	for _, targets := range []int{1, 50, 100} {
		synctest.Test(t, func(t *testing.T) {
			services := make([]string, 100)
			for i := range services {
				services[i] = fmt.Sprint("web-", i%targets)
			}
			r, platform := runnerOn(t, services...)
			began := time.Now()
			if err := r.warmStreams(t.Context()); err != nil {
				t.Fatal(err)
			}
			if took := time.Since(began); took > 10*time.Second || platform.exposed != targets {
				t.Errorf("%d targets took %s and %d entries", targets, took, platform.exposed)
			}
			for _, stream := range r.streams {
				if platform.served[stream.Name] != servedInARow || platform.coldStarts[stream.URL] != 1 {
					t.Fatalf("%s was served %d times, after %d cold starts",
						stream.Name, platform.served[stream.Name], platform.coldStarts[stream.URL])
				}
			}
		})
	}
}

func TestEveryEntryIsCleanedUpWhenAnotherFailsToOpen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, platform := runnerOn(t, "web", "absent", "api")
		err := r.warmStreams(t.Context())
		if !strings.Contains(fmt.Sprint(err), "no such Service") || len(r.undo) != platform.exposed {
			t.Errorf("got %v, with %d clean-ups for %d entries", err, len(r.undo), platform.exposed)
		}
	})
}
