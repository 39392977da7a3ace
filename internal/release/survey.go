package release

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/chartutil"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
)

// Survey looks at a cluster as a run will find it, and writes nothing. Its requests end with the context of NewSurvey.
type Survey struct {
	mapper       meta.RESTMapper
	client       dynamic.Interface
	capabilities *chartutil.Capabilities
}

// NewSurvey reads what the cluster serves.
func NewSurvey(ctx context.Context, config *rest.Config) (*Survey, error) {
	config = boundTo(ctx, tuned(config, func(string) {}))
	getter, err := newRESTGetter(config, metav1.NamespaceDefault)
	if err != nil {
		return nil, err
	}
	version, err := getter.discovery.ServerVersion()
	if err != nil {
		return nil, fmt.Errorf("ask the API server for its version: %w", err)
	}
	capabilities := chartutil.DefaultCapabilities.Copy()
	capabilities.KubeVersion = chartutil.KubeVersion{
		Version: version.GitVersion, Major: version.Major, Minor: version.Minor,
	}
	capabilities.APIVersions, err = action.GetVersionSet(getter.discovery)
	if err != nil {
		return nil, err
	}
	client, err := dynamic.NewForConfig(config)
	return &Survey{getter.mapper, client, capabilities}, err
}

// Sighting is what a survey found under an object's name.
type Sighting struct {
	// Object is such as ConfigMap/settings in namespace shop. Namespace is empty if the kind has none.
	Object, Namespace string
	Exists            bool
	// Forbidden is the server's refusal, if the user may not look.
	Forbidden error
}

// Find looks for an object at any version of its kind. The namespace is for one that names none.
func (s *Survey) Find(ctx context.Context, object *unstructured.Unstructured, namespace string) (Sighting, error) {
	at := address{Namespace: cmp.Or(object.GetNamespace(), namespace), Name: object.GetName()}
	mapping, err := s.mapper.RESTMapping(object.GroupVersionKind().GroupKind())
	if meta.IsNoMatchError(err) {
		return Sighting{Object: at.describe(object.GetKind()), Namespace: at.Namespace}, nil
	} else if err != nil {
		return Sighting{}, err
	}
	return s.find(ctx, mapping, at)
}

// FindResource looks for a resource written as for Patch.
func (s *Survey) FindResource(ctx context.Context, resource, namespace string) (Sighting, error) {
	kind, name, _ := strings.Cut(resource, "/")
	at := address{Namespace: namespace, Name: name}
	mapping, err := mappingFor(s.mapper, kind)
	if meta.IsNoMatchError(err) {
		return Sighting{Object: at.describe(kind), Namespace: namespace}, nil
	} else if err != nil {
		return Sighting{}, err
	}
	return s.find(ctx, mapping, at)
}

func (s *Survey) find(ctx context.Context, mapping *meta.RESTMapping, at address) (Sighting, error) {
	if mapping.Scope.Name() != meta.RESTScopeNameNamespace {
		at.Namespace = ""
	}
	seen := Sighting{Object: at.describe(mapping.GroupVersionKind.Kind), Namespace: at.Namespace}
	// The write itself reports a name that no object can have.
	if at.Name == "" || len(rest.IsValidPathSegmentName(at.Name+" "+at.Namespace)) > 0 {
		return seen, nil
	}
	_, err := s.client.Resource(mapping.Resource).Namespace(at.Namespace).Get(ctx, at.Name, metav1.GetOptions{})
	switch {
	case err == nil:
		seen.Exists = true
	case apierrors.IsForbidden(err):
		seen.Forbidden = err
	case !apierrors.IsNotFound(err):
		return seen, fmt.Errorf("look for %s: %w", seen.Object, err)
	}
	return seen, nil
}

var crdsFolder = regexp.MustCompile(`^(charts/[^/]+/)*crds/`)

// InCRDsFolder reports whether the object is one that Helm creates only if it is missing, and never changes.
func (o Object) InCRDsFolder() bool { return crdsFolder.MatchString(o.Source) }

// Render renders a chart against the cluster, as that will be once it holds p.Existing and an install's crds/.
func (s *Survey) Render(chart *Chart, p Preview) ([]Object, error) {
	loaded, err := chart.load()
	if err != nil {
		return nil, err
	}
	existing := slices.Clone(p.Existing)
	for _, file := range loaded.CRDObjects() {
		if objects, err := ParseManifests(file.Filename, file.File.Data); err == nil && p.Install {
			existing = append(existing, objects...)
		}
	}
	capabilities := s.capabilities.Copy()
	capabilities.APIVersions = slices.Concat(capabilities.APIVersions, versionsDefinedBy(existing))
	planned := lookup{objects: p.Existing, home: p.Namespace}
	return chart.previewOn(p, capabilities, liveLookup{lookup: planned, survey: s})
}

func versionsDefinedBy(objects []*unstructured.Unstructured) (versions []string) {
	for _, object := range objects {
		var crd definition
		if !isCRD(object) || runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &crd) != nil {
			continue
		}
		for _, version := range crd.Spec.Versions {
			if version.Served {
				served := crd.Spec.Group + "/" + version.Name
				versions = append(versions, served, served+"/"+crd.Spec.Names.Kind)
			}
		}
	}
	return versions
}

// liveLookup answers Helm's lookup function from a list and from the cluster.
type liveLookup struct {
	lookup
	survey *Survey
	live   dynamic.NamespaceableResourceInterface
}

func (l liveLookup) GetClientFor(apiVersion, kind string) (dynamic.NamespaceableResourceInterface, bool, error) {
	l.kind = kind
	wanted := schema.FromAPIVersionAndKind(apiVersion, kind)
	mapping, err := l.survey.mapper.RESTMapping(wanted.GroupKind(), wanted.Version)
	if meta.IsNoMatchError(err) {
		return l.lookup, true, nil
	} else if err != nil {
		return nil, false, err
	}
	l.live = l.survey.client.Resource(mapping.Resource)
	return l, mapping.Scope.Name() == meta.RESTScopeNameNamespace, nil
}

func (l liveLookup) Namespace(namespace string) dynamic.ResourceInterface {
	l.namespace = namespace
	return l
}

func (l liveLookup) Get(
	ctx context.Context, name string, options metav1.GetOptions, _ ...string,
) (*unstructured.Unstructured, error) {
	object, err := l.live.Namespace(l.namespace).Get(ctx, name, options)
	if apierrors.IsNotFound(err) {
		return l.lookup.Get(ctx, name, options)
	}
	return object, err
}

func (l liveLookup) List(ctx context.Context, options metav1.ListOptions) (*unstructured.UnstructuredList, error) {
	list, err := l.live.Namespace(l.namespace).List(ctx, options)
	if err != nil {
		return nil, err
	}
	planned, err := l.lookup.List(ctx, options)
	list.Items = append(list.Items, planned.Items...)
	return list, err
}
