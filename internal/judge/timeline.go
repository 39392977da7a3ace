package judge

import (
	"cmp"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/midflight-dev/midflight/results"
)

// Timeline is a run's events, gathered by the thing that they happened to.
type Timeline struct {
	Phases []PhaseSpan
	Steps  []StepSpan
	// Rolls run from the first step towards a release until the cluster had converged on it, or to Never.
	Rolls    []RollSpan
	Pods     []*PodLife     // in order of appearance
	Services []*ServiceLife // in order of appearance
	Faults   []*FaultLife   // as planned
	// LoadEnd is when the last request was scheduled, and End is the last event.
	LoadEnd, End time.Duration

	podsByIP  map[string][]*PodLife
	workloads map[string][]stamped[*results.Workload] // by namespace/kind/name
	changes   []configChange
	pressure  []stamped[*results.Pressure]
	// calls holds, for each group of pods, the groups to which it opened a connection.
	calls map[string]map[string]bool
}

type stamped[T any] struct {
	at    time.Duration
	value T
}

// PhaseSpan is one phase.
type PhaseSpan struct {
	Span
	*results.Phase
}

// StepSpan is one step of the plan. To is Never if it did not end.
type StepSpan struct {
	Span
	results.Step
}

// RollSpan is the move to one release.
type RollSpan struct {
	Span
	results.Roll
}

// ServiceLife is the endpoints of a Service over time.
type ServiceLife struct {
	Name   string // namespace/name
	States []EndpointState
	// members are the pods that were ever behind it.
	members []*PodLife
}

// EndpointState holds from At until the next one.
type EndpointState struct {
	At time.Duration
	*results.Endpoints
}

// configChange is a Secret or ConfigMap in which keys that existed got new values.
type configChange struct {
	at              time.Duration
	namespace, name string
	keys            []string
}

func newTimeline(events []results.Event) *Timeline {
	t := &Timeline{LoadEnd: Never, podsByIP: map[string][]*PodLife{}, workloads: map[string][]stamped[*results.Workload]{}, calls: map[string]map[string]bool{}}
	pods := map[string]*PodLife{}
	configs := map[string]*results.Config{}
	for _, e := range events {
		t.End = e.At
		switch {
		case e.Phase != nil:
			if last := len(t.Phases) - 1; last >= 0 {
				t.Phases[last].To = e.At
			}
			t.Phases = append(t.Phases, PhaseSpan{Span{e.At, Never}, e.Phase})
		case e.Step != nil:
			t.addStep(e.At, e.Step)
		case e.Roll != nil && !e.Roll.Converged:
			t.Rolls = append(t.Rolls, RollSpan{Span{e.At, Never}, *e.Roll})
		case e.Roll != nil && len(t.Rolls) > 0:
			t.Rolls[len(t.Rolls)-1].To = e.At
		case e.Pod != nil:
			if pods[e.Pod.UID] == nil {
				pods[e.Pod.UID] = t.newPod(e.At, e.Pod)
			}
			pods[e.Pod.UID].update(e.At, e.Pod)
		case e.Workload != nil:
			key := e.Workload.Namespace + "/" + e.Workload.Name
			t.workloads[key] = append(t.workloads[key], stamped[*results.Workload]{e.At, e.Workload})
		case e.Endpoints != nil:
			t.addEndpoints(e.At, e.Endpoints)
		case e.Config != nil:
			t.addConfig(e.At, e.Config, configs)
		case e.Pressure != nil:
			t.pressure = append(t.pressure, stamped[*results.Pressure]{e.At, e.Pressure})
		case e.LoadEnd != nil:
			t.LoadEnd = e.At
		}
	}
	t.connect(events)
	t.markForeignPods(events)
	return t
}

func (t *Timeline) addStep(at time.Duration, step *results.Step) {
	if last := len(t.Steps) - 1; step.Ended && last >= 0 && t.Steps[last].Number == step.Number {
		t.Steps[last].To, t.Steps[last].Step = at, *step
		return
	}
	t.Steps = append(t.Steps, StepSpan{Span{at, Never}, *step})
}

func (t *Timeline) addEndpoints(at time.Duration, endpoints *results.Endpoints) {
	service := t.service(endpoints.Service)
	if service == nil {
		service = &ServiceLife{Name: endpoints.Service}
		t.Services = append(t.Services, service)
	}
	service.States = append(service.States, EndpointState{at, endpoints})
}

// addConfig compares with the last content seen, so a Secret that was deleted and remade counts as changed.
func (t *Timeline) addConfig(at time.Duration, config *results.Config, latest map[string]*results.Config) {
	key := config.Namespace + "/" + config.Name
	change := configChange{at: at, namespace: config.Namespace, name: config.Name}
	if before := latest[key]; before != nil && len(t.Rolls) > 0 {
		for name, hash := range config.Hashes {
			if old, had := before.Hashes[name]; had && old != hash {
				change.keys = append(change.keys, name)
			}
		}
	}
	if latest[key] = config; len(change.keys) > 0 {
		slices.Sort(change.keys)
		t.changes = append(t.changes, change)
	}
}

