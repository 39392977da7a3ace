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
	p := newPulse(time.Now().Add(-time.Minute))
	if p.missedSince(0) {
		t.Error("it has stood still from the start")
	}
	if p.beat.Add(-int64(2 * time.Second)); !p.missedSince(50 * time.Second) {
		t.Error("a worker that wakes before the pulse does not see the gap")
	}
	p.beat.Store(int64(time.Hour))
	if p.thawed.Store(int64(55 * time.Second)); !p.missedSince(50*time.Second) || p.missedSince(56*time.Second) {
		t.Error("want only a request from before the thaw to have met it")
	}
	timedOut, slow := results.Sample{Class: results.Transport}, results.Sample{Class: results.OK, Latency: 3 * time.Second}
	discount(&timedOut)
	if discount(&slow); timedOut.Class != results.Unsent || slow.Class != results.OK || slow.Lag != slow.Latency {
		t.Errorf("they came to %+v and %+v", timedOut, slow)
	}
}
