package timeline

import (
	"slices"
	"strings"

	"github.com/midflight-dev/midflight/internal/faults/catalogue"
	"github.com/midflight-dev/midflight/results"
)

// Route is the pods that a stream's requests pass through.
type Route struct {
	Service *ServiceLife // nil with no cluster
	// Traced is true if conntrack saw the stream's connections, and those between pods.
	Traced bool
	Front  []*PodLife
	// Behind lists the pods that the front ones call, directly or not. Untraced, it is every other pod.
	Behind []*PodLife
	// All is both, and Services are those that any of them were behind.
	All      []*PodLife
	Services []*ServiceLife
	// ServiceChanges are those of the stream's own Service.
	ServiceChanges []ServiceChange
	// Lingers is true if that Service is headless, or keeps unready pods, so that routes trail by design.
	Lingers bool
	// Depth is how many calls away each group is from the front.
	Depth map[string]int
	// Identified marks the pods that the identity header has named in the samples given to PodOf.
	Identified map[*PodLife]bool

	timeline       *Timeline
	podsByIdentity map[string][]*PodLife
	mixedByRelease map[int]Span
}

// maxIdentities bounds the memory spent on a header that turns out to differ on every response.
const maxIdentities = 10_000

// RouteOf finds the pods that a stream's requests pass through.
func (t *Timeline) RouteOf(stream results.Stream) *Route {
	r := &Route{
		Service: t.service(stream.Service), Identified: map[*PodLife]bool{},
		timeline: t, podsByIdentity: map[string][]*PodLife{}, mixedByRelease: map[int]Span{},
	}
	if r.Service == nil {
		return r
	}
	isTraced := func(a results.Access) bool { return a.Service == stream.Service && a.Traced }
	// A probe dials from ports that nobody notes.
	r.Traced = stream.Probe == "" && slices.ContainsFunc(t.Access, isTraced)
	r.ServiceChanges, r.Lingers = t.serviceChanges(stream), t.routesLinger(stream.Service)
	r.Depth = t.depthsFrom(r.Service.Members)
	for _, pod := range t.Pods {
		switch depth, reached := r.Depth[pod.Group]; {
		case pod.Batch:
		case reached && depth == 0:
			r.Front = append(r.Front, pod)
		case reached || !r.Traced:
			r.Behind = append(r.Behind, pod)
		}
	}
	r.All = slices.Concat(r.Front, r.Behind)
	r.Services = t.ServicesOf(r.All...)
	return r
}

// depthsFrom follows the calls between groups of pods, breadth first.
func (t *Timeline) depthsFrom(front []*PodLife) map[string]int {
	depths := map[string]int{}
	var queue []string
	reach := func(group string, depth int) {
		if _, reached := depths[group]; !reached {
			depths[group] = depth
			queue = append(queue, group)
		}
	}
	for _, pod := range front {
		reach(pod.Group, 0)
	}
	for ; len(queue) > 0; queue = queue[1:] {
		for callee := range t.calls[queue[0]] {
			reach(callee, depths[queue[0]]+1)
		}
	}
	return depths
}

// PodOf returns the pod that a request's connection went to, and how that is known.
func (r *Route) PodOf(s *results.Sample) (pod *PodLife, link string) {
	identified := r.identify(s)
	for _, candidate := range r.timeline.podsByIP[s.Backend] {
		// Pods on the host's network share an address, so one behind the Service wins.
		if candidate.Created <= s.Done() && (pod == nil || r.InFront(candidate) || !r.InFront(pod)) {
			pod = candidate
		}
	}
	switch {
	case pod != nil:
		return pod, results.ByConntrack
	case identified != nil && r.InFront(identified):
		return identified, results.ByHeader
	}
	return nil, ""
}

// identify returns the pod whose name or address is in the identity header.
func (r *Route) identify(s *results.Sample) *PodLife {
	if s.Identity == "" {
		return nil
	}
	pods, known := r.podsByIdentity[s.Identity]
	if known {
		return latestAt(pods, s.Done())
	}
	words := strings.FieldsFunc(s.Identity, func(c rune) bool { return strings.ContainsRune(" ,;:/=()", c) })
	for _, pod := range r.timeline.Pods {
		namesPod := func(word string) bool {
			return word == pod.Name || word == pod.IP || strings.HasPrefix(word, pod.Name+".")
		}
		if slices.ContainsFunc(words, namesPod) {
			pods = append(pods, pod)
			r.Identified[pod] = true
		}
	}
	if len(r.podsByIdentity) < maxIdentities {
		r.podsByIdentity[s.Identity] = pods
	}
	return latestAt(pods, s.Done())
}

// InFront reports whether a pod is of a workload that the Service chose.
func (r *Route) InFront(pod *PodLife) bool {
	depth, reached := r.Depth[pod.Group]
	return reached && depth == 0
}

// HasStandIn reports whether another pod of the same workload was Ready, and staying, when a pod was deleted.
func (r *Route) HasStandIn(pod *PodLife) bool {
	deleted := pod.Deleted + WatchLag
	return slices.ContainsFunc(r.All, func(other *PodLife) bool {
		return other.Group == pod.Group && other.FirstReady() <= deleted && other.Deleted > deleted
	})
}

// Mixed is the time in which pods of both releases could serve the stream.
func (r *Route) Mixed(roll RollSpan) Span {
	if span, known := r.mixedByRelease[roll.Release]; known {
		return span
	}
	span := Empty()
	for _, pod := range r.All {
		if pod.Release == roll.Release {
			span.From = min(span.From, pod.FirstReady())
		} else if pod.Deleted < r.timeline.NextRoll(roll) {
			span.To = max(span.To, pod.Stopped())
		}
	}
	r.mixedByRelease[roll.Release] = span
	return span
}

// PassesThrough reports whether the stream is known to use a pod. Behind is no proof, since it can be a guess.
func (r *Route) PassesThrough(pod *PodLife) bool {
	if r.InFront(pod) {
		return slices.Contains(r.Service.Members, pod)
	}
	if _, called := r.Depth[pod.Group]; called {
		return true
	}
	for identified := range r.Identified {
		if identified.Group == pod.Group {
			return true
		}
	}
	return false
}

// KnownPods are those that the stream PassesThrough.
func (r *Route) KnownPods() []*PodLife {
	return slices.DeleteFunc(slices.Clone(r.All), func(pod *PodLife) bool { return !r.PassesThrough(pod) })
}

// IsHitBy reports whether a fault hit something that the stream is known to use.
func (r *Route) IsHitBy(fault *FaultLife) bool {
	for pod := range fault.Hit {
		if r.PassesThrough(pod) {
			return true
		}
	}
	return fault.Traits.Scope == catalogue.Cluster
}

// UnderFault reports whether a fault on the stream's path was in force during a span.
func (r *Route) UnderFault(span Span) bool {
	return slices.ContainsFunc(r.timeline.Faults, func(fault *FaultLife) bool {
		return fault.Confirmed() && fault.InForce(RouteLag).Overlaps(span) && r.IsHitBy(fault)
	})
}
