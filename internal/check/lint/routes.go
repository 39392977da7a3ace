package lint

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

var routeBroken = describeGating("route-broken", "An Ingress or a Gateway API route no longer leads to a Service.")

// resolution is how far a backend leads.
type resolution int

const (
	resolved resolution = iota
	// notAService is a backend that only the route's controller understands, such as a bucket or a redirect.
	notAService
	serviceUnknown
	portMissing
	targetPortMissing
)

// routeComparison compares the routes of the cluster before the upgrade with those after it.
type routeComparison struct {
	*comparison
	upgraded      *manifests
	before, after []route
}

func (c *comparison) checkRoutes() {
	upgraded := c.upgraded()
	r := routeComparison{c, upgraded, c.old.routes(), upgraded.routes()}
	for _, next := range r.after {
		r.checkBackend(next)
	}
	for _, old := range r.before {
		r.checkStillServed(old)
	}
}

// upgraded is what the cluster holds after the upgrade: what the candidate sends, and what Helm leaves in place.
func (c *comparison) upgraded() *manifests {
	m := &manifests{namespace: c.Namespace, byID: map[identity]*object{}}
	for _, o := range c.next.objects {
		if o.sentOnUpgrade() {
			m.add(o)
		}
	}
	for _, o := range c.old.objects {
		if m.byID[o.id] == nil && !o.deletedIfDropped() {
			m.add(o)
		}
	}
	m.decodeSpecs()
	return m
}

// resolve follows a backend as far as the manifests show, and says what is missing.
func (m *manifests) resolve(to backend) (resolution, string) {
	if to.service.name == "" {
		return notAService, ""
	}
	name, o := m.label(to.service), m.byID[to.service]
	if o == nil {
		return serviceUnknown, name + " will not exist"
	}
	decoded, err := decode[corev1.Service](o.Object)
	if err != nil || decoded.Spec.Type == corev1.ServiceTypeExternalName {
		return notAService, ""
	}
	var offered []string
	for _, port := range decoded.Spec.Ports {
		if cmp.Or(port.Protocol, corev1.ProtocolTCP) != corev1.ProtocolTCP {
			continue
		}
		if to.port != intstr.FromInt32(port.Port) && to.port != intstr.FromString(port.Name) {
			offered = append(offered, strings.TrimSpace(fmt.Sprintf("%s %d", port.Name, port.Port)))
			continue
		}
		if m.lacksTargetPort(service{o, decoded.Spec}, port.TargetPort) {
			return targetPortMissing, fmt.Sprintf("%s sends that port to %s, and none of its pods has a port of that name",
				name, port.TargetPort.StrVal)
		}
		return resolved, ""
	}
	return portMissing, fmt.Sprintf("%s has no port %s (it has: %s)",
		name, to.port.String(), cmp.Or(strings.Join(offered, ", "), "none"))
}

// lacksTargetPort judges only a name, because a container need not declare the numbers that it listens on.
func (m *manifests) lacksTargetPort(s service, target intstr.IntOrString) bool {
	isTarget := func(port corev1.ContainerPort) bool { return port.Name == target.StrVal }
	hasTarget := func(container corev1.Container) bool { return slices.ContainsFunc(container.Ports, isTarget) }
	selectsAny := false
	for _, w := range m.workloads {
		if !s.selects(w) || w.is("Job", "CronJob") {
			continue
		}
		if slices.ContainsFunc(w.lastingContainers(), hasTarget) {
			return false
		}
		selectsAny = true
	}
	return selectsAny && target.StrVal != ""
}

// checkBackend reports a route of the upgraded cluster whose backend is newly broken.
func (r routeComparison) checkBackend(next route) {
	state, missing := r.upgraded.resolve(next.backend)
	if state == resolved || state == notAService {
		return
	}
	worked := false
	for _, old := range r.before {
		sameBackend := old.backend == next.backend
		related := (sameBackend && old.object.id == next.object.id) || old.covers(next) || next.covers(old)
		was, _ := r.old.resolve(old.backend)
		// What both releases lack comes from elsewhere, as a shared Service or an injected sidecar's port does.
		if sameBackend && was == state {
			return
		}
		worked = worked || (related && was != portMissing && was != state)
	}
	const fix = "Keep the Service and its port, or change the route with them."
	switch {
	case state == serviceUnknown && (!worked || r.mayComeFromElsewhere(next.backend.service)):
		r.find(routeBroken, warns, next.at, "See that the Service exists before the upgrade.",
			"It sends %s to %s, which the candidate does not create.", next, r.upgraded.label(next.backend.service))
	case worked:
		r.find(routeBroken, fails, next.at, fix, "Requests for %s fail after the upgrade: %s.", next, missing)
	default:
		r.find(routeBroken, warns, next.at, fix, "Requests for %s will fail: %s.", next, missing)
	}
}

