package chart

import (
	"context"
	"encoding/base64"
	"maps"
	"slices"

	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/engine"
	"helm.sh/helm/v3/pkg/releaseutil"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/midflight-dev/midflight/internal/helmvalues"
)

// Preview is an install or an upgrade on a cluster that exists only as manifests.
type Preview struct {
	Name, Namespace, KubeVersion string
	Values                       helmvalues.Values
	Install                      bool
	// CRDs asks for the objects under crds/ as well.
	CRDs bool
	// SkipSchema renders values that the chart's schema may refuse.
	SkipSchema bool
	// Existing is what lookup finds. An object with no namespace is in the release's.
	Existing []*unstructured.Unstructured
	// Defaults, unless nil, stand in for the chart's own, as the old chart's do under --reuse-values.
	Defaults helmvalues.Values

	// assumed are APIs that the cluster is taken to have.
	assumed []API
}

// Preview renders the chart in the order of its files, unless it has a post-renderer. The objects are only for reading:
// see useQuickKeys.
func (c *Chart) Preview(p Preview) ([]Object, error) {
	return c.withRequiredAPIs(p, c.preview)
}

func (c *Chart) preview(p Preview) ([]Object, error) {
	capabilities, err := capabilitiesOf(p.KubeVersion)
	if err != nil {
		return nil, err
	}
	return c.previewOn(p, capabilities, lookup{objects: p.Existing, home: p.Namespace})
}

func (c *Chart) previewOn(
	p Preview, capabilities *chartutil.Capabilities, cluster engine.ClientProvider,
) ([]Object, error) {
	out, err := c.runTemplates(rendering{Preview: p, capabilities: capabilities, cluster: cluster, quickKeys: true})
	if err != nil {
		return nil, err
	}
	if !p.CRDs {
		out.crds = nil
	}
	if c.helm.PostRender != nil {
		return c.withCRDs(out)
	}
	for _, crd := range out.crds {
		out.files[crd.Name] = crd.Content
	}
	var documents []releaseutil.Manifest
	for _, path := range slices.Sorted(maps.Keys(out.files)) {
		documents = append(documents, releaseutil.Manifest{Name: path, Content: out.files[path]})
	}
	return c.parse(documents)
}

// lookup answers Helm's lookup function from a list. That function calls only Namespace, Get and List.
type lookup struct {
	dynamic.ResourceInterface
	objects               []*unstructured.Unstructured
	home, kind, namespace string
}

func (l lookup) GetClientFor(_, kind string) (dynamic.NamespaceableResourceInterface, bool, error) {
	l.kind = kind
	return l, true, nil
}

func (l lookup) Namespace(namespace string) dynamic.ResourceInterface {
	l.namespace = namespace
	return l
}

func (l lookup) matches(object *unstructured.Unstructured) bool {
	own := object.GetNamespace()
	return object.GetKind() == l.kind && (l.namespace == "" || l.namespace == own || (own == "" && l.namespace == l.home))
}

func (l lookup) Get(
	_ context.Context, name string, _ metav1.GetOptions, _ ...string,
) (*unstructured.Unstructured, error) {
	for _, object := range l.objects {
		if l.matches(object) && object.GetName() == name {
			return asStored(object), nil
		}
	}
	return nil, apierrors.NewNotFound(schema.GroupResource{Resource: l.kind}, name)
}

func (l lookup) List(context.Context, metav1.ListOptions) (*unstructured.UnstructuredList, error) {
	list := &unstructured.UnstructuredList{}
	for _, object := range l.objects {
		if l.matches(object) {
			list.Items = append(list.Items, *asStored(object))
		}
	}
	return list, nil
}

// asStored copies an object, and moves a Secret's stringData into its data as the API server does.
func asStored(object *unstructured.Unstructured) *unstructured.Unstructured {
	stored := helmvalues.Merge(object.Object)
	if plain, has := stored["stringData"].(helmvalues.Values); has && object.GetKind() == "Secret" {
		for key, value := range plain {
			text, _ := value.(string)
			plain[key] = base64.StdEncoding.EncodeToString([]byte(text))
		}
		delete(stored, "stringData")
		stored = helmvalues.Merge(stored, helmvalues.Values{"data": plain})
	}
	return &unstructured.Unstructured{Object: stored}
}
