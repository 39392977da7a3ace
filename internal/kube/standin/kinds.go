package standin

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
)

// Kinds are the stand-in CRDs of one run.
type Kinds struct {
	crds *crdSet
	// definedGroups are those of the CRDs that the run itself brings, whenever it does so.
	definedGroups []string
	used          []schema.GroupVersionKind
}

// Kinds begins a run's use of stand-in CRDs. It is given the objects of all the run's releases and steps.
func (c *Controller) Kinds(planned []*unstructured.Unstructured) *Kinds {
	return &Kinds{crds: &c.crds, definedGroups: groupsDefinedBy(planned)}
}

func groupsDefinedBy(objects []*unstructured.Unstructured) (groups []string) {
	for _, object := range objects {
		if kind := object.GetKind(); kind == "CustomResourceDefinition" || kind == "APIService" {
			group, _, _ := unstructured.NestedString(object.Object, "spec", "group")
			groups = append(groups, group)
		}
	}
	return groups
}

// Provide has the cluster serve those of the objects' kinds that another project would define in production.
// It returns the ones that the run had not used before. A kind that is missing for any other reason stays missing.
func (k *Kinds) Provide(ctx context.Context, objects []*unstructured.Unstructured) ([]schema.GroupVersionKind, error) {
	k.crds.mu.Lock()
	defer k.crds.mu.Unlock()
	k.definedGroups = append(k.definedGroups, groupsDefinedBy(objects)...)
	var provided []schema.GroupVersionKind
	for _, object := range objects {
		kind := object.GroupVersionKind()
		if slices.Contains(k.used, kind) || slices.Contains(k.definedGroups, kind.Group) || !isThirdParty(kind) {
			continue
		}
		isReal, err := k.crds.isReallyServed(ctx, kind.Group)
		if err != nil {
			return provided, err
		}
		if isReal {
			k.definedGroups = append(k.definedGroups, kind.Group)
			continue
		}
		// The use is counted first, so that Release also removes a CRD whose making was cut short.
		k.used = append(k.used, kind)
		k.crds.users[crdName(kind)]++
		err = k.crds.serve(ctx, kind)
		if errors.Is(err, errNoSuchCRD) {
			continue
		} else if err != nil {
			return provided, err
		}
		provided = append(provided, kind)
	}
	return provided, nil
}

// Release deletes the stand-ins that no other run uses, so that a later run can bring the real CRDs.
func (k *Kinds) Release(ctx context.Context) error {
	k.crds.mu.Lock()
	defer k.crds.mu.Unlock()
	var failures []error
	for _, kind := range k.used {
		k.crds.users[crdName(kind)]--
		if k.crds.users[crdName(kind)] == 0 {
			failures = append(failures, k.crds.remove(ctx, crdName(kind)))
		}
	}
	k.used = nil
	return errors.Join(failures...)
}

// otherBuiltInGroups are those that client-go does not list, or no longer does.
var otherBuiltInGroups = []string{
	"apiextensions.k8s.io", "apiregistration.k8s.io", "auditregistration.k8s.io", "settings.k8s.io",
}

// isThirdParty is false for Kubernetes' own groups, and for one of its kinds under a misspelt group.
func isThirdParty(kind schema.GroupVersionKind) bool {
	if !strings.Contains(kind.Group, ".") || slices.Contains(otherBuiltInGroups, kind.Group) {
		return false
	}
	const slip = 2
	for builtIn := range scheme.Scheme.AllKnownTypes() {
		if builtIn.Group == kind.Group {
			return false
		}
		if builtIn.Kind != kind.Kind {
			continue
		}
		if strings.HasSuffix(kind.Group, ".k8s.io") || levenshtein.ComputeDistance(builtIn.Group, kind.Group) <= slip {
			return false
		}
	}
	return true
}
