package traffic

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/midflight-dev/midflight/internal/spoiler"
	"github.com/midflight-dev/midflight/results"
)

// spoiledOutcomes gives the class, status, kind, stage, component and reason to which each spoil must come.
var spoiledOutcomes = map[spoiler.Spoil]string{
	spoiler.None:       "ok 200",
	spoiler.Reset:      "transport 0 reset await",
	spoiler.Close:      "transport 0 eof await",
	spoiler.Truncate:   "transport 200 truncated read",
	spoiler.Hang:       "transport 0 timeout await",
	spoiler.Attributed: "platform 503 status read " + spoiler.Component + " " + spoiler.Reason,
	spoiler.BareError:  "unattributed 500 status read",
	spoiler.Redirect:   "unattributed 302 status read",
	spoiler.WrongBody:  "unattributed 200 body read",
}

func TestCountsEqualTheServers(t *testing.T) {
	// Each spoil gets a different count, so that two swapped outcomes cannot cancel out.
	var spoils []spoiler.Spoil
	for i, spoil := range spoiler.All() {
		spoils = append(spoils, slices.Repeat([]spoiler.Spoil{spoil}, i+1)...)
	}
	var streams []Stream
	var servers []*spoiler.Server
	for method, body := range map[string][]byte{http.MethodGet: nil, http.MethodPost: []byte("order")} {
		for mode, connections := range map[string]int{"fresh": 0, "keep-alive": 4} {
			server := startSpoiler(t, spoiler.Every(5, spoils...))
			servers = append(servers, server)
			streams = append(streams, Stream{
				Name: method + " " + mode, URL: server.URL, Method: method, Body: body,
				Rate: 120, Connections: connections, Timeout: 4 * time.Second,
				Expect:         Expect{Body: regexp.MustCompile("^" + spoiler.Body + "$")},
				Attribution:    []Rule{{Header: spoiler.ComponentHeader, ReasonField: "reason"}},
				IdentityHeader: spoiler.IdentityHeader,
			})
		}
	}
	r := begin(t, Options{For: 1500 * time.Millisecond, TracePorts: true}, streams...).finish(t)
	for i, stream := range streams {
		own := slices.DeleteFunc(slices.Clone(r.samples), func(s results.Sample) bool { return s.Stream != i })
		t.Run(stream.Name, func(t *testing.T) { compareWithServer(t, stream, own, servers[i].Tally()) })
	}
}

func compareWithServer(t *testing.T, stream Stream, samples []results.Sample, tally spoiler.Tally) {
	if tally.Requests != 180 || len(tally.ByID) != 180 || len(tally.BySpoil) != len(spoiledOutcomes) {
		t.Errorf("the server saw %d requests with %d IDs, want 180: %v", tally.Requests, len(tally.ByID), tally.BySpoil)
	}
	want, got := map[string]int{}, map[string]int{}
	for spoil, n := range tally.BySpoil {
		want[spoiledOutcomes[spoil]] = n
	}
	diedReused := 0
	for _, s := range samples {
		got[strings.TrimSpace(fmt.Sprintln(outcomeOf(s), s.Failure.Stage, s.Failure.Component, s.Failure.Reason))]++
		if s.Failed() && tally.ByID[s.Failure.RequestID] != 1 {
			t.Errorf("the server did not see ID %q once", s.Failure.RequestID)
		}
		if s.Reused && s.Identity != spoiler.Identity {
			t.Errorf("no identity on a reused connection: %+v", s)
		}
		if s.Reused && s.Class == results.Transport {
			diedReused++
		}
	}
	if !maps.Equal(got, want) {
		t.Errorf("\n got %v\nwant %v", got, want)
	}
	if (diedReused > 0) != (stream.Connections > 0) {
		t.Errorf("%d requests died on a reused connection", diedReused)
	}
}

func TestScheduleIsExactAndStaggered(t *testing.T) {
	url := startSpoiler(t, spoiler.Every(1)).URL
	start := time.Now().Add(-time.Minute)
	r := begin(t, Options{Start: start, For: 290 * time.Millisecond},
		Stream{URL: url, Rate: 100}, Stream{URL: url, Rate: 50}, Stream{URL: url, Rate: 7.5}).finish(t)
	if elapsed := time.Since(start); elapsed < time.Minute+290*time.Millisecond {
		t.Errorf("done after only %v", elapsed-time.Minute)
	}
	if got := r.Stop(t.Context()); !slices.Equal(got, []int64{29, 14, 2}) {
		t.Errorf("scheduled %v", got)
	}
	slices.SortFunc(r.samples, func(a, b results.Sample) int { return int(a.Due - b.Due) })
	opens := r.samples[0].Due
	if opens < time.Minute {
		t.Errorf("the first request was due at %v, before Begin", opens)
	}
	for _, s := range r.samples {
		interval := []time.Duration{10 * time.Millisecond, 20 * time.Millisecond, 2 * time.Second / 15}[s.Stream]
		want := opens + time.Duration(s.Stream)*10*time.Millisecond/3 + time.Duration(s.Seq)*interval
		if (s.Due - want).Abs() > 2*time.Microsecond {
			t.Errorf("stream %d request %d was due at %v, want %v", s.Stream, s.Seq, s.Due, want)
		}
	}
}

