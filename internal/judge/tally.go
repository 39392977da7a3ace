package judge

import (
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"

	"github.com/midflight-dev/midflight/results"
)

const (
	// Failures less than disruptionGap apart are one disruption, and less than burstGap apart one burst or incident.
	disruptionGap = time.Second
	burstGap      = 2 * time.Second
	// A request that the generator took up later than this is late.
	lateAfter      = 100 * time.Millisecond
	longestWait    = time.Hour
	firstCloseCode = 1000
)

// tally is all that one pass over a stream's samples leaves.
type tally struct {
	results.Stream
	*route
	interval time.Duration
	loadEnd  time.Duration // when its last request was due

	total results.Ledger
	// before is what the old release served untouched, and gated is the rest.
	before, gated results.Ledger
	accounts      map[accountKey]*account
	phases        []phaseTally
	stalls        int64
	// Of the WebSockets that the server closed, some were the baseline's and some were opened after a roll had ended.
	closedPolitely, closedBefore, closedAfter int64
	late                                      int64
	worstRollLag                              time.Duration
	unsent                                    results.Failure
	firstDirt                                 results.Failure
	disruption                                bursts
	// lastOK is when a request last ended well, and gap the longest wait for one since the upgrade began.
	lastOK, gap time.Duration
	latencies   *latencies // nil unless they are to be compared

	exposedSent  []coverage // for each roll
	exposedConns numbers

	symptoms map[signature]*symptomTally
	pods     map[*PodLife]*podTally
	// Failures come in runs of one kind, so the last look-up is kept.
	lastSignature signature
	lastSymptom   *symptomTally
}

type phaseTally struct {
	results.Ledger
	latency *hdrhistogram.Histogram // microseconds
}

// signature is what makes two failures the same symptom.
type signature struct {
	class  results.Class
	kind   results.Kind
	status int
}

func signatureOf(s *results.Sample) signature { return signature{s.Class, s.Failure.Kind, s.Status} }

// symptomOf returns nil for a symptom that has not been counted.
func (t *tally) symptomOf(s *results.Sample) *symptomTally {
	if now := signatureOf(s); t.lastSymptom == nil || now != t.lastSignature {
		t.lastSignature, t.lastSymptom = now, t.symptoms[now]
	}
	return t.lastSymptom
}

type symptomTally struct {
	bursts bursts
	count  int64
	// settled counts those sent after the cluster had converged, and staying those on pods that were not leaving.
	settled, staying int64
}

func (s *symptomTally) span() Span { return Span{s.bursts[0].From, s.bursts[len(s.bursts)-1].To} }

// podTally holds the times at which requests were sent to one pod.
type podTally struct {
	ok Span
	// failed leaves out what came after the pod's deletion.
	failed Span
	// lastTaken is the last request that found the pod's process alive.
	lastTaken time.Duration
}

var noSpan = Span{Never, -Never}

func (s *Span) include(at time.Duration) { s.From, s.To = min(s.From, at), max(s.To, at) }

func (j *judge) newTally(stream results.Stream) *tally {
	t := &tally{
		Stream: stream, route: j.newRoute(stream), interval: min(time.Duration(float64(time.Second)/max(stream.Rate, 1e-6)), longestWait),
		exposedSent: make([]coverage, len(j.churns)), exposedConns: numbers{},
		accounts: map[accountKey]*account{}, symptoms: map[signature]*symptomTally{}, pods: map[*PodLife]*podTally{},
	}
	// Streams that send the same request are witnesses to the same thing, whatever their connections.
	for _, other := range j.tallies {
		if other.Probe == t.Probe && other.Service == t.Service && other.Target == t.Target && other.Method == t.Method {
			t.symptoms, t.pods = other.symptoms, other.pods
		}
	}
	t.phases = make([]phaseTally, max(1, len(j.Timeline.Phases)))
	if j.Dir.Run.Rules.MaxSlowdown > 0 && j.Dir.Run.Rules.Soak > 0 && t.Probe == "" {
		t.latencies = newLatencies()
	}
	return t
}

// beforeUpgrade reports whether a request ended before anything was done to the old release.
func (j *judge) beforeUpgrade(s *results.Sample) bool {
	return !j.Dir.Run.LoadOnly && s.Done() < j.Timeline.upgradeAt()
}

func (j *judge) tallySample(s *results.Sample) {
	t := j.tallies[s.Stream]
	phase := &t.phases[j.Timeline.phaseAt(s.Due)]
	t.total.Add(s.Class, 1)
	phase.Add(s.Class, 1)
	t.loadEnd = max(t.loadEnd, s.Due)
	if s.Lag > lateAfter {
		t.late++
	}
	if len(j.agents) > 0 && t.Probe == "" {
		j.countForAgent(s)
	}
	if s.Class == results.Unsent {
		if t.unsent = s.Failure; mayHaveGoneWell(s) && !j.beforeUpgrade(s) {
			j.accountOf(t, s).Add(results.Unsent, 1)
		}
		return
	}
	if phase.latency == nil {
		phase.latency = newHistogram()
	}
	if t.hasLatency(s) {
		_ = phase.latency.RecordValue(min(s.Latency, longestWait).Microseconds()) // it is in range
	}

	if j.beforeUpgrade(s) {
		if t.before.Add(s.Class, 1); s.Failed() && t.firstDirt.Kind == "" {
			t.firstDirt = s.Failure
		}
	} else {
		t.gated.Add(s.Class, 1)
		account := j.accountOf(t, s)
		account.count(s)
		if t.stalled(s, account.budget) {
			t.stalls++
			account.stalls++
		}
	}
	if s.Class == results.OK {
		j.countOK(t, s)
	}
	j.countExposure(t, s)
	pod, _ := t.linked(s)
	if pod != nil {
		t.countPod(pod, s)
	}
	if s.Failed() {
		j.countFailure(t, s, pod)
	}
}

