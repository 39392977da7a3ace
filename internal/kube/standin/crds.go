package standin

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/restmapper"
)

const (
	crdPollEvery = 100 * time.Millisecond
	crdTimeout   = time.Minute
)

var crdResource = apiextensionsv1.SchemeGroupVersion.WithResource("customresourcedefinitions")

// errNoSuchCRD means that the API server would refuse the real CRD too, as for a version with a capital letter.
var errNoSuchCRD = errors.New("no CRD can have these names")

// crdSet is the stand-in CRDs of a cluster. Its callers hold the lock.
type crdSet struct {
	client    dynamic.ResourceInterface
	discovery discovery.DiscoveryInterface

	mu sync.Mutex
	// users counts the uses of each CRD by runs that are under way.
	users map[string]int
}

var endsInVowelAndY = regexp.MustCompile(`[aeiou]y$`)

// pluralOf should be the real one, since a chart's Roles name it.
func pluralOf(kind schema.GroupVersionKind) string {
	if singular := strings.ToLower(kind.Kind); endsInVowelAndY.MatchString(singular) {
		return singular + "s"
	}
	plural, _ := meta.UnsafeGuessKindToResource(kind)
	return plural.Resource
}

func crdName(kind schema.GroupVersionKind) string { return pluralOf(kind) + "." + kind.Group }

// isReallyServed reports whether anything but a stand-in serves a group.
func (s *crdSet) isReallyServed(ctx context.Context, group string) (bool, error) {
	standIns, err := s.client.List(ctx, metav1.ListOptions{LabelSelector: name})
	if err != nil {
		return false, fmt.Errorf("listing the stand-in CRDs: %w", err)
	}
	for _, crd := range standIns.Items {
		if _, itsGroup, _ := strings.Cut(crd.GetName(), "."); itsGroup == group {
			return false, nil
		}
	}
	served, err := s.discovery.ServerGroups()
	if err != nil {
		return false, fmt.Errorf("listing the cluster's APIs: %w", err)
	}
	return slices.ContainsFunc(served.Groups, func(other metav1.APIGroup) bool { return other.Name == group }), nil
}

// serve makes a CRD that accepts any object of the kind, or adds a version to it, and waits until clients can find it.
func (s *crdSet) serve(ctx context.Context, kind schema.GroupVersionKind) error {
	err := s.apply(ctx, kind)
	if apierrors.IsInvalid(err) {
		return errNoSuchCRD
	}
	if err == nil {
		err = wait.PollUntilContextTimeout(ctx, crdPollEvery, crdTimeout, true, func(context.Context) (bool, error) {
			return s.isDiscovered(kind), nil
		})
	}
	if err != nil {
		return fmt.Errorf("making a stand-in CRD for %s of %s: %w", kind.Kind, kind.GroupVersion(), err)
	}
	return nil
}

func (s *crdSet) isDiscovered(kind schema.GroupVersionKind) bool {
	groups, err := restmapper.GetAPIGroupResources(s.discovery)
	if err == nil {
		_, err = restmapper.NewDiscoveryRESTMapper(groups).RESTMapping(kind.GroupKind(), kind.Version)
	}
	return err == nil
}

func (s *crdSet) apply(ctx context.Context, kind schema.GroupVersionKind) error {
	var existing apiextensionsv1.CustomResourceDefinition
	found, err := s.client.Get(ctx, crdName(kind), metav1.GetOptions{})
	if err == nil {
		err = runtime.DefaultUnstructuredConverter.FromUnstructured(found.Object, &existing)
	}
	if err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	var versions []string
	for _, version := range existing.Spec.Versions {
		versions = append(versions, version.Name)
	}
	if !slices.Contains(versions, kind.Version) {
		versions = append(versions, kind.Version)
	}
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(standInCRD(kind, versions))
	if err != nil {
		return err
	}
	options := metav1.ApplyOptions{FieldManager: "midflight", Force: true}
	_, err = s.client.Apply(ctx, crdName(kind), &unstructured.Unstructured{Object: fields}, options)
	return err
}

// standInCRD is namespaced whatever the real one is. Helm then puts each object in the release's namespace.
func standInCRD(kind schema.GroupVersionKind, versions []string) *apiextensionsv1.CustomResourceDefinition {
	crd := &apiextensionsv1.CustomResourceDefinition{
		TypeMeta: metav1.TypeMeta{APIVersion: crdResource.GroupVersion().String(), Kind: "CustomResourceDefinition"},
		ObjectMeta: metav1.ObjectMeta{
			Name: crdName(kind), Labels: map[string]string{name: "true"},
			// A group under k8s.io, such as the Gateway API's, is refused without this.
			Annotations: map[string]string{apiextensionsv1.KubeAPIApprovedAnnotation: "unapproved, a stand-in"},
		},
		Spec: apiextensionsv1.CustomResourceDefinitionSpec{
			Group: kind.Group, Scope: apiextensionsv1.NamespaceScoped,
			Names: apiextensionsv1.CustomResourceDefinitionNames{Kind: kind.Kind, Plural: pluralOf(kind)},
		},
	}
	anything := &apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)}
	for i, version := range versions {
		crd.Spec.Versions = append(crd.Spec.Versions, apiextensionsv1.CustomResourceDefinitionVersion{
			Name: version, Served: true, Storage: i == 0,
			Schema: &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: anything},
			Subresources: &apiextensionsv1.CustomResourceSubresources{
				Status: &apiextensionsv1.CustomResourceSubresourceStatus{},
			},
		})
	}
	return crd
}

// remove waits until the CRD has left discovery too, where the next run would take it for a real one.
func (s *crdSet) remove(ctx context.Context, crd string) error {
	err := s.client.Delete(ctx, crd, metav1.DeleteOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	if err == nil {
		err = wait.PollUntilContextTimeout(ctx, crdPollEvery, crdTimeout, true, func(ctx context.Context) (bool, error) {
			return s.isGone(ctx, crd), nil
		})
	}
	if err != nil {
		return fmt.Errorf("deleting the stand-in CRD %s: %w", crd, err)
	}
	return nil
}

func (s *crdSet) isGone(ctx context.Context, crd string) bool {
	if _, err := s.client.Get(ctx, crd, metav1.GetOptions{}); !apierrors.IsNotFound(err) {
		return false
	}
	groups, err := restmapper.GetAPIGroupResources(s.discovery)
	if err != nil {
		return false
	}
	_, err = restmapper.NewDiscoveryRESTMapper(groups).KindFor(schema.ParseGroupResource(crd).WithVersion(""))
	return meta.IsNoMatchError(err)
}
