package cause

import (
	"net/http"
	"slices"

	"github.com/midflight-dev/midflight/internal/judge/timeline"
	"github.com/midflight-dev/midflight/results"
)

// staleIngressRoute is exitBeforeDeregistration seen through an ingress controller, which hides the pod and turns its
// refusal into a 502 and its silence into a wait.
// So the failures must begin as a pod stops, and end as routes catch up.
type staleIngressRoute struct{ exitBeforeDeregistration }

func (staleIngressRoute) Match(f *Failure) (*Diagnosis, bool) {
	isIngress := func(a results.Access) bool { return a.Service == f.stream.Service && a.Via == results.ViaIngress }
	unanswered := f.Failure.Kind == results.Timeout ||
		(f.Failure.Component == results.ViaIngress && f.Status != http.StatusServiceUnavailable)
	if !unanswered || f.stream.Probe != "" || !slices.ContainsFunc(f.timeline.Access, isIngress) {
		return nil, false
	}
	for _, pod := range f.route.Front {
		stopped := pod.Stopped()
		began := f.burst.From >= max(pod.Deleted, stopped-timeline.ExitLag)-timeline.WatchLag
		ended := f.burst.To <= min(stopped+f.timeline.SyncPeriod+2*timeline.RouteLag, f.timeline.LoadEnd-f.stream.BurstGap())
		if pod.Deleted != timeline.Never && began && ended {
			return f.blame(ExitBeforeDeregistration, pod), true
		}
	}
	return nil, false
}
