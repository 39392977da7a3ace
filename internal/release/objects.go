package release

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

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

// Objects applies and patches objects outside any release, and remembers those it created.
type Objects struct {
	config    *rest.Config
	client    *rest.RESTClient // the dynamic client hides whether an apply created its object
	namespace string

	mu      sync.Mutex
	created []createdObject
}

// address locates an object. The namespace is empty if its kind has none.
type address struct {
	resource        schema.GroupVersionResource
	namespace, name string
}

type createdObject struct {
	address
	uid types.UID
}

func (a address) on(request *rest.Request) *rest.Request {
	return request.AbsPath(apiPath(a.resource.GroupVersion())).
		NamespaceIfScoped(a.namespace, a.namespace != "").Resource(a.resource.Resource).Name(a.name)
}

func apiPath(version schema.GroupVersion) string {
	if version.Group == "" {
		return path.Join("/api", version.Version)
	}
	return path.Join("/apis", version.Group, version.Version)
}

// NewObjects returns a client that puts objects with no namespace into defaultNamespace.
func NewObjects(config *rest.Config, defaultNamespace string) (*Objects, error) {
	config = tuned(config, func(string) {})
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
			if at, err = o.locate(ctx, object); err != nil {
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
			continue // a run of CRDs is established side by side
		}
		for _, crd := range pendingCRDs {
			if err := UntilHealed(ctx, func() error { return o.established(ctx, crd) }); err != nil {
				return fmt.Errorf("establish CustomResourceDefinition/%s: %w", crd.name, err)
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
	if err := decode(o.client.Get().AbsPath(apiPath(kind.GroupVersion())).Do(ctx), &served); err != nil && !apierrors.IsNotFound(err) {
		return address{}, err
	}
	for _, resource := range served.APIResources {
		if resource.Kind == kind.Kind && !strings.Contains(resource.Name, "/") {
			at := address{resource: kind.GroupVersion().WithResource(resource.Name), name: object.GetName()}
			if resource.Namespaced {
				at.namespace = cmp.Or(object.GetNamespace(), o.namespace)
			}
			return at, nil
		}
	}
	err := fmt.Errorf("the cluster serves no kind %s in %s", kind.Kind, kind.GroupVersion())
	if !strings.Contains(kind.Group, ".") { // no CRD can add to such a group
		return address{}, err
	}
	return address{}, notYet{err}
}

func (o *Objects) apply(ctx context.Context, at address, object *unstructured.Unstructured) error {
	object = &unstructured.Unstructured{Object: MergeValues(object.Object)}
	object.SetNamespace(at.namespace)
	body, err := json.Marshal(object.Object)
	if err != nil {
		return err
	}
	var created bool
	result := at.on(o.client.Patch(types.ApplyPatchType)).Param("fieldManager", fieldManager).Param("force", "true").
		Param("fieldValidation", metav1.FieldValidationStrict).MaxRetries(0).Body(body).Do(ctx).WasCreated(&created)
	var applied metav1.PartialObjectMetadata
	if err := decode(result, &applied); err != nil {
		return err
	}
	if created {
		o.remember(at, applied.UID)
	}
	return nil
}

func (o *Objects) established(ctx context.Context, at address) error {
	var crd struct {
		Status struct{ Conditions []metav1.Condition }
	}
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
	if err := result.Error(); err != nil { // unlike Raw, this gives the server's own message
		return err
	}
	body, _ := result.Raw()
	return json.Unmarshal(body, into)
}

func (o *Objects) remember(at address, uid types.UID) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.created = append(o.created, createdObject{at, uid})
}

// RemoveCreated deletes, newest first, the objects that Apply created. It spares any that has
// been replaced since, and gives finalizers a while, since their controller may be the next to go. A second call tries again those that failed.
func (o *Objects) RemoveCreated(ctx context.Context) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	var failures []error
	patience, cancel := context.WithTimeout(ctx, FinalizersLimit)
	defer cancel()
	for i := len(o.created) - 1; i >= 0; i-- {
		object := o.created[i]
		options := metav1.NewPreconditionDeleteOptions(string(object.uid))
		options.PropagationPolicy = new(metav1.DeletePropagationBackground)
		body, err := json.Marshal(options)
		if err == nil {
			err = object.on(o.client.Delete()).SetHeader("Content-Type", "application/json").Body(body).Do(ctx).Error()
		}
		if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
			failures = append(failures, fmt.Errorf("delete %s/%s: %w", object.resource.Resource, object.name, err))
			continue
		}
		o.awaitFinalized(patience, object)
		o.created = slices.Delete(o.created, i, i+1)
	}
	return errors.Join(failures...)
}

// FinalizersLimit is how long a clean-up waits for deleted objects to go.
const FinalizersLimit = 20 * time.Second

func (o *Objects) awaitFinalized(ctx context.Context, object createdObject) {
	_ = UntilHealed(ctx, func() error { // one that stays is left to the cluster
		var now metav1.PartialObjectMetadata
		if decode(object.on(o.client.Get()).Do(ctx), &now) == nil && now.UID == object.uid && len(now.Finalizers) > 0 {
			return notYet{errors.New("it is being finalized")}
		}
		return nil
	})
}
