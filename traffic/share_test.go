package traffic

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/midflight-dev/midflight/results"
)

func TestAShareThatIsFarBehindDoesNotBurst(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer server.Close()
	var samples []results.Sample
	load, err := Begin([]Stream{{URL: server.URL, Rate: 100, Connections: 4}}, Options{
		Start: time.Now().Add(-5 * time.Second), For: 6 * time.Second, Share: Share{Index: 1, Of: 4},
		Sink: func(s *results.Sample, _ Socket) { samples = append(samples, *s) },
	})
	if err != nil {
		t.Fatal(err)
	}
	<-load.Done()
	ok := 0
	for _, s := range samples {
		if s.Seq%4 != 1 || s.Due != time.Duration(s.Seq)*10*time.Millisecond || (s.Due < 4*time.Second && s.Failure.Kind != results.TooLate) {
			t.Fatalf("it sent %+v", s)
		} else if s.Class == results.OK {
			ok++
		}
	}
	if len(samples) != 150 || ok == 0 {
		t.Errorf("it has %d samples, and %d are ok", len(samples), ok)
	}
}

func TestWhatARequestMetWhileTheGeneratorStoodStillIsNotTheTargets(t *testing.T) {
	const s = time.Second
	for name, c := range map[string]struct {
		kind             results.Kind
		sent, ended, lag time.Duration
		unsent           bool
	}{
		"a timeout":                 {kind: results.Timeout, sent: 9 * s, ended: 19 * s, unsent: true},
		"a reset, found on waking":  {kind: results.Reset, sent: 9 * s, ended: 12 * s, unsent: true},
		"a reset, long after":       {kind: results.Reset, sent: 9 * s, ended: 40 * s, lag: 2 * s},
		"a timeout, sent after":     {kind: results.Timeout, sent: 13 * s, ended: 23 * s},
		"a response that was slow":  {sent: 9 * s, ended: 17 * s, lag: 2 * s},
		"one that was only waiting": {sent: 10 * s, ended: 12 * s, lag: 2 * s},
	} {
		// It stands still from 10 s to 12 s.
		p := newPulse(time.Now(), 10*s)
		for beat := time.Duration(0); beat < c.ended; beat += beatEvery {
			if beat <= 10*s || beat >= 12*s {
				p.note(beat)
			}
		}
		sample := results.Sample{Class: results.OK, Due: c.sent, Latency: c.ended - c.sent, Failure: results.Failure{Kind: c.kind}}
		if c.kind != "" {
			sample.Class = results.Transport
		}
		if p.discount(&sample, c.ended); sample.Lag != c.lag || (sample.Class == results.Unsent) != c.unsent {
			t.Errorf("%s came to %+v", name, sample)
		}
	}
}
