package release

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

// ledger knows what a run made on a cluster that it shares with others.
type ledger struct {
	api *Objects // not guarded
	*ledgerBook
}

// ledgerBook is shared by the copies of a ledger that reach the cluster in different ways.
type ledgerBook struct {
	// tell, if set, passes each change on to the parent process.
	tell func(ledgerChange)

	mu    sync.Mutex
	state ledgerState
}

// ledgerState is what a Helm process inherits.
type ledgerState struct {
	// Labels mark objects that the run makes by other means. Any one of them is enough.
	Labels map[string]string
	// Made holds the creations in their order, and keeps those whose objects have been deleted since.
	Made []creation
	// Unanswered holds the creations that were sent, and that the server may or may not have performed.
	Unanswered []creation
}

// creation is a request for an object that did not exist just before.
type creation struct {
	At      address
	Manager string
	ByHelm  bool
	UID     types.UID
}

// ledgerChange announces a creation or, if Answered, ends it. An answer with no UID is a refusal.
type ledgerChange struct {
	Creation creation
	Answered bool
}

func (l *ledger) record(change ledgerChange) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.tell != nil {
		l.tell(change)
	}
	made := change.Creation
	if !change.Answered {
		l.state.Unanswered = append(l.state.Unanswered, made)
		return
	}
	sent := made
	sent.UID = ""
	if i := slices.Index(l.state.Unanswered, sent); i >= 0 {
		l.state.Unanswered = slices.Delete(l.state.Unanswered, i, i+1)
	}
	if made.UID != "" {
		l.state.Made = append(l.state.Made, made)
	}
}

func (l *ledger) snapshot() ledgerState {
	l.mu.Lock()
	defer l.mu.Unlock()
	return ledgerState{l.state.Labels, slices.Clone(l.state.Made), slices.Clone(l.state.Unanswered)}
}

func (l *ledger) unanswered() []creation {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.state.Unanswered)
}

func (l *ledger) madeAny(match func(creation) bool) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.ContainsFunc(l.state.Made, match)
}

func (l *ledger) made(uid types.UID) bool {
	return l.madeAny(func(c creation) bool { return c.UID == uid })
}

// settle takes an object for the result of an unanswered creation if it bears that request's field manager.
func (l *ledger) settle(at address, object *metav1.PartialObjectMetadata) {
	for _, sent := range l.unanswered() {
		wrote := func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == sent.Manager }
		if sent.At == at && slices.ContainsFunc(object.ManagedFields, wrote) {
			sent.UID = object.UID
			l.record(ledgerChange{Creation: sent, Answered: true})
			return
		}
	}
}

// look returns nil if there is no such object.
func (l *ledger) look(ctx context.Context, at address) (*metav1.PartialObjectMetadata, error) {
	object, err := l.api.metadata(ctx, at)
	if object != nil {
		l.settle(at, object)
	}
	return object, err
}

// longestOwnerChain ends the search where owners form a cycle.
const longestOwnerChain = 8

// owns reports whether an object is the run's: the run made it, or its namespace, or all its owners.
func (l *ledger) owns(ctx context.Context, object *metav1.PartialObjectMetadata, depth int) (bool, error) {
	if l.made(object.UID) {
		return true, nil
	}
	for key, value := range l.state.Labels {
		if object.Labels[key] == value {
			return true, nil
		}
	}
	if inside, err := l.ownsNamespace(ctx, object.Namespace); err != nil || inside {
		return inside, err
	}
	if len(object.OwnerReferences) == 0 || depth == longestOwnerChain {
		return false, nil
	}
	for _, reference := range object.OwnerReferences {
		if owned, err := l.ownsOwner(ctx, reference, object.Namespace, depth); err != nil || !owned {
			return false, err
		}
	}
	return true, nil
}

var namespaces = schema.GroupVersionResource{Version: "v1", Resource: "namespaces"}

func (l *ledger) ownsNamespace(ctx context.Context, name string) (bool, error) {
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

func (l *ledger) ownsOwner(ctx context.Context, ref metav1.OwnerReference, namespace string, depth int) (bool, error) {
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

// Reference returns an object that only names another.
func Reference(apiVersion, kind, namespace, name string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetAPIVersion(apiVersion)
	object.SetKind(kind)
	object.SetNamespace(namespace)
	object.SetName(name)
	return object
}

// claim returns the object at an address, or nil, and fails with ErrClash if it is not the run's.
func (l *ledger) claim(ctx context.Context, at address) (*metav1.PartialObjectMetadata, error) {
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
