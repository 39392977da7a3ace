// Package timeline gathers a run's events by the thing that they happened to. It states facts and judges nothing.
package timeline

import (
	"fmt"
	"maps"
	"slices"
	"sort"
	"time"

	"github.com/midflight-dev/midflight/internal/judge/units"
	"github.com/midflight-dev/midflight/results"
)

// Timeline is a run's events, gathered by the thing that they happened to.
type Timeline struct {
	// Releases are the plan's, followed by the one that an automatic rollback returned to.
	Releases []results.Release
	Phases   []PhaseSpan
	Steps    []StepSpan
	// Rolls run from the first step towards a release until the cluster had converged on it, or to Never.
	Rolls     []RollSpan
	Pods      []*PodLife     // in order of appearance
	Services  []*ServiceLife // in order of appearance
	Faults    []*FaultLife   // as planned
	Changes   []ConfigChange
	WatchGaps []WatchGap
	Access    []results.Access
	// Namespace is the release's, and Differences are those between its old release and its candidate.
	Namespace   string
	Differences []results.Difference
	// Breach is nil unless the run was found to have failed while it still went on.
	Breach *Breach
	// LoadEnd is when the last request was scheduled, and End is the last event.
	LoadEnd, End time.Duration
	// LoadOnly is true for a run with no cluster, and so with no baseline.
	LoadOnly bool

	// SyncPeriod is the least time between two of kube-proxy's syncs.
	SyncPeriod time.Duration

	// oldReleases indexes those after the first that are not the candidate.
	oldReleases []int
	podsByIP    map[string][]*PodLife
	workloads   map[string][]stamped[*results.Workload] // by namespace/kind/name
	specs       map[string][]stamped[*results.Service]  // by namespace/name
	pressure    []stamped[*results.Pressure]
	// calls lists, for each group of pods, the groups to which it opened a connection.
	calls map[string]map[string]bool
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

// WatchGap is a time in which a watch on the cluster was broken.
type WatchGap struct {
	Span
	*results.Gap
}

// Breach is the moment at which a run was found to have failed.
type Breach struct {
	At     time.Duration
	Reason string
}

// New reads a run's events.
func New(run *results.Run, events []results.Event) *Timeline {
	t := &Timeline{
		Releases: append([]results.Release{}, run.Releases...), Access: []results.Access{},
		LoadEnd: Never, LoadOnly: run.LoadOnly, Differences: run.Differences,
		SyncPeriod: defaultSyncPeriod, oldReleases: slices.Clone(run.Rules.OldReleases),
		podsByIP: map[string][]*PodLife{}, calls: map[string]map[string]bool{},
		workloads: map[string][]stamped[*results.Workload]{}, specs: map[string][]stamped[*results.Service]{},
	}
	podsByUID := map[string]*PodLife{}
	configs := map[string]*results.Config{}
	for _, e := range events {
		t.End = e.At
		switch {
		case e.Phase != nil:
			t.addPhase(e.At, e.Phase)
		case e.Step != nil:
			t.addStep(e.At, e.Step)
		case e.Roll != nil:
			t.addRoll(e.At, e.Roll)
		case e.Pod != nil:
			t.addPod(e.At, e.Pod, podsByUID)
		case e.Workload != nil:
			key := e.Workload.Namespace + "/" + e.Workload.Name
			t.workloads[key] = append(t.workloads[key], stamped[*results.Workload]{e.At, e.Workload})
		case e.Endpoints != nil:
			t.addEndpoints(e.At, e.Endpoints)
		case e.Service != nil:
			t.specs[e.Service.Name] = append(t.specs[e.Service.Name], stamped[*results.Service]{e.At, e.Service})
		case e.Config != nil:
			t.addConfig(e.At, e.Config, configs)
		case e.Pressure != nil:
			t.pressure = append(t.pressure, stamped[*results.Pressure]{e.At, e.Pressure})
		case e.Access != nil:
			t.Access, t.SyncPeriod = append(t.Access, *e.Access), max(t.SyncPeriod, e.Access.RouteLag)
		case e.Gap != nil:
			t.WatchGaps = append(t.WatchGaps, WatchGap{Span{e.Gap.Since, e.At}, e.Gap})
		case e.Breach != nil:
			t.Breach = &Breach{e.At, e.Breach.Reason}
		case e.LoadEnd != nil:
			t.LoadEnd = e.At
		}
	}
	t.connect(events)
	t.markForeignPods(events)
	t.markInheritedShutdowns()
	t.addFaults(run.Faults, events)
	return t
}

func (t *Timeline) addPhase(at time.Duration, phase *results.Phase) {
	if len(t.Phases) > 0 {
		t.Phases[len(t.Phases)-1].To = at
	}
	t.Phases = append(t.Phases, PhaseSpan{Span{at, Never}, phase})
}

func (t *Timeline) addStep(at time.Duration, step *results.Step) {
	last := len(t.Steps) - 1
	if step.Ended && last >= 0 && t.Steps[last].Number == step.Number {
		t.Steps[last].To, t.Steps[last].Step = at, *step
		return
	}
	t.Steps = append(t.Steps, StepSpan{Span{at, Never}, *step})
}

func (t *Timeline) addRoll(at time.Duration, roll *results.Roll) {
	if before := t.LastUpgrade().Release - 1; roll.Automatic && before >= 0 && before < len(t.Releases) {
		t.oldReleases = append(t.oldReleases, len(t.Releases))
		t.Releases = append(t.Releases, t.Releases[before])
	}
	if !roll.Converged {
		t.Rolls = append(t.Rolls, RollSpan{Span{at, Never}, *roll})
	} else if len(t.Rolls) > 0 {
		t.Rolls[len(t.Rolls)-1].To = at
	}
}

// PhaseAt returns the index of the phase in which a request was due. The load may start just ahead of its first phase.
func (t *Timeline) PhaseAt(due time.Duration) int {
	return max(0, sort.Search(len(t.Phases), func(i int) bool { return t.Phases[i].From > due })-1)
}

// Soak returns the soak phase, as far as the load went. The span is empty if the soak never began.
func (t *Timeline) Soak() (soak Span, began bool) { return t.phaseNamed(results.PhaseSoak) }

// Control is like Soak, for the control phase.
func (t *Timeline) Control() (control Span, began bool) { return t.phaseNamed(results.PhaseControl) }

func (t *Timeline) phaseNamed(name string) (Span, bool) {
	i := slices.IndexFunc(t.Phases, func(p PhaseSpan) bool { return p.Name == name })
	if i < 0 {
		return Empty(), false
	}
	return Span{t.Phases[i].From, min(t.Phases[i].To, t.LoadEnd)}, true
}

// Baseline is the time in which the old release was under load and untouched.
func (t *Timeline) Baseline() Span {
	if len(t.Phases) == 0 {
		return Empty()
	}
	return Span{t.Phases[0].From, t.UpgradeAt()}
}

// Tested runs from the first roll to the end of the load, or to the step that may hold a control.
// That step must see the same span as the verdict at the end.
func (t *Timeline) Tested() Span {
	tested := Span{t.UpgradeAt(), min(t.LoadEnd, t.End)}
	for _, step := range t.Steps {
		if step.Kind == results.PhaseControl {
			tested.To = min(tested.To, step.From)
		}
	}
	return tested
}

// UpgradeAt is when the first roll began, or Never.
func (t *Timeline) UpgradeAt() time.Duration {
	if len(t.Rolls) == 0 {
		return Never
	}
	return t.Rolls[0].From
}

// BeforeUpgrade reports whether a request ended before anything was done to the old release.
func (t *Timeline) BeforeUpgrade(s *results.Sample) bool {
	return !t.LoadOnly && s.Done() < t.UpgradeAt()
}

// RollAt returns the latest roll that had begun at a time. Before the first, that is the install.
func (t *Timeline) RollAt(at time.Duration) RollSpan {
	for _, roll := range slices.Backward(t.Rolls) {
		if roll.From <= at {
			return roll
		}
	}
	return RollSpan{}
}

// NextRoll is when the roll after this one began, or Never.
func (t *Timeline) NextRoll(after RollSpan) time.Duration {
	for _, roll := range t.Rolls {
		if roll.From > after.From {
			return roll.From
		}
	}
	return Never
}

// Churn is the part of a roll in which pods came and went.
func (t *Timeline) Churn(roll RollSpan) Span {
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
		return Span{roll.From, min(t.NextRoll(roll), t.LoadEnd)}
	}
	return span
}

