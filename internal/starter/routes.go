package starter

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// backend is a Service's port, by its name or its number.
type backend struct{ namespace, service, port string }

// routes holds the first path by which an Ingress or an HTTPRoute leads to each backend.
type routes map[backend]string

// httpRoute is the part of Gateway API's that names paths and backends.
type httpRoute struct {
	Spec struct {
		Rules []struct {
			Matches []struct {
				Path struct {
					Value string `json:"value"`
				} `json:"path"`
			} `json:"matches"`
			BackendRefs []struct {
				Name string `json:"name"`
				Port int    `json:"port"`
			} `json:"backendRefs"`
		} `json:"rules"`
	} `json:"spec"`
}

var plainPath = regexp.MustCompile(`^/[-\w./]*$`)

func (r routes) add(to backend, path string) {
	if !plainPath.MatchString(path) {
		path = "/"
	}
	r[to] = cmp.Or(r[to], path)
}

func routesOf(objects []*unstructured.Unstructured) routes {
	found := routes{}
	for _, object := range objects {
		switch object.GetKind() {
		case "Ingress":
			ingress, _ := convert[networkingv1.Ingress](object.Object)
			found.addIngress(ingress)
		case "HTTPRoute":
			route, _ := convert[httpRoute](object.Object)
			found.addHTTPRoute(object.GetNamespace(), route)
		}
	}
	return found
}

func (r routes) addIngress(ingress networkingv1.Ingress) {
	for _, rule := range ingress.Spec.Rules {
		for _, path := range cmp.Or(rule.HTTP, &networkingv1.HTTPIngressRuleValue{}).Paths {
			if to := path.Backend.Service; to != nil {
				r.add(backend{ingress.Namespace, to.Name, cmp.Or(to.Port.Name, fmt.Sprint(to.Port.Number))}, path.Path)
			}
		}
	}
}

func (r routes) addHTTPRoute(namespace string, route httpRoute) {
	for _, rule := range route.Spec.Rules {
		path := "/"
		if len(rule.Matches) > 0 {
			path = rule.Matches[0].Path.Value
		}
		for _, to := range rule.BackendRefs {
			r.add(backend{namespace, to.Name, strconv.Itoa(to.Port)}, path)
		}
	}
}

// apply makes a stream likely if a route leads to its port. A probe's path stays, since it is known to answer.
func (r routes) apply(s *stream, service corev1.Service, port corev1.ServicePort) {
	path := cmp.Or(r[backend{service.Namespace, service.Name, fmt.Sprint(port.Port)}],
		r[backend{service.Namespace, service.Name, port.Name}])
	if path == "" || s.grpc {
		return
	}
	s.likely = true
	if s.probe == nil {
		s.target, s.why = s.name+path, "From the chart's route."
	}
}
