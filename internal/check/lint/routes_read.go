package lint

import (
	"cmp"
	"fmt"
	"path"
	"strings"

	"k8s.io/apimachinery/pkg/util/intstr"
)

const gatewayGroup = "gateway.networking.k8s.io"

// route is one host and path of an Ingress or a Gateway API route, with one of its backends.
type route struct {
	match
	object *object
	at     place
	// entrance is the ingress class, or the listeners of Gateways.
	entrance string
	backend  backend
}

// match is the requests that a route takes.
type match struct {
	// protocol is HTTP, which includes gRPC, or TLS or TCP.
	protocol   string
	host, path string
	exact      bool
	// listenersHost says that a Gateway's listener chooses the host, which the route does not show.
	listenersHost bool
}

// backend has no service if it is anything other than a Service.
type backend struct {
	service identity
	port    intstr.IntOrString
}

func (r route) String() string {
	if r.protocol != "HTTP" {
		return strings.TrimSpace(r.protocol + " " + r.host)
	}
	return cmp.Or(r.host, "*") + cmp.Or(r.path, "/")
}

// covers reports whether a route takes every request that another does.
func (r route) covers(other route) bool {
	domain, isWildcard := strings.CutPrefix(r.host, "*")
	takesHost := r.host == "" || r.host == other.host || other.listenersHost ||
		(isWildcard && strings.HasSuffix(other.host, domain))
	takesPath := strings.HasPrefix(other.path+"/", r.path+"/")
	if r.exact {
		takesPath = other.exact && r.path == other.path
	}
	return r.protocol == other.protocol && takesHost && takesPath
}

// withPath keeps the literal start of a pattern such as /api(/|$)(.*) or /*, so that it compares as a prefix.
func (m match) withPath(pattern, pathType string) match {
	m.exact = pathType == "Exact"
	if !m.exact {
		pattern = strings.TrimPrefix(pattern, "^")
		pattern = pattern[:strings.IndexAny(pattern+"*", "*([?+$")]
		pattern = strings.TrimRight(pattern, "/.")
	}
	m.path = pattern
	return m
}

func (m *manifests) routes() (all []route) {
	for _, o := range m.objects {
		switch {
		case m.byID[o.id] != o:
		case o.is("Ingress"):
			all = append(all, ingressRoutes(o)...)
		case o.id.group != gatewayGroup:
		case o.id.kind == "HTTPRoute" || o.id.kind == "GRPCRoute":
			all = append(all, gatewayRoutes(o, "HTTP")...)
		case o.id.kind == "TLSRoute" || o.id.kind == "TCPRoute":
			all = append(all, gatewayRoutes(o, strings.TrimSuffix(o.id.kind, "Route"))...)
		}
	}
	return all
}

// ingressRoutes also reads the fields of v1beta1, which an old release may have.
func ingressRoutes(o *object) (all []route) {
	spec := subtree(o.Object, "spec")
	class := cmp.Or(text(spec, "ingressClassName"), o.GetAnnotations()["kubernetes.io/ingress.class"])
	add := func(takes match, at string, to tree) {
		name := cmp.Or(text(to, "service", "name"), text(to, "serviceName"))
		port := portOf(field(to, "service", "port", "name"), field(to, "service", "port", "number"), to["servicePort"])
		// With this port, the AWS load balancer controller takes the name for that of an action.
		if port.StrVal == "use-annotation" {
			name = ""
		}
		all = append(all, route{takes, o, o.at(at), class, backend{identity{"", "Service", o.id.namespace, name}, port}})
	}
	for i, rule := range subtrees(spec, "rules") {
		for j, each := range subtrees(rule, "http", "paths") {
			takes := match{protocol: "HTTP", host: text(rule, "host")}.withPath(text(each, "path"), text(each, "pathType"))
			add(takes, fmt.Sprintf("spec.rules[%d].http.paths[%d]", i, j), subtree(each, "backend"))
		}
	}
	for _, key := range []string{"defaultBackend", "backend"} {
		if to := subtree(spec, key); to != nil {
			add(match{protocol: "HTTP"}, "spec."+key, to)
		}
	}
	return all
}

// portOf returns the first of the fields that is set.
func portOf(fields ...any) intstr.IntOrString {
	for _, each := range fields {
		if name, _ := each.(string); name != "" {
			return intstr.FromString(name)
		}
		if port, isNumber := number(each); isNumber {
			return intstr.FromInt32(int32(port))
		}
	}
	return intstr.IntOrString{}
}

func gatewayRoutes(o *object, protocol string) (all []route) {
	spec := subtree(o.Object, "spec")
	entrance := shown(spec["parentRefs"])
	for i, rule := range subtrees(spec, "rules") {
		at := o.at(fmt.Sprintf("spec.rules[%d]", i))
		for _, takes := range gatewayMatches(protocol, list(spec, "hostnames"), rule) {
			for _, to := range gatewayBackends(o, rule) {
				all = append(all, route{takes, o, at, entrance, to})
			}
		}
	}
	return all
}

func gatewayMatches(protocol string, hosts []any, rule tree) (all []match) {
	conditions := subtrees(rule, "matches")
	if len(conditions) == 0 {
		conditions = []tree{nil}
	}
	if len(hosts) == 0 {
		hosts = []any{""}
	}
	for _, host := range hosts {
		takes := match{protocol: protocol, host: fmt.Sprint(host), listenersHost: host == ""}
		for _, condition := range conditions {
			pattern := text(condition, "path", "value")
			if grpc := subtree(condition, "method"); grpc != nil {
				pattern = path.Join("/", text(grpc, "service"), text(grpc, "method"))
			}
			all = append(all, takes.withPath(pattern, text(condition, "path", "type")))
		}
	}
	return all
}

// gatewayBackends leaves out those with no weight, which get no request.
func gatewayBackends(o *object, rule tree) (all []backend) {
	for _, ref := range subtrees(rule, "backendRefs") {
		if weight, isGiven := number(ref["weight"]); isGiven && weight == 0 {
			continue
		}
		var to backend
		if text(ref, "group") == "" && cmp.Or(text(ref, "kind"), "Service") == "Service" {
			namespace := cmp.Or(text(ref, "namespace"), o.id.namespace)
			to = backend{identity{"", "Service", namespace, text(ref, "name")}, portOf(ref["port"])}
		}
		all = append(all, to)
	}
	if len(all) == 0 && len(list(rule, "filters")) > 0 {
		return []backend{{}} // A filter such as a redirect answers by itself.
	}
	return all
}
