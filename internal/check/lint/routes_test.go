package lint

import (
	"fmt"
	"testing"

	"github.com/midflight-dev/midflight/results"
)

func ingress(name, host, path, service, port string) side {
	return manifest("networking.k8s.io/v1", "Ingress", name, fmt.Sprintf(
		"spec: {rules: [{host: '%s', http: {paths: [{path: %s, backend: {service: {name: %s, port: {%s}}}}]}}]}",
		host, path, service, port))
}

func gatewayRoute(kind, listener, rest string) side {
	return manifest(gatewayGroup+"/v1", kind, listener, "spec: {parentRefs: [{sectionName: "+listener+"}], "+rest+"}")
}

func servicePort(port string) side { return edit("ports: [{port: 80}]", "ports: [{"+port+"}]") }

var (
	byName   = ingress("web", "a.test", "/", "web", "name: http")
	byNumber = ingress("web", "a.test", "/", "web", "number: 80")
	httpPort = servicePort("name: http, port: 80")
	webPort  = servicePort("name: web, port: 80")
)

var routeExamples = []example{
	{routeBroken, fails, "Service/web has no port http (it has: web 80)",
		pair(byName.and(httpPort), byName.and(webPort)), pair(byNumber.and(httpPort), byNumber.and(webPort))},
}

func TestRoutes(t *testing.T) {
	const toWeb = "hostnames: [a.test], rules: [{backendRefs: [{name: web, port: 80}]}]"
	var (
		renumbered = servicePort("name: http, port: 81")
		renamed    = edit("{name: web}", "{name: front}")
		kept       = edit("{name: web}", "{name: web, annotations: {helm.sh/resource-policy: keep}}")
		named      = servicePort("port: 80, targetPort: http")
		listens    = func(name string) side { return inContainer("ports: [{name: " + name + ", containerPort: 80}]") }
		to80       = func(host, path, service string) side { return ingress("main", host, path, service, "number: 80") }
		api        = manifest("v1", "Service", "api", "spec: {ports: [{port: 80}]}")
		fallback   = manifest("networking.k8s.io/v1", "Ingress", "web",
			"spec: {defaultBackend: {service: {name: web, port: {number: 80}}}}")
		beta = manifest("extensions/v1beta1", "Ingress", "web",
			"spec: {rules: [{host: a.test, http: {paths: [{backend: {serviceName: web, servicePort: 80}}]}}]}")
		secure   = gatewayRoute("HTTPRoute", "https", toWeb)
		redirect = gatewayRoute("HTTPRoute", "http", "hostnames: [a.test], rules: [{filters: [{type: RequestRedirect}]}]")
		unused   = gatewayRoute("HTTPRoute", "https", "rules: [{backendRefs: [{name: web, port: 80, weight: 0}]}]")
		tcp      = func(listener string) side {
			return gatewayRoute("TCPRoute", listener, "rules: [{backendRefs: [{name: web, port: 80}]}]")
		}
		optional  = side{more: "{{ if .Values.public }}\n" + byNumber.more + "\n{{ end }}", set: []string{"public=true"}}
		chosen    = side{more: to80("a.test", "/", "shared").more, set: []string{"backend=shared"}}
		custom    = manifest("traefik.io/v1alpha1", "IngressRoute", "web", "spec: {routes: [{services: [{name: web}]}]}")
		unrelated = manifest("example.com/v1", "SecretProvider", "vault", "spec: {path: /keys}")
		monitor   = manifest("monitoring.coreos.com/v1", "ServiceMonitor", "web", "")
		applied   = func(in *Input) {
			in.From.Outside = append(in.From.Outside, mustParse(byNumber.more))
			in.To.Outside = in.From.Outside
		}
		keeping = func(route, change side) upgrade { return pair(route, route.and(change)) }
	)
	cases := map[results.Severity]map[string]upgrade{
		fails: {
			"a renumbered port":          keeping(byNumber, renumbered),
			"a port that is now UDP":     keeping(byNumber, servicePort("port: 80, protocol: UDP")),
			"a renamed Service":          keeping(byNumber, renamed),
			"a default backend":          keeping(fallback, renumbered),
			"a route that a step brings": to(renumbered).given(applied),
			"a misspelt backend":         pair(byNumber, to80("a.test", "/", "wbe")),
			"a renamed route, broken":    pair(byNumber, to80("a.test", "/", "web").and(renumbered)),
			"a renamed target port":      pair(byNumber.and(named).and(listens("http")), byNumber.and(named).and(listens("h"))),
			"a route that is gone":       pair(byNumber, monitor),
			"gone, beside a new kind":    pair(byNumber, unrelated),
			"renamed, beside a new kind": keeping(byNumber, renamed.and(unrelated)),
			"a beta route that is gone":  pair(beta, side{}),
			"another host":               pair(byNumber, to80("b.test", "/", "web")),
			"a longer path":              pair(to80("a.test", "/api", "web"), to80("a.test", "/api/v2", "web")),
			"only the redirect stays":    pair(secure.and(redirect), redirect),
			"one listener of two":        pair(tcp("a").and(tcp("b")), tcp("a")),
			"an HTTPRoute":               keeping(secure, renumbered),
			"a GRPCRoute":                keeping(gatewayRoute("GRPCRoute", "grpc", toWeb), renamed),
			"a TLSRoute":                 keeping(gatewayRoute("TLSRoute", "tls", toWeb), renumbered),
			"a TCPRoute":                 keeping(tcp("a"), renumbered),
		},
		warns: {
			"a new route that is broken":   to(byName),
			"a backend that values name":   pair(byNumber, chosen),
			"a route that values turn off": pair(optional, side{more: optional.more}),
			"a controller's own kind":      pair(byNumber, custom),
			"a wider rule elsewhere":       pair(byNumber.and(to80("a.test", "/api", "api")).and(api), byNumber),
		},
		"": {
			"a port by name":             pair(byName.and(httpPort), byName.and(renumbered)),
			"both renamed":               pair(byNumber, to80("a.test", "/", "front").and(renamed)),
			"a Service that Helm keeps":  pair(byNumber.and(kept), byNumber.and(renamed)),
			"a backend outside":          both(to80("a.test", "/", "shared")),
			"broken before":              both(byName),
			"an injected sidecar's port": both(byNumber.and(named)),
			"a wildcard":                 pair(to80("a.shop.test", "/api", "web"), to80("*.shop.test", "/", "web")),
			"a pattern":                  pair(to80("a.test", "/api", "web"), to80("a.test", "'/api(/|$)(.*)'", "web")),
			"an Ingress to an HTTPRoute": pair(byNumber, secure),
			"a beta Ingress to v1":       pair(beta, byNumber),
			"a renamed listener":         pair(tcp("a"), tcp("b")),
			"a backend with no weight":   keeping(unused, renumbered),
		},
	}
	for want, upgrades := range cases {
		for name, u := range upgrades {
			if got := severityOf(t, u, routeBroken); got != want {
				t.Errorf("%s: got %q, want %q", name, got, want)
			}
		}
	}
}
