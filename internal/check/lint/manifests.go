package lint

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/midflight-dev/midflight/internal/chart"
)

// identity tells objects apart. Kubernetes' own kinds have no group in it, since some have moved between groups.
type identity struct{ group, kind, namespace, name string }

// origin is how an object gets into the cluster.
type origin int

const (
	managed origin = iota // Helm creates, patches and deletes it
	hook
	crdsFolder
	outside
)

type object struct {
	*unstructured.Unstructured
	id     identity
	label  string // Findings call it by this.
	source string
	origin origin
	events []string // Only a hook has these.
}

func (o *object) at(field string) place { return place{o.label, field} }

func (o *object) is(kinds ...string) bool {
	return o.id.group == "" && slices.Contains(kinds, o.id.kind)
}

func (o *object) runsOn(event string) bool { return slices.Contains(o.events, event) }

func (o *object) runsOnUpgrade() bool { return o.runsOn("pre-upgrade") || o.runsOn("post-upgrade") }

// deletedIfDropped says that Helm deletes the object once the chart stops rendering it.
func (o *object) deletedIfDropped() bool {
	return o.origin == managed && text(o.Object, "metadata", "annotations", "helm.sh/resource-policy") != "keep"
}

// manifests are the objects of one release.
type manifests struct {
	namespace string
	objects   []*object
	byID      map[identity]*object
	workloads []*workload
	services  []service
}

type service struct {
	*object
	spec corev1.ServiceSpec
}

func newManifests(namespace string, rendered []chart.Object, beside []*unstructured.Unstructured) *manifests {
	m := newObjects(namespace, rendered, beside)
	m.decodeSpecs()
	return m
}

// newObjects leaves the workloads and services empty.
func newObjects(namespace string, rendered []chart.Object, beside []*unstructured.Unstructured) *manifests {
	m := &manifests{namespace: namespace, byID: map[identity]*object{}}
	isForRelease := func(event string) bool { return !strings.HasPrefix(event, "test") }
	for _, each := range rendered {
		o := &object{Unstructured: each.Unstructured, source: each.Source}
		events := strings.ToLower(text(o.Object, "metadata", "annotations", "helm.sh/hook"))
		o.events = strings.FieldsFunc(events, func(r rune) bool { return r == ',' || r == ' ' })
		switch {
		case each.InCRDsFolder():
			o.origin = crdsFolder
		case slices.ContainsFunc(o.events, isForRelease):
			o.origin = hook
		case len(o.events) > 0:
			continue // Only helm test creates it.
		}
		m.add(o)
	}
	for _, each := range beside {
		m.add(&object{Unstructured: each, origin: outside})
	}
	return m
}

var clusterScoped = []string{
	"CustomResourceDefinition", "ClusterRole", "ClusterRoleBinding", "StorageClass", "PriorityClass", "IngressClass",
	"APIService", "ValidatingWebhookConfiguration", "MutatingWebhookConfiguration", "Namespace", "PersistentVolume",
}

// isBuiltIn tells groups such as apps and networking.k8s.io from those of CRDs, such as gateway.networking.k8s.io.
func isBuiltIn(group string) bool {
	return !strings.Contains(strings.TrimSuffix(group, ".k8s.io"), ".") || group == "rbac.authorization.k8s.io"
}

func (m *manifests) add(o *object) {
	o.id = identity{o.GroupVersionKind().Group, o.GetKind(), cmp.Or(o.GetNamespace(), m.namespace), o.GetName()}
	if isBuiltIn(o.id.group) {
		o.id.group = ""
	}
	if o.is(clusterScoped...) {
		o.id.namespace = m.namespace
	}
	o.label = m.label(o.id)
	m.objects = append(m.objects, o)
	// Where a hook or a step repeats an object of the chart, Helm's own copy is the one that it patches.
	if known := m.byID[o.id]; known == nil || known.origin != managed {
		m.byID[o.id] = o
	}
}

// decodeSpecs finds the chart's own workloads and services.
func (m *manifests) decodeSpecs() {
	for _, o := range m.objects {
		if o.origin == outside {
			continue
		}
		if w := newWorkload(o); w != nil {
			m.workloads = append(m.workloads, w)
		} else if o.is("Service") {
			if decoded, err := decode[corev1.Service](o.Object); err == nil {
				m.services = append(m.services, service{o, decoded.Spec})
			}
		}
	}
}

func (m *manifests) label(id identity) string {
	if id.namespace != m.namespace {
		return id.kind + "/" + id.namespace + "/" + id.name
	}
	return id.kind + "/" + id.name
}

func (m *manifests) ofKind(kinds ...string) []*object {
	return slices.DeleteFunc(slices.Clone(m.objects), func(o *object) bool { return !o.is(kinds...) || m.byID[o.id] != o })
}

func (m *manifests) workload(id identity) *workload {
	if at := slices.IndexFunc(m.workloads, func(w *workload) bool { return w.id == id }); at >= 0 {
		return m.workloads[at]
	}
	return nil
}

// existing are the objects that lookup would find once the release is in place.
func (m *manifests) existing() []*unstructured.Unstructured {
	var all []*unstructured.Unstructured
	for _, o := range m.objects {
		if !strings.Contains(text(o.Object, "metadata", "annotations", "helm.sh/hook-delete-policy"), "hook-succeeded") {
			all = append(all, o.Unstructured)
		}
	}
	return all
}

// tree is a decoded YAML mapping.
type tree = map[string]any

// decode reads a tree as the API server does: by case, and ignoring keys that it does not know.
func decode[T any](from tree) (T, error) {
	var into T
	encoded, err := json.Marshal(from)
	if err == nil {
		err = utiljson.Unmarshal(encoded, &into)
	}
	return into, err
}

func field(from tree, path ...string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(from, path...)
	return value
}

func text(from tree, path ...string) string {
	value, _ := field(from, path...).(string)
	return value
}

func subtree(from tree, path ...string) tree {
	value, _ := field(from, path...).(tree)
	return value
}

func list(from tree, path ...string) []any {
	value, _ := field(from, path...).([]any)
	return value
}

func subtrees(from tree, path ...string) []tree {
	var all []tree
	for _, item := range list(from, path...) {
		if item, isTree := item.(tree); isTree {
			all = append(all, item)
		}
	}
	return all
}

// shown writes a decoded value as JSON.
func shown(value any) string {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if encoder.Encode(value) != nil {
		return "?" // YAML has a NaN, and JSON has none
	}
	return strings.TrimSpace(out.String())
}
