package cause

import (
	"encoding/json"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/midflight-dev/midflight/internal/judge/timeline"
	"github.com/midflight-dev/midflight/results"
)

// These types are the parts of a workload that a fix may patch. The judge has none of Kubernetes' own.
type (
	workloadPatch struct {
		Replicas int           `json:"replicas,omitempty"`
		Strategy strategyPatch `json:"strategy,omitzero"`
		Template templatePatch `json:"template,omitzero"`
	}
	strategyPatch struct {
		Type          string         `json:"type"`
		RollingUpdate map[string]int `json:"rollingUpdate"`
	}
	templatePatch struct {
		Metadata struct {
			Labels map[string]string `json:"labels"`
		} `json:"metadata,omitzero"`
		Spec podPatch `json:"spec,omitzero"`
	}
	podPatch struct {
		Grace      int              `json:"terminationGracePeriodSeconds,omitempty"`
		Containers []containerPatch `json:"containers,omitempty"`
	}
	containerPatch struct {
		Name      string `json:"name"`
		Lifecycle struct {
			PreStop struct {
				Sleep struct {
					Seconds int `json:"seconds"`
				} `json:"sleep"`
			} `json:"preStop"`
		} `json:"lifecycle,omitzero"`
		Readiness probePatch `json:"readinessProbe,omitzero"`
	}
	probePatch struct {
		TCP   map[string]json.RawMessage `json:"tcpSocket,omitempty"`
		Delay int                        `json:"initialDelaySeconds"`
	}
)

// surgeFirst starts each new pod before an old one leaves.
var surgeFirst = workloadPatch{
	Strategy: strategyPatch{"RollingUpdate", map[string]int{"maxSurge": 1, "maxUnavailable": 0}},
}

// singleWriterAdvice stands in for any advice that would run one more pod.
const singleWriterAdvice = "It has a volume, or a single pod that may be its only writer, so a second pod could " +
	"lose data. Accept the gap, or have its clients retry. Only the app's own replication can close it."

// mayRunOneMore is true only of a workload that already runs several pods, with no volume among them.
func mayRunOneMore(w *results.Workload) bool {
	return w != nil && strings.HasPrefix(w.Name, "Deployment/") && !w.Stores && w.Desired >= 2
}

func wholeSeconds(d time.Duration) int { return int(math.Ceil(d.Seconds())) }

func (in *Incident) refOf(pod *timeline.PodLife) results.ObjectRef {
	kind, name, _ := strings.Cut(pod.Workload(), "/")
	ref := results.ObjectRef{Kind: kind, Name: name}
	if pod.Namespace != in.timeline.Namespace {
		ref.Namespace = pod.Namespace
	}
	return ref
}

var patchableKinds = []string{"Deployment", "StatefulSet", "DaemonSet", "Job"}

// patchLastFix gives the latest fix a patch of a pod's workload, if that is the chart's.
func (e *Explanation) patchLastFix(in *Incident, pod *timeline.PodLife, spec workloadPatch) {
	ref, fix := in.refOf(pod), &e.Fixes[len(e.Fixes)-1]
	if pod.Foreign || !slices.Contains(patchableKinds, ref.Kind) {
		return
	}
	fix.Object = &ref
	fix.Patch, _ = json.Marshal(map[string]workloadPatch{"spec": spec}) // It holds only text and numbers.
}

// patchSleep has the containers that it accepts sleep before their signal. It leaves alone a hook that does other
// work, and native sidecars, which Kubernetes stops last.
func (e *Explanation) patchSleep(in *Incident, sleep time.Duration, accepts func(results.Container) bool) {
	var spec workloadPatch
	pod := &spec.Template.Spec
	for _, c := range in.Pod.Containers {
		if c.Init || c.Native || (c.PreStop && c.PreStopSleep == 0) || c.PreStopSleep >= sleep || !accepts(c) {
			continue
		}
		patch := containerPatch{Name: c.Name}
		patch.Lifecycle.PreStop.Sleep.Seconds = wholeSeconds(sleep)
		pod.Containers = append(pod.Containers, patch)
	}
	if needed := in.graceFor(sleep); needed > in.Pod.Grace {
		pod.Grace = wholeSeconds(needed)
	}
	if len(pod.Containers) > 0 {
		e.patchLastFix(in, in.Pod, spec)
	}
}

func everyContainer(results.Container) bool { return true }

// longestRequest is the longest that the old release took to answer. A request that is held has no such length.
func (in *Incident) longestRequest() time.Duration {
	return in.stream.Phases[0].Latency.Percentile(100)
}

// graceFor lets a request that begins at the end of a sleep finish, and a kept-alive connection take one more.
func (in *Incident) graceFor(sleep time.Duration) time.Duration {
	return sleep + 2*in.longestRequest() + preStopMargin
}
