// Package ingress finds a chart's Ingress or HTTPRoute to a Service, and describes a real controller that serves it.
package ingress

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

// Route is one way through the controller to a Service's port.
type Route struct {
	Kind, Namespace, Name string
	// Host is empty if the route takes any.
	Host, Path string
	// Port is the controller's.
	Port int32
	TLS  bool

	exact   bool
	backend backend
}

// backend has its port by number or by name.
type backend struct{ namespace, service, port string }

// Target is where a stream is aimed.
type Target struct {
	Namespace, Service string
	// Ports holds the port's number and its name.
	Ports []string
	// Host is empty unless the user chose one. Path may have a query.
	Host, Path string
}

// Find returns the old release's route to a target, with the host and path to ask for.
// A target whose path is / takes that of the route.
func (c *Controller) Find(target Target) (Route, error) {
	routes := slices.DeleteFunc(slices.Clone(c.routes), func(route Route) bool {
		to := route.backend
		return to.namespace != target.Namespace || to.service != target.Service || !slices.Contains(target.Ports, to.port)
	})
	if len(routes) == 0 {
		return Route{}, fmt.Errorf("the old release has no Ingress or HTTPRoute to that port of Service %s; "+
			"turn one on in the values, or drop --via ingress", target.Service)
	}
	var offered []string
	for _, route := range routes {
		offered = append(offered, cmp.Or(route.Host, "*")+route.Path)
	}
	routes = slices.DeleteFunc(routes, func(route Route) bool {
		return target.Host != "" && !coversHost(route.Host, target.Host)
	})
	index := slices.IndexFunc(routes, func(route Route) bool { return route.coversPath(target.Path) })
	switch {
	case index >= 0:
		routes[index].Path = target.Path
	case len(routes) > 0 && cmp.Or(target.Path, "/") == "/":
		index = 0
	default:
		return Route{}, fmt.Errorf("no route to Service %s takes that host and path; they take %s",
			target.Service, strings.Join(offered, ", "))
	}
	found := routes[index]
	found.Host = cmp.Or(target.Host, strings.Replace(found.Host, "*", "midflight", 1))
	return found, nil
}

func coversHost(pattern, host string) bool {
	host, _, _ = strings.Cut(host, ":")
	domain, isWildcard := strings.CutPrefix(pattern, "*")
	return pattern == "" || pattern == host || (isWildcard && strings.HasSuffix(host, domain))
}

func (r Route) coversPath(path string) bool {
	path, _, _ = strings.Cut(path, "?")
	if r.exact {
		return path == r.Path
	}
	return strings.HasPrefix(path+"/", strings.TrimSuffix(r.Path, "/")+"/")
}

// decodeAll returns the objects of one kind.
func decodeAll[T any](objects []*unstructured.Unstructured, group, kind string) (decoded []*T, _ error) {
	for _, object := range objects {
		if object.GetKind() != kind || object.GroupVersionKind().Group != group {
			continue
		}
		typed := new(T)
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, typed); err != nil {
			return nil, fmt.Errorf("reading %s/%s: %w", kind, object.GetName(), err)
		}
		decoded = append(decoded, typed)
	}
	return decoded, nil
}

func routesOfIngress(ingress *networkingv1.Ingress) (routes []Route) {
	add := func(host, path string, exact bool, to *networkingv1.IngressServiceBackend) {
		if to == nil {
			return
		}
		route := Route{
			Kind: "Ingress", Namespace: ingress.Namespace, Name: ingress.Name, Host: host, Path: cmp.Or(path, "/"),
			Port: plainPort, TLS: hasTLS(ingress, host), exact: exact,
			backend: backend{ingress.Namespace, to.Name, cmp.Or(to.Port.Name, strconv.Itoa(int(to.Port.Number)))},
		}
		if route.TLS {
			route.Port = tlsPort
		}
		routes = append(routes, route)
	}
	for _, rule := range ingress.Spec.Rules {
		for _, path := range cmp.Or(rule.HTTP, &networkingv1.HTTPIngressRuleValue{}).Paths {
			exact := path.PathType != nil && *path.PathType == networkingv1.PathTypeExact
			add(rule.Host, path.Path, exact, path.Backend.Service)
		}
	}
	if fallback := ingress.Spec.DefaultBackend; fallback != nil {
		add("", "/", false, fallback.Service)
	}
	return routes
}

func hasTLS(ingress *networkingv1.Ingress, host string) bool {
	isHost := func(pattern string) bool { return coversHost(pattern, host) }
	return slices.ContainsFunc(ingress.Spec.TLS, func(tls networkingv1.IngressTLS) bool {
		return len(tls.Hosts) == 0 || slices.ContainsFunc(tls.Hosts, isHost)
	})
}
