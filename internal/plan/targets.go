package plan

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/midflight-dev/midflight/internal/suggest"
	"github.com/midflight-dev/midflight/scenarios"
)

// checkTargets looks only at the old release. A candidate that drops the Service is a failed upgrade, not bad input.
func (b *builder) checkTargets(context.Context) error {
	if err := b.checkServices(); err != nil {
		return err
	}
	_, err := b.Ingress()
	return err
}

func (b *builder) checkServices() error {
	// A command may make any Service.
	if slices.ContainsFunc(b.Releases(), func(p *Plan) bool { return p.Stops[0].Rendered == nil }) {
		return nil
	}
	services := b.oldServices()
	for i, stream := range b.Streams {
		if err := b.checkTarget(stream.Stream, services); err != nil {
			return b.Leg.Errorf(fmt.Sprintf("streams[%d].target", i), "target %s: %w", stream.Target, err)
		}
	}
	for i, probe := range b.Probes {
		if err := b.checkTarget(probe.Stream, services); err != nil {
			return b.Leg.Errorf(fmt.Sprintf("probes[%d].target", i), "target %s: %w", probe.Target, err)
		}
	}
	return nil
}

// oldServices returns the old release's Services, by the names that a target would give them.
func (p *Plan) oldServices() map[string]*corev1.Service {
	services := map[string]*corev1.Service{}
	for namespace, object := range p.Objects(0) {
		if object.GetKind() != "Service" || object.GetAPIVersion() != "v1" {
			continue
		}
		service := &corev1.Service{}
		if runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, service) == nil {
			services[p.shortName(object.GetName(), namespace)] = service
		}
	}
	return services
}

func (p *Plan) shortName(name, namespace string) string {
	if p.NamespaceOr(namespace) == p.Namespace {
		return name
	}
	return name + "." + namespace
}

// NameOf names an object for a report: as Kind/name, followed by its namespace if that is not the release's.
func (p *Plan) NameOf(kind, namespace, name string) string {
	return kind + "/" + p.shortName(name, namespace)
}

func (b *builder) checkTarget(stream scenarios.Stream, services map[string]*corev1.Service) error {
	target := stream.Target
	if stream.Unrendered || target.Service == "" {
		return nil
	}
	name, old := b.shortName(target.Service, target.Namespace), b.Stops[0].Chart.Info
	service := services[name]
	if service == nil {
		return fmt.Errorf("%s %s, as release %q, renders no Service %q; %s",
			old.Name, old.Version, b.Release, name, suggest.Instead(name, slices.Collect(maps.Keys(services))))
	}
	if len(service.Spec.Selector) == 0 {
		return fmt.Errorf("the Service %q selects no pods; aim at the one behind it", name)
	}
	ports := tcpPorts(service)
	if !slices.Contains(ports, target.Port) {
		return fmt.Errorf("the Service %q has no TCP port %q; %s", name, target.Port, suggest.Instead(target.Port, ports))
	}
	return nil
}

// tcpPorts lists each port by its number and by its name.
func tcpPorts(service *corev1.Service) (ports []string) {
	for _, port := range service.Spec.Ports {
		if cmp.Or(port.Protocol, corev1.ProtocolTCP) != corev1.ProtocolTCP {
			continue
		}
		ports = append(ports, strconv.Itoa(int(port.Port)))
		if port.Name != "" {
			ports = append(ports, port.Name)
		}
	}
	return ports
}

// checkHolds looks only in the release's namespace, since a controller may make Deployments elsewhere.
func (b *builder) checkHolds(context.Context) error {
	for before, stop := range b.Stops[1:] {
		if stop.Hop.Hold == nil || b.Stops[before].Rendered == nil {
			continue
		}
		known := b.deployments(before)
		for _, name := range slices.Concat(stop.Hop.Hold.Mixed, stop.Hop.Hold.Old) {
			if !strings.Contains(name, ".") && !slices.Contains(known, name) {
				return b.Leg.Errorf(fmt.Sprintf("path[%d].hold", before), "the chart renders no Deployment %q "+
					"(write NAME.NAMESPACE for one that a controller makes); %s", name, suggest.Instead(name, known))
			}
		}
	}
	return nil
}

func (b *builder) deployments(stop int) (names []string) {
	for namespace, object := range b.Objects(stop) {
		if object.GetKind() == "Deployment" && namespace == b.Namespace {
			names = append(names, object.GetName())
		}
	}
	return names
}
