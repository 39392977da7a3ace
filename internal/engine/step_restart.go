package engine

import (
	"context"
	"fmt"
	"maps"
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
	isAffectedOnly := e.plan.Stops[stop].Affected
	if !isAffectedOnly && e.plan.Stops[stop].Rendered != nil {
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
	if !isAffectedOnly {
		return slices.DeleteFunc(seen.Workloads(), func(group string) bool {
			return !isOwn(seen, group) || seen.WorkloadAt(group, timeline.Never).Gone
		}), nil
	}
	affected := affectedWorkloads(seen, &dir.Run, seen.Rolls[stop-2].From)
	for _, group := range slices.Sorted(maps.Keys(affected)) {
		if why := e.whyNotRestarted(seen, group, affected[group]); why != "" {
			_, name, _ := strings.Cut(group, "/")
			e.NotTested("a restart of "+name, why)
			continue
		}
		workloads = append(workloads, group)
	}
	return workloads, nil
}

// involvement is how a workload has to do with an upgrade. Each says more than the one before.
type involvement int

const (
	calledByATarget involvement = iota + 1
	servesATarget
	gotNewPods
)

// affectedWorkloads are those that have got a pod since a time, or that a stream passes through.
func affectedWorkloads(seen *timeline.Timeline, run *results.Run, since time.Duration) map[string]involvement {
	affected := map[string]involvement{}
	for _, stream := range run.Streams {
		route := seen.RouteOf(stream)
		for _, pod := range seen.Pods {
			switch {
			case pod.Batch || pod.Deleted != timeline.Never:
			case pod.Created >= since:
				affected[pod.Group] = gotNewPods
			case route.InFront(pod):
				affected[pod.Group] = max(affected[pod.Group], servesATarget)
			case route.PassesThrough(pod):
				affected[pod.Group] = max(affected[pod.Group], calledByATarget)
			}
		}
	}
	return affected
}

// whyNotRestarted returns "" for a workload that is to be restarted.
func (e *env) whyNotRestarted(seen *timeline.Timeline, group string, involved involvement) string {
	workload := seen.WorkloadAt(group, timeline.Never)
	mustSurvive := func(pod *timeline.PodLife) bool {
		return pod.Group == group && slices.ContainsFunc(e.Run.Rules.Survivors, func(survivor results.Survivor) bool {
			return pod.Namespace == survivor.Namespace && pod.HasLabels(survivor.Labels)
		})
	}
	manages := func(component *plan.Plan) bool {
		isByCommand := component.Leg.ByCommand() && involved == gotNewPods
		return component.IsUpgraded() && (isByCommand || workload.HelmRelease == component.Namespace+"/"+component.Release)
	}
	switch {
	case workload == nil:
		return "it is no Deployment, StatefulSet or DaemonSet"
	case !isOwn(seen, group) && !slices.ContainsFunc(e.plan.Components, manages):
		return "it is not the chart's"
	case workload.Strategy == "OnDelete":
		return "its strategy is OnDelete"
	case slices.ContainsFunc(seen.Pods, mustSurvive):
		return "its pods are to survive"
	// Such as a bundled database, which no restart could spare an outage that the upgrade does not cause.
	case involved == calledByATarget && stopsToRestart(workload):
		return "the upgrade left it alone, and it cannot restart without an outage"
	}
	return ""
}

func stopsToRestart(workload *results.Workload) bool {
	return workload.Strategy == "Recreate" || (workload.Desired == 1 && strings.HasPrefix(workload.Name, "StatefulSet/"))
}

// isOwn reports whether the main release made a workload.
func isOwn(seen *timeline.Timeline, group string) bool {
	return slices.ContainsFunc(seen.Pods, func(pod *timeline.PodLife) bool { return pod.Group == group && !pod.Foreign })
}
