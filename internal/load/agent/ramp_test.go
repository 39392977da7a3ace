package agent

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/traffic"
)

func TestAgentsKeepOneRampBetweenThem(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer server.Close()
	config := Config{Start: time.Now(), Patience: time.Minute, Record: func(results.Agent) {}}
	fleet, err := Gather(t.Context(), []Pod{startPod(t), startPod(t)}, config)
	if err != nil {
		t.Fatal(err)
	}
	defer fleet.Close()
	// The ramp holds 60 requests. At its final rate, they would be due within 0.55 s.
	stream := traffic.Stream{URL: server.URL, Rate: 110, Ramp: results.Ramp{From: 10, Over: time.Second}}
	due := map[uint64]time.Duration{}
	err = fleet.Begin(t.Context(), []traffic.Stream{stream}, false, func(agent int, s *results.Sample, _ traffic.Socket) {
		due[s.Seq] = s.Due
		if int(s.Seq%2) != agent || s.Failed() {
			t.Errorf("agent %d sent %+v", agent, s)
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	for end := fleet.timetable.Due(0, 62); fleet.Pending(end); {
		time.Sleep(pollEvery)
	}
	if scheduled := fleet.Stop(t.Context()); int(scheduled[0]) != len(due) {
		t.Errorf("%d were scheduled and %d recorded", scheduled[0], len(due))
	}
	for seq, want := range map[uint64]time.Duration{12: 400 * time.Millisecond, 60: time.Second} {
		// A sample's time is corrected by the drift that was measured between the two clocks.
		if got := due[seq] - due[0]; (got - want).Abs() > 100*time.Millisecond {
			t.Errorf("request %d was due %s after the first, want %s", seq, got, want)
		}
	}
}
