package apply

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

// FinalizersLimit is how long a clean-up waits for deleted objects to go.
const FinalizersLimit = 20 * time.Second

// inRemovalOrder puts the newest first, but dates the whole release from its install. So fixtures go before their
// controller, even one that an upgrade made anew, and the CRDs that were applied for it go after.
func inRemovalOrder(made []creation) []creation {
	var before, release, after []creation
	for _, each := range made {
		switch {
		case each.ByHelm:
			release = append(release, each)
		case len(release) == 0:
			before = append(before, each)
		default:
			after = append(after, each)
		}
	}
	all := slices.Concat(before, release, after)
	slices.Reverse(all)
	return all
}

// RemoveAll deletes what the run made. It tries each object once.
func (l *Ledger) RemoveAll(ctx context.Context) error {
	var failures []error
	for _, sent := range l.unanswered() {
		if _, err := l.look(ctx, sent.At); err != nil {
			failures = append(failures, fmt.Errorf("look for %s: %w", sent.At.describe(sent.At.Resource.Resource), err))
		}
	}
	limited, cancel := context.WithTimeout(ctx, FinalizersLimit)
	defer cancel()
	var going []creation
	for _, made := range inRemovalOrder(l.completed()) {
		lingers, err := l.remove(ctx, made)
		if err != nil {
			failures = append(failures, fmt.Errorf("delete %s: %w", made.At.describe(made.At.Resource.Resource), err))
		}
		if lingers {
			going = append(going, made)
			// The controller behind a finalizer may be the next to go. An object that stays is left to the cluster.
			_ = l.await(limited, made, hasFinalizers)
		}
	}
	// Whatever is still going would clash with the next run.
	for _, made := range going {
		exists := func(*metav1.PartialObjectMetadata) bool { return true }
		if made.At.Resource != namespaces {
			_ = l.await(limited, made, exists)
		} else if err := l.await(ctx, made, exists); err != nil {
			failures = append(failures, fmt.Errorf("removing namespace %s: %w", made.At.Name, err))
		}
	}
	l.forget()
	return errors.Join(failures...)
}

func hasFinalizers(object *metav1.PartialObjectMetadata) bool { return len(object.Finalizers) > 0 }

// remove spares an object that has been replaced. It reports whether the object is still on its way out.
func (l *Ledger) remove(ctx context.Context, made creation) (lingers bool, err error) {
	if err := l.checkUnused(ctx, made.At, made.UID); err != nil {
		return false, err
	}
	options := metav1.NewPreconditionDeleteOptions(string(made.UID))
	options.PropagationPolicy = new(metav1.DeletePropagationBackground)
	lingers, err = l.api.delete(ctx, made.At, options)
	if err == nil && made.At.Resource == namespaces {
		// The run is over, so its pods have nothing to drain.
		pods := address{Resource: namespaces.GroupVersion().WithResource("pods"), Namespace: made.At.Name}
		_, err = l.api.delete(ctx, pods, metav1.NewDeleteOptions(1))
	}
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		return lingers, nil
	}
	return lingers, err
}

func (o *Objects) delete(ctx context.Context, at address, options *metav1.DeleteOptions) (lingers bool, err error) {
	body, err := json.Marshal(options)
	if err != nil {
		return false, err
	}
	var answer metav1.PartialObjectMetadata
	err = decode(at.on(o.client.Delete()).SetHeader("Content-Type", "application/json").Body(body).Do(ctx), &answer)
	return answer.DeletionTimestamp != nil, err
}

// await returns once a deleted object is gone, or no longer lingers.
func (l *Ledger) await(ctx context.Context, made creation, lingers func(*metav1.PartialObjectMetadata) bool) error {
	return UntilHealed(ctx, func() error {
		now, err := l.api.metadata(ctx, made.At)
		if now != nil && now.UID == made.UID && lingers(now) {
			return notYet{errors.New("it is still being deleted")}
		}
		return err
	})
}

var crds = schema.GroupResource{Group: crdKind.Group, Resource: "customresourcedefinitions"}

// definition is the part of a CRD that says where its objects are.
type definition struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Group string `json:"group"`
		Names struct {
			Plural string `json:"plural"`
			Kind   string `json:"kind"`
		} `json:"names"`
		Versions []struct {
			Name    string `json:"name"`
			Served  bool   `json:"served"`
			Storage bool   `json:"storage"`
		} `json:"versions"`
	} `json:"spec"`
	Status struct {
		Conditions []metav1.Condition `json:"conditions"`
	} `json:"status"`
}

// listedAt prefers the stored version, which needs no conversion webhook. It is empty if no version is served.
func (d definition) listedAt() (version string) {
	for _, each := range d.Spec.Versions {
		if each.Served && (each.Storage || version == "") {
			version = each.Name
		}
	}
	return version
}

// checkUnused fails with ErrClash if the address is a CRD's, and deleting that might take others' objects with it.
func (l *Ledger) checkUnused(ctx context.Context, at address, uid types.UID) error {
	if at.Resource.GroupResource() != crds {
		return nil
	}
	var crd definition
	err := decode(at.on(l.api.client.Get()).Do(ctx), &crd)
	if apierrors.IsNotFound(err) {
		return nil
	} else if err != nil {
		return err
	}
	// Another UID will stop the deletion, and a CRD that is not established has never taken an object.
	if crd.UID != uid || !meta.IsStatusConditionTrue(crd.Status.Conditions, "Established") {
		return nil
	}
	stranger, err := l.findStranger(ctx, crd)
	if err != nil {
		return fmt.Errorf("%w: %s is kept, as others may use it: %w", ErrClash, at.describe(crdKind.Kind), err)
	}
	if stranger != "" {
		return fmt.Errorf("%w: %s is kept, as this run did not make %s", ErrClash, at.describe(crdKind.Kind), stranger)
	}
	return nil
}

// findStranger names an object of the CRD that is not the run's, if there is one.
func (l *Ledger) findStranger(ctx context.Context, crd definition) (string, error) {
	all := schema.GroupVersionResource{Group: crd.Spec.Group, Version: crd.listedAt(), Resource: crd.Spec.Names.Plural}
	if all.Version == "" {
		return "", errors.New("it serves no version at which to list its objects")
	}
	for token := ""; ; {
		var page metav1.PartialObjectMetadataList
		request := address{Resource: all}.on(l.api.client.Get()).Param("limit", "500").Param("continue", token)
		if err := decode(request.Do(ctx), &page); err != nil {
			return "", err
		}
		for _, object := range page.Items {
			owned, err := l.owns(ctx, &object, 0)
			if err != nil || !owned {
				return address{all, object.Namespace, object.Name}.describe(crd.Spec.Names.Kind), err
			}
		}
		token = page.Continue
		if token == "" {
			return "", nil
		}
	}
}
