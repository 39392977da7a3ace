package tally

import (
	"time"

	"github.com/midflight-dev/midflight/internal/judge/timeline"
	"github.com/midflight-dev/midflight/internal/judge/units"
	"github.com/midflight-dev/midflight/results"
)

const (
	// Failures less than disruptionGap apart are one disruption.
	disruptionGap = time.Second
	minBurstGap   = 2 * time.Second
	// A status from firstCloseCode up is the close code of a WebSocket.
	firstCloseCode = 1000
)

// Stream is the counts of one stream.
type Stream struct {
	results.Stream
	Route *timeline.Route
	// Interval is the longest time between its requests after the baseline, and LoadEnd is when the last was due.
	Interval, LoadEnd time.Duration

	Total results.Ledger
	// Baseline is what the old release served untouched, and Gated is the rest of what was sent.
	Baseline, Gated results.Ledger
	Accounts        []*Account
	Phases          []Phase
	// Stalls leaves out the baseline's.
	Stalls, BaselineStalls int64
	Settled                []Settled
	Disruption             Bursts
	Pods                   map[*timeline.PodLife]*Pod
	Closed                 ClosedSockets
	Latencies              *Latencies // nil unless they are to be compared

	Late                             int64
	WorstRollLag                     time.Duration
	LastUnsent, FirstBaselineFailure results.Failure

	timeline *timeline.Timeline
	// lastOK is when a request last ended well, and longestGap the longest wait for one since the upgrade began.
	lastOK, longestGap time.Duration

	churns       []timeline.Span // for each roll
	exposedSent  []coverage      // for each roll
	exposedConns bitSet

	symptoms map[symptomKey]*Symptom
	// Failures come in runs of one kind, so the last look-up is kept.
	lastSymptomKey symptomKey
	lastSymptom    *Symptom
}

// Phase is one stream in one phase.
type Phase struct {
	results.Ledger
	Latency Histogram

	account *Account
}

// ClosedSockets counts the WebSockets that the server closed properly.
type ClosedSockets struct {
	Total, InBaseline int64
	// AfterRoll counts those that were open only while no roll was under way.
	AfterRoll int64
}

func newStream(planned results.Stream, rules *results.Rules, t *timeline.Timeline, churns []timeline.Span) *Stream {
	stream := &Stream{
		Stream: planned, Route: t.RouteOf(planned),
		Interval: intervalAt(slowestAfterBaseline(planned, t)),
		Phases:   make([]Phase, max(1, len(t.Phases))), Pods: map[*timeline.PodLife]*Pod{},
		timeline: t, churns: churns, exposedSent: make([]coverage, len(churns)), exposedConns: bitSet{},
		symptoms: map[symptomKey]*Symptom{}, Settled: settledStretches(t),
	}
	if rules.MaxSlowdown > 0 && rules.Soak > 0 && planned.Probe == "" {
		stream.Latencies = newLatencies(t, rules.Soak)
	}
	return stream
}

func (t *Stream) count(s *results.Sample) {
	phase, beforeUpgrade := &t.Phases[t.timeline.PhaseAt(s.Due)], t.timeline.BeforeUpgrade(s)
	t.Total.Add(s.Class, 1)
	phase.Add(s.Class, 1)
	t.LoadEnd = max(t.LoadEnd, s.Due)
	if s.Lag > LateAfter {
		t.Late++
	}
	if s.Class == results.Unsent {
		t.LastUnsent = s.Failure
		if mayHaveGoneWell(s) && !beforeUpgrade {
			t.openAccount(s.Due).Add(results.Unsent, 1)
		}
		return
	}
	if phase.Latency.Histogram == nil {
		phase.Latency = newHistogram()
	}
	if t.hasLatency(s) {
		phase.Latency.record(s.Latency)
	}
	if beforeUpgrade {
		t.countBaseline(s)
	} else {
		t.countGated(s)
	}
	t.countExposure(s)
	pod, _ := t.Route.PodOf(s)
	if pod != nil {
		t.countPod(s, pod)
	}
	if s.Class == results.OK {
		t.countOK(s, beforeUpgrade)
		return
	}
	untilNext := intervalAt(t.Pace().At(s.Due - loadStart(t.timeline)))
	t.Disruption.add(timeline.Between(s.Due, s.Due+untilNext), timeline.Between(s.Sent(), s.Done()), disruptionGap)
	if !beforeUpgrade {
		t.countSymptom(s, pod)
	}
}

