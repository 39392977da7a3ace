// Package apply reads manifests and writes them to a cluster, and guards a shared cluster against a run's writes.
package apply

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
)

const fieldManager = "midflight"

var crdKind = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}

var errUnserved = errors.New("the cluster serves no kind")

// Objects applies and patches objects outside any release.
type Objects struct {
	config    *rest.Config
	client    *rest.RESTClient
	namespace string
}

// NewObjects returns a client that puts objects with no namespace into defaultNamespace.
func NewObjects(config *rest.Config, defaultNamespace string) (*Objects, error) {
	config = Tuned(config, func(string) {})
	// With no rate limiter a request fails only once its context has ended, never in anticipation.
	config.QPS, config.RateLimiter = -1, nil
	raw := dynamic.ConfigFor(config)
	raw.GroupVersion = nil
	client, err := rest.UnversionedRESTClientFor(raw)
	if err != nil {
		return nil, fmt.Errorf("configure the Kubernetes client: %w", err)
	}
	return &Objects{config: config, client: client, namespace: cmp.Or(defaultNamespace, metav1.NamespaceDefault)}, nil
}

// Apply applies objects in order, server-side and forced, and waits for CRDs to be established.
// Until ctx ends it retries what can heal: a silent webhook, a kind not served yet, a busy server.
func (o *Objects) Apply(ctx context.Context, objects []*unstructured.Unstructured) error {
	var pendingCRDs []address
	for i, object := range objects {
		var at address
		err := UntilHealed(ctx, func() (err error) {
			at, err = o.locate(ctx, object)
			if err != nil {
				return err
			}
			return o.apply(ctx, at, object)
		})
		if err != nil {
			return fmt.Errorf("apply %s/%s: %w", object.GetKind(), object.GetName(), err)
		}
		if isCRD(object) {
			pendingCRDs = append(pendingCRDs, at)
		}
		if i+1 < len(objects) && isCRD(objects[i+1]) {
			continue // Adjacent CRDs are established side by side.
		}
		for _, crd := range pendingCRDs {
			if err := UntilHealed(ctx, func() error { return o.established(ctx, crd) }); err != nil {
				return fmt.Errorf("establish CustomResourceDefinition/%s: %w", crd.Name, err)
			}
		}
		pendingCRDs = nil
	}
	return nil
}

func isCRD(object *unstructured.Unstructured) bool {
	return object.GroupVersionKind().GroupKind() == crdKind
}

// locate asks the server every time: one small request, and no cache to go stale as CRDs arrive.
func (o *Objects) locate(ctx context.Context, object *unstructured.Unstructured) (address, error) {
	kind := object.GroupVersionKind()
	switch {
	case kind.Version == "" || kind.Kind == "":
		return address{}, errors.New("it has no valid apiVersion and kind")
	case object.GetName() == "":
		return address{}, errors.New("it has no metadata.name")
	}
	var served metav1.APIResourceList
	err := decode(o.client.Get().AbsPath(apiPath(kind.GroupVersion())).Do(ctx), &served)
	if err != nil && !apierrors.IsNotFound(err) {
		return address{}, err
	}
	for _, resource := range served.APIResources {
		if resource.Kind == kind.Kind && !strings.Contains(resource.Name, "/") {
			at := address{Resource: kind.GroupVersion().WithResource(resource.Name), Name: object.GetName()}
			if resource.Namespaced {
				at.Namespace = cmp.Or(object.GetNamespace(), o.namespace)
			}
			return at, nil
		}
	}
	err = fmt.Errorf("%w %s in %s", errUnserved, kind.Kind, kind.GroupVersion())
	if !strings.Contains(kind.Group, ".") { // No CRD can add to such a group.
		return address{}, err
	}
	return address{}, notYet{err}
}

func (o *Objects) apply(ctx context.Context, at address, object *unstructured.Unstructured) error {
	// The caller's object keeps its namespace. DeepCopy would panic on the Go types that a scenario's YAML holds.
	object = &unstructured.Unstructured{Object: maps.Clone(object.Object)}
	metadata, _ := object.Object["metadata"].(map[string]any)
	object.Object["metadata"] = maps.Clone(metadata)
	object.SetNamespace(at.Namespace)
	body, err := json.Marshal(object.Object)
	if err != nil {
		return err
	}
	return at.on(o.client.Patch(types.ApplyPatchType)).Param("fieldManager", fieldManager).Param("force", "true").
		Param("fieldValidation", metav1.FieldValidationStrict).MaxRetries(0).Body(body).Do(ctx).Error()
}

func (o *Objects) established(ctx context.Context, at address) error {
	var crd definition
	if err := decode(at.on(o.client.Get()).Do(ctx), &crd); err != nil {
		return err
	}
	conditions := crd.Status.Conditions
	switch {
	case meta.IsStatusConditionTrue(conditions, "Terminating"):
		return errors.New("it is being deleted")
	case meta.IsStatusConditionTrue(conditions, "Established"):
		return nil
	case meta.IsStatusConditionFalse(conditions, "NamesAccepted"):
		return fmt.Errorf("its names were refused: %s", meta.FindStatusCondition(conditions, "NamesAccepted").Message)
	}
	return notYet{errors.New("it is not established")}
}

func decode[T any](result rest.Result, into *T) error {
	if err := result.Error(); err != nil { // Unlike Raw, this gives the server's own message.
		return err
	}
	body, _ := result.Raw()
	return json.Unmarshal(body, into)
}

// metadata returns nil if there is no such object.
func (o *Objects) metadata(ctx context.Context, at address) (*metav1.PartialObjectMetadata, error) {
	var object metav1.PartialObjectMetadata
	err := decode(at.on(o.client.Get()).Do(ctx), &object)
	if apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return &object, nil
}

// basePath is what comes before /api in every request, as behind a proxy for several clusters.
func (o *Objects) basePath() string {
	return strings.TrimSuffix(o.client.Get().AbsPath("/api").URL().Path, "/api")
}

// Ping fails if the API server does not answer.
func (o *Objects) Ping(ctx context.Context) error {
	return o.client.Get().AbsPath("/version").Do(ctx).Error()
}

// Reference returns an object that only names another.
func Reference(apiVersion, kind, namespace, name string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetAPIVersion(apiVersion)
	object.SetKind(kind)
	object.SetNamespace(namespace)
	object.SetName(name)
	return object
}
