package engine

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/scenarios"
)

// rollout stands between the observer and the run directory. It keeps the present state of the pods,
// and turns their changes into the events that set off faults.
type rollout struct {
	*results.Writer
	podEvents atomic.Int64

	mu   sync.Mutex
	pods []*rolloutPod // oldest first
	// seen holds the latest state of every pod by its UID, those that have gone included.
	seen      map[string]*results.Pod
	desired   map[string]int
	endpoints map[string][]string
	// serves holds the workloads that have ever been behind each Service.
	serves map[string][]string
	signal func(event string) // nil before the first hop
}

type rolloutPod struct {
	*results.Pod
	// isNew is true if the pod was made in this hop, from a template that was not running before it.
	isNew bool
}

func (p *rolloutPod) group() string { return p.Namespace + "/" + p.Owner }
func (p *rolloutPod) serving() bool { return p.Ready && !p.Terminating && !p.Batch }

func newRollout(writer *results.Writer) *rollout {
	return &rollout{
		Writer: writer, seen: map[string]*results.Pod{}, desired: map[string]int{},
		serves: map[string][]string{}, endpoints: map[string][]string{},
	}
}

// begin makes every pod old.
func (r *rollout) begin(signal func(string)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.signal = signal
	for _, pod := range r.pods {
		pod.isNew = false
	}
}

func (r *rollout) Event(e results.Event) results.Event {
	e = r.Writer.Event(e)
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case e.Pod != nil:
		r.podEvents.Add(1)
		r.seePod(e.Pod)
	case e.Workload != nil:
		r.desired[e.Workload.Namespace+"/"+e.Workload.Name] = e.Workload.Desired
	case e.Endpoints != nil:
		r.endpoints[e.Endpoints.Service] = e.Endpoints.Ready
		r.noteServing(e.Endpoints.Service)
	}
	return e
}

func (r *rollout) seePod(state *results.Pod) {
	r.seen[state.UID] = state
	at := slices.IndexFunc(r.pods, func(pod *rolloutPod) bool { return pod.UID == state.UID })
	if at < 0 {
		pod := &rolloutPod{Pod: state}
		pod.isNew = !slices.ContainsFunc(r.pods, func(other *rolloutPod) bool {
			return !other.isNew && other.group() == pod.group() && other.Revision == pod.Revision && pod.Revision != ""
		})
		at, r.pods = len(r.pods), append(r.pods, pod)
	}
	pod := r.pods[at]
	pod.Pod = state
	if state.Gone {
		r.pods = slices.Delete(r.pods, at, at+1)
	}
	if r.signal != nil {
		r.signalFor(pod)
	}
}

func (r *rollout) signalFor(pod *rolloutPod) {
	isRunning := slices.ContainsFunc(pod.Containers, func(c results.Container) bool { return c.Running })
	switch {
	case pod.Batch && pod.isNew && isRunning:
		r.signal(scenarios.HookRunning)
	case !pod.Batch && !pod.isNew && pod.Terminating:
		r.signal(scenarios.OldPodTerminating)
	case pod.isNew && pod.serving():
		r.signal(scenarios.NewPodReady)
		if 2*r.countNew(pod.group()) >= r.desired[pod.group()] {
			r.signal(scenarios.HalfRolled)
		}
	}
}

func (r *rollout) countNew(group string) (count int) {
	for _, pod := range r.pods {
		if pod.isNew && pod.serving() && pod.group() == group {
			count++
		}
	}
	return count
}

// hasNewPod reports whether a workload has a new pod serving.
func (r *rollout) hasNewPod(group string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.countNew(group) > 0
}

func (r *rollout) everSeen() []*results.Pod {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Values(r.seen))
}

// behind returns the workloads that are, or have been, behind a Service.
func (r *rollout) behind(service string) []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.noteServing(service)
	return slices.Clone(r.serves[service])
}

// noteServing remembers the workloads behind a Service, which a fault can empty. The caller holds the lock.
func (r *rollout) noteServing(service string) {
	for _, pod := range r.pods {
		isEndpoint := strings.HasPrefix(service, pod.Namespace+"/") && slices.Contains(r.endpoints[service], pod.Name)
		if isEndpoint && !slices.Contains(r.serves[service], pod.group()) {
			r.serves[service] = append(r.serves[service], pod.group())
		}
	}
}

// victim chooses the newest Ready pod that fits, since an old one may be deleted before the fault is confirmed.
func (r *rollout) victim(want scenarios.Victim, namespace, service string) (*results.Pod, error) {
	groups := r.behind(service)
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, pod := range slices.Backward(r.pods) {
		fits := slices.Contains(groups, pod.group())
		if len(want.Labels) > 0 {
			fits = pod.Namespace == namespace && pod.HasLabels(want.Labels)
		}
		if fits && pod.Ready && !pod.Terminating && (want.Release == "" || pod.isNew == (want.Release == "new")) {
			return pod.Pod, nil
		}
	}
	wanted := "is behind Service " + service
	if len(want.Labels) > 0 {
		wanted = fmt.Sprintf("matches %s in namespace %s", labels.Set(want.Labels), namespace)
	}
	return nil, fmt.Errorf("no Ready %s %s", strings.TrimSpace(want.Release+" pod"), wanted)
}
