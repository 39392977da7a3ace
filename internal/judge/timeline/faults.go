package timeline

import (
	"slices"
	"time"

	"github.com/midflight-dev/midflight/internal/faults/catalogue"
	"github.com/midflight-dev/midflight/results"
)

// longestRestart is how long after a fault is lifted its exits can take to be reported, as by a node that must boot.
const longestRestart = 30 * time.Second

// FaultLife is one fault of the plan. Its span is Never if it was not confirmed.
type FaultLife struct {
	results.PlannedFault
	Span
	Traits                catalogue.Kind
	Victim, Evidence      string
	HelmError, RetryError string
	// Hit says when it reached each pod.
	Hit map[*PodLife]time.Duration

	// undone is when what it broke was seen to work again, which can be seconds after it was lifted.
	undone time.Duration
	// node is set if it hit a whole node.
	node string
}

func (t *Timeline) addFaults(planned []results.PlannedFault, events []results.Event) {
	for _, fault := range planned {
		t.Faults = append(t.Faults, &FaultLife{
			PlannedFault: fault, Span: Span{Never, Never}, Evidence: fault.At + " never came",
			Traits: catalogue.Of(fault.Kind), Hit: map[*PodLife]time.Duration{},
		})
	}
	isPlanned := func(index int) bool { return index >= 0 && index < len(t.Faults) }
	for _, e := range events {
		if e.HelmError != nil && isPlanned(e.HelmError.Fault) {
			t.Faults[e.HelmError.Fault].addHelmError(e.HelmError)
		}
		if e.Fault != nil && isPlanned(e.Fault.Index) {
			t.Faults[e.Fault.Index].update(e.At, e.Fault, t.Pods)
		}
	}
	for _, fault := range t.Faults {
		fault.hitNewPodsOnNode(t.Pods)
	}
}

func (f *FaultLife) update(at time.Duration, event *results.Fault, pods []*PodLife) {
	switch event.State {
	case results.FaultConfirmed:
		f.From, f.Victim, f.Evidence, f.node = at, event.Victim, event.Evidence, event.Node
	case results.FaultUnconfirmed:
		f.Victim, f.Evidence = event.Victim, event.Evidence
	case results.FaultLifted:
		f.To = at
	case results.FaultUndone:
		f.undone = at
	}
	for _, pod := range pods {
		if slices.Contains(event.Pods, pod.UID) {
			f.Hit[pod] = at
		}
	}
}

// A node that is down or cut off takes with it any pod that lands on it meanwhile. One that is drained gets none.
func (f *FaultLife) hitNewPodsOnNode(pods []*PodLife) {
	for _, pod := range pods {
		if _, already := f.Hit[pod]; !already && f.node != "" && pod.Node == f.node && f.Contains(pod.Created) {
			f.Hit[pod] = pod.Created
		}
	}
}

func (f *FaultLife) addHelmError(failed *results.HelmError) {
	if failed.Explained {
		f.HelmError = failed.Message
	} else {
		f.RetryError = failed.Message
	}
}

// Confirmed reports whether the fault was seen to take effect.
func (f *FaultLife) Confirmed() bool { return f.From != Never }

// InForce runs until the fault was undone, and for a time after.
func (f *FaultLife) InForce(after time.Duration) Span {
	return Span{f.From, max(f.To, f.undone) + after}
}

// Healed is when a pod that the fault hit was next Ready, or was gone.
func (f *FaultLife) Healed(pod *PodLife) time.Duration {
	if pod.Deleted <= f.To+ExitLag || pod.Deleted <= f.Hit[pod]+ExitLag {
		return max(f.To, pod.Removed)
	}
	healed := f.To
	for i, ready := range pod.ReadySpans {
		// Readiness trails the fault by a few probes, or by the node controller's grace period.
		if ready.To < f.Hit[pod] || ready.To > f.To+2*ExitLag {
			continue
		}
		healed = pod.Removed
		if i+1 < len(pod.ReadySpans) {
			healed = pod.ReadySpans[i+1].From
		}
	}
	return max(f.To, healed)
}

// Reach is the time in which the fault can have failed requests through a pod, if it hit that pod.
func (f *FaultLife) Reach(pod *PodLife) (Span, bool) {
	from, hit := f.Hit[pod]
	if !hit {
		return Span{}, false
	}
	return Span{from, min(Never, max(f.Healed(pod), f.undone)) + RouteLag}, true
}

// FaultCaused reports whether a fault explains an exit: the first of each container that it hit,
// or that of a controller which lost the API server.
func (t *Timeline) FaultCaused(pod *PodLife, exit ContainerExit) bool {
	return slices.ContainsFunc(t.Faults, func(f *FaultLife) bool {
		from, hit := f.Hit[pod]
		if f.Traits.Breaks == catalogue.APIServer {
			from, hit = f.From, f.Confirmed()
		}
		first := slices.IndexFunc(pod.Exits, func(e ContainerExit) bool {
			return e.Container == exit.Container && e.At >= from
		})
		return hit && first >= 0 && pod.Exits[first] == exit && exit.At <= f.To+longestRestart
	})
}
