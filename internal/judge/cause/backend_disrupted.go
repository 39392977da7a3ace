package cause

import (
	"github.com/midflight-dev/midflight/internal/judge/timeline"
	"github.com/midflight-dev/midflight/results"
)

// BackendDisrupted means that a burst of errors or timeouts began as a pod behind the front one left.
const BackendDisrupted results.Cause = "backend-disrupted"

type backendDisrupted struct{}

// Match goes by how the burst began, since a caller can take long to recover from one lost pod.
func (backendDisrupted) Match(f *Failure) (*Diagnosis, bool) {
	if !f.mayBeFromBackend() {
		return nil, false
	}
	pod := f.departedBackend(f.burst.Onset)
	if pod == nil && f.isGatewayError() {
		pod = f.departedBackend(f.life)
	}
	// A plain 500 that also came while nothing was leaving is the application's own.
	if pod == nil || (!f.isGatewayError() && f.burst.To > f.missedUntil(pod)) {
		return nil, false
	}
	return f.blame(BackendDisrupted, pod), true
}

func (backendDisrupted) Explain(in *Incident) Explanation {
	e := Explanation{ExplainsLink: true}
	pod, route, workload := in.Pod, in.stream.Route, in.Pod.Workload()
	front := "The pod in front"
	if len(in.frontPods) > 0 {
		front = "Pod " + in.frontPods[0].Name + ", in front,"
	}
	did := "answered with an error"
	if in.class == results.Transport {
		did = "waited"
	}
	e.addEvidence("%s %s while this pod of %s was being replaced: its deletion began at %s.",
		front, did, workload, in.timeline.Clock(pod.Deleted))
	e.addExit(in)
	if route.Traced {
		e.addEvidence("Conntrack shows that %s is behind the pod in front. That this pod was the one is inferred.", workload)
	} else {
		e.addEvidence("No connections between pods were traced, so that it is behind the pod in front is a guess.")
	}
	for _, service := range in.timeline.ServicesOf(pod) {
		if outage, empty := service.Outage(in.span().Widened(timeline.RouteLag, 0)); empty {
			e.addOutage(in, service, outage)
			e.addWhyNoneWasReady(in, max(outage.From, pod.Deleted))
			return e
		}
	}
	switch {
	case !route.HasStandIn(pod):
		e.addWhyNoneWasReady(in, pod.Deleted)
	case pod.HasPreStop():
		e.addShutdownFix(in, "Have the callers of "+workload+" stop using a pod once it is terminating, "+
			"or have the pod drain its connections on SIGTERM.")
	default:
		e.addShutdownFix(in, "Give "+workload+" a "+in.preStopSleep()+", and have it drain on SIGTERM."+in.lagNote())
		e.patchSleep(in, in.sleepForRoutes(), everyContainer)
	}
	return e
}

// A guess that the pod is behind shows nothing, and a caller that stays down after the pod has gone is at fault itself.
func (backendDisrupted) showsBadExit(f *Failure, d Diagnosis) bool {
	return f.passedThrough(d.Pod) && f.life.From <= d.Pod.Departure().To+f.timeline.SyncPeriod
}

// A pod with no preStop hook would have failed its callers with or without a fault.
func (backendDisrupted) excludesFaults(_ *Failure, d Diagnosis) bool { return !d.Pod.HasPreStop() }

func (backendDisrupted) showsStaleRoute(f *Failure, d Diagnosis) bool { return f.routedLateTo(d.Pod) }
