package timeline

import (
	"cmp"
	"slices"
	"sort"
	"time"

	"github.com/midflight-dev/midflight/results"
)

// ServiceLife is the endpoints of a Service over time.
type ServiceLife struct {
	Name   string // namespace/name
	States []EndpointState
	// Members are the pods that were ever behind it.
	Members []*PodLife
}

// EndpointState lasts from At until the next one.
type EndpointState struct {
	At time.Duration
	*results.Endpoints
}

func (t *Timeline) addEndpoints(at time.Duration, endpoints *results.Endpoints) {
	service := t.service(endpoints.Service)
	if service == nil {
		service = &ServiceLife{Name: endpoints.Service}
		t.Services = append(t.Services, service)
	}
	service.States = append(service.States, EndpointState{at, endpoints})
}

func (t *Timeline) service(name string) *ServiceLife {
	if i := slices.IndexFunc(t.Services, func(s *ServiceLife) bool { return s.Name == name }); i >= 0 {
		return t.Services[i]
	}
	return nil
}

// ServicesOf returns the Services that any of the pods were behind.
func (t *Timeline) ServicesOf(pods ...*PodLife) []*ServiceLife {
	var services []*ServiceLife
	for _, service := range t.Services {
		if slices.ContainsFunc(service.Members, func(member *PodLife) bool { return slices.Contains(pods, member) }) {
			services = append(services, service)
		}
	}
	return services
}

// during returns the states that were current at some time in a span.
func (s *ServiceLife) during(span Span) []EndpointState {
	if s == nil {
		return nil
	}
	firstAfter := func(at time.Duration) int {
		return sort.Search(len(s.States), func(i int) bool { return s.States[i].At > at })
	}
	from := max(0, firstAfter(span.From)-1)
	return s.States[from:max(from, firstAfter(span.To))]
}

// FewestReady returns the least number of ready pods in a span, or -1 if nothing is known of it.
func (s *ServiceLife) FewestReady(span Span) int {
	states := s.during(span)
	if len(states) == 0 {
		return -1
	}
	byReady := func(a, b EndpointState) int { return cmp.Compare(len(a.Ready), len(b.Ready)) }
	return len(slices.MinFunc(states, byReady).Ready)
}

// Outage returns the stretch with no ready pod that overlaps a span.
func (s *ServiceLife) Outage(around Span) (Span, bool) {
	if s.FewestReady(around) != 0 {
		return Span{}, false
	}
	outage := Span{Never, Never}
	for _, state := range s.States {
		switch {
		case len(state.Ready) == 0:
			outage.From = min(outage.From, state.At)
		case outage.From != Never && state.At >= around.From:
			return Span{outage.From, state.At}, true
		default:
			outage.From = Never
		}
	}
	return outage, true
}

// ListsAsReady reports whether a pod was among the ready endpoints at some time in a span.
func (s *ServiceLife) ListsAsReady(pod *PodLife, span Span) bool {
	return slices.ContainsFunc(s.during(span), func(state EndpointState) bool {
		return slices.Contains(state.Ready, pod.Name)
	})
}

// Unroutable returns the stretches that began in a span in which kube-proxy had no endpoint to use.
func (s *ServiceLife) Unroutable(within Span) (outages []Span) {
	wasEmpty := true
	for _, state := range s.during(within) {
		isEmpty := len(state.Ready)+len(state.Draining) == 0
		if isEmpty && !wasEmpty {
			outages = append(outages, Span{state.At, within.To})
		} else if !isEmpty && wasEmpty && len(outages) > 0 {
			outages[len(outages)-1].To = state.At
		}
		wasEmpty = isEmpty
	}
	return outages
}

// LastReadyBefore returns the newest pod that was ready just before a time, or nil.
func (s *ServiceLife) LastReadyBefore(at time.Duration) *PodLife {
	for _, state := range s.during(Instant(at - 1)) {
		for _, pod := range slices.Backward(s.Members) {
			if slices.Contains(state.Ready, pod.Name) && pod.Created <= state.At {
				return pod
			}
		}
	}
	return nil
}
