package timeline

import (
	"slices"
	"strings"
	"time"

	"github.com/midflight-dev/midflight/results"
)

// markForeignPods finds the pods that the chart under test did not make.
func (t *Timeline) markForeignPods(events []results.Event) {
	var chart *results.Rendered
	var installedAt time.Duration
	var hooks []string
	for _, e := range events {
		if e.Rendered != nil {
			chart, installedAt = e.Rendered, e.At
		} else if e.Cluster != nil {
			t.Namespace = e.Cluster.Namespace
		} else if e.Hook != nil {
			hooks = append(hooks, e.Hook.Kind+"/"+e.Hook.Name)
		}
	}
	for _, pod := range t.Pods {
		workload := t.WorkloadAt(pod.Group, Never)
		switch {
		case chart == nil:
			// The run ended before the install, or its directory does not say what the chart made.
			pod.Foreign = len(t.Phases) == 0
		case chart.ByCommand:
			pod.Foreign = t.WorkloadAt(pod.Group, installedAt) != nil || pod.Created < installedAt
		case workload != nil && workload.HelmRelease != "":
			pod.Foreign = workload.HelmRelease != chart.HelmRelease
		default:
			pod.Foreign = !slices.Contains(hooks, pod.Workload()) && !renders(chart, pod)
		}
	}
}

// makerKinds are those that make pods by way of another kind, whose objects they name after themselves.
var makerKinds = map[string]string{"Job": "CronJob", "ReplicaSet": "Rollout"}

func renders(chart *results.Rendered, pod *PodLife) bool {
	if slices.Contains(chart.Workloads, pod.Group) {
		return true
	}
	kind, name, _ := strings.Cut(pod.Workload(), "/")
	suffix := strings.LastIndexByte(name, '-')
	return suffix > 0 && slices.Contains(chart.Workloads, pod.Namespace+"/"+makerKinds[kind]+"/"+name[:suffix])
}

// VersionOf returns the version of the chart that made a pod. It is empty for a pod that the chart did not make.
func (t *Timeline) VersionOf(pod *PodLife) string {
	if pod.Foreign {
		return ""
	}
	return t.Version(pod.Release)
}