// hasLatency is false for a held response that failed, since how long it lasted is no wait.
func (t *tally) hasLatency(s *results.Sample) bool {
	return t.Hold == 0 || !s.Failed() || s.Status == 0
}

// stalled leaves out the generator's own lag, which is not the chart's doing.
func (t *tally) stalled(s *results.Sample, budget results.Budget) bool {
	return budget.StallOver > 0 && t.hasLatency(s) && s.Latency-s.Lag > budget.StallOver
}

func (j *judge) countOK(t *tally, s *results.Sample) {
	if s.Status >= firstCloseCode {
		t.closedPolitely++
		if roll := j.Timeline.rollAt(s.Due); j.Timeline.phaseAt(s.Due) == 0 {
			t.closedBefore++
		} else if roll.Release > 0 && s.Due > roll.To && s.Due+t.Hold < j.Timeline.nextRoll(roll) {
			t.closedAfter++
		}
	}
	if t.lastOK > 0 && !j.beforeUpgrade(s) {
		t.gap = max(t.gap, s.Done()-t.lastOK)
	}
	if t.lastOK = max(t.lastOK, s.Done()); t.latencies != nil {
		j.countLatency(t.latencies, s)
	}
}

// longestGap includes one that was still open when the last request was due.
func (t *tally) longestGap() time.Duration {
	if t.lastOK == 0 {
		return 0
	}
	return max(t.gap, t.loadEnd-t.lastOK)
}

func (j *judge) countExposure(t *tally, s *results.Sample) {
	for i, churn := range j.churns {
		if !churn.holds(s.Due) {
			continue
		}
		t.worstRollLag = max(t.worstRollLag, s.Lag)
		t.exposedSent[i].add(s.Sent())
		if t.Connections > 0 {
			t.exposedConns.add(s.Conn)
		}
	}
}

func (t *tally) countPod(pod *PodLife, s *results.Sample) {
	seen := t.pods[pod]
	if seen == nil {
		seen = &podTally{ok: noSpan, failed: noSpan}
		t.pods[pod] = seen
	}
	if s.Class == results.OK {
		seen.ok.include(s.Sent())
	} else if s.Done() < pod.Deleted-watchLag {
		seen.failed.include(s.Sent())
	}
	if s.Class != results.Transport || (s.Reused && s.Failure.Kind == results.EOF) {
		seen.lastTaken = max(seen.lastTaken, s.Sent())
	}
}

func (j *judge) countFailure(t *tally, s *results.Sample, pod *PodLife) {
	life := Span{s.Sent(), s.Done()}
	t.disruption.add(Span{s.Due, s.Due + t.interval}, life, disruptionGap)
	if j.beforeUpgrade(s) {
		return
	}
	symptom := t.symptomOf(s)
	if symptom == nil {
		symptom = &symptomTally{}
		t.symptoms[signatureOf(s)] = symptom
	}
	symptom.bursts.add(Span{s.Sent(), s.Sent()}, life, t.burstGap())
	symptom.count++
	if s.Sent() > j.Timeline.rollAt(s.Sent()).To {
		symptom.settled++
	}
	if pod == nil || s.Done() < pod.Deleted-watchLag {
		symptom.staying++
	}
}

func (t *tally) burstGap() time.Duration { return max(burstGap, 2*t.interval) }

func (j *judge) streamResult(t *tally, attributed *attribution) results.StreamResult {
	out := results.StreamResult{
		Name: t.Name, Ledger: t.total, Stalls: t.stalls, Breaches: j.breaches(t, attributed),
		Probe: t.Probe, ClosedPolitely: t.closedPolitely,
		DisruptionSeconds: seconds(t.disruption.total()), Exposure: j.exposure(t), Phases: []results.PhaseResult{},
	}
	if t.Probe != "" {
		out.LongestGapSeconds = seconds(t.longestGap())
	}
	if lowest := t.service.lowest(Span{j.Timeline.upgradeAt(), j.Timeline.LoadEnd}); lowest >= 0 && len(j.Timeline.Rolls) > 0 {
		out.LowestReady = &lowest
	}
	for i, span := range j.Timeline.Phases {
		phase := results.PhaseResult{Name: span.Name, Ledger: t.phases[i].Ledger}
		if latency := t.phases[i].latency; latency != nil {
			phase.P50Ms, phase.P99Ms, phase.MaxMs = float64(latency.ValueAtQuantile(50))/1e3, float64(latency.ValueAtQuantile(99))/1e3, float64(latency.Max())/1e3
		}
		out.Phases = append(out.Phases, phase)
	}
	return out
}

func (j *judge) exposure(t *tally) results.Exposure {
	var out results.Exposure
	var longest time.Duration
	for i, sent := range t.exposedSent {
		out.Requests += sent.count
		longest = max(longest, sent.longestGap(Span{j.churns[i].From, min(j.churns[i].To, t.loadEnd)}))
	}
	out.Connections, out.LongestGapMs = t.exposedConns.size(), millis(longest)
	if t.Connections == 0 {
		out.Connections = out.Requests
	}
	return out
}

// typical is the median latency of the first phase.
func (t *tally) typical() time.Duration {
	if t.phases[0].latency == nil {
		return 0
	}
	return time.Duration(t.phases[0].latency.ValueAtQuantile(50)) * time.Microsecond
}

func seconds(d time.Duration) float64 { return float64(d.Milliseconds()) / 1e3 }
