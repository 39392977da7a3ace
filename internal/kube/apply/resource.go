package apply

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
)

// Resource reaches the objects of one kind in one namespace, which is empty if the kind has none.
type Resource struct {
	dynamic.ResourceInterface
	schema.GroupVersionResource
	Namespace string
}

// Resource returns the one that an object belongs to. It waits, until ctx ends, for a kind that is not served yet.
func (o *Objects) Resource(ctx context.Context, object *unstructured.Unstructured) (Resource, error) {
	var at address
	err := UntilHealed(ctx, func() (err error) {
		at, err = o.locate(ctx, object)
		return err
	})
	if err != nil {
		return Resource{}, fmt.Errorf("%s/%s: %w", object.GetKind(), object.GetName(), err)
	}
	client, err := dynamic.NewForConfig(o.config)
	if err != nil {
		return Resource{}, err
	}
	return Resource{client.Resource(at.Resource).Namespace(at.Namespace), at.Resource, at.Namespace}, nil
}

// Refused reports whether the API server, or a webhook that answered, found fault with the object itself.
func Refused(err error) bool {
	if _, answered := errors.AsType[*apierrors.StatusError](err); !answered || canHeal(err) {
		return false
	}
	// The server answers an apply that has a wrong type or an unknown field with a 500.
	return apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsForbidden(err) ||
		containsAny(err.Error(), WebhookDenied, "failed to create typed patch object")
}
