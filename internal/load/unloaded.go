package load

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/midflight-dev/midflight/internal/plan"
)

var (
	serviceKind = schema.GroupKind{Kind: "Service"}
	routeKinds  = []schema.GroupKind{
		{Group: "networking.k8s.io", Kind: "Ingress"}, {Group: "gateway.networking.k8s.io", Kind: "HTTPRoute"},
	}
)

// listUnloaded records each Service and route, of any release of the chart, that no request is sent to.
func (d *Driver) listUnloaded(attached bool) {
	done := d.loadedObjects()
	for _, stop := range d.Plan.Stops {
		for _, object := range stop.Rendered {
			name := d.Plan.NameOf(object.GetKind(), object.GetNamespace(), object.GetName())
			why := d.whyUnloaded(object.GroupVersionKind().GroupKind(), attached)
			if why != "" && !done[name] && !plan.IsHook(object.Unstructured) {
				done[name] = true
				d.Recording.NotTested(name, why)
			}
		}
	}
}

func (d *Driver) loadedObjects() map[string]bool {
	loaded := map[string]bool{}
	for _, stream := range d.Plan.Streams {
		loaded[d.Plan.NameOf("Service", stream.Target.Namespace, stream.Target.Service)] = true
	}
	for _, probe := range d.Plan.Probes {
		loaded[d.Plan.NameOf("Service", probe.Target.Namespace, probe.Target.Service)] = true
	}
	if d.ingress != nil {
		for _, route := range d.ingress.Routes {
			loaded[d.Plan.NameOf(route.Kind, route.Namespace, route.Name)] = true
		}
	}
	return loaded
}

// whyUnloaded returns nothing for a kind that takes no requests.
func (d *Driver) whyUnloaded(kind schema.GroupKind, attached bool) string {
	switch {
	case kind == serviceKind:
		return "no load was aimed at it; try --target"
	case !slices.Contains(routeKinds, kind):
		return ""
	case attached || d.ingress != nil:
		return "no load passed through it"
	}
	return "no controller; try --via ingress"
}
