package cause

import (
	"github.com/midflight-dev/midflight/internal/judge/timeline"
	"github.com/midflight-dev/midflight/results"
)

// ServiceChanged means that the Service's port, targetPort or selector moved away from the pods or the clients.
const ServiceChanged results.Cause = "service-changed"

type serviceChanged struct{}

func (serviceChanged) Match(f *Failure) (*Diagnosis, bool) {
	for i := range f.route.ServiceChanges {
		change := &f.route.ServiceChanges[i]
		if !change.Widened(timeline.WatchLag, f.timeline.SyncPeriod+routeSlack).Overlaps(f.life) {
			continue
		}
		if pod, explains := f.followsFrom(change); explains {
			found := f.blame(ServiceChanged, pod)
			found.ServiceChange = change
			return found, true
		}
	}
	return nil, false
}

// followsFrom reports whether the failure is the one that a change brings about, and returns any pod to name.
func (f *Failure) followsFrom(change *timeline.ServiceChange) (*timeline.PodLife, bool) {
	reachedNoPod := f.pod == nil && (f.neverAccepted() || f.isGatewayError() || f.Failure.Kind == results.DNS)
	switch change.Part {
	case timeline.WholeService:
		return nil, reachedNoPod
	case timeline.Port:
		// A stand-in or an ingress can follow the port by its name, and then the failures do not last.
		return nil, reachedNoPod && (f.facts.persists || change.To != timeline.Never)
	case timeline.Selector:
		pod := f.droppedWhileReady()
		return pod, pod != nil && (reachedNoPod || f.neverAccepted())
	}
	if f.pod == nil {
		// Only a trace shows that the connection reached no pod, though the Service had some.
		hadPods := f.route.Service.FewestReady(f.life.Widened(f.timeline.SyncPeriod+routeSlack, 0)) > 0
		return nil, reachedNoPod && f.route.Traced && hadPods
	}
	// An old pod listens where it always did. A new one that refuses may only be starting, or be broken.
	isTurnedAway := change.Part == timeline.TargetPort && f.neverAccepted() && f.leavingPod == nil
	return f.pod, isTurnedAway && (!f.isNew(f.pod) || (f.seen.OK == timeline.Empty() && f.facts.oldPodFailedToo))
}

// droppedWhileReady returns the last pod of a Service that was empty, if that pod was still fit to serve.
func (f *Failure) droppedWhileReady() *timeline.PodLife {
	outage, empty := f.route.Service.Outage(f.life.Widened(f.timeline.SyncPeriod+routeSlack, timeline.WatchLag))
	if !empty {
		return nil
	}
	pod := f.route.Service.LastReadyBefore(outage.From)
	if pod == nil || pod.Deleted <= outage.From || !pod.ReadyDuring(timeline.Instant(outage.From)) {
		return nil
	}
	return pod
}

func (serviceChanged) Explain(in *Incident) Explanation {
	e := Explanation{Release: in.newVersion(), ExplainsLink: true}
	change, service := in.ServiceChange, "Service/"+timeline.ShortName(in.stream.Service)
	at := in.timeline.Clock(change.From)
	switch change.Part {
	case timeline.WholeService:
		e.addEvidence("%s was deleted at %s.", service, at)
		e.addFix("Keep the Service under its name, and do not make it a Helm hook.")
	case timeline.ClusterIP:
		e.addEvidence("%s was remade at %s, and moved from %s to %s.", service, at, change.Was, change.Now)
		e.addFix("Update the Service in place, so that it keeps the address that its clients have.")
	case timeline.Port:
		e.addEvidence("%s lost port %s at %s, and clients still dial it.", service, change.Was, at)
		e.addFix("Keep port " + change.Was + " beside the new one until every client has moved.")
	case timeline.Selector:
		e.addEvidence("The selector of %s went from %s to %s at %s, which dropped its ready pods before it had others.",
			service, change.Was, change.Now, at)
		e.addFix("Keep a selector that matches the pods of both releases.")
	case timeline.TargetPort:
		e.addEvidence("The targetPort of %s went from %s to %s at %s, where the pods did not listen.",
			service, change.Was, change.Now, at)
		e.addFix("Give targetPort a port's name that the pods of both releases have.")
	}
	return e
}

func (serviceChanged) excludesFaults(*Failure, Diagnosis) bool { return true }
