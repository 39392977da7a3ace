package cause

import (
	"fmt"

	"github.com/midflight-dev/midflight/internal/judge/units"
	"github.com/midflight-dev/midflight/results"
)

// InFlightCut means that a deleted pod dropped a request that it was serving.
const InFlightCut results.Cause = "in-flight-cut"

type inFlightCut struct{ badExit }

// Match takes every close by a deleted pod that the rules before it have left.
func (inFlightCut) Match(f *Failure) (*Diagnosis, bool) {
	return f.blame(InFlightCut, f.leavingPod), f.closedByLeavingPod()
}

func (inFlightCut) Explain(in *Incident) (e Explanation) {
	e.addEvidence("%s after its deletion began, it dropped %s that it had held for up to %s.",
		in.sinceDeletion(in.done.From), units.Count(in.count, "request"), units.Duration(in.longestWait))
	e.addExit(in)
	switch {
	case in.Pod.KilledAtDeadline():
		e.addEvidence("It was killed at the end of its grace period of %s.", units.Duration(in.Pod.Grace))
		e.addShutdownFix(in, "Raise terminationGracePeriodSeconds above the preStop sleep plus the longest request, "+
			"and have the server exit once it has drained.")
		var spec workloadPatch
		spec.Template.Spec.Grace = wholeSeconds(in.graceFor(in.Pod.Grace))
		e.patchLastFix(in, in.Pod, spec)
	case in.stream.Hold > 0:
		e.addShutdownFix(in,
			"On SIGTERM, end each long-lived response properly, a WebSocket with close code 1001, before exiting.")
	default:
		e.addShutdownFix(in,
			"On SIGTERM, finish the requests in flight, answering with "+in.closeSignal()+", before exiting.")
		// No sleep helps a connection that is kept alive, since it goes on being used until the signal.
		if sleep := in.sleepForRoutes() + in.longestRequest(); in.stream.Connections == 0 && in.stream.Probe == "" {
			e.addShutdownFix(in, fmt.Sprintf("Or outlast the routes and the longest request, with a preStop sleep of %d s.",
				wholeSeconds(sleep)))
			e.patchSleep(in, sleep, everyContainer)
		}
	}
	return e
}

func (inFlightCut) excludesFaults(*Failure, Diagnosis) bool { return true }
