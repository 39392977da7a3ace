package timeline

import (
	"slices"
	"strings"
	"time"

	"github.com/midflight-dev/midflight/results"
)

// PodLife is what happened to one pod. Times are when the harness saw it happen, or Never.
type PodLife struct {
	// Pod is its latest state.
	*results.Pod
	// Group is the namespace and the workload that made it, which it keeps if it is later cut loose.
	Group string
	// Foreign is true if the chart under test did not make it. Its Release then says only when it came.
	Foreign bool
	// Release indexes the run's releases: the one whose template it runs.
	Release                   int
	Created, Deleted, Removed time.Duration
	// Ended is when a pod that is meant to end had done so.
	Ended      time.Duration
	ReadySpans []Span
	Exits      []ContainerExit
	// PreStopFailure is the kubelet's warning, if a preStop hook failed.
	PreStopFailure string
	// InheritedShutdown is true for an old release's pod that left in an ordinary roll, which no candidate can mend.
	InheritedShutdown bool

	history       []stamped[*results.Pod]
	probeFailures []stamped[string]
}

// ContainerExit is one end of a container that was meant to keep running.
type ContainerExit struct {
	results.Exit
	At        time.Duration
	Container string
	// Crash is true if nobody had deleted the pod.
	Crash bool
	// LivenessFailed is when it last failed its liveness probe, if that was within a grace period of its exit.
	LivenessFailed   time.Duration
	LivenessTimedOut bool
}

// OutOfMemory reports whether the kernel killed the container for lack of memory.
func (e ContainerExit) OutOfMemory() bool { return e.Reason == "OOMKilled" }

func (t *Timeline) addPod(at time.Duration, pod *results.Pod, podsByUID map[string]*PodLife) {
	if podsByUID[pod.UID] == nil {
		podsByUID[pod.UID] = t.newPod(at, pod)
	}
	podsByUID[pod.UID].update(at, pod)
}

func (t *Timeline) newPod(at time.Duration, pod *results.Pod) *PodLife {
	roll := t.RollAt(at)
	life := &PodLife{Group: pod.Group(), Release: roll.Release, Created: at, Deleted: Never, Removed: Never}
	life.Ended = Never
	// A pod made from a template that is still running belongs to that template's release, whenever it is made.
	for _, other := range t.Pods {
		if other.Group == life.Group && pod.Revision != "" && other.Revision == pod.Revision && other.Deleted >= roll.From {
			life.Release = other.Release
		}
	}
	t.Pods = append(t.Pods, life)
	return life
}

func (p *PodLife) update(at time.Duration, pod *results.Pod) {
	if pod.Terminating || pod.Gone {
		p.Deleted = min(p.Deleted, at)
	}
	if pod.Batch && pod.Finished {
		p.Ended = min(p.Ended, at)
	}
	if pod.Gone {
		p.Removed = at
	}
	last := len(p.ReadySpans) - 1
	wasReady, isReady := last >= 0 && p.ReadySpans[last].To == Never, pod.Ready && !pod.Gone
	if isReady && !wasReady {
		p.ReadySpans = append(p.ReadySpans, Span{at, Never})
	} else if wasReady && !isReady {
		p.ReadySpans[last].To = at
	}
	for _, c := range pod.Containers {
		if c.Exit != nil && !c.Init && !pod.Batch && !p.hasExit(c.Exit.ContainerID) {
			p.Exits = append(p.Exits, ContainerExit{Exit: *c.Exit, At: at, Container: c.Name, Crash: p.Deleted == Never})
		}
	}
	p.Pod = pod
	p.history = append(p.history, stamped[*results.Pod]{at, pod})
}

func (p *PodLife) hasExit(containerID string) bool {
	return slices.ContainsFunc(p.Exits, func(e ContainerExit) bool { return e.ContainerID == containerID })
}

// StateAt returns the pod's state at a time, or nil if it did not exist.
func (p *PodLife) StateAt(at time.Duration) *results.Pod {
	if state := valueAt(p.history, at); state != nil && !state.Gone {
		return state
	}
	return nil
}

// FirstReady is when the pod first turned Ready, or Never.
func (p *PodLife) FirstReady() time.Duration {
	if len(p.ReadySpans) == 0 {
		return Never
	}
	return p.ReadySpans[0].From
}

// ReadyDuring reports whether the pod was Ready at some time in a span.
func (p *PodLife) ReadyDuring(span Span) bool {
	return slices.ContainsFunc(p.ReadySpans, span.Overlaps)
}

// LastExit is how the pod ended after its deletion: by the container that failed, or else the last to go.
func (p *PodLife) LastExit() (exit ContainerExit, found bool) {
	for _, each := range p.Exits {
		if !each.Crash && exit.Code == 0 {
			exit, found = each, true
		}
	}
	return exit, found
}

