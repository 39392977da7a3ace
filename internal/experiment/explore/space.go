// Package explore searches for a mix of path and faults that breaks an upgrade, and shrinks what it finds.
// It runs nothing itself: the caller gives it a function that runs a trial.
package explore

import (
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/midflight-dev/midflight/scenarios"
)

// Space is what trials are drawn from.
type Space struct {
	// Kinds are the names of the faults that a trial may have.
	Kinds []string
	// HelmWaits is true if Helm is still running when the pods roll.
	HelmWaits bool

	workloads []workload
	holds     []scenarios.Hold
	// hasHookJob is true if the upgrade runs a Job as a hook.
	hasHookJob bool
}

type workload struct {
	victim   scenarios.Victim
	replicas int64
	// rolls is true if the upgrade changes the pod template.
	rolls bool
	// overlaps is true if an old pod serves until a new one does.
	overlaps bool
}

// SpaceOf finds the victims, holds and hooks in the objects that the two releases render.
// An object in the release's own namespace must have an empty namespace.
func SpaceOf(old, candidate []*unstructured.Unstructured) Space {
	var space Space
	var deployments []string
	for _, object := range candidate {
		hook, isHook := object.GetAnnotations()["helm.sh/hook"]
		if isHook {
			space.hasHookJob = space.hasHookJob || (object.GetKind() == "Job" && strings.Contains(hook, "-upgrade"))
			continue
		}
		w, found := workloadOf(object, old)
		if !found {
			continue
		}
		space.workloads = append(space.workloads, w)
		if w.rolls && w.overlaps {
			deployments = append(deployments, strings.TrimSuffix(object.GetName()+"."+object.GetNamespace(), "."))
		}
	}
	for _, name := range deployments {
		space.holds = append(space.holds, scenarios.Hold{For: skewDuration, Mixed: []string{name}})
		if len(deployments) > 1 {
			space.holds = append(space.holds, scenarios.Hold{For: skewDuration, Old: []string{name}})
		}
	}
	return space
}

// workloadOf reports false unless the object is a workload that has pods and is in the old release too.
func workloadOf(object *unstructured.Unstructured, old []*unstructured.Unstructured) (workload, bool) {
	kind := object.GetKind()
	index := slices.IndexFunc(old, func(other *unstructured.Unstructured) bool {
		return other.GetKind() == kind && other.GetName() == object.GetName() &&
			other.GetNamespace() == object.GetNamespace()
	})
	labels, _, _ := unstructured.NestedStringMap(object.Object, "spec", "selector", "matchLabels")
	isWorkload := kind == "Deployment" || kind == "StatefulSet" || kind == "DaemonSet"
	if !isWorkload || index < 0 || len(labels) == 0 || replicasOf(object) == 0 {
		return workload{}, false
	}
	strategy, _, _ := unstructured.NestedString(object.Object, "spec", "strategy", "type")
	return workload{
		victim:   scenarios.Victim{Namespace: object.GetNamespace(), Labels: labels},
		replicas: min(replicasOf(object), replicasOf(old[index])),
		rolls:    !reflect.DeepEqual(specField(object, "template"), specField(old[index], "template")),
		overlaps: kind == "Deployment" && strategy != "Recreate",
	}, true
}

func specField(object *unstructured.Unstructured, name string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(object.Object, "spec", name)
	return value
}

func replicasOf(object *unstructured.Unstructured) int64 {
	switch replicas := specField(object, "replicas").(type) {
	case int64:
		return replicas
	case float64:
		return int64(replicas)
	}
	return 1
}
