package cause

import (
	"net/http"

	"github.com/midflight-dev/midflight/internal/judge/timeline"
	"github.com/midflight-dev/midflight/internal/judge/units"
	"github.com/midflight-dev/midflight/results"
)

// ExitBeforeDeregistration means that a new connection went to a deleted pod, which did not take it.
const ExitBeforeDeregistration results.Cause = "exit-before-deregistration"

type exitBeforeDeregistration struct{ badExit }

func (exitBeforeDeregistration) Match(f *Failure) (*Diagnosis, bool) {
	matched := f.leavingPod != nil && (f.neverAccepted() || (!f.Reused && f.closedUnread()))
	return f.blame(ExitBeforeDeregistration, f.leavingPod), matched
}

// turnedAwayWhileLeaving is a deleted pod that still accepts new connections, only to answer 503.
// That is weaker evidence, so it comes later in the list of rules.
type turnedAwayWhileLeaving struct{ exitBeforeDeregistration }

func (turnedAwayWhileLeaving) Match(f *Failure) (*Diagnosis, bool) {
	leaving := f.pod != nil && f.pod.Deleted <= f.life.To+timeline.WatchLag
	matched := leaving && !f.Reused && f.symptom.OnStayingPods == 0 && f.Status == http.StatusServiceUnavailable
	return f.blame(ExitBeforeDeregistration, f.pod), matched
}

func (exitBeforeDeregistration) Explain(in *Incident) (e Explanation) {
	e.addEvidence("The first new connection that it did not serve came %s after its deletion began; "+
		"others went to it for %s more.", in.sinceDeletion(in.sent.From), units.Duration(in.sent.Length()+in.stream.Interval))
	e.addExit(in)
	if in.Pod.HasPreStop() {
		e.addShutdownFix(in, "Make the preStop hook keep the pod serving for longer, as a "+in.preStopSleep()+" would."+
			in.lagNote())
	} else {
		e.addShutdownFix(in,
			"Add a "+in.preStopSleep()+", so that the pod keeps listening until routes have dropped it."+in.lagNote())
	}
	e.patchSleep(in, in.sleepForRoutes(), everyContainer)
	return e
}

func (exitBeforeDeregistration) excludesFaults(*Failure, Diagnosis) bool { return true }

func (exitBeforeDeregistration) showsStaleRoute(f *Failure, d Diagnosis) bool {
	return f.routedLateTo(d.Pod)
}
