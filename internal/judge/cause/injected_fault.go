package cause

import (
	"cmp"
	"strings"
	"time"

	"github.com/midflight-dev/midflight/internal/faults/catalogue"
	"github.com/midflight-dev/midflight/internal/judge/timeline"
	"github.com/midflight-dev/midflight/internal/judge/units"
	"github.com/midflight-dev/midflight/results"
)

// reconnectLag is how long kube-proxy and the kubelet can back off before they see an API server that has returned.
const reconnectLag = 30 * time.Second

// faultExcluder is a Rule whose evidence can be such that no fault elsewhere could have produced it.
// The failures of any other rule are laid to a fault on their path.
type faultExcluder interface {
	excludesFaults(f *Failure, d Diagnosis) bool
}

// staleRouteSign is a Rule whose failures can also come of routes that kube-proxy did not update.
type staleRouteSign interface {
	showsStaleRoute(f *Failure, d Diagnosis) bool
}

// injectedFault lays a failure to a fault if there is a path from one to the other. Being at the same time is not
// enough, and neither is a guess at the path, because this cause takes the failure off the stream's budget.
type injectedFault struct {
	// own is what the other rules made of the failure.
	own match
}

func (r injectedFault) Match(f *Failure) (*Diagnosis, bool) {
	for _, fault := range f.timeline.Faults {
		if !fault.Confirmed() || f.life.To < fault.From {
			continue
		}
		pod := r.victimOnPath(f, fault)
		if pod == nil && !r.throughCluster(f, fault) {
			continue
		}
		found := f.blame(results.InjectedFault, cmp.Or(pod, r.own.Pod))
		found.Fault = fault
		return found, true
	}
	return nil, false
}

// victimOnPath returns the pod through which a fault failed the request, or nil.
func (r injectedFault) victimOnPath(f *Failure, fault *timeline.FaultLife) (victim *timeline.PodLife) {
	for _, pod := range f.route.All {
		if !f.isInReach(fault, pod) || !f.passedThrough(pod) {
			continue
		}
		hadConnection := pod == f.pod && (f.isTransport() || f.isGatewayError())
		blamedByTiming := pod == r.own.Pod && r.own.Link == results.ByTiming
		if hadConnection || blamedByTiming {
			return pod
		}
		if !r.isExcluded(f) && r.fitsLossOf(f, pod) {
			victim = pod
		}
	}
	return victim
}

// fitsLossOf reports whether the failure is of a kind that losing a pod on its path brings about.
func (r injectedFault) fitsLossOf(f *Failure, pod *timeline.PodLife) bool {
	if !f.route.InFront(pod) {
		return f.mayBeFromBackend()
	}
	return r.own.Cause == CapacityCollapse || (f.pod == nil && f.isTransport())
}

// throughCluster reports whether a fault that hit the whole cluster failed the request.
func (r injectedFault) throughCluster(f *Failure, fault *timeline.FaultLife) bool {
	isUnknown := r.own.Cause == results.Unknown
	// What was already failing for a reason of its own goes on doing so.
	if !isUnknown && f.burst.Onset.To < fault.From && !f.isTransport() {
		return false
	}
	inForce := fault.InForce(timeline.RouteLag)
	switch fault.Traits.Breaks {
	case catalogue.DNS:
		return f.cameWithin(inForce) && f.mayBeFromBackend() && !r.isExcluded(f)
	case catalogue.KubeProxy:
		return inForce.Overlaps(f.life) && r.tookStaleRoute(f)
	case catalogue.APIServer:
		// Nothing can be watched meanwhile, so a failure then may have no cause that can be seen.
		unseen := f.cameWithin(inForce) && isUnknown && !f.isPodsOwnAnswer()
		return unseen || (fault.InForce(reconnectLag).Overlaps(f.life) && r.tookStaleRoute(f))
	}
	return false
}

func (r injectedFault) isExcluded(f *Failure) bool {
	rule, implements := r.own.rule.(faultExcluder)
	return implements && rule.excludesFaults(f, r.own.Diagnosis)
}

func (r injectedFault) tookStaleRoute(f *Failure) bool {
	rule, implements := r.own.rule.(staleRouteSign)
	return implements && rule.showsStaleRoute(f, r.own.Diagnosis)
}

func (injectedFault) Explain(in *Incident) (e Explanation) {
	fault, on := in.Fault, ""
	if fault.Victim != "" {
		on = " on " + fault.Victim
	}
	e.addEvidence("The plan's %s%s took effect at %s. %s", fault.Kind, on, in.timeline.Clock(fault.From), fault.Evidence)
	if in.sent.To > fault.To+timeline.RouteLag {
		e.addEvidence("Requests were still failing %s after it was lifted.", units.Duration(in.sent.To-fault.To))
	}
	return e
}

// cameWithin reports whether the failure came in a span, or in an unbroken run of failures that began in it.
func (f *Failure) cameWithin(span timeline.Span) bool {
	return span.Overlaps(f.life) || span.Overlaps(f.burst.Onset)
}

// isInReach reports whether the failure came while a pod was still affected by a fault that hit it.
func (f *Failure) isInReach(fault *timeline.FaultLife, pod *timeline.PodLife) bool {
	reach, hit := fault.Reach(pod)
	return hit && f.cameWithin(reach)
}

// passedThrough adds to the stream's known route what this request shows: its connection, and what its error names.
func (f *Failure) passedThrough(pod *timeline.PodLife) bool {
	if pod == f.pod || f.route.PassesThrough(pod) || f.namesAddressOf(pod) {
		return true
	}
	// Charts put the release's name before a component's.
	component := strings.ToLower(f.Failure.Component)
	return component != "" && strings.HasSuffix("-"+timeline.ShortName(pod.Group), "-"+component)
}

// isBystander reports whether a fault had just hit a pod that the request is not known to have passed through.
// What became of such a pod is the fault's doing, and is no cause of the failure.
func (f *Failure) isBystander(pod *timeline.PodLife) bool {
	for _, fault := range f.timeline.Faults {
		if f.isInReach(fault, pod) && !f.passedThrough(pod) {
			return true
		}
	}
	return false
}

// isPodsOwnAnswer reports whether a pod answered in full, with an error that nothing behind it explains.
func (f *Failure) isPodsOwnAnswer() bool { return !f.isTransport() && !f.mayBeFromBackend() }

// routedLateTo reports whether a request went to a deleted pod later than a working kube-proxy would have let it.
func (f *Failure) routedLateTo(pod *timeline.PodLife) bool {
	return pod.HasPreStop() || f.life.From > pod.Deleted+timeline.RouteLag
}

// looksMisrouted reports whether the failure is what a connection to an address with no pod gives.
func (f *Failure) looksMisrouted() bool {
	return f.isGatewayError() || (f.neverAccepted() && f.pod == nil)
}
