// Package plan resolves a leg to exact charts, values, requests and steps. It needs no cluster.
package plan

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"github.com/midflight-dev/midflight/internal/patch"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/midflight-dev/midflight/internal/chart"
	"github.com/midflight-dev/midflight/internal/helmvalues"
	"github.com/midflight-dev/midflight/internal/redact"
	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/scenarios"
	"github.com/midflight-dev/midflight/traffic"
)

// Plan is all that one run is to do. Nothing changes it once it is made.
type Plan struct {
	Leg                *scenarios.Leg
	Release, Namespace string
	// Stops are the releases on the path, in order. The first is the one that is installed.
	Stops []Stop
	// Candidate is the first stop that is the candidate, or the last if the path never goes to it.
	Candidate int
	Steps     []Step
	// Components are the other releases, in the order of their install. Their steps are among this plan's.
	Components []*Plan
	Streams    []Stream
	Probes     []Probe
	Seeds      []Seed
	// Images are names in the engine, and tars. They are nil until WithImages.
	Images []string
	// Record is the plan as the run directory holds it.
	Record results.Run
	// Secrets is the exception: it grows as the run learns of more.
	Secrets *redact.Secrets

	imageFolder string
	// attached is set by On.
	attached bool
}

// Stop is one release on the path.
type Stop struct {
	scenarios.PlannedStop
	Chart *chart.Chart
	// Values are those that the deployer is given.
	Values helmvalues.Values
	// EffectiveValues also hold those of earlier stops, if Helm is to reuse them.
	EffectiveValues helmvalues.Values
	// Rendered is nil if the chart does not render without a cluster.
	Rendered []chart.Object
	// Patches change its objects on their way to the cluster. Only WithPatches sets them.
	Patches patch.Set
}

// Step is one step with the objects that it applies.
type Step struct {
	scenarios.Step
	Manifests []*unstructured.Unstructured
}

// Stream is one flow of requests.
type Stream struct {
	scenarios.Stream
	// Request lacks only the address, which a run learns from its cluster.
	Request traffic.Stream
}

// Probe has a request unless it is an API write, and manifests unless it is an acknowledged write.
type Probe struct {
	scenarios.Probe
	Request   traffic.Stream
	Manifests []*unstructured.Unstructured
}

// Seed is a set of objects whose stored state is followed.
type Seed struct {
	scenarios.Seed
	Manifests []*unstructured.Unstructured
}

// NamespaceOr returns the namespace that is named, or else the release's.
func (p *Plan) NamespaceOr(named string) string { return cmp.Or(named, p.Namespace) }

// ServiceOf names a target's Service as namespace/name.
func (p *Plan) ServiceOf(target scenarios.Target) string {
	return p.NamespaceOr(target.Namespace) + "/" + target.Service
}

// Objects yields what the plan makes for a stop, by any chart or by manifest, each with its namespace.
func (p *Plan) Objects(stop int) iter.Seq2[string, *unstructured.Unstructured] {
	return func(yield func(string, *unstructured.Unstructured) bool) {
		for _, release := range p.Releases() {
			for _, object := range release.Stops[stop].Rendered {
				if !yield(release.NamespaceOr(object.GetNamespace()), object.Unstructured) {
					return
				}
			}
		}
		for _, object := range p.appliedAt(stop) {
			if !yield(p.NamespaceOr(object.GetNamespace()), object) {
				return
			}
		}
	}
}

// appliedAt returns the objects of a stop's apply steps. One that names no namespace gets its step's.
func (p *Plan) appliedAt(stop int) (objects []*unstructured.Unstructured) {
	for _, step := range p.Steps {
		if step.Stop != stop {
			continue
		}
		for _, object := range step.Manifests {
			objects = append(objects, InNamespace(object, step.Action.Namespace))
		}
	}
	return objects
}

// InNamespace gives an object a namespace if it has none, in a copy.
func InNamespace(object *unstructured.Unstructured, namespace string) *unstructured.Unstructured {
	if object.GetNamespace() != "" || namespace == "" {
		return object
	}
	copied := &unstructured.Unstructured{Object: helmvalues.Merge(object.Object)}
	copied.SetNamespace(namespace)
	return copied
}

// IsHook reports whether Helm runs an object as a hook.
func IsHook(object *unstructured.Unstructured) bool {
	_, isHook := object.GetAnnotations()["helm.sh/hook"]
	return isHook
}

var (
	rollingKinds   = []string{"Deployment", "StatefulSet", "DaemonSet"}
	workloadKinds  = append([]string{"Pod"}, rollingKinds...)
	podMakingKinds = append([]string{"Job", "CronJob", "ReplicaSet", "Rollout"}, workloadKinds...)
)

// Restartable returns the chart's workloads that a restart replaces the pods of.
func (s Stop) Restartable() []chart.Object {
	return slices.DeleteFunc(slices.Clone(s.Rendered), func(object chart.Object) bool {
		return IsHook(object.Unstructured) || !slices.Contains(rollingKinds, object.GetKind())
	})
}

// ChartWorkloads names what makes pods in any of the releases, as namespace/Kind/name.
func (p *Plan) ChartWorkloads() []string {
	var names []string
	for _, stop := range p.Stops {
		for _, object := range stop.Rendered {
			if slices.Contains(podMakingKinds, object.GetKind()) {
				names = append(names, p.NamespaceOr(object.GetNamespace())+"/"+object.GetKind()+"/"+object.GetName())
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Namespaces lists those that the leg names, and those in which it puts a workload.
func (p *Plan) Namespaces() []string {
	names := append([]string{p.Namespace}, p.Leg.Watch...)
	for stop := range p.Stops {
		for namespace, object := range p.Objects(stop) {
			if slices.Contains(workloadKinds, object.GetKind()) {
				names = append(names, namespace)
			}
		}
	}
	for _, component := range p.Components {
		names = append(names, component.Namespace)
	}
	for _, step := range p.Steps {
		names = append(names, p.NamespaceOr(step.Action.Namespace))
	}
	for _, stream := range p.Streams {
		names = append(names, p.NamespaceOr(stream.Target.Namespace))
	}
	for _, probe := range p.Probes {
		names = append(names, p.NamespaceOr(probe.Target.Namespace))
	}
	for _, seed := range p.Seeds {
		names = append(names, p.NamespaceOr(seed.Namespace))
	}
	for _, survivor := range p.Leg.Checks.Survivors {
		names = append(names, p.NamespaceOr(survivor.Namespace))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// RenderedObjects returns copies of a stop's objects, in which the release's own namespace is left empty.
func (p *Plan) RenderedObjects(stop int) (objects []*unstructured.Unstructured) {
	for _, object := range p.Stops[stop].Rendered {
		copied := object.DeepCopy()
		if copied.GetNamespace() == p.Namespace {
			copied.SetNamespace("")
		}
		objects = append(objects, copied)
	}
	return objects
}

// LastDeployed is the last stop that the deployer is to go to.
func (p *Plan) LastDeployed() int { return len(p.Leg.Path) }

// FaultTime is the most that the faults of the hop to a stop can add to its length.
func (s Stop) FaultTime() (longest time.Duration) {
	if s.Hop != nil {
		for _, fault := range s.Hop.Faults {
			longest = max(longest, fault.Delay+fault.For)
		}
	}
	return longest
}
