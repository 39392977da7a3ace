package judge

import (
	"slices"
	"strings"

	"github.com/midflight-dev/midflight/results"
)

// route is the pods that a stream's requests pass through.
type route struct {
	timeline *Timeline
	service  *ServiceLife // nil with no cluster
	// traced is true if conntrack saw the stream's connections, and those between pods.
	traced bool
	front  []*PodLife
	// behind holds the pods that the front ones call, directly or not. Untraced, it is every other pod.
	behind []*PodLife
	// all is both, and services are those that any of them were behind.
	all      []*PodLife
	services []*ServiceLife
	// hops is how many calls away each group is from the front.
	hops map[string]int
	// named holds the pods that the identity header has named.
	named      map[*PodLife]bool
	identities map[string][]*PodLife
	mixedIn    map[int]Span // by release
}

// mostIdentities bounds the memory spent on a header that turns out to differ on every response.
const mostIdentities = 10_000

func (j *judge) newRoute(stream results.Stream) *route {
	t := j.Timeline
	r := &route{timeline: t, service: t.service(stream.Service), hops: map[string]int{}, named: map[*PodLife]bool{}, identities: map[string][]*PodLife{}, mixedIn: map[int]Span{}}
	if r.service == nil {
		return r
	}
	// A probe dials from ports that nobody notes.
	r.traced = stream.Probe == "" && slices.ContainsFunc(j.Result.Access, func(a results.Access) bool { return a.Service == stream.Service && a.Traced })
	var queue []string
	for _, pod := range r.service.members {
		r.hops[pod.Group], queue = 0, append(queue, pod.Group)
	}
	slices.Sort(queue)
	for queue = slices.Compact(queue); len(queue) > 0; queue = queue[1:] {
		for callee := range t.calls[queue[0]] {
			if _, reached := r.hops[callee]; !reached {
				r.hops[callee], queue = r.hops[queue[0]]+1, append(queue, callee)
			}
		}
	}
	for _, pod := range t.Pods {
		switch hops, reached := r.hops[pod.Group]; {
		case pod.Batch:
		case reached && hops == 0:
			r.front = append(r.front, pod)
		case reached || !r.traced:
			r.behind = append(r.behind, pod)
		}
	}
	r.all = slices.Concat(r.front, r.behind)
	r.services = r.servicesOf(r.all...)
	return r
}

// linked returns the pod that a request's connection went to, and how that is known.
func (r *route) linked(s *results.Sample) (*PodLife, string) {
	named := r.identify(s)
	var found *PodLife
	for _, pod := range r.timeline.podsByIP[s.Backend] {
		// Pods on the host's network share an address, so one behind the Service wins.
		if pod.Created <= s.Done() && (found == nil || r.inFront(pod) || !r.inFront(found)) {
			found = pod
		}
	}
	switch {
	case found != nil:
		return found, results.ByConntrack
	case named != nil && r.inFront(named):
		return named, results.ByHeader
	}
	return nil, ""
}

func (r *route) inFront(pod *PodLife) bool {
	hops, reached := r.hops[pod.Group]
	return reached && hops == 0
}

// identify returns the pod whose name or address the identity header holds.
func (r *route) identify(s *results.Sample) *PodLife {
	if s.Identity == "" {
		return nil
	}
	pods, known := r.identities[s.Identity]
	if !known {
		words := strings.FieldsFunc(s.Identity, func(c rune) bool { return strings.ContainsRune(" ,;:/=()", c) })
		for _, pod := range r.timeline.Pods {
			if slices.ContainsFunc(words, func(word string) bool {
				return word == pod.Name || word == pod.IP || strings.HasPrefix(word, pod.Name+".")
			}) {
				pods, r.named[pod] = append(pods, pod), true
			}
		}
		if len(r.identities) < mostIdentities {
			r.identities[s.Identity] = pods
		}
	}
	return latestBy(pods, s.Done())
}

// servicesOf returns the Services that any of the pods were behind.
func (r *route) servicesOf(pods ...*PodLife) []*ServiceLife {
	var services []*ServiceLife
	for _, service := range r.timeline.Services {
		if slices.ContainsFunc(service.members, func(member *PodLife) bool { return slices.Contains(pods, member) }) {
			services = append(services, service)
		}
	}
	return services
}
