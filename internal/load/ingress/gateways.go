package ingress

import (
	"cmp"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
)

const standInClass = "midflight"

// parentsOf returns a route's references to Gateways, each with its namespace.
func parentsOf(route *gatewayv1.HTTPRoute) (parents []gatewayv1.ParentReference) {
	for _, parent := range route.Spec.ParentRefs {
		if ptr.Deref(parent.Kind, "Gateway") == "Gateway" {
			parent.Namespace = new(ptr.Deref(parent.Namespace, gatewayv1.Namespace(route.Namespace)))
			parents = append(parents, parent)
		}
	}
	return parents
}

func findGateway(gateways []*gatewayv1.Gateway, parent gatewayv1.ParentReference) *gatewayv1.Gateway {
	for _, gateway := range gateways {
		if gateway.Name == string(parent.Name) && gateway.Namespace == string(*parent.Namespace) {
			return gateway
		}
	}
	return nil
}

// listenersOf returns those that a parent reference attaches to, and that speak HTTP.
func listenersOf(gateway *gatewayv1.Gateway, parent gatewayv1.ParentReference) []gatewayv1.Listener {
	return slices.DeleteFunc(slices.Clone(gateway.Spec.Listeners), func(listener gatewayv1.Listener) bool {
		speaksHTTP := listener.Protocol == gatewayv1.HTTPProtocolType || listener.Protocol == gatewayv1.HTTPSProtocolType
		return !speaksHTTP || ptr.Deref(parent.SectionName, listener.Name) != listener.Name ||
			ptr.Deref(parent.Port, listener.Port) != listener.Port
	})
}

// provideParents stands in for each Gateway that the routes name and no release has.
func (c *Controller) provideParents(routes []*gatewayv1.HTTPRoute) {
	var parents []gatewayv1.ParentReference
	for _, route := range routes {
		parents = append(parents, parentsOf(route)...)
	}
	// A parent with no section takes any listener, so it needs one only if no other has asked for one.
	for _, hasSection := range []bool{true, false} {
		for _, parent := range parents {
			if (parent.SectionName != nil) == hasSection && findGateway(c.gateways, parent) == nil {
				c.provideListener(parent)
			}
		}
	}
}

// provideListener starts each Gateway on the same port, so that the load follows a route that moves to another.
func (c *Controller) provideListener(parent gatewayv1.ParentReference) {
	gateway := findGateway(c.standIns, parent)
	if gateway == nil {
		gateway = &gatewayv1.Gateway{
			TypeMeta:   metav1.TypeMeta{APIVersion: gatewayv1.GroupVersion.String(), Kind: "Gateway"},
			ObjectMeta: metav1.ObjectMeta{Namespace: string(*parent.Namespace), Name: string(parent.Name)},
			Spec:       gatewayv1.GatewaySpec{GatewayClassName: standInClass},
		}
		c.standIns = append(c.standIns, gateway)
	}
	if len(listenersOf(gateway, parent)) > 0 {
		return
	}
	port := ptr.Deref(parent.Port, plainPort+int32(len(gateway.Spec.Listeners)))
	gateway.Spec.Listeners = append(gateway.Spec.Listeners, gatewayv1.Listener{
		Name: ptr.Deref(parent.SectionName, gatewayv1.SectionName("port-"+strconv.Itoa(int(port)))),
		Port: port, Protocol: gatewayv1.HTTPProtocolType,
		AllowedRoutes: &gatewayv1.AllowedRoutes{
			Namespaces: &gatewayv1.RouteNamespaces{From: new(gatewayv1.NamespacesFromAll)},
		},
	})
}

// entrance returns the listener to dial for a route. It prefers plain HTTP, which needs no certificate.
func (c *Controller) entrance(route *gatewayv1.HTTPRoute) (_ gatewayv1.Listener, found bool) {
	var listeners []gatewayv1.Listener
	for _, parent := range parentsOf(route) {
		if gateway := findGateway(slices.Concat(c.gateways, c.standIns), parent); gateway != nil {
			listeners = append(listeners, listenersOf(gateway, parent)...)
		}
	}
	if len(listeners) == 0 {
		return gatewayv1.Listener{}, false
	}
	isPlain := func(listener gatewayv1.Listener) bool { return listener.Protocol == gatewayv1.HTTPProtocolType }
	return listeners[max(slices.IndexFunc(listeners, isPlain), 0)], true
}

func (c *Controller) routesOfHTTPRoute(route *gatewayv1.HTTPRoute) (routes []Route) {
	listener, found := c.entrance(route)
	if !found {
		return nil
	}
	hosts := route.Spec.Hostnames
	if len(hosts) == 0 {
		hosts = []gatewayv1.Hostname{ptr.Deref(listener.Hostname, "")}
	}
	for _, host := range hosts {
		for _, rule := range route.Spec.Rules {
			routes = append(routes, routesOfRule(rule, Route{
				Kind: "HTTPRoute", Namespace: route.Namespace, Name: route.Name, Host: string(host),
				Port: listener.Port, TLS: listener.Protocol == gatewayv1.HTTPSProtocolType,
			})...)
		}
	}
	return routes
}

// routesOfRule completes a route for each match and backend. It leaves out a match that asks for more than a path.
func routesOfRule(rule gatewayv1.HTTPRouteRule, route Route) (routes []Route) {
	matches := rule.Matches
	if len(matches) == 0 {
		matches = []gatewayv1.HTTPRouteMatch{{}}
	}
	for _, match := range matches {
		path := cmp.Or(match.Path, &gatewayv1.HTTPPathMatch{})
		kind := ptr.Deref(path.Type, gatewayv1.PathMatchPathPrefix)
		if kind == gatewayv1.PathMatchRegularExpression || len(match.Headers)+len(match.QueryParams) > 0 {
			continue
		}
		route.Path, route.exact = ptr.Deref(path.Value, "/"), kind == gatewayv1.PathMatchExact
		for _, to := range rule.BackendRefs {
			namespace := ptr.Deref(to.Namespace, gatewayv1.Namespace(route.Namespace))
			route.backend = backend{string(namespace), string(to.Name), strconv.Itoa(int(ptr.Deref(to.Port, 0)))}
			if ptr.Deref(to.Kind, "Service") == "Service" && ptr.Deref(to.Weight, 1) > 0 {
				routes = append(routes, route)
			}
		}
	}
	return routes
}
