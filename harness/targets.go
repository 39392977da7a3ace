package harness

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/midflight-dev/midflight/internal/suggest"
	"github.com/midflight-dev/midflight/scenarios"
)

// objects yields what the plan makes for a stop, by chart or by manifest, each with its namespace.
func (j *Job) objects(stop int) func(func(string, *unstructured.Unstructured) bool) {
	return func(yield func(string, *unstructured.Unstructured) bool) {
		for _, object := range j.stops[stop].rendered {
			if !yield(j.namespaceOr(object.GetNamespace()), object.Unstructured) {
				return
			}
		}
		for i, step := range j.plan.Steps {
			for _, object := range j.manifests[i] {
				if step.Stop == stop && !yield(j.namespaceOr(cmp.Or(object.GetNamespace(), step.Action.Namespace)), object) {
					return
				}
			}
		}
	}
}

// checkTargets looks only at the old release. A candidate that drops the Service is a failed upgrade, not bad input.
func (j *Job) checkTargets(context.Context) error {
	if j.stops[0].rendered == nil {
		return nil
	}
	services := map[string]*corev1.Service{}
	for namespace, object := range j.objects(0) {
		service := &corev1.Service{}
		if object.GetKind() == "Service" && object.GetAPIVersion() == "v1" && runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, service) == nil {
			services[j.shortName(object.GetName(), namespace)] = service
		}
	}
	for i, stream := range j.leg.Streams {
		if stream.Unrendered {
			continue
		}
		if err := j.checkTarget(stream.Target, services); err != nil {
			return j.leg.Errorf(fmt.Sprintf("streams[%d].target", i), "target %s: %w", stream.Target, err)
		}
	}
	for i, probe := range j.leg.Probes {
		if probe.Unrendered || probe.Target.Service == "" {
			continue
		}
		if err := j.checkTarget(probe.Target, services); err != nil {
			return j.leg.Errorf(fmt.Sprintf("probes[%d].target", i), "target %s: %w", probe.Target, err)
		}
	}
	return nil
}

func (j *Job) shortName(service, namespace string) string {
	if j.namespaceOr(namespace) == j.plan.Namespace {
		return service
	}
	return service + "." + namespace
}

func (j *Job) checkTarget(target scenarios.Target, services map[string]*corev1.Service) error {
	name, old := j.shortName(target.Service, target.Namespace), j.stops[0].chart.Info
	service := services[name]
	if service == nil {
		return fmt.Errorf("%s %s, as release %q, renders no Service %q; %s", old.Name, old.Version, j.plan.Release, name, suggest.Instead(name, slices.Collect(maps.Keys(services))))
	}
	if len(service.Spec.Selector) == 0 {
		return fmt.Errorf("the Service %q selects no pods; aim at the one behind it", name)
	}
	var ports []string
	for _, port := range service.Spec.Ports {
		if cmp.Or(port.Protocol, corev1.ProtocolTCP) != corev1.ProtocolTCP {
			continue
		}
		if ports = append(ports, strconv.Itoa(int(port.Port))); port.Name != "" {
			ports = append(ports, port.Name)
		}
	}
	if !slices.Contains(ports, target.Port) {
		return fmt.Errorf("the Service %q has no TCP port %q; %s", name, target.Port, suggest.Instead(target.Port, ports))
	}
	return nil
}

var workloadKinds = []string{"Deployment", "StatefulSet", "DaemonSet", "Pod"}

// namespaces lists those that the leg names, and those in which it puts a workload or a manifest.
func (j *Job) namespaces() []string {
	names := append([]string{j.plan.Namespace}, j.leg.Watch...)
	for stop := range j.stops {
		for namespace, object := range j.objects(stop) {
			if slices.Contains(workloadKinds, object.GetKind()) {
				names = append(names, namespace)
			}
		}
	}
	for _, step := range j.plan.Steps {
		names = append(names, j.namespaceOr(step.Action.Namespace))
	}
	for _, stream := range j.leg.Streams {
		names = append(names, j.namespaceOr(stream.Target.Namespace))
	}
	for _, probe := range j.leg.Probes {
		names = append(names, j.namespaceOr(probe.Target.Namespace))
	}
	for _, seed := range j.leg.State.Objects {
		names = append(names, j.namespaceOr(seed.Namespace))
	}
	for _, survivor := range j.leg.Checks.Survivors {
		names = append(names, j.namespaceOr(survivor.Namespace))
	}
	slices.Sort(names)
	return slices.Compact(names)
}
