package cause

import (
	"net/http"
	"slices"

	"github.com/midflight-dev/midflight/internal/judge/timeline"
	"github.com/midflight-dev/midflight/results"
)

// CapacityCollapse means that a Service was overloaded while half or fewer of its pods were ready.
const CapacityCollapse results.Cause = "capacity-collapse"

var overloadStatuses = []int{http.StatusTooManyRequests, http.StatusServiceUnavailable, http.StatusGatewayTimeout}

type capacityCollapse struct{}

func (capacityCollapse) Match(f *Failure) (*Diagnosis, bool) {
	if f.facts.halved == nil || !f.looksOverloaded() {
		return nil, false
	}
	// Some requests must still be served, or the pods that are left are broken and not just few.
	if f.pod != nil && f.seen.OK.To <= f.burst.From && !f.isTransport() {
		return nil, false
	}
	found := f.blame(CapacityCollapse, f.pod)
	found.Service = f.facts.halved
	return found, true
}

func (f *Failure) looksOverloaded() bool {
	overloaded := f.Failure.Kind == results.Timeout || slices.Contains(overloadStatuses, f.Status) ||
		((f.isGatewayError() || f.isTransport()) && f.facts.persists)
	if !overloaded || f.symptom.Count < minPattern {
		return false
	}
	// Errors that come and go with the departures of pods behind are theirs, however few that leaves.
	followsDepartures := f.isGatewayError() && !f.facts.persists &&
		f.beganWithDeparture() && f.departedBackend(timeline.Instant(f.burst.To)) != nil
	return !followsDepartures
}

func (capacityCollapse) Explain(in *Incident) Explanation {
	e := Explanation{Release: in.newVersion(), Fields: capacityFields}
	upgradeAt := in.timeline.UpgradeOf(in.roll()).From
	before := in.Service.FewestReady(timeline.Instant(upgradeAt))
	during := in.Service.FewestReady(in.sent.Widened(timeline.RouteLag, timeline.WatchLag))
	e.addEvidence("Service %s fell from %d ready pods to %d. That they could not keep up is inferred.",
		timeline.ShortName(in.Service.Name), before, during)
	for _, pod := range in.Service.Members {
		was, now := in.timeline.WorkloadAt(pod.Group, upgradeAt), in.timeline.WorkloadAt(pod.Group, in.sent.From)
		if was != nil && now != nil && now.Desired < was.Desired {
			e.addEvidence("The upgrade cut %s from %d replicas to %d.", pod.Workload(), was.Desired, now.Desired)
			e.addReplicasFix(in, pod, was.Desired, now)
			return e
		}
	}
	last := in.Service.Members[len(in.Service.Members)-1]
	if !mayRunOneMore(in.timeline.WorkloadAt(last.Group, in.sent.From)) {
		e.addFix("Lower maxUnavailable if it is above 1, so that fewer pods are away at once.")
		return e
	}
	e.addFix("Lower maxUnavailable to 0, so that no pod is away before its successor is ready.")
	e.patchLastFix(in, last, surgeFirst)
	return e
}

func (e *Explanation) addReplicasFix(in *Incident, pod *timeline.PodLife, replicas int, now *results.Workload) {
	if now.Stores {
		e.addFix("Its pods have a volume, so more of them could lose data. Give those that are left more resources.")
		return
	}
	e.addFix("Keep the replica count through the upgrade. " +
		"If an autoscaler takes over, removing spec.replicas resets it to 1.")
	e.patchLastFix(in, pod, workloadPatch{Replicas: replicas})
}
