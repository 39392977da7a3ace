package traffic

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/midflight-dev/midflight/results"
)

func samplesOf(t *testing.T, stream Stream, length time.Duration) (samples []results.Sample) {
	t.Helper()
	var mu sync.Mutex
	load, err := Begin([]Stream{stream}, Options{Start: time.Now(), For: length, Sink: func(s *results.Sample, _ Socket) {
		mu.Lock()
		defer mu.Unlock()
		samples = append(samples, *s)
	}})
	if err != nil {
		t.Fatal(err)
	}
	<-load.Done()
	return samples
}

func TestAJourneyKeepsItsSessionAndShowsItsLoss(t *testing.T) {
	var requests, logins, refusals atomic.Int64
	// The key of a session changes with the 20th request.
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		key := fmt.Sprint("key-", requests.Add(1) >= 20)
		cookie, err := r.Cookie("session")
		switch {
		case r.URL.Path == "/login":
			logins.Add(1)
			http.SetCookie(w, &http.Cookie{Name: "session", Value: key, Secure: true, Domain: "shop.example"})
			fmt.Fprint(w, `{"basket":{"name":"a b&c"}}`)
		case err != nil || cookie.Value != key:
			refusals.Add(1)
			w.WriteHeader(http.StatusUnauthorized)
		default:
			fmt.Fprint(w, "basket ", r.FormValue("name"))
		}
	}))
	defer server.Close()
	var learned sync.Map
	samples := samplesOf(t, Stream{
		Name: "shopper", URL: server.URL, Rate: 50, Users: 2, Learn: func(secret string) { learned.Store(secret, true) },
		Journey: []Step{
			{Name: "in", Once: true, Variant: Variant{URI: "/login"}, Captures: []Capture{{Name: "n", JSON: "basket.name"}}},
			{
				Name: "basket", Variant: Variant{URI: "/basket?name=${{ n }}"},
				Expect: Expect{Body: regexp.MustCompile(regexp.QuoteMeta("basket ${{ n }}"))},
			},
		},
	}, time.Second)
	failed := slices.DeleteFunc(slices.Clone(samples), func(s results.Sample) bool { return !s.Failed() })
	_, learnedCookie := learned.Load("key-false")
	if len(failed) == 0 || int64(len(failed)) != refusals.Load() || logins.Load() >= requests.Load()/2 || !learnedCookie {
		t.Errorf("%d failed, with %d refusals and %d logins in %d requests", len(failed), refusals.Load(), logins.Load(),
			requests.Load())
	}
	for _, sample := range failed {
		if sample.Failure.Kind != results.SessionRefused {
			t.Errorf("got %+v", sample)
		}
	}
}

func TestATCPStreamAndACommandAreClassedByWhatComesBack(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "PONG") }))
	defer server.Close()
	tcp := func(url, want string) Stream {
		return Stream{URL: url, Protocol: protocolTCP, Body: []byte("GET / HTTP/1.0\r\n\r\n"),
			Expect: Expect{Bytes: []byte(want)}}
	}
	run := func(args ...string) Stream { return Stream{URL: server.URL, Command: &Command{Args: args}} }
	slow := run("sleep", "10")
	slow.Timeout = 50 * time.Millisecond
	for want, stream := range map[string]Stream{
		"ok ":                 tcp(server.URL, "PONG"),
		"unattributed body":   tcp(server.URL, "PANG"),
		"transport refused":   tcp("http://127.0.0.1:1", "PONG"),
		"unattributed exit":   run("false"),
		"unsent cannot-start": run("/no/such/program"),
		"transport timeout":   slow,
	} {
		stream.Name = "s"
		if sample := Probe(t.Context(), stream); fmt.Sprintf("%s %s", sample.Class, sample.Failure.Kind) != want {
			t.Errorf("got %+v, want %s", sample, want)
		}
	}
}
