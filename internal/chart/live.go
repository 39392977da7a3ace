package chart

import (
	"context"
	"slices"

	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/chartutil"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/midflight-dev/midflight/internal/kube/apply"
)

// PreviewOn renders the chart against the cluster, as that will be once it holds p.Existing and an install's crds/.
func (c *Chart) PreviewOn(survey *apply.Survey, p Preview) ([]Object, error) {
	loaded, err := c.Load()
	if err != nil {
		return nil, err
	}
	existing := slices.Clone(p.Existing)
	for _, file := range loaded.CRDObjects() {
		objects, err := apply.ParseManifests(file.Filename, file.File.Data)
		if err == nil && p.Install {
			existing = append(existing, objects...)
		}
	}
	served, err := action.GetVersionSet(survey.Discovery)
	if err != nil {
		return nil, err
	}
	capabilities := chartutil.DefaultCapabilities.Copy()
	capabilities.APIVersions = slices.Concat(served, apply.VersionsDefinedBy(existing))
	capabilities.KubeVersion = chartutil.KubeVersion{
		Version: survey.Version.GitVersion, Major: survey.Version.Major, Minor: survey.Version.Minor,
	}
	planned := lookup{objects: p.Existing, home: p.Namespace}
	return c.previewOn(p, capabilities, liveLookup{lookup: planned, survey: survey})
}

// liveLookup answers Helm's lookup function from a list and from the cluster.
type liveLookup struct {
	lookup
	survey *apply.Survey
	live   dynamic.NamespaceableResourceInterface
}

func (l liveLookup) GetClientFor(apiVersion, kind string) (dynamic.NamespaceableResourceInterface, bool, error) {
	l.kind = kind
	wanted := schema.FromAPIVersionAndKind(apiVersion, kind)
	mapping, err := l.survey.Mapper.RESTMapping(wanted.GroupKind(), wanted.Version)
	if meta.IsNoMatchError(err) {
		return l.lookup, true, nil
	} else if err != nil {
		return nil, false, err
	}
	l.live = l.survey.Client.Resource(mapping.Resource)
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
