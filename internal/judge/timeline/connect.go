package timeline

import (
	"slices"
	"strings"
	"time"

	"github.com/midflight-dev/midflight/results"
)

// connect ties pods to addresses, Services and each other. It needs every pod to be known.
func (t *Timeline) connect(events []results.Event) {
	podsByName := map[string][]*PodLife{}
	for _, pod := range t.Pods {
		key := pod.Namespace + "/" + pod.Name
		podsByName[key] = append(podsByName[key], pod)
		t.addAddresses(pod)
	}
	for _, service := range t.Services {
		service.findMembers(podsByName)
	}
	for _, e := range events {
		if w := e.Warning; w != nil {
			if pod := latestAt(podsByName[w.Namespace+"/"+ShortName(w.Object)], e.At); pod != nil {
				pod.addWarning(e.At, w)
			}
		}
		if e.Link != nil {
			t.addCall(e.At, e.Link)
		}
	}
}

// addAddresses reads the whole history, because a pod gets a new address when its node restarts.
func (t *Timeline) addAddresses(pod *PodLife) {
	for _, state := range pod.history {
		if ip := state.value.IP; ip != "" && !slices.Contains(t.podsByIP[ip], pod) {
			t.podsByIP[ip] = append(t.podsByIP[ip], pod)
		}
	}
}

func (s *ServiceLife) findMembers(podsByName map[string][]*PodLife) {
	namespace, _, _ := strings.Cut(s.Name, "/")
	for _, state := range s.States {
		for _, name := range state.Ready {
			pod := latestAt(podsByName[namespace+"/"+name], state.At)
			if pod != nil && !slices.Contains(s.Members, pod) {
				s.Members = append(s.Members, pod)
			}
		}
	}
}

func (t *Timeline) addCall(at time.Duration, link *results.Link) {
	from, to := latestAt(t.podsByIP[link.From], at), latestAt(t.podsByIP[link.To], at)
	if from == nil || to == nil {
		return
	}
	if t.calls[from.Group] == nil {
		t.calls[from.Group] = map[string]bool{}
	}
	t.calls[from.Group][to.Group] = true
}

// latestAt chooses, among pods that had the same name or address, the one that had it at a time.
func latestAt(pods []*PodLife, at time.Duration) *PodLife {
	for _, pod := range slices.Backward(pods) {
		if pod.Created <= at {
			return pod
		}
	}
	return nil
}

// ShortName returns the last part of a name such as namespace/Kind/name.
func ShortName(key string) string { return key[strings.LastIndexByte(key, '/')+1:] }
