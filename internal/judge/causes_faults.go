package judge

import (
	"time"

	"github.com/midflight-dev/midflight/results"
)

// reconnectLag is how long kube-proxy and the kubelet can back off before they see an API server that has returned.
const reconnectLag = 30 * time.Second

// injected lays a failure to a fault if there is a path from one to the other. Being at the same time is not enough.
// own is what the other rules made of it.
func injected(f *failure, own diagnosis) (diagnosis, bool) {
	for _, fault := range f.stream.timeline.Faults {
		if !fault.confirmed() || f.life.To < fault.From {
			continue
		}
		pod, holds := f.throughVictim(fault, own)
		// What was already failing for a reason of its own goes on doing so.
		if began := f.burst.onset.To; !holds && (own.cause == results.Unknown || began >= fault.From || f.broken()) {
			pod, holds = own.pod, f.throughCluster(fault, own)
		}
		if holds {
			found := f.blame(results.InjectedFault, pod)
			found.fault = fault
			return found, true
		}
	}
	return diagnosis{}, false
}

// within reports whether the failure came in a span, or in an unbroken run of failures that began in it.
func (f *failure) within(span Span) bool {
	return span.overlaps(f.life) || (span.overlaps(f.burst.onset) && f.burst.onset.To >= span.From)
}

// standsAlone reports whether a cause rests on evidence that no fault elsewhere could have produced.
func (f *failure) standsAlone(own diagnosis) bool {
	switch own.cause {
	case results.ExitBeforeDeregistration, results.KeepAliveNotDrained, results.InFlightCut, results.BlackholedConnection, results.LateCrash, results.CredentialRotated:
		return true
	case results.BackendDisrupted:
		return !own.pod.hasPreStop()
	case results.ReadyTooEarly:
		// A fault elsewhere would also have failed the pods that had been serving.
		return own.link != results.ByTiming && !f.servingPodFailedAlike()
	case results.NewVersionBroken, results.VersionSkew:
		return !f.fromBehind() && !f.broken()
	}
	return false
}

func (f *failure) servingPodFailedAlike() bool {
	for _, seen := range f.stream.pods {
		if seen.ok.From < f.burst.From && seen.failed.overlaps(f.burst.Span) {
			return true
		}
	}
	return false
}

func (f *failure) throughVictim(fault *FaultLife, own diagnosis) (*PodLife, bool) {
	var victim *PodLife
	for _, pod := range f.stream.all {
		reach, hit := fault.reach(pod)
		if !hit || !f.within(reach) || !f.passedThrough(pod) {
			continue
		}
		switch inFront := f.stream.inFront(pod); {
		case pod == f.pod && (f.broken() || f.gateway()), pod == own.pod && own.link == results.ByTiming:
			return pod, true
		case f.standsAlone(own):
		case !inFront && f.fromBehind(), inFront && own.cause == results.CapacityCollapse, inFront && f.pod == nil && f.broken():
			victim = pod
		}
	}
	return victim, victim != nil
}

func (f *failure) throughCluster(fault *FaultLife, own diagnosis) bool {
	switch fault.Kind {
	case "dns-outage":
		return f.within(fault.inForce(routeLag)) && f.fromBehind() && !f.standsAlone(own)
	case "stall-kube-proxy":
		return fault.inForce(routeLag).overlaps(f.life) && f.staleRoute(own)
	case "apiserver-outage":
		// Nothing can be watched meanwhile, so a failure then may have no cause that can be seen.
		return fault.inForce(reconnectLag).overlaps(f.life) && f.staleRoute(own) ||
			f.within(fault.inForce(routeLag)) && own.cause == results.Unknown && (f.broken() || f.fromBehind())
	}
	return false
}

// staleRoute reports whether a request went the wrong way later than a working kube-proxy would have let it.
func (f *failure) staleRoute(own diagnosis) bool {
	switch own.cause {
	case results.ExitBeforeDeregistration, results.BackendDisrupted:
		return own.pod.hasPreStop() || f.life.From > own.pod.Deleted+routeLag
	case results.Unknown, results.ReadyTooEarly, results.VersionSkew:
		return !f.standsAlone(own) && (f.gateway() || (f.neverTaken() && f.pod == nil))
	}
	return false
}
