package apply

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
)

// Survey looks at a cluster as a run will find it, and writes nothing. Its requests end with the context of NewSurvey.
type Survey struct {
	*Connection
	Client  dynamic.Interface
	Version *version.Info
}

// NewSurvey reads the cluster's version.
func NewSurvey(ctx context.Context, config *rest.Config) (*Survey, error) {
	connection, err := Connect(ctx, Tuned(config, func(string) {}), metav1.NamespaceDefault)
	if err != nil {
		return nil, err
	}
	served, err := connection.Discovery.ServerVersion()
	if err != nil {
		return nil, fmt.Errorf("ask the API server for its version: %w", err)
	}
	client, err := dynamic.NewForConfig(connection.config)
	return &Survey{connection, client, served}, err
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
	mapping, err := s.Mapper.RESTMapping(object.GroupVersionKind().GroupKind())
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
	mapping, err := mappingFor(s.Mapper, kind)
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
	_, err := s.Client.Resource(mapping.Resource).Namespace(at.Namespace).Get(ctx, at.Name, metav1.GetOptions{})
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

// VersionsDefinedBy lists what the CRDs among the objects serve, as GROUP/VERSION and GROUP/VERSION/KIND.
func VersionsDefinedBy(objects []*unstructured.Unstructured) (versions []string) {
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
