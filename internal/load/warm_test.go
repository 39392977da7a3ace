package load

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/midflight-dev/midflight/internal/plan"
	"github.com/midflight-dev/midflight/internal/recording"
	"github.com/midflight-dev/midflight/internal/redact"
	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/scenarios"
	"github.com/midflight-dev/midflight/traffic"
)

// coldPlatform takes a second to expose a Service, as kube-proxy may, and another to start what a first request names.
type coldPlatform struct {
	host
	mu              sync.Mutex
	exposed, closed int
	// coldStarts counts the requests that met a URL before it was warm, and served the others by stream.
	coldStarts, served map[string]int
	warm               map[string]bool
}

func (p *coldPlatform) Open(_ context.Context, port ServicePort) (Endpoint, error) {
	time.Sleep(time.Second)
	if port.Service == "absent" {
		return Endpoint{}, errors.New("there is no such Service")
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.exposed++
	return Endpoint{Address: port.Service + ":80", StandIn: p}, nil
}

func (*coldPlatform) Err() error { return nil }

func (p *coldPlatform) Close() error {
	p.closed++
	return nil
}

func (p *coldPlatform) Try(_ context.Context, stream traffic.Stream) results.Sample {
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

// driverOn returns a driver with a stream for each of the Services.
func driverOn(t *testing.T, services ...string) (*Driver, *coldPlatform) {
	rec, err := recording.Begin(results.Run{}, &redact.Secrets{}, recording.Options{Out: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { rec.Close() })
	platform := &coldPlatform{coldStarts: map[string]int{}, served: map[string]int{}, warm: map[string]bool{}}
	p := &plan.Plan{Leg: &scenarios.Leg{Timing: scenarios.Timing{Timeout: time.Minute}}}
	for i, service := range services {
		p.Streams = append(p.Streams, plan.Stream{
			Stream:  scenarios.Stream{Target: scenarios.Target{Service: service, Port: "80", Path: "/"}},
			Request: traffic.Stream{Name: fmt.Sprint("s", i), URL: service + ":80/"},
		})
	}
	return &Driver{Plan: p, Recording: rec, access: platform}, platform
}

func TestAHundredStreamsWarmTogetherAndStartEachTargetOnce(t *testing.T) {
	for _, targets := range []int{1, 50, 100} {
		synctest.Test(t, func(t *testing.T) {
			services := make([]string, 100)
			for i := range services {
				services[i] = fmt.Sprint("web-", i%targets)
			}
			r, platform := driverOn(t, services...)
			began := time.Now()
			if err := r.warmStreams(t.Context()); err != nil {
				t.Fatal(err)
			}
			if took := time.Since(began); took > 10*time.Second || platform.exposed != targets {
				t.Errorf("%d targets took %s and %d entries", targets, took, platform.exposed)
			}
			for _, stream := range r.requests {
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
		r, platform := driverOn(t, "web", "absent", "api")
		err := r.warmStreams(t.Context())
		err = errors.Join(err, r.Recording.CleanUp(t.Context()))
		if !strings.Contains(fmt.Sprint(err), "no such Service") || platform.closed != 2 {
			t.Errorf("got %v, with %d of %d endpoints closed", err, platform.closed, platform.exposed)
		}
	})
}
