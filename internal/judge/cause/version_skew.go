package cause

import (
	"time"

	"github.com/midflight-dev/midflight/internal/judge/timeline"
	"github.com/midflight-dev/midflight/results"
)

// VersionSkew means that a failure came only while both releases were serving.
const VersionSkew results.Cause = "version-skew"

type versionSkew struct{}

func (versionSkew) Match(f *Failure) (*Diagnosis, bool) {
	if f.symptom.Count < minPattern || f.symptom.OnStayingPods == 0 || f.roll.Affected {
		return nil, false
	}
	if f.isTransport() && (f.pod == nil || f.Failure.Kind == results.Timeout) {
		return nil, false
	}
	// Releases that disagree say so at once. A proxy that gave up waiting was short of something else.
	if f.isGatewayError() && f.life.Length() > time.Second+2*f.stream.TypicalLatency() {
		return nil, false
	}
	mixed := f.route.Mixed(f.roll)
	// A hook's migration or a changed Service is new before any pod is, and it is the old pods that suffer.
	if f.pod != nil && !f.isNew(f.pod) && mixed.From != timeline.Never {
		mixed.From = f.roll.From
	}
	return f.blame(VersionSkew, f.pod), f.burstsLieWithin(mixed)
}

// burstsLieWithin reports whether all of the symptom's bursts in this roll came within a span.
func (f *Failure) burstsLieWithin(span timeline.Span) bool {
	for _, burst := range f.symptom.Bursts {
		inRoll := burst == f.burst || f.timeline.RollAt(burst.From) == f.roll
		if inRoll && (!span.Contains(burst.From+timeline.WatchLag) || !span.Contains(burst.To)) {
			return false
		}
	}
	return true
}

func (versionSkew) Explain(in *Incident) Explanation {
	e := Explanation{Release: in.newVersion(), Fields: appFields}
	e.addEvidence("Both releases were serving %s. "+
		"This failure came only while they were, and stopped when the old pods had gone.",
		in.timeline.Period(in.stream.Route.Mixed(in.roll())))
	e.addFix("Make the two releases work together: " +
		"ship the side that accepts a change one release before the side that sends it.")
	return e
}

// No fault makes a pod give a wrong answer of its own.
func (versionSkew) excludesFaults(f *Failure, _ Diagnosis) bool { return f.isPodsOwnAnswer() }

func (versionSkew) showsStaleRoute(f *Failure, _ Diagnosis) bool { return f.looksMisrouted() }
