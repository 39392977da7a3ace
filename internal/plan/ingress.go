package plan

import (
	"cmp"
	"fmt"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/midflight-dev/midflight/internal/load/ingress"
	"github.com/midflight-dev/midflight/results"
)

// Ingress is a controller, and the route through it of each stream.
type Ingress struct {
	*ingress.Controller
	Routes []ingress.Route
}

// Ingress returns nil unless the leg's load goes through one.
func (p *Plan) Ingress() (_ *Ingress, err error) {
	if p.Leg.Via != results.ViaIngress {
		return nil, nil
	}
	releases := make([][]*unstructured.Unstructured, len(p.Stops))
	for i, stop := range p.Stops {
		if stop.Rendered == nil {
			return nil, p.Leg.Errorf("via", "%s %s does not render without a cluster, so its routes cannot be found; "+
				"drop --via ingress", stop.Chart.Info.Name, stop.Chart.Info.Version)
		}
		for namespace, object := range p.Objects(i) {
			releases[i] = append(releases[i], InNamespace(object, namespace))
		}
	}
	controller, err := ingress.New(releases)
	if err != nil {
		return nil, p.Leg.Errorf("via", "%w", err)
	}
	found, services := &Ingress{Controller: controller}, p.oldServices()
	for i, stream := range p.Streams {
		target := stream.Target
		route, err := controller.Find(ingress.Target{
			Namespace: p.NamespaceOr(target.Namespace), Service: target.Service,
			Ports: namesOfPort(services[p.shortName(target.Service, target.Namespace)], target.Port),
			Host:  cmp.Or(stream.Request.Header.Get("Host"), stream.Host), Path: target.Path,
		})
		if err != nil {
			return nil, p.Leg.Errorf(fmt.Sprintf("streams[%d].target", i), "target %s: %w", target, err)
		}
		found.Routes = append(found.Routes, route)
	}
	return found, nil
}

// namesOfPort returns a port's number and its name, since a route may use either. The Service may be nil.
func namesOfPort(service *corev1.Service, port string) []string {
	for _, candidate := range cmp.Or(service, &corev1.Service{}).Spec.Ports {
		if number := strconv.Itoa(int(candidate.Port)); port == number || port == candidate.Name {
			return []string{number, candidate.Name}
		}
	}
	return []string{port}
}
