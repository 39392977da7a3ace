package traffic

import (
	"testing"
	"testing/synctest"
	"time"

	vegeta "github.com/tsenart/vegeta/v12/lib"

	"github.com/midflight-dev/midflight/results"
)

func TestAShareThatIsFarBehindDoesNotBurst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		options := Options{Start: time.Now().Add(-5 * time.Second), For: 6 * time.Second, Share: Share{Index: 1, Of: 4}}
		r := begin(t, options, Stream{Work: working(0), Rate: 100}).finish(t)
		for _, s := range r.samples {
			tooLate := s.Failure.Kind == results.TooLate
			if s.Seq%4 != 1 || s.Due != time.Duration(s.Seq)*10*time.Millisecond || tooLate != (s.Due < 4*time.Second) {
				t.Fatalf("it sent %+v", s)
			}
		}
		if ok := r.count(results.OK, ""); len(r.samples) != 150 || ok != 50 {
			t.Errorf("it has %d samples, and %d are ok", len(r.samples), ok)
		}
	})
}

func TestAShareHasTheTargetsOfItsOwnRequests(t *testing.T) {
	all := []vegeta.Target{{URL: "a"}, {URL: "b"}, {URL: "c"}, {URL: "d"}}
	for share, want := range map[Share]string{{}: "abcd", {Index: 1, Of: 2}: "bdbd", {Index: 2, Of: 3}: "cbad"} {
		got := ""
		for _, target := range share.targets(all) {
			got += target.URL
		}
		if got != want {
			t.Errorf("%+v has %s, want %s", share, got, want)
		}
	}
}
