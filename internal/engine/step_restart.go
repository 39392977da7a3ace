package engine

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/midflight-dev/midflight/internal/judge/timeline"
	"github.com/midflight-dev/midflight/internal/plan"
	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/scenarios"
)

// restartStep does what `kubectl rollout restart` does.
type restartStep struct{}

const restartPatch = `{"spec":{"template":{"metadata":{"annotations":{"kubectl.kubernetes.io/restartedAt":%q}}}}}`

func (restartStep) run(ctx context.Context, e *env, planned plan.Step) error {
	workloads, err := e.workloadsToRestart(planned.Stop)
	if err != nil {
		return err
	}
	return e.unlessStuck(ctx, planned, func(ctx context.Context) error {
		e.hop.faults.signal(scenarios.UpgradeStarted)
		patch := fmt.Sprintf(restartPatch, time.Now().Format(time.RFC3339Nano))
		for _, workload := range workloads {
			namespace, name, _ := strings.Cut(workload, "/")
			if err := e.objects.Patch(ctx, namespace, strings.ToLower(name), "merge", patch); err != nil {
				return err
			}
		}
		return nil
	})
}

// workloadsToRestart names them as namespace/Kind/name.
func (e *env) workloadsToRestart(stop int) (workloads []string, _ error) {
	if !e.plan.Stops[stop].Affected {
		for _, object := range e.plan.Stops[stop].Restartable() {
			workloads = append(workloads, e.plan.NamespaceOr(object.GetNamespace())+"/"+object.GetKind()+"/"+object.GetName())
		}
		return workloads, nil
	}
	dir, err := results.Open(e.Path())
	if err != nil {
		return nil, err
	}
	seen := timeline.New(&dir.Run, dir.Events)
	for _, group := range affectedWorkloads(seen, &dir.Run, seen.Rolls[stop-2].From) {
		if why := e.whyNotRestarted(seen, group); why != "" {
			_, name, _ := strings.Cut(group, "/")
			e.NotTested("a restart of "+name, why)
			continue
		}
		workloads = append(workloads, group)
	}
	return workloads, nil
}

// affectedWorkloads are those that have got a pod since a time, or that a stream passes through.
func affectedWorkloads(seen *timeline.Timeline, run *results.Run, since time.Duration) (groups []string) {
	var routes []*timeline.Route
	for _, stream := range run.Streams {
		routes = append(routes, seen.RouteOf(stream))
	}
	for _, pod := range seen.Pods {
		isOnRoute := slices.ContainsFunc(routes, func(route *timeline.Route) bool { return route.PassesThrough(pod) })
		if !pod.Batch && pod.Deleted == timeline.Never && (isOnRoute || pod.Created >= since) {
			groups = append(groups, pod.Group)
		}
	}
	slices.Sort(groups)
	return slices.Compact(groups)
}

// whyNotRestarted returns "" for a workload that is to be restarted.
func (e *env) whyNotRestarted(seen *timeline.Timeline, group string) string {
	workload := seen.WorkloadAt(group, timeline.Never)
	mustSurvive := func(pod *timeline.PodLife) bool {
		return pod.Group == group && slices.ContainsFunc(e.Run.Rules.Survivors, func(survivor results.Survivor) bool {
			return pod.Namespace == survivor.Namespace && pod.HasLabels(survivor.Labels)
		})
	}
	switch {
	case workload == nil:
		return "it is no Deployment, StatefulSet or DaemonSet"
	case workload.HelmRelease != e.plan.Namespace+"/"+e.plan.Release:
		return "it is not the chart's"
	case workload.Strategy == "OnDelete":
		return "its strategy is OnDelete"
	case slices.ContainsFunc(seen.Pods, mustSurvive):
		return "its pods are to survive"
	}
	return ""
}
