package state

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/midflight-dev/midflight/results"
)

// store is a CRD or a claim: an object that takes data with it when it goes. Only its identity is followed.
type store struct {
	place
	kind, name string
	uid        types.UID
}

var (
	claims = schema.GroupVersionResource{Version: "v1", Resource: "persistentvolumeclaims"}
	crds   = schema.GroupVersionResource{
		Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions",
	}
)

// Hold takes on the claims of some namespaces, the CRDs of these names, and those of the objects that are followed.
func (t *Tracker) Hold(ctx context.Context, namespaces, crdNames []string) error {
	for _, namespace := range namespaces {
		list, err := t.client.Resource(claims).Namespace(namespace).List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		for _, claim := range list.Items {
			// These are meant to go with their pod, or their hook.
			_, isHook := claim.GetAnnotations()["helm.sh/hook"]
			owner := metav1.GetControllerOf(&claim)
			if !isHook && (owner == nil || owner.Kind != "Pod") && claim.GetDeletionTimestamp() == nil {
				at := place{claims, namespace}
				t.stores = append(t.stores, store{at, claim.GetKind(), claim.GetName(), claim.GetUID()})
			}
		}
	}
	for at := range t.watched {
		crdNames = append(crdNames, at.GroupResource().String())
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(crdNames))) {
		crd, err := t.client.Resource(crds).Get(ctx, name, metav1.GetOptions{})
		// A built-in kind has no CRD, and a user who is confined to namespaces may not read one.
		if err == nil {
			t.stores = append(t.stores, store{place{crds, ""}, crd.GetKind(), name, crd.GetUID()})
		} else if !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err) {
			return err
		}
	}
	return nil
}

func (t *Tracker) inspectStores(ctx context.Context, c Checkpoint) (findings []results.Finding, err error) {
	var intact []store
	for _, h := range t.stores {
		finding := results.Finding{
			Severity: results.SeverityError, Object: h.kind + "/" + h.name,
			Fix: "Keep it under the same name, with helm.sh/resource-policy: keep.",
		}
		object, err := t.client.Resource(h.GroupVersionResource).Namespace(h.namespace).Get(ctx, h.name, metav1.GetOptions{})
		switch {
		case apierrors.IsNotFound(err), err == nil && object.GetDeletionTimestamp() != nil:
			finding.Check = "object-deleted"
			finding.Message = fmt.Sprintf("Under %s it is deleted, and what it held goes with it.", c.Release)
		case err != nil:
			return findings, fmt.Errorf("%s: %w", finding.Object, err)
		case object.GetUID() != h.uid:
			finding.Check = "object-recreated"
			finding.Message = fmt.Sprintf("Under %s it was deleted and remade, without what it held.", c.Release)
		default:
			intact = append(intact, h)
			continue
		}
		findings = append(findings, finding)
	}
	t.stores = intact
	return findings, nil
}
