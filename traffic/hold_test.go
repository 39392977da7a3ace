package traffic

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/midflight-dev/midflight/results"
)

// every returns the pauses of a response that sends at an interval for some time, and then no more.
func every(interval, length time.Duration) []time.Duration {
	return slices.Repeat([]time.Duration{interval}, int(length/interval))
}

// listenTo holds a response that sends after each pause and never ends.
func listenTo(h *hold, pauses []time.Duration) error {
	body, server := io.Pipe()
	interrupted := make(chan struct{})
	go func() {
		for _, pause := range pauses {
			select {
			case <-time.After(pause):
				fmt.Fprint(server, "data")
			case <-interrupted:
			}
		}
	}()
	read := func(body io.Reader) error {
		_, err := io.Copy(io.Discard, body)
		return err
	}
	_, err := h.listen(body, read, func() {
		body.Close()
		close(interrupted)
	})
	return err
}

func TestOnlyAResponseWithARhythmCanGoSilent(t *testing.T) {
	const s, forever = time.Second, 10 * time.Minute
	beats, burst := every(990*time.Millisecond, forever), every(time.Millisecond, 50*time.Millisecond)
	for name, test := range map[string]struct {
		hold time.Duration
		// The responses are held one after the other, and only the last may be silent.
		responses [][]time.Duration
		silent    bool
	}{
		"keeps sending":                 {5 * s, [][]time.Duration{beats, beats}, false},
		"never sends":                   {30 * s, [][]time.Duration{nil, nil}, false},
		"greets and is quiet":           {30 * s, [][]time.Duration{burst, burst, nil}, false},
		"catches up and is quiet":       {30 * s, [][]time.Duration{beats[:4], beats[:6], beats[:2]}, false},
		"has rare events":               {30 * s, [][]time.Duration{{2 * s, 11 * s, 14 * s}, {s}, nil}, false},
		"stalls for under the timeout":  {5 * s, [][]time.Duration{beats, {s, s, 9 * s}}, false},
		"pauses long, as it has before": {60 * s, [][]time.Duration{every(7*s, forever), {7 * s, 65 * s}}, false},

		"stops after its own rhythm": {30 * s, [][]time.Duration{beats[:12]}, true},
		"stops early":                {5 * s, [][]time.Duration{beats, beats[:1]}, true},
		"stops as the hold ends":     {5 * s, [][]time.Duration{beats, beats[:4]}, true},
		"never starts":               {5 * s, [][]time.Duration{beats, nil}, true},
		"stops, after a stall":       {5 * s, [][]time.Duration{beats, {s, 9 * s}, beats[:1]}, true},
	} {
		synctest.Test(t, func(t *testing.T) {
			h := &hold{length: test.hold, timeout: defaultTimeout}
			for i, pauses := range test.responses {
				err, wantSilent := listenTo(h, pauses), test.silent && i == len(test.responses)-1
				if errors.Is(err, errSilent) != wantSilent || (err == nil) == wantSilent {
					t.Errorf("%s: response %d came to %v", name, i+1, err)
				}
			}
		})
	}
}

func TestASilentResponseIsATransportFailureInEveryProtocol(t *testing.T) {
	handler := func(w http.ResponseWriter, r *http.Request) {
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	}
	_, second := serveHTTP2(t, false, handler)
	grpc := second
	grpc.Protocol = protocolGRPC
	for _, stream := range []Stream{{URL: serve(t, handler)}, second, grpc} {
		t.Run(stream.Protocol, func(t *testing.T) {
			stream.Hold = 50 * time.Millisecond
			c, send := newSender(t, stream)
			if got := send(); got.Class != results.OK {
				t.Errorf("a quiet response came to %+v", got)
			}
			request, _ := c.targets[0].Request() // newClient has checked it
			learnt := c.holder.holdFor(request)
			learnt.steady, learnt.timeout = true, 0
			got := send()
			if outcomeOf(got) != "transport 200 timeout" || !strings.Contains(got.Failure.Detail, "went silent") {
				t.Errorf("a silent response came to %+v", got)
			}
		})
	}
}

func TestEachRequestHasItsOwnRhythm(t *testing.T) {
	var h holder
	holdFor := func(path, body string) *hold {
		request, _ := http.NewRequest(http.MethodPost, "http://shop"+path, strings.NewReader(body))
		return h.holdFor(request)
	}
	first := holdFor("/a", "prices")
	if holdFor("/a", "prices") != first || holdFor("/b", "prices") == first || holdFor("/a", "alerts") == first {
		t.Error("requests share a rhythm unless they are equal, or equal ones do not")
	}
}
