package ingress

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
)

// DefaultImage is Traefik's own.
const DefaultImage = "docker.io/library/traefik:v3.7.1"

const (
	plainPort, tlsPort int32 = 8000, 8443

	classAnnotation = "kubernetes.io/ingress.class"
)

// Controller is a Traefik that serves the routes of every release on a path, whatever class they ask for.
// It runs in the agents' pods, and listens only to them.
type Controller struct {
	// routes are the old release's. The other fields cover all releases.
	routes    []Route
	ingresses []*networkingv1.Ingress
	// gateways are the releases' own, and standIns those that they only refer to.
	gateways, standIns []*gatewayv1.Gateway
	httpRoutes         []*gatewayv1.HTTPRoute
	annotatedClass     string
	// defined holds the Kind/name of every object of the releases.
	defined map[string]bool
}

// New reads the objects of each release, the old one first. Each object must have its namespace.
func New(releases [][]*unstructured.Unstructured) (*Controller, error) {
	c := &Controller{defined: map[string]bool{}}
	var oldIngresses, oldHTTPRoutes int
	for i, objects := range releases {
		if err := c.add(objects); err != nil {
			return nil, err
		}
		if i == 0 {
			oldIngresses, oldHTTPRoutes = len(c.ingresses), len(c.httpRoutes)
		}
	}
	c.provideParents(c.httpRoutes)
	for _, ingress := range c.ingresses[:oldIngresses] {
		c.routes = append(c.routes, routesOfIngress(ingress)...)
	}
	for _, route := range c.httpRoutes[:oldHTTPRoutes] {
		c.routes = append(c.routes, c.routesOfHTTPRoute(route)...)
	}
	return c, c.checkClasses()
}

func (c *Controller) add(objects []*unstructured.Unstructured) error {
	for _, object := range objects {
		c.defined[object.GetKind()+"/"+object.GetName()] = true
	}
	ingresses, ingressErr := decodeAll[networkingv1.Ingress](objects, networkingv1.GroupName, "Ingress")
	gateways, gatewayErr := decodeAll[gatewayv1.Gateway](objects, gatewayv1.GroupName, "Gateway")
	httpRoutes, routeErr := decodeAll[gatewayv1.HTTPRoute](objects, gatewayv1.GroupName, "HTTPRoute")
	for _, ingress := range ingresses {
		if ingress.Spec.IngressClassName == nil && c.annotatedClass == "" {
			c.annotatedClass = ingress.Annotations[classAnnotation]
		}
	}
	c.ingresses, c.gateways = append(c.ingresses, ingresses...), append(c.gateways, gateways...)
	c.httpRoutes = append(c.httpRoutes, httpRoutes...)
	return errors.Join(ingressErr, gatewayErr, routeErr)
}

// checkClasses refuses routes that Traefik would not serve, since the chart would be blamed for them.
func (c *Controller) checkClasses() error {
	for _, ingress := range c.ingresses {
		class := ptr.Deref(ingress.Spec.IngressClassName, ingress.Annotations[classAnnotation])
		if c.annotatedClass != "" && class != c.annotatedClass {
			return fmt.Errorf("the Ingress %s has the class %q, and one controller cannot serve that beside the %q "+
				"of a %s annotation; give them one class in the values", ingress.Name, class, c.annotatedClass, classAnnotation)
		}
	}
	for _, class := range c.classes() {
		if c.defined[class] {
			return fmt.Errorf("the chart defines %s, so it brings its own controller; "+
				"drop --via ingress, and aim a stream with a host at that controller's Service", class)
		}
	}
	return nil
}

// classes lists the IngressClasses and GatewayClasses that the releases ask for, as Kind/name.
func (c *Controller) classes() (classes []string) {
	for _, ingress := range c.ingresses {
		if name := ingress.Spec.IngressClassName; name != nil {
			classes = append(classes, "IngressClass/"+*name)
		}
	}
	for _, gateway := range slices.Concat(c.gateways, c.standIns) {
		classes = append(classes, "GatewayClass/"+string(gateway.Spec.GatewayClassName))
	}
	return sortedSet(classes)
}

// StandInGateways returns the Gateways that Objects makes up.
func (c *Controller) StandInGateways() []*gatewayv1.Gateway { return c.standIns }

// Args are Traefik's. It watches only the routes' namespaces, since other runs may use the same hosts.
// It takes in changes as seldom as kube-proxy does, so that one preStop suits both. A routeLag of 0 is the default.
func (c *Controller) Args(routeLag time.Duration) []string {
	args := []string{
		"--providers.providersthrottleduration=" + cmp.Or(routeLag, time.Second).String(),
		"--global.checknewversion=false", "--global.sendanonymoususage=false",
		"--serverstransport.insecureskipverify=true",
		fmt.Sprintf("--entrypoints.web.address=127.0.0.1:%d", plainPort),
		fmt.Sprintf("--entrypoints.websecure.address=127.0.0.1:%d", tlsPort), "--entrypoints.websecure.http.tls=true",
	}
	if len(c.ingresses) > 0 {
		var namespaces []string
		for _, ingress := range c.ingresses {
			namespaces = append(namespaces, ingress.Namespace)
		}
		args = append(args, "--providers.kubernetesingress.allowemptyservices=true",
			"--providers.kubernetesingress.namespaces="+strings.Join(sortedSet(namespaces), ","))
	}
	if c.annotatedClass != "" {
		args = append(args, "--providers.kubernetesingress.ingressclass="+c.annotatedClass)
	}
	if len(c.httpRoutes) > 0 {
		args = append(args, c.gatewayArgs()...)
	}
	return args
}

// gatewayArgs opens each listener's port, since Traefik serves a listener only on an entry point with the same one.
func (c *Controller) gatewayArgs() (args []string) {
	var namespaces []string
	for _, route := range c.httpRoutes {
		namespaces = append(namespaces, route.Namespace)
	}
	for _, route := range c.routes {
		namespaces = append(namespaces, route.backend.namespace)
	}
	for _, gateway := range slices.Concat(c.gateways, c.standIns) {
		namespaces = append(namespaces, gateway.Namespace)
		for _, listener := range gateway.Spec.Listeners {
			if listener.Port != plainPort && listener.Port != tlsPort {
				args = append(args, fmt.Sprintf("--entrypoints.port%[1]d.address=127.0.0.1:%[1]d", listener.Port))
			}
		}
	}
	return append(sortedSet(args), "--providers.kubernetesgateway.namespaces="+strings.Join(sortedSet(namespaces), ","))
}

func sortedSet(texts []string) []string { return slices.Compact(slices.Sorted(slices.Values(texts))) }
