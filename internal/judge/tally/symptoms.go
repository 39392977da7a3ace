package tally

import (
	"time"

	"github.com/midflight-dev/midflight/internal/judge/timeline"
	"github.com/midflight-dev/midflight/results"
)

// Symptom counts the failures after the baseline that share a class, kind and status.
type Symptom struct {
	Bursts Bursts
	Count  int64
	// AfterConvergence counts those that were sent once the roll was over.
	AfterConvergence int64
	// OnStayingPods counts those that are not known to have gone to a deleted pod.
	OnStayingPods int64
}

type symptomKey struct {
	class  results.Class
	kind   results.Kind
	status int
}

func symptomKeyOf(s *results.Sample) symptomKey { return symptomKey{s.Class, s.Failure.Kind, s.Status} }

// Pod records the times at which requests were sent to one pod.
type Pod struct {
	OK timeline.Span
	// Failed is what came before the pod's deletion, and FailedLeaving what came after.
	Failed, FailedLeaving timeline.Span
	// IsStray is true if no pod of its workload served a request, while others served throughout its failures.
	IsStray bool
	// LastAlive is the last request that found the pod's process alive.
	LastAlive time.Duration
	// LastDial is the last request that came on a new connection.
	LastDial time.Duration
}

// shareWitnesses pools the symptoms of streams that send the same request, whatever their connections.
func (t *Stream) shareWitnesses(others []*Stream) {
	for _, other := range others {
		if other.Probe == t.Probe && other.Service == t.Service && other.Target == t.Target && other.Method == t.Method {
			t.symptoms, t.Pods = other.symptoms, other.Pods
		}
	}
}

// SymptomOf returns the failures that are like this one, or nil if there were none after the baseline.
func (t *Stream) SymptomOf(s *results.Sample) *Symptom {
	if key := symptomKeyOf(s); t.lastSymptom == nil || key != t.lastSymptomKey {
		t.lastSymptomKey, t.lastSymptom = key, t.symptoms[key]
	}
	return t.lastSymptom
}

func (t *Stream) countSymptom(s *results.Sample, pod *timeline.PodLife) {
	symptom := t.SymptomOf(s)
	if symptom == nil {
		symptom = &Symptom{}
		t.symptoms[symptomKeyOf(s)] = symptom
	}
	symptom.Bursts.add(timeline.Instant(s.Sent()), timeline.Between(s.Sent(), s.Done()), t.BurstGap())
	symptom.Count++
	if s.Sent() > t.timeline.RollAt(s.Sent()).To {
		symptom.AfterConvergence++
	}
	if pod == nil || s.Done() < pod.Deleted-timeline.WatchLag {
		symptom.OnStayingPods++
	}
}

func (t *Stream) countPod(s *results.Sample, pod *timeline.PodLife) {
	seen := t.Pods[pod]
	if seen == nil {
		seen = &Pod{OK: timeline.Empty(), Failed: timeline.Empty(), FailedLeaving: timeline.Empty()}
		t.Pods[pod] = seen
	}
	switch {
	case s.Class == results.OK:
		seen.OK.Include(s.Sent())
	case s.Done() < pod.Deleted-timeline.WatchLag:
		seen.Failed.Include(s.Sent())
	default:
		seen.FailedLeaving.Include(s.Sent())
	}
	if !s.Reused {
		seen.LastDial = max(seen.LastDial, s.Sent())
	}
	if s.Class != results.Transport || (s.Reused && s.Failure.Kind == results.EOF) {
		seen.LastAlive = max(seen.LastAlive, s.Sent())
	}
}

// markStrayPods needs every sample to have been counted.
func (t *Stream) markStrayPods() {
	served, lastServed := map[string]bool{}, -timeline.Never
	for pod, seen := range t.Pods {
		served[pod.Group] = served[pod.Group] || seen.OK != timeline.Empty()
		lastServed = max(lastServed, seen.OK.To)
	}
	for pod, seen := range t.Pods {
		seen.IsStray = !served[pod.Group] && (pod.Batch || lastServed+t.BurstGap() >= seen.Failed.To)
	}
}