// Workloads names every workload that was seen, as namespace/kind/name, in order.
func (t *Timeline) Workloads() []string { return slices.Sorted(maps.Keys(t.workloads)) }

// WorkloadAt returns a workload's state at a time, or nil if it had not been seen by then.
func (t *Timeline) WorkloadAt(group string, at time.Duration) *results.Workload {
	return valueAt(t.workloads[group], at)
}

// Version returns the chart version of a release, or nothing if the run has no such release.
func (t *Timeline) Version(release int) string {
	if release < 0 || release >= len(t.Releases) {
		return ""
	}
	return Label(t.Releases[release], t.Releases[0])
}

// ClockZero is the second from which reports count: the start of the upgrade, or else of the run.
func (t *Timeline) ClockZero() float64 {
	if len(t.Rolls) == 0 {
		return 0
	}
	return units.Seconds(t.UpgradeAt())
}

// Clock writes a time as reports show it, such as "+1.5s".
func (t *Timeline) Clock(at time.Duration) string {
	return fmt.Sprintf("%+.1fs", at.Seconds()-t.ClockZero())
}

// Period writes a span for a sentence, such as "from +1.5s to +3.0s".
func (t *Timeline) Period(span Span) string {
	if span.To >= Never {
		return fmt.Sprintf("from %s to the end of the run", t.Clock(span.From))
	}
	return fmt.Sprintf("from %s to %s", t.Clock(span.From), t.Clock(span.To))
}
