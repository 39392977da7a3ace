package judge

import (
	"slices"
	"strings"
)

// A stream that is not traced guesses that every pod may be behind it. A guess may name a cause, but it must not
// take a failure off the stream's budget, so a fault needs one of the paths in this file.

// passesThrough reports whether the stream as a whole is known to use a pod.
func (r *route) passesThrough(pod *PodLife) bool {
	if r.inFront(pod) {
		return slices.Contains(r.service.members, pod)
	}
	if _, called := r.hops[pod.Group]; called {
		return true
	}
	for named := range r.named {
		if named.Group == pod.Group {
			return true
		}
	}
	return false
}

// passedThrough adds what this one request shows: where its connection went, and what its error names.
func (f *failure) passedThrough(pod *PodLife) bool {
	if pod == f.pod || f.stream.passesThrough(pod) {
		return true
	}
	if pod.IP != "" && strings.Contains(f.Failure.Detail, pod.IP+":") {
		return true
	}
	// Charts put the release's name before a component's.
	component := strings.ToLower(f.Failure.Component)
	return component != "" && strings.HasSuffix("-"+nameOf(pod.Group), "-"+component)
}

// isBystander reports whether a fault had just hit a pod that the request is not known to have passed through.
// What became of such a pod is the fault's doing, and is no cause of the failure.
func (f *failure) isBystander(pod *PodLife) bool {
	for _, fault := range f.stream.timeline.Faults {
		if reach, hit := fault.reach(pod); hit && f.within(reach) && !f.passedThrough(pod) {
			return true
		}
	}
	return false
}

func (f *FaultLife) hitsWholeCluster() bool {
	return f.Kind == "dns-outage" || f.Kind == "stall-kube-proxy" || f.Kind == "apiserver-outage"
}

// isHitBy reports whether a fault hit something that the stream is known to use.
func (r *route) isHitBy(fault *FaultLife) bool {
	for pod := range fault.hit {
		if r.passesThrough(pod) {
			return true
		}
	}
	return fault.hitsWholeCluster()
}

// underFault reports whether a fault on the stream's path was in force during a span.
func (r *route) underFault(span Span) bool {
	return slices.ContainsFunc(r.timeline.Faults, func(fault *FaultLife) bool {
		return fault.confirmed() && fault.inForce(routeLag).overlaps(span) && r.isHitBy(fault)
	})
}

// mentionFaultsElsewhere keeps a reader from taking it for an oversight that a fault was not blamed.
func (s *story) mentionFaultsElsewhere() {
	for _, fault := range s.Timeline.Faults {
		meanwhile := len(fault.hit) > 0 && fault.inForce(routeLag).overlaps(Span{s.sent.From, s.done.To})
		if s.fault == nil && meanwhile && !s.route.isHitBy(fault) {
			s.say("The plan's %s hit %s then, but nothing shows that this stream passes through it.",
				fault.Kind, fault.Victim)
		}
	}
}
