package judge

import (
	"time"

	"github.com/midflight-dev/midflight/results"
)

// failure is one failed request, with all that the rules may look at.
type failure struct {
	*results.Sample
	stream  *tally
	life    Span
	roll    RollSpan
	symptom *symptomTally
	burst   burst
	// pod is the one that the connection went to, if that is known, and link is how.
	pod  *PodLife
	link string
}

// diagnosis is a cause, with what its evidence needs. Failures with equal diagnoses can share an incident.
type diagnosis struct {
	cause results.Cause
	// pod is the one at fault.
	pod     *PodLife
	link    string
	service *ServiceLife
	change  *configChange
	fault   *FaultLife
}

// rules are tried in order. Those that rest on one connection's fate come before those that rest on a pattern.
var rules = []func(*failure) (diagnosis, bool){
	crashed,
	nothingToRouteTo,
	leftBadly,
	credentialRotated,
	readyTooEarly,
	capacityCollapsed,
	newVersionBroken,
	backendDisrupted,
	backendReadyTooEarly,
	stoppedServing,
	versionsSkewed,
}

// diagnose gives a failure its cause.
func (j *judge) diagnose(s *results.Sample) diagnosis {
	t := j.tallies[s.Stream]
	f := &j.failure
	*f = failure{Sample: s, stream: t, life: Span{s.Sent(), s.Done()}, roll: j.Timeline.rollAt(s.Done()), symptom: t.symptomOf(s)}
	f.pod, f.link = t.linked(s)
	// Every cause is something that an upgrade does.
	if (t.service == nil && t.Probe == "") || j.beforeUpgrade(s) || f.symptom == nil {
		return f.blame(results.Unknown, f.pod)
	}
	f.burst = f.symptom.bursts.at(s.Sent())
	// A run of errors that began in one hop is still that hop's while the next, such as a rollback, ends it.
	if began := j.Timeline.rollAt(f.burst.onset.To); !f.broken() && began.Release > 0 {
		f.roll = began
	}
	if t.Probe == results.APIWrite {
		j.throughWebhook(f)
	}
	own := f.byRules()
	found, isInjected := injected(f, own)
	if !isInjected {
		return own
	}
	return found
}

func (f *failure) byRules() diagnosis {
	if f.stream.service == nil || f.stream.Probe == results.ColdWork {
		return f.ofNewWork()
	}
	for _, rule := range rules {
		if found, holds := rule(f); holds {
			return found
		}
	}
	return f.blame(results.Unknown, f.pod)
}

// blame names a pod, and says how it is tied to the request.
func (f *failure) blame(cause results.Cause, pod *PodLife) diagnosis {
	found := diagnosis{cause: cause, pod: pod}
	if pod != nil && pod == f.pod {
		found.link = f.link
	} else if pod != nil {
		found.link = results.ByTiming
	}
	return found
}

// suspects are the front pods that can have had the request: the linked one, or else any.
func (f *failure) suspects() []*PodLife {
	if f.pod != nil {
		return []*PodLife{f.pod}
	}
	return f.stream.front
}

func (f *failure) isNew(pod *PodLife) bool { return pod.Release == f.roll.Release }

func (f *failure) broken() bool { return f.Class == results.Transport }

// atOnce is about the longest that a peer's refusal takes to come back from a local cluster.
const atOnce = 5 * time.Millisecond

// neverTaken reports whether a new connection found nobody to serve it. A proxy in the way, such as a
// published port, or a listener's backlog, turns a refusal into a prompt close.
func (f *failure) neverTaken() bool {
	switch kind := f.Failure.Kind; {
	case !f.broken() || f.Reused || kind == results.TLS || kind == results.DNS:
		return false
	case f.Failure.Stage == results.Dialing || f.Failure.Stage == results.Handshake:
		return true
	case f.Failure.Stage == results.Awaiting && kind == results.Reset:
		return f.life.length() <= 20*atOnce
	}
	return f.Failure.Stage == results.Awaiting && f.Failure.Kind == results.EOF && f.life.length() <= atOnce
}

// fromBehind reports whether the failure looks like a pod reporting, or waiting on, trouble further back.
func (f *failure) fromBehind() bool {
	if f.broken() {
		return f.Failure.Kind == results.Timeout && f.Failure.Stage != results.Dialing || f.Failure.Kind == results.Truncated
	}
	return f.Class == results.Platform || f.Status >= 500
}

// gateway narrows fromBehind to what can hardly be the application's own error.
func (f *failure) gateway() bool {
	return f.fromBehind() && (f.Class != results.Unattributed || (f.Status >= 502 && f.Status <= 504))
}

func distance(a, b time.Duration) time.Duration { return (a - b).Abs() }
