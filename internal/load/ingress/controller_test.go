package ingress

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/midflight-dev/midflight/internal/kube/apply"
)

func manifest(apiVersion, kind, metadata, spec string) string {
	return fmt.Sprintf("---\napiVersion: %s\nkind: %s\nmetadata: {namespace: shop, %s}\nspec: {%s}\n",
		apiVersion, kind, metadata, spec)
}

func ingress(metadata, spec string) string {
	return manifest("networking.k8s.io/v1", "Ingress", "name: web, "+metadata, spec)
}

func httpRoute(spec string) string {
	return manifest("gateway.networking.k8s.io/v1", "HTTPRoute", "name: web", spec)
}

func controllerOf(releases ...string) (*Controller, error) {
	var parsed [][]*unstructured.Unstructured
	for _, text := range releases {
		parsed = append(parsed, must(apply.ParseManifests("test", []byte(text))))
	}
	return New(parsed)
}

const (
	rules = `rules: [{host: a.test, http: {paths: [
  {path: /other, backend: {service: {name: other, port: {number: 80}}}},
  {path: /shop, pathType: Prefix, backend: {service: {name: web, port: {name: http}}}},
  {path: /health, pathType: Exact, backend: {service: {name: web, port: {number: 80}}}}]}}]`
	toWeb = "rules: [{backendRefs: [{name: web, port: 80}]}]"
)

func TestATargetFindsItsRoute(t *testing.T) {
	gateway := manifest("gateway.networking.k8s.io/v1", "Gateway", "name: own", `gatewayClassName: istio, listeners: [
  {name: https, port: 443, protocol: HTTPS, hostname: "*.b.test"}, {name: http, port: 80, protocol: HTTP}]`)
	for _, c := range []struct{ release, host, path, want string }{
		{ingress("", rules), "", "/", "a.test/shop 8000 false"},
		{ingress("", rules), "", "/shop/cart?a=b", "a.test/shop/cart?a=b 8000 false"},
		{ingress("", rules), "a.test", "/health", "a.test/health 8000 false"},
		{ingress("", rules), "", "/shopping", "they take a.test/shop, a.test/health"},
		{ingress("", rules), "b.test", "/", "they take a.test/shop"},
		{ingress("", rules+`, tls: [{hosts: ["*.test"]}]`), "", "/", "a.test/shop 8443 true"},
		{ingress("", "defaultBackend: {service: {name: web, port: {number: 80}}}"), "", "/a", "/a 8000 false"},
		{ingress("", "defaultBackend: {service: {name: web, port: {number: 81}}}"), "", "/", "has no Ingress or HTTPRoute"},
		{httpRoute("parentRefs: [{name: theirs}], hostnames: [a.test], " + toWeb), "", "/a", "a.test/a 8000 false"},
		{httpRoute("parentRefs: [{name: theirs, port: 443}], " + toWeb), "", "/", "/ 443 false"},
		{httpRoute("parentRefs: [{name: web, kind: Service}], " + toWeb), "", "/", "has no Ingress or HTTPRoute"},
		{gateway + httpRoute("parentRefs: [{name: own}], "+toWeb), "", "/", "/ 80 false"},
		{gateway + httpRoute("parentRefs: [{name: own, sectionName: https}], "+toWeb), "", "/", "midflight.b.test/ 443 true"},
	} {
		target := Target{Namespace: "shop", Service: "web", Ports: []string{"80", "http"}, Host: c.host, Path: c.path}
		route, err := must(controllerOf(c.release)).Find(target)
		got := fmt.Sprintf("%s%s %d %t", route.Host, route.Path, route.Port, route.TLS)
		if (err == nil && got != c.want) || (err != nil && !strings.Contains(err.Error(), c.want)) {
			t.Errorf("%s%s in %s: got %s, %v; want %s", c.host, c.path, c.release, got, err, c.want)
		}
	}
}

func TestTheControllerServesTheRoutesOfEveryRelease(t *testing.T) {
	c := must(controllerOf(
		ingress(`annotations: {kubernetes.io/ingress.class: nginx}`, rules),
		ingress("", "ingressClassName: nginx, "+rules)+httpRoute("parentRefs: [{name: public, namespace: edge}], "+toWeb),
		httpRoute("parentRefs: [{name: public, namespace: edge, sectionName: https}], "+toWeb),
	))
	var names []string
	for _, object := range must(c.Objects("account", "shop"))[3:] {
		names = append(names, object.GetKind()+"/"+object.GetName())
	}
	want := []string{"GatewayClass/midflight", "IngressClass/nginx", "Namespace/edge", "Gateway/public"}
	if !slices.Equal(names, want) || len(must(c.CRDs())) == 0 {
		t.Errorf("it makes %q, want %q and the CRDs", names, want)
	}
	if listeners := c.standIns[0].Spec.Listeners; len(listeners) != 1 || listeners[0].Port != plainPort {
		t.Errorf("the load would not follow the route to its new section: %+v", listeners)
	}
	for _, arg := range []string{"ingress.ingressclass=nginx", "gateway.namespaces=edge,shop"} {
		if !slices.Contains(c.Args(0), "--providers.kubernetes"+arg) {
			t.Errorf("%q lacks %s", c.Args(0), arg)
		}
	}
}

func TestRoutesThatTheControllerCouldNotServeAreRefused(t *testing.T) {
	for want, candidate := range map[string]string{
		"give them one class":        ingress(`annotations: {kubernetes.io/ingress.class: alb}`, rules),
		"defines IngressClass/nginx": manifest("networking.k8s.io/v1", "IngressClass", "name: nginx", ""),
	} {
		_, err := controllerOf(ingress("", "ingressClassName: nginx"), candidate)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
