package timeline

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/midflight-dev/midflight/results"
)

// ServiceChange is a time in which a stream's Service was not as it had been in the baseline.
type ServiceChange struct {
	Span
	Part ServicePart
	// Was and Now are the part's values. Now is empty for a port that is gone.
	Was, Now string
}

// ServicePart is what changed in a Service.
type ServicePart int

// The parts, in the order in which a connection meets them.
const (
	WholeService ServicePart = iota
	ClusterIP
	Port
	Selector
	TargetPort
)

// serviceChanges follows the port that a stream's target named in the old release.
func (t *Timeline) serviceChanges(stream results.Stream) (changes []ServiceChange) {
	history := t.specs[stream.Service]
	before := valueAt(history, t.UpgradeAt())
	if before == nil {
		return nil
	}
	_, named, _ := strings.Cut(stream.Target, ":")
	named, _, _ = strings.Cut(named, "/")
	dialed := slices.IndexFunc(before.Ports, func(p results.ServicePort) bool {
		return p.Name == named || strconv.Itoa(p.Port) == named
	})
	for i, state := range history {
		if dialed < 0 || state.at <= t.UpgradeAt() {
			continue
		}
		span := Span{state.at, Never}
		if i+1 < len(history) {
			span.To = history[i+1].at
		}
		for _, change := range differences(before, state.value, before.Ports[dialed]) {
			change.Span = span
			changes = append(changes, change)
		}
	}
	return changes
}

func differences(was, now *results.Service, dialed results.ServicePort) (changes []ServiceChange) {
	if now.Gone {
		return []ServiceChange{{Part: WholeService}}
	}
	compare := func(part ServicePart, was, now string) {
		if was != now {
			changes = append(changes, ServiceChange{Part: part, Was: was, Now: now})
		}
	}
	kept := slices.IndexFunc(now.Ports, func(p results.ServicePort) bool { return p.Port == dialed.Port })
	if kept < 0 {
		return []ServiceChange{{Part: Port, Was: strconv.Itoa(dialed.Port)}}
	}
	compare(ClusterIP, was.ClusterIP, now.ClusterIP)
	compare(Selector, selectorText(was.Selector), selectorText(now.Selector))
	compare(TargetPort, dialed.Target, now.Ports[kept].Target)
	return changes
}

func selectorText(selector map[string]string) string {
	var terms []string
	for _, key := range slices.Sorted(maps.Keys(selector)) {
		terms = append(terms, key+"="+selector[key])
	}
	return "{" + strings.Join(terms, ",") + "}"
}

// routesLinger reports whether clients of a Service go on reaching a leaving pod, however fast the machine is.
func (t *Timeline) routesLinger(service string) bool {
	return slices.ContainsFunc(t.specs[service], func(state stamped[*results.Service]) bool {
		return state.value.KeepsUnready || state.value.ClusterIP == "None"
	})
}

// ServiceAt returns a Service's spec at a time, or nil if it is not known.
func (t *Timeline) ServiceAt(name string, at time.Duration) *results.Service {
	return valueAt(t.specs[name], at)
}
