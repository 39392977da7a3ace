package cause

import (
	"strings"
	"time"

	"github.com/midflight-dev/midflight/internal/judge/tally"
	"github.com/midflight-dev/midflight/internal/judge/timeline"
	"github.com/midflight-dev/midflight/results"
)

const (
	// minPattern is the fewest failures from which a rule may infer anything about when they stop.
	minPattern = 3
	// atOnce is about the longest that a peer's refusal takes to come back from a local cluster.
	atOnce = 5 * time.Millisecond
)

// Failure is one failed request, with all that the rules may look at.
type Failure struct {
	*results.Sample
	*run
	stream *tally.Stream
	route  *timeline.Route
	// life runs from when the request went out until it failed.
	life timeline.Span
	roll timeline.RollSpan
	// symptom is every failure like this one, and burst is those of them that came close to it.
	symptom *tally.Symptom
	burst   tally.Burst
	facts   *burstFacts
	// pod is the one that the connection went to, if that is known, and link is how it is known.
	pod  *timeline.PodLife
	link string
	// seen is what the pod did with all of the stream's requests.
	seen *tally.Pod
	// leavingPod is the deleted pod that had the connection, if the connection broke.
	leavingPod *timeline.PodLife
	// diagnosis is what blame fills in. Returning it by value from every rule makes judging a third slower.
	diagnosis Diagnosis
}

// load fills in a Failure. One is reused for a whole run, which spares each sample an allocation.
func (f *Failure) load(s *results.Sample, stream *tally.Stream) {
	t := f.timeline
	f.Sample, f.stream, f.route, f.leavingPod = s, stream, stream.Route, nil
	f.life, f.roll, f.symptom = timeline.Between(s.Sent(), s.Done()), t.RollAt(s.Done()), stream.SymptomOf(s)
	f.pod, f.link = stream.Route.PodOf(s)
	if !f.followsUpgrade() {
		return
	}
	f.seen, f.burst = stream.Pods[f.pod], f.symptom.Bursts.At(s.Sent())
	// A run of errors that began in one hop is still that hop's while the next, such as a rollback, ends it.
	if began := t.RollAt(f.burst.Onset.To); began.Release > 0 && (!f.isTransport() || f.roll.Affected) {
		f.roll = began
	}
	if stream.Probe == results.APIWrite {
		f.Sample, f.route = f.webhooks.callBehind(f)
	}
	f.facts = f.factsOfBurst()
	if f.isTransport() {
		f.leavingPod = f.findLeavingPod()
	}
}

// followsUpgrade reports whether the failure can have a cause at all, since each is something that an upgrade does.
func (f *Failure) followsUpgrade() bool {
	hasCluster := f.stream.Route.Service != nil || f.stream.Probe != ""
	return hasCluster && !f.timeline.BeforeUpgrade(f.Sample) && f.symptom != nil
}

func (f *Failure) isPodless() bool {
	return f.route.Service == nil || f.stream.Probe == results.ColdWork
}

// blame names a pod, and says how it is tied to the request. The next call overwrites what it returns.
func (f *Failure) blame(cause results.Cause, pod *timeline.PodLife) *Diagnosis {
	found := &f.diagnosis
	*found = Diagnosis{Cause: cause, Pod: pod}
	if pod != nil && pod == f.pod {
		found.Link = f.link
	} else if pod != nil {
		found.Link = results.ByTiming
	}
	return found
}

// suspects are the front pods that can have had the request: the linked one, or else any.
func (f *Failure) suspects() []*timeline.PodLife {
	if f.pod != nil {
		return []*timeline.PodLife{f.pod}
	}
	return f.route.Front
}

// isNew reports whether a pod came with the failure's roll, or with the restart that follows it.
func (f *Failure) isNew(pod *timeline.PodLife) bool {
	return pod.Release == f.roll.Release || (pod.Release > f.roll.Release && pod.Release == f.timeline.Restart().Release)
}

// isCommand reports whether a command failed, which does not show how far its connection got.
func (f *Failure) isCommand() bool { return f.stream.Probe == results.CommandProbe }

func (f *Failure) isTransport() bool { return f.Class == results.Transport }

// neverAccepted reports whether a new connection found nobody to serve it. A proxy in the way, or a listener's
// backlog, turns a refusal into a prompt close.
func (f *Failure) neverAccepted() bool {
	kind, stage := f.Failure.Kind, f.Failure.Stage
	switch {
	case !f.isTransport() || f.Reused || kind == results.TLS || kind == results.DNS:
		return false
	case stage == results.Dialing || stage == results.Handshake:
		return true
	case stage == results.Awaiting && kind == results.Reset:
		return f.life.Length() <= 20*atOnce
	}
	return stage == results.Awaiting && kind == results.EOF && f.life.Length() <= atOnce
}

// mayBeFromBackend reports whether the failure looks like a pod reporting, or waiting on, trouble further back.
func (f *Failure) mayBeFromBackend() bool {
	if f.isTransport() {
		kind := f.Failure.Kind
		return (kind == results.Timeout && f.Failure.Stage != results.Dialing) || kind == results.Truncated
	}
	return f.Class == results.Platform || f.Status >= 500
}

// isGatewayError narrows mayBeFromBackend to what can hardly be the application's own error.
func (f *Failure) isGatewayError() bool {
	return f.mayBeFromBackend() && (f.Class != results.Unattributed || (f.Status >= 502 && f.Status <= 504))
}

// namesAddressOf reports whether the error's text gives a pod's address.
func (f *Failure) namesAddressOf(pod *timeline.PodLife) bool {
	return pod.IP != "" && strings.Contains(f.Failure.Detail, pod.IP+":")
}

func distance(a, b time.Duration) time.Duration { return (a - b).Abs() }
