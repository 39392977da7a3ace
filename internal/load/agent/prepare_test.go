package agent

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/traffic"
)

// meteredPod counts what the fleet writes to a pod. A link writes each message at once, and one at a time.
type meteredPod struct {
	*localPod
	total, largest atomic.Int64
}

type meteredLink struct {
	io.ReadWriteCloser
	pod *meteredPod
}

func (p *meteredPod) Connect(ctx context.Context) io.ReadWriteCloser {
	return meteredLink{p.localPod.Connect(ctx), p}
}

func (l meteredLink) Write(message []byte) (int, error) {
	l.pod.total.Add(int64(len(message)))
	l.pod.largest.Store(max(l.pod.largest.Load(), int64(len(message))))
	return l.ReadWriteCloser.Write(message)
}

func TestLargeTargetsReachAnAgentOnceAndInSmallMessages(t *testing.T) {
	body := bytes.Repeat([]byte("order "), 10_000)
	var whole atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		got, _ := io.ReadAll(r.Body) // a part of the body is not counted
		if bytes.Equal(got, body) {
			whole.Add(1)
		}
	}))
	defer server.Close()
	pod := &meteredPod{localPod: startPod(t)}
	config := Config{Start: time.Now(), Patience: time.Minute, Record: func(results.Agent) {}}
	fleet, err := Gather(t.Context(), []Pod{pod}, config)
	if err != nil {
		t.Fatal(err)
	}
	defer fleet.Close()
	variants := slices.Repeat([]traffic.Variant{{Method: http.MethodPost, URI: "/", Body: body}}, 30)
	stream := traffic.Stream{URL: server.URL, Rate: 20, Variants: variants}

	sample := fleet.Probe(t.Context(), 0, stream)
	if sent := pod.total.Load(); sample.Class != results.OK || sent > 3*int64(len(body)) {
		t.Errorf("a probe took %d bytes, and came to %+v", sent, sample)
	}
	err = fleet.Begin(t.Context(), []traffic.Stream{stream}, false, func(int, *results.Sample, traffic.Socket) {})
	if err != nil {
		t.Fatal(err)
	}
	for deadline := time.Now().Add(time.Minute); whole.Load() < 3 && time.Now().Before(deadline); {
		time.Sleep(pollEvery)
	}
	fleet.Stop(t.Context())
	if whole.Load() < 3 || pod.largest.Load() > 512<<10 {
		t.Errorf("%d bodies arrived whole, and the largest message had %d bytes", whole.Load(), pod.largest.Load())
	}
}