// mayComeFromElsewhere reports whether there is a sign that someone else makes a Service that the candidate does not.
func (r routeComparison) mayComeFromElsewhere(id identity) bool {
	if r.addsCustomResource(func(o *object) bool { return strings.HasPrefix(id.name, o.id.name) || o.refersTo(id) }) {
		return true
	}
	namedByUser := slices.ContainsFunc(leavesOf(r.To.Values, nil), func(l leaf) bool { return l.value == id.name })
	return r.old.byID[id] == nil && (id.namespace != r.Namespace || namedByUser)
}

// passiveKinds are common custom resources whose controllers make no Service and route no request.
var passiveKinds = []string{
	"ServiceMonitor", "PodMonitor", "PrometheusRule", "Certificate", "Issuer", "ClusterIssuer", "ExternalSecret",
	"SealedSecret", "ScaledObject", "VerticalPodAutoscaler", "Middleware", "BackendConfig",
}

// addsCustomResource reports whether the candidate has a new object whose controller may take over a Service or route.
func (r routeComparison) addsCustomResource(isRelated func(*object) bool) bool {
	return slices.ContainsFunc(r.next.objects, func(o *object) bool {
		isCustom := o.id.group != "" && o.id.group != gatewayGroup && !slices.Contains(passiveKinds, o.id.kind)
		return isCustom && r.old.byID[o.id] == nil && isRelated(o)
	})
}

// refersTo reports whether an object's spec names a Service, by itself or in a DNS name.
func (o *object) refersTo(service identity) bool {
	spec, _ := json.Marshal(o.Object["spec"]) // It came from JSON.
	return regexp.MustCompile(`["/]` + regexp.QuoteMeta(service.name) + `[".:]`).Match(spec)
}

// checkStillServed reports a route of the old release whose requests no route takes any more.
func (r routeComparison) checkStillServed(old route) {
	was, _ := r.old.resolve(old.backend)
	if was == notAService || was == portMissing {
		return
	}
	heirs := r.heirsOf(old)
	isAsBefore := func(heir route) bool { return old.covers(heir) || heir.backend.service == old.backend.service }
	const fix = "Keep the route. If it is meant to go, waive this."
	switch {
	case slices.ContainsFunc(heirs, isAsBefore):
	case len(heirs) > 0:
		r.find(routeBroken, warns, old.at, fix, "The rule for %s is gone, so its requests fall to the one for %s in %s.",
			old, heirs[0], heirs[0].object.label)
	default:
		takenOver := r.addsCustomResource(func(o *object) bool { return o.refersTo(old.backend.service) })
		certain := was != serviceUnknown && !takenOver && !r.removedByUser(old)
		r.find(routeBroken, failsIf(certain), old.at, fix, "It sent %s to %s, and no route does so after the upgrade.",
			old, r.old.label(old.backend.service))
	}
}

// heirsOf returns the routes that take an old one's requests. A route that was already there on another
// entrance, such as an internal Ingress or a redirect on port 80, is no replacement.
func (r routeComparison) heirsOf(old route) []route {
	return slices.DeleteFunc(slices.Clone(r.after), func(next route) bool {
		wasThere := slices.ContainsFunc(r.before, func(other route) bool {
			return other.entrance == next.entrance && other.match == next.match
		})
		return !next.covers(old) || (wasThere && next.entrance != old.entrance)
	})
}

// removedByUser reports whether the old chart would lack the route too, given the candidate's values.
func (r routeComparison) removedByUser(old route) bool {
	install := r.install()
	install.Values, install.SkipSchema = r.To.Values, true
	rendered, err := r.From.Chart.Preview(install)
	if err != nil {
		return false
	}
	return !slices.ContainsFunc(newManifests(r.Namespace, rendered, r.From.Outside).routes(), func(other route) bool {
		return other.match == old.match && other.entrance == old.entrance
	})
}