// Stopped is when a deleted pod was seen to have stopped running.
func (p *PodLife) Stopped() time.Duration {
	if exit, found := p.LastExit(); found {
		return exit.At
	}
	return p.Removed
}

// firstExit returns the exit of the first container to go after the pod's deletion, or nil.
func (p *PodLife) firstExit() *ContainerExit {
	for i := range p.Exits {
		if !p.Exits[i].Crash {
			return &p.Exits[i]
		}
	}
	return nil
}

// FirstStopped is when the first container of a deleted pod was seen to have stopped.
func (p *PodLife) FirstStopped() time.Duration {
	if exit := p.firstExit(); exit != nil {
		return exit.At
	}
	return p.Removed
}

// EarlyExit returns the first container of a deleted pod to stop, if another outlasted it.
// Its time comes from the node's clock, to the second, since the kubelet reports the exits together.
func (p *PodLife) EarlyExit() (early, last ContainerExit, found bool) {
	for _, exit := range p.Exits {
		if exit.Crash || exit.Finished == 0 {
			continue
		}
		if early.Finished == 0 || exit.Finished < early.Finished {
			early = exit
		}
		if exit.Finished > last.Finished {
			last = exit
		}
	}
	lead := time.Duration(last.Finished-early.Finished) * time.Second
	early.At = min(early.At, last.At-lead)
	// Two exits in the same moment can fall on either side of a whole second.
	return early, last, lead > time.Second
}

// KilledAtDeadline tells the kubelet's SIGKILL from the kernel's, and from one sent well inside the grace period.
func (p *PodLife) KilledAtDeadline() bool {
	exit, found := p.LastExit()
	return found && exit.Code == 137 && !exit.OutOfMemory() && exit.At+time.Second >= p.Deleted+p.Grace
}

// HasPreStop reports whether any of the pod's containers has a preStop hook.
func (p *PodLife) HasPreStop() bool {
	return slices.ContainsFunc(p.Containers, func(c results.Container) bool { return c.PreStop })
}

// SleptFor reports whether each of the pod's containers had a preStop sleep of at least a length before its signal.
func (p *PodLife) SleptFor(length time.Duration) bool {
	return p.PreStopFailure == "" && !p.GraceCut && !slices.ContainsFunc(p.Containers, func(c results.Container) bool {
		return !c.Init && c.PreStopSleep < length
	})
}

// Departure is when a deleted pod can have failed its callers: from its signal until routes forgot it.
func (p *PodLife) Departure() Span {
	span := Span{p.Deleted - WatchLag, p.Stopped() + RouteLag}
	// It is the first container to go that counts, and not a sidecar that outlasts it.
	first := p.firstExit()
	hasHook := func(c results.Container) bool { return c.Name == first.Container && c.PreStop }
	if first != nil && slices.ContainsFunc(p.Containers, hasHook) {
		span.From = max(span.From, first.At-ExitLag)
	}
	return span
}

// CrashDuring returns a crash from which the pod had not recovered during a span.
func (p *PodLife) CrashDuring(span Span) (ContainerExit, bool) {
	for _, exit := range p.Exits {
		if exit.Crash && exit.At >= p.FirstReady() && p.downtime(exit).Overlaps(span) {
			return exit, true
		}
	}
	return ContainerExit{}, false
}

func (p *PodLife) downtime(crash ContainerExit) Span {
	// A quick restart can come and go between two looks by the kubelet, with Ready never dropping.
	down := Span{crash.At - ExitLag, crash.At + RouteLag}
	// A container that the kubelet stops can cease to serve a whole grace period before it exits.
	if crash.LivenessFailed > 0 {
		down.From = min(down.From, crash.LivenessFailed-ExitLag)
	}
	for i, ready := range p.ReadySpans {
		if !down.Contains(ready.To) {
			continue
		}
		down.To = p.Removed
		if i+1 < len(p.ReadySpans) {
			down.To = p.ReadySpans[i+1].From + RouteLag
		}
	}
	return down
}

// Flaps returns when the pod stopped being Ready during a span, with no deletion or crash to explain it.
func (p *PodLife) Flaps(during Span) (times []time.Duration) {
	for _, ready := range p.ReadySpans {
		_, crashed := p.CrashDuring(Instant(ready.To))
		if ready.To != Never && during.Contains(ready.To) && !p.Batch && !crashed && p.Deleted > ready.To+WatchLag {
			times = append(times, ready.To)
		}
	}
	return times
}

// Workload is the group without its namespace, such as Deployment/web.
func (p *PodLife) Workload() string { return strings.TrimPrefix(p.Group, p.Namespace+"/") }
