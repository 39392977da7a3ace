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
