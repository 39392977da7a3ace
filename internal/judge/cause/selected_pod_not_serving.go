package cause

import (
	"fmt"
	"maps"
	"slices"

	"github.com/midflight-dev/midflight/internal/judge/timeline"
	"github.com/midflight-dev/midflight/results"
)

// SelectedPodNotServing means that the Service routed to a pod that is not its server, such as a hook's.
const SelectedPodNotServing results.Cause = "selected-pod-not-serving"

type selectedPodNotServing struct{}

func (selectedPodNotServing) Match(f *Failure) (*Diagnosis, bool) {
	if f.rules.Edition < results.OutagesEdition {
		return nil, false
	}
	if f.pod != nil && f.seen.IsStray && f.route.InFront(f.pod) {
		return f.blame(SelectedPodNotServing, f.pod), true
	}
	if f.pod != nil || f.route.Traced || !f.neverAccepted() {
		return nil, false
	}
	// With no trace, only a pod that is meant to end is known not to be a server.
	routed := f.life.Widened(f.timeline.SyncPeriod+routeSlack, timeline.WatchLag)
	for _, pod := range f.route.Service.Members {
		if pod.Batch && f.route.Service.ListsAsReady(pod, routed) {
			return f.blame(SelectedPodNotServing, pod), true
		}
	}
	return nil, false
}

func (selectedPodNotServing) Explain(in *Incident) Explanation {
	e := Explanation{Release: in.timeline.VersionOf(in.Pod)}
	e.addEvidence("The selector of Service/%s matches this pod of %s, which served no request.",
		timeline.ShortName(in.stream.Service), in.Pod.Workload())
	e.addFix("Give the pods of " + in.Pod.Workload() + " labels that the Service's selector does not match.")
	// Only a Job's pods can be labelled anew, since another workload's selector cannot change.
	service := in.timeline.ServiceAt(in.stream.Service, in.sent.From)
	if service != nil && len(service.Selector) > 0 && in.refOf(in.Pod).Kind == "Job" {
		key := slices.Max(slices.Collect(maps.Keys(service.Selector)))
		var spec workloadPatch
		spec.Template.Metadata.Labels = map[string]string{key: fmt.Sprintf("%.59s-job", service.Selector[key])}
		e.patchLastFix(in, in.Pod, spec)
	}
	return e
}

func (selectedPodNotServing) excludesFaults(*Failure, Diagnosis) bool { return true }
