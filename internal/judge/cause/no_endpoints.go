package cause

import (
	"time"

	"github.com/midflight-dev/midflight/internal/judge/timeline"
	"github.com/midflight-dev/midflight/internal/judge/units"
	"github.com/midflight-dev/midflight/results"
)

// NoEndpoints means that a new connection failed while the Service had no ready pod.
const NoEndpoints results.Cause = "no-endpoints"

type noEndpoints struct{}

func (noEndpoints) Match(f *Failure) (*Diagnosis, bool) {
	if !f.neverAccepted() && !f.isCommand() {
		return nil, false
	}
	// With no pod named, a stale "no endpoints" rule can outlast the outage. With one, the outage must be current.
	around := timeline.Between(f.life.From, f.life.From+timeline.WatchLag)
	if f.pod == nil {
		around.From -= f.timeline.SyncPeriod + routeSlack
	} else if f.pod.Deleted > f.life.To+timeline.WatchLag {
		return nil, false
	}
	service := f.route.Service
	outage, empty := service.Outage(around)
	if !empty {
		return nil, false
	}
	found := f.blame(NoEndpoints, service.LastReadyBefore(outage.From))
	found.Service = service
	// The pod is named for being the last one ready, even if it also had the connection.
	if found.Pod != nil {
		found.Link = results.ByTiming
	}
	return found, true
}

func (noEndpoints) Explain(in *Incident) Explanation {
	e := Explanation{ExplainsLink: true}
	outage, _ := in.Service.Outage(in.sent.Widened(in.timeline.SyncPeriod+routeSlack, timeline.WatchLag))
	e.addOutage(in, in.Service, outage)
	e.addWhyNoneWasReady(in, outage.From)
	return e
}

func (e *Explanation) addOutage(in *Incident, service *timeline.ServiceLife, outage timeline.Span) {
	e.addEvidence("Service %s had no ready pod %s.", timeline.ShortName(service.Name), in.timeline.Period(outage))
}

// addWhyNoneWasReady looks at the incident's pod, which was the last to be ready, and at its workload.
func (e *Explanation) addWhyNoneWasReady(in *Incident, since time.Duration) {
	const keepOneReady = "Keep a pod ready throughout, if two of them can safely run at once."
	e.Release, e.Fields = in.newVersion(), capacityFields
	pod, seenAt := in.Pod, since+timeline.WatchLag
	if pod == nil {
		e.addFix(keepOneReady)
		return
	}
	before, during := in.timeline.WorkloadAt(pod.Group, in.roll().From), in.timeline.WorkloadAt(pod.Group, seenAt)
	switch state := pod.StateAt(seenAt); {
	case state != nil && state.Ready && !state.Terminating:
		e.addEvidence("Pod %s was still Ready when it was dropped, so the Service was deleted or its selector changed.",
			pod.Name)
		e.addFix("Keep the Service, with a selector that matches the pods of both releases.")
	case state != nil && !state.Terminating:
		e.addEvidence("Pod %s, the last, stopped being Ready without being deleted.", pod.Name)
		e.addFix("Find why its readiness probe failed; it should not depend on anything that the upgrade replaces.")
	case before == nil || during == nil:
		e.addFix(keepOneReady)
	case during.Gone || during.UID != before.UID:
		e.addEvidence("%s was deleted during the upgrade.", pod.Workload())
		e.addFix("Roll the workload in place: keep its name, do not make it a Helm hook, and let no controller delete it.")
	case during.Strategy == "Recreate":
		e.addEvidence("%s has the Recreate strategy, which ends every old pod before it starts a new one.", pod.Workload())
		e.addSurgeFix(in, during)
	default:
		e.addEvidence("%s, with %s, let its last ready pod go before another was ready.",
			pod.Workload(), units.Count(during.Desired, "replica"))
		e.addSurgeFix(in, during)
	}
}

func (e *Explanation) addSurgeFix(in *Incident, workload *results.Workload) {
	if !mayRunOneMore(workload) {
		e.addFix(singleWriterAdvice)
		return
	}
	e.addFix("Use the RollingUpdate strategy, with maxUnavailable: 0.")
	e.patchLastFix(in, in.Pod, surgeFirst)
}