func TestStallShowsInEveryRequestDueInIt(t *testing.T) {
	start := time.Now()
	stallEnds := 700 * time.Millisecond
	url := serve(t, func(http.ResponseWriter, *http.Request) { time.Sleep(stallEnds - time.Since(start)) })
	r := begin(t, Options{Start: start, For: time.Second}, Stream{URL: url, Rate: 100, Connections: 2}).finish(t)
	if n := r.count(results.OK, ""); n != 100 {
		t.Errorf("%d of 100 were OK", n)
	}
	for _, s := range r.samples {
		if s.Done() < stallEnds {
			t.Errorf("request due at %v has latency %v, which ends inside the stall", s.Due, s.Latency)
		}
	}
}

func TestBlockedSinkDoesNotPauseTheLoad(t *testing.T) {
	server := startSpoiler(t, spoiler.Every(1))
	unblock := make(chan struct{})
	options := Options{For: 200 * time.Millisecond, Sink: func(*results.Sample, Socket) {
		select {
		case <-unblock:
		case <-t.Context().Done():
		}
	}}
	r := begin(t, options, Stream{URL: server.URL, Rate: 250, Connections: 2})
	eventually(t, "every request arrives", func() bool { return server.Tally().Requests == 50 })
	if !r.Pending(time.Hour) {
		t.Error("nothing is pending while the sink is blocked")
	}
	close(unblock)
	if n := r.finish(t).count(results.OK, ""); n != 50 {
		t.Errorf("%d of 50 were OK", n)
	}
}

func TestCapGivesUnsentAndCancelAbandons(t *testing.T) {
	server := startSpoiler(t, spoiler.Every(1, spoiler.Hang))
	var ended atomic.Int64
	options := Options{For: 100 * time.Millisecond, Sink: func(*results.Sample, Socket) { ended.Add(1) }}
	r := begin(t, options, Stream{URL: server.URL, Rate: 200, Connections: 1, MaxInFlight: 3, Timeout: time.Hour})
	eventually(t, "3 hang and 17 are turned away", func() bool {
		return ended.Load() == 17 && server.Tally().Requests == 3
	})
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	r.stop(ctx, t)
	over, cut := r.count(results.Unsent, results.OverCap), r.count(results.Unsent, results.Abandoned)
	if over != 17 || cut != 3 {
		t.Errorf("%d over the cap and %d abandoned, want 17 and 3", over, cut)
	}
}

func TestStopWaitsForRequestsInFlight(t *testing.T) {
	var arrived atomic.Int64
	url := serve(t, func(http.ResponseWriter, *http.Request) {
		arrived.Add(1)
		time.Sleep(200 * time.Millisecond)
	})
	start := time.Now()
	// The second stream's next request is over a day away, and must not hold Stop up.
	r := begin(t, Options{Start: start}, Stream{URL: url, Rate: 200, Connections: 2}, Stream{URL: url, Rate: 1e-5})
	eventually(t, "requests are in flight", func() bool { return arrived.Load() > 10 })
	stopped := time.Since(start)
	scheduled := r.stop(t.Context(), t)
	if n := r.count(results.OK, ""); n != len(r.samples) || int64(n) != arrived.Load() {
		t.Errorf("%d OK of %d samples; the server saw %d", n, len(r.samples), arrived.Load())
	}
	if next := r.flows[0].schedule.due(uint64(scheduled[0])); next < stopped {
		t.Errorf("a request due at %v was dropped by Stop at %v", next, stopped)
	}
	if again := r.Stop(t.Context()); !slices.Equal(again, scheduled) {
		t.Errorf("second Stop gave %v, first %v", again, scheduled)
	}
}

func TestScheduleThatFellBehindStillOwesItsRequests(t *testing.T) {
	hourly := NewTimetable([]Stream{{Rate: 1.0 / 3600}}, 0)
	s := newSchedule(hourly, 0, Options{Start: time.Now().Add(-150 * time.Minute)})
	s.stop()
	for seq := range uint64(3) {
		due := time.Duration(seq) * time.Hour
		if !s.pending(due + time.Second) {
			t.Errorf("request %d is not pending before it is paced", seq)
		}
		if wait, stop := s.Pace(0, seq); stop || wait > 0 {
			t.Fatalf("request %d was due before the stop, yet is not paced at once", seq)
		}
		if !s.pending(due+time.Second) || s.pending(due-time.Second) {
			t.Errorf("request %d in flight is not pending from %v on", seq, due)
		}
		s.finish(seq)
	}
	if _, stop := s.Pace(0, 3); !stop || s.pending(100*time.Hour) || s.scheduled() != 3 {
		t.Errorf("the schedule goes on past its stop: %d scheduled", s.scheduled())
	}
}
