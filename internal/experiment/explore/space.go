// Package explore searches for a mix of path and faults that breaks an upgrade, and shrinks what it finds.
// It runs nothing itself: a trial is handed to a function.
package explore

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/midflight-dev/midflight/scenarios"
)

// Space is what trials are drawn from.
type Space struct {
	Kinds []string
	// HelmWaits is true if Helm is still running when the pods roll.
	HelmWaits bool

	workloads []workload
	holds     []scenarios.Hold
	hooks     bool
}

type workload struct {
	victim   scenarios.Victim
	replicas int64
	rolls    bool
	// gapless is true if an old pod serves until a new one does.
	gapless bool
}

// SpaceOf finds the victims, holds and hooks in what the two releases render. An object in the release's
// namespace must name none.
func SpaceOf(old, candidate []*unstructured.Unstructured) Space {
	var space Space
	var deployments []string
	for _, object := range candidate {
		kind := object.GetKind()
		if hook, isHook := object.GetAnnotations()["helm.sh/hook"]; isHook {
			space.hooks = space.hooks || (kind == "Job" && strings.Contains(hook, "-upgrade"))
			continue
		}
		before := slices.IndexFunc(old, func(other *unstructured.Unstructured) bool {
			return other.GetKind() == kind && other.GetName() == object.GetName() && other.GetNamespace() == object.GetNamespace()
		})
		labels, _, _ := unstructured.NestedStringMap(object.Object, "spec", "selector", "matchLabels")
		if before < 0 || len(labels) == 0 || !slices.Contains([]string{"Deployment", "StatefulSet", "DaemonSet"}, kind) || replicasOf(object) == 0 {
			continue
		}
		strategy, _, _ := unstructured.NestedString(object.Object, "spec", "strategy", "type")
		w := workload{
			victim:   scenarios.Victim{Namespace: object.GetNamespace(), Labels: maps.Clone(labels)},
			replicas: min(replicasOf(object), replicasOf(old[before])),
			rolls:    !reflect.DeepEqual(specField(object, "template"), specField(old[before], "template")),
			gapless:  kind == "Deployment" && strategy != "Recreate",
		}
		if space.workloads = append(space.workloads, w); w.rolls && w.gapless {
			deployments = append(deployments, strings.TrimSuffix(object.GetName()+"."+object.GetNamespace(), "."))
		}
	}
	for _, name := range deployments {
		space.holds = append(space.holds, scenarios.Hold{For: holdFor, Mixed: []string{name}})
		if len(deployments) > 1 {
			space.holds = append(space.holds, scenarios.Hold{For: holdFor, Old: []string{name}})
		}
	}
	return space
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
