package judge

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
	ReadySpans                []Span
	Exits                     []ContainerExit

	history []stamped[*results.Pod]
}

// ContainerExit is one end of a container that was meant to keep running.
type ContainerExit struct {
	results.Exit
	At        time.Duration
	Container string
	// Crash is true if nobody had deleted the pod.
	Crash bool
	// unhealthy is when it last failed its liveness probe, if that was within a grace period of its exit.
	unhealthy time.Duration
}

// How far what is seen can trail what happened.
const (
	// watchLag is for a change to an object to reach the harness, on a busy machine.
	watchLag = 500 * time.Millisecond
	// exitLag is for the kubelet, which looks at its containers once a second, to report an exit.
	exitLag = 2500 * time.Millisecond
	// routeLag is for kube-proxy, which syncs at most once a second, to act on an endpoint.
	routeLag = 2 * time.Second
)

func (t *Timeline) newPod(at time.Duration, pod *results.Pod) *PodLife {
	life := &PodLife{
		Group: pod.Group(), Release: t.rollAt(at).Release,
		Created: at, Deleted: Never, Removed: Never,
	}
	// A pod made from a template that is still running belongs to that template's release, whenever it is made.
	began := t.rollAt(at).From
	for _, other := range t.Pods {
		if other.Group == life.Group && pod.Revision != "" && other.Revision == pod.Revision && other.Deleted >= began {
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
	if pod.Gone {
		p.Removed = at
	}
	last := len(p.ReadySpans) - 1
	wasReady := last >= 0 && p.ReadySpans[last].To == Never
	if ready := pod.Ready && !pod.Gone; ready && !wasReady {
		p.ReadySpans = append(p.ReadySpans, Span{at, Never})
	} else if wasReady && !ready {
		p.ReadySpans[last].To = at
	}
	for _, c := range pod.Containers {
		if c.Exit == nil || c.Init || pod.Batch || slices.ContainsFunc(p.Exits, func(e ContainerExit) bool { return e.ContainerID == c.Exit.ContainerID }) {
			continue
		}
		p.Exits = append(p.Exits, ContainerExit{Exit: *c.Exit, At: at, Container: c.Name, Crash: p.Deleted == Never})
	}
	p.Pod, p.history = pod, append(p.history, stamped[*results.Pod]{at, pod})
}

func (p *PodLife) failedLiveness(at time.Duration) {
	if i := slices.IndexFunc(p.Exits, func(e ContainerExit) bool { return e.At >= at }); i >= 0 && p.Exits[i].At <= at+p.Grace+exitLag {
		p.Exits[i].unhealthy = at
	}
}

// at returns the pod's state at a time, or nil if it did not exist.
func (p *PodLife) at(at time.Duration) *results.Pod {
	for _, state := range slices.Backward(p.history) {
		if state.at <= at && !state.value.Gone {
			return state.value
		} else if state.at <= at {
			break
		}
	}
	return nil
}

func (p *PodLife) firstReady() time.Duration {
	if len(p.ReadySpans) == 0 {
		return Never
	}
	return p.ReadySpans[0].From
}

// lastExit is how the pod ended after its deletion: by the container that failed, or else the last to go.
func (p *PodLife) lastExit() (exit ContainerExit, found bool) {
	for _, each := range p.Exits {
		if !each.Crash && exit.Code == 0 {
			exit, found = each, true
		}
	}
	return exit, found
}

// stopped is when a deleted pod was seen to have stopped running.
func (p *PodLife) stopped() time.Duration {
	if exit, found := p.lastExit(); found {
		return exit.At
	}
	return p.Removed
}

// firstStopped is stopped for the first of its containers to go.
func (p *PodLife) firstStopped() time.Duration {
	if i := slices.IndexFunc(p.Exits, func(e ContainerExit) bool { return !e.Crash }); i >= 0 {
		return p.Exits[i].At
	}
	return p.Removed
}

func (p *PodLife) hasPreStop() bool {
	return slices.ContainsFunc(p.Containers, func(c results.Container) bool { return c.PreStop })
}

// departure is when a deleted pod can have failed its callers: from its signal until routes forgot it.
func (p *PodLife) departure() Span {
	span := Span{p.Deleted - watchLag, p.stopped() + routeLag}
	// It is the first container to go that counts, and not a sidecar that outlasts it.
	if first := slices.IndexFunc(p.Exits, func(e ContainerExit) bool { return !e.Crash }); first >= 0 &&
		slices.ContainsFunc(p.Containers, func(c results.Container) bool { return c.Name == p.Exits[first].Container && c.PreStop }) {
		span.From = max(span.From, p.Exits[first].At-exitLag)
	}
	return span
}

// crashDuring returns a crash from which the pod had not recovered during a span.
func (p *PodLife) crashDuring(span Span) (ContainerExit, bool) {
	for _, exit := range p.Exits {
		if !exit.Crash || exit.At < p.firstReady() {
			continue
		}
		// A quick restart can come and go between two looks by the kubelet, with Ready never dropping.
		down := Span{exit.At - exitLag, exit.At + routeLag}
		// One that the kubelet stops can cease to serve a whole grace period before it exits.
		if exit.unhealthy > 0 {
			down.From = min(down.From, exit.unhealthy-exitLag)
		}
		for i, ready := range p.ReadySpans {
			if down.holds(ready.To) {
				down.To = p.Removed
				if i+1 < len(p.ReadySpans) {
					down.To = p.ReadySpans[i+1].From + routeLag
				}
			}
		}
		if down.overlaps(span) {
			return exit, true
		}
	}
	return ContainerExit{}, false
}

// workload is the group without its namespace, such as Deployment/web.
func (p *PodLife) workload() string { return strings.TrimPrefix(p.Group, p.Namespace+"/") }

func namespaceOf(key string) string {
	namespace, _, _ := strings.Cut(key, "/")
	return namespace
}

func nameOf(key string) string { return key[strings.LastIndexByte(key, '/')+1:] }
