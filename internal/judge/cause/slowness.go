package cause

import (
	"net/http"
	"time"

	"github.com/midflight-dev/midflight/internal/judge/timeline"
	"github.com/midflight-dev/midflight/results"
)

// routeSlack is how far past kube-proxy's sync period routes can trail on a machine that is only busy.
const routeSlack = time.Second

// mayBeSlowness reports whether a sound chart could fail in this way on a machine that is slow enough.
func (f *Failure) mayBeSlowness(found *match) bool {
	switch found.Cause {
	case results.Unknown, ReadyTooEarly:
		isSlowLookup := f.Failure.Kind == results.DNS && f.life.Length() > time.Second
		return f.Failure.Kind == results.Timeout || isSlowLookup || f.Status == http.StatusGatewayTimeout
	case ExitBeforeDeregistration, InFlightCut, BlackholedConnection:
		return !f.Reused && !f.route.Lingers && f.outlastedPreStop(found.Pod)
	case BackendDisrupted:
		// The connection to the pod behind is not seen, so routes must have been seen to trail elsewhere.
		return f.outlastedPreStop(found.Pod) && f.routeLag > f.timeline.SyncPeriod+routeSlack
	case NoEndpoints, CapacityCollapse:
		return found.Service.LostPodToTimeout(f.life.From)
	case LateCrash:
		exit, _ := found.Pod.CrashDuring(f.life)
		return exit.LivenessTimedOut
	}
	return false
}

// outlastedPreStop reports whether routes still led to a pod that had waited well past the sync period for them.
func (f *Failure) outlastedPreStop(pod *timeline.PodLife) bool {
	patience := f.timeline.SyncPeriod + routeSlack
	// A starved machine reports the deletion late too, so a sleep of known length is the better clock.
	if f.neverAccepted() && f.life.From > pod.Deleted+timeline.WatchLag && pod.SleptFor(patience) {
		return true
	}
	routesDue := pod.Deleted + patience
	return f.life.From > routesDue && pod.HasPreStop() && pod.FirstStopped() > routesDue
}
