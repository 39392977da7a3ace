package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Ledger knows what a run made on a cluster that it shares with others.
type Ledger struct {
	api *Objects // This client is not guarded.
	// labels mark objects that the run makes by other means. Any one of them is enough.
	labels map[string]string
	*creations
}

// NewLedger returns an empty ledger that looks at the cluster through api. An object with one of the labels counts
// as the run's.
func NewLedger(api *Objects, labels map[string]string) *Ledger {
	return &Ledger{api: api, labels: labels, creations: &creations{}}
}

// Through returns the same ledger, looking at the cluster through another client.
func (l *Ledger) Through(api *Objects) *Ledger {
	return &Ledger{api: api, labels: l.labels, creations: l.creations}
}

// settle takes an object for the result of an unanswered creation if it bears that request's field manager.
func (l *Ledger) settle(at address, object *metav1.PartialObjectMetadata) {
	for _, sent := range l.unanswered() {
		wrote := func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == sent.Manager }
		if sent.At == at && slices.ContainsFunc(object.ManagedFields, wrote) {
			l.answer(sent, object.UID)
			return
		}
	}
}

// look returns nil if there is no such object.
func (l *Ledger) look(ctx context.Context, at address) (*metav1.PartialObjectMetadata, error) {
	object, err := l.api.metadata(ctx, at)
	if object != nil {
		l.settle(at, object)
	}
	return object, err
}

// longestOwnerChain ends the search where owners form a cycle.
const longestOwnerChain = 8

// owns reports whether an object is the run's: the run made it, or its namespace, or all its owners.
func (l *Ledger) owns(ctx context.Context, object *metav1.PartialObjectMetadata, depth int) (bool, error) {
	if l.made(object.UID) {
		return true, nil
	}
	for key, value := range l.labels {
		if object.Labels[key] == value {
			return true, nil
		}
	}
	inside, err := l.ownsNamespace(ctx, object.Namespace)
	if err != nil || inside {
		return inside, err
	}
	if len(object.OwnerReferences) == 0 || depth == longestOwnerChain {
		return false, nil
	}
	for _, reference := range object.OwnerReferences {
		owned, err := l.ownsOwner(ctx, reference, object.Namespace, depth)
		if err != nil || !owned {
			return false, err
		}
	}
	return true, nil
}

var namespaces = schema.GroupVersionResource{Version: "v1", Resource: "namespaces"}

func (l *Ledger) ownsNamespace(ctx context.Context, name string) (bool, error) {
	at := address{Resource: namespaces, Name: name}
	if !l.madeAny(func(c creation) bool { return c.At == at }) {
		return false, nil
	}
	namespace, err := l.look(ctx, at)
	if err != nil {
		return false, err
	}
	// A namespace that is gone has taken its objects with it.
	return namespace == nil || l.made(namespace.UID), nil
}

func (l *Ledger) ownsOwner(ctx context.Context, ref metav1.OwnerReference, namespace string, depth int) (bool, error) {
	if l.made(ref.UID) {
		return true, nil
	}
	at, err := l.api.locate(ctx, Reference(ref.APIVersion, ref.Kind, namespace, ref.Name))
	if errors.Is(err, errUnserved) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	owner, err := l.look(ctx, at)
	if apierrors.IsForbidden(err) {
		return false, nil
	}
	if err != nil || owner == nil || owner.UID != ref.UID {
		return false, err
	}
	return l.owns(ctx, owner, depth+1)
}

// claim returns the object at an address, or nil, and fails with ErrClash if it is not the run's.
func (l *Ledger) claim(ctx context.Context, at address) (*metav1.PartialObjectMetadata, error) {
	object, err := l.look(ctx, at)
	if err != nil || object == nil {
		return nil, err
	}
	owned, err := l.owns(ctx, object, 0)
	if err == nil && !owned {
		err = fmt.Errorf("%w: %s is there, and this run did not make it", ErrClash, at.describe(object.Kind))
	}
	return object, err
}

// Check fails with ErrClash if the object exists and is not the run's. The namespace is empty if the kind has none.
func (l *Ledger) Check(ctx context.Context, resource schema.GroupVersionResource, namespace, name string) error {
	_, err := l.claim(ctx, address{resource, namespace, name})
	return err
}