// connect ties pods to addresses, Services and each other. It needs every pod to be known.
func (t *Timeline) connect(events []results.Event) {
	byName := map[string][]*PodLife{}
	for _, pod := range t.Pods {
		byName[pod.Namespace+"/"+pod.Name] = append(byName[pod.Namespace+"/"+pod.Name], pod)
		// A pod gets a new address when its node restarts.
		for _, state := range pod.history {
			if ip := state.value.IP; ip != "" && !slices.Contains(t.podsByIP[ip], pod) {
				t.podsByIP[ip] = append(t.podsByIP[ip], pod)
			}
		}
	}
	for _, service := range t.Services {
		for _, state := range service.States {
			for _, name := range state.Ready {
				pod := latestBy(byName[namespaceOf(service.Name)+"/"+name], state.At)
				if pod != nil && !slices.Contains(service.members, pod) {
					service.members = append(service.members, pod)
				}
			}
		}
	}
	for _, e := range events {
		if w := e.Warning; w != nil && strings.HasPrefix(w.Message, "Liveness probe failed") {
			if pod := latestBy(byName[w.Namespace+"/"+nameOf(w.Object)], e.At); pod != nil {
				pod.failedLiveness(e.At)
			}
		}
		if e.Link == nil {
			continue
		}
		from, to := latestBy(t.podsByIP[e.Link.From], e.At), latestBy(t.podsByIP[e.Link.To], e.At)
		if from != nil && to != nil {
			if t.calls[from.Group] == nil {
				t.calls[from.Group] = map[string]bool{}
			}
			t.calls[from.Group][to.Group] = true
		}
	}
}

// latestBy chooses, among pods that had the same name or address, the one that had it at a time.
func latestBy(pods []*PodLife, at time.Duration) *PodLife {
	for _, pod := range slices.Backward(pods) {
		if pod.Created <= at {
			return pod
		}
	}
	return nil
}

func (t *Timeline) service(name string) *ServiceLife {
	if i := slices.IndexFunc(t.Services, func(s *ServiceLife) bool { return s.Name == name }); i >= 0 {
		return t.Services[i]
	}
	return nil
}

// phaseAt returns the index of the phase in which a request was due. The load may start just ahead of its first phase.
func (t *Timeline) phaseAt(due time.Duration) int {
	return max(0, sort.Search(len(t.Phases), func(i int) bool { return t.Phases[i].From > due })-1)
}

// upgradeAt is when the first roll began, or Never.
func (t *Timeline) upgradeAt() time.Duration {
	if len(t.Rolls) == 0 {
		return Never
	}
	return t.Rolls[0].From
}

// rollAt returns the latest roll that had begun at a time. Before the first, that is the install.
func (t *Timeline) rollAt(at time.Duration) RollSpan {
	for _, roll := range slices.Backward(t.Rolls) {
		if roll.From <= at {
			return roll
		}
	}
	return RollSpan{}
}

// nextRoll is when the roll after this one began, or Never.
func (t *Timeline) nextRoll(after RollSpan) time.Duration {
	for _, roll := range t.Rolls {
		if roll.From > after.From {
			return roll.From
		}
	}
	return Never
}

// churn is the part of a roll in which pods came and went.
func (t *Timeline) churn(roll RollSpan) Span {
	span := Span{Never, min(roll.To, t.LoadEnd)}
	for _, pod := range t.Pods {
		for _, at := range []time.Duration{pod.Created, pod.Deleted} {
			if !pod.Batch && at >= roll.From {
				span.From = min(span.From, at)
			}
		}
	}
	// A change of values may move no pod, and then it is the time after it that counts.
	if roll.InPlace && span.From > span.To {
		return Span{roll.From, min(t.nextRoll(roll), t.LoadEnd)}
	}
	return span
}

func (t *Timeline) workloadAt(group string, at time.Duration) *results.Workload {
	for _, state := range slices.Backward(t.workloads[group]) {
		if state.at <= at {
			return state.value
		}
	}
	return nil
}

// during returns the states that held at some time in a span.
func (s *ServiceLife) during(span Span) []EndpointState {
	if s == nil {
		return nil
	}
	after := func(at time.Duration) int {
		return sort.Search(len(s.States), func(i int) bool { return s.States[i].At > at })
	}
	from := max(0, after(span.From)-1)
	return s.States[from:max(from, after(span.To))]
}

// lowest returns the least number of ready pods in a span, or -1 if nothing is known of it.
func (s *ServiceLife) lowest(span Span) int {
	states := s.during(span)
	if len(states) == 0 {
		return -1
	}
	return len(slices.MinFunc(states, func(a, b EndpointState) int { return cmp.Compare(len(a.Ready), len(b.Ready)) }).Ready)
}

// outage returns the stretch with no ready pod that overlaps a span.
func (s *ServiceLife) outage(around Span) (Span, bool) {
	if s.lowest(around) != 0 {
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