func (t *Stream) countBaseline(s *results.Sample) {
	t.Baseline.Add(s.Class, 1)
	if t.Stalled(s, t.Budget.StallOver) {
		t.BaselineStalls++
	}
	if s.Failed() && t.FirstBaselineFailure.Kind == "" {
		t.FirstBaselineFailure = s.Failure
	}
}

func (t *Stream) countGated(s *results.Sample) {
	t.Gated.Add(s.Class, 1)
	account := t.openAccount(s.Due)
	account.count(s)
	stalled := t.Stalled(s, account.Budget.StallOver)
	if stalled {
		t.Stalls++
		account.Stalls++
	}
	if s.Class == results.OK {
		t.countSettled(s, stalled)
	}
}

func (t *Stream) countOK(s *results.Sample, beforeUpgrade bool) {
	if s.Status >= firstCloseCode {
		t.countClosedSocket(s)
	}
	if t.lastOK > 0 && !beforeUpgrade {
		t.longestGap = max(t.longestGap, s.Done()-t.lastOK)
	}
	t.lastOK = max(t.lastOK, s.Done())
	if t.Latencies != nil {
		t.Latencies.count(s, beforeUpgrade)
	}
}

func (t *Stream) countClosedSocket(s *results.Sample) {
	t.Closed.Total++
	roll := t.timeline.RollAt(s.Due)
	if t.timeline.PhaseAt(s.Due) == 0 {
		t.Closed.InBaseline++
	} else if roll.Release > 0 && s.Due > roll.To && s.Due+t.Hold < t.timeline.NextRoll(roll) {
		t.Closed.AfterRoll++
	}
}

func (t *Stream) countExposure(s *results.Sample) {
	for i, churn := range t.churns {
		if !churn.Contains(s.Due) {
			continue
		}
		t.WorstRollLag = max(t.WorstRollLag, s.Lag)
		t.exposedSent[i].add(s.Sent())
		if t.Connections > 0 {
			t.exposedConns.add(s.Conn)
		}
	}
}

// hasLatency is false for a long-lived response that failed, since how long it lasted is no wait.
func (t *Stream) hasLatency(s *results.Sample) bool {
	return t.Hold == 0 || !s.Failed() || s.Status == 0
}

// Stalled reports whether a request took longer than a limit. The generator's own lag does not count.
func (t *Stream) Stalled(s *results.Sample, limit time.Duration) bool {
	return limit > 0 && t.hasLatency(s) && s.Latency-s.Lag > limit
}

// BurstGap is how far apart the stream's failures can be within one burst or incident.
func (t *Stream) BurstGap() time.Duration { return max(minBurstGap, 2*t.Interval) }

// NearLoadEnd reports whether a failure at this time may have gone on beyond the end of the load.
func (t *Stream) NearLoadEnd(at time.Duration) bool { return at+t.BurstGap()/2 >= t.LoadEnd }

// TypicalLatency is the median of the first phase.
func (t *Stream) TypicalLatency() time.Duration { return t.Phases[0].Latency.Percentile(50) }

// LongestGap is the longest time in which no request ended well, even if it was still open when the load ended.
func (t *Stream) LongestGap() time.Duration {
	if t.lastOK == 0 {
		return 0
	}
	return max(t.longestGap, t.LoadEnd-t.lastOK)
}

// ExposedTo is how many requests were due while the pods of one roll came and went.
func (t *Stream) ExposedTo(roll int) int64 { return t.exposedSent[roll].count }

// Exposure says how much of the stream met pods being replaced.
func (t *Stream) Exposure() results.Exposure {
	out := results.Exposure{Connections: t.exposedConns.size()}
	var longest time.Duration
	for i, sent := range t.exposedSent {
		out.Requests += sent.count
		longest = max(longest, sent.longestGap(timeline.Between(t.churns[i].From, min(t.churns[i].To, t.LoadEnd))))
	}
	out.LongestGapMs = units.Millis(longest)
	if t.Connections == 0 {
		out.Connections = out.Requests
	}
	return out
}
