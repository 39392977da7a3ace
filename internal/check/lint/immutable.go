package lint

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// fixedField is one that can be compared as written, once its default is filled in.
type fixedField struct {
	path     string
	fallback any
}

var fixedFields = map[string][]fixedField{
	"StatefulSet":              {{"spec.serviceName", ""}, {"spec.podManagementPolicy", "OrderedReady"}},
	"Job":                      {{"spec.completionMode", "NonIndexed"}},
	"Secret":                   {{"type", "Opaque"}},
	"RoleBinding":              {{"roleRef.kind", nil}, {"roleRef.name", nil}},
	"ClusterRoleBinding":       {{"roleRef.kind", nil}, {"roleRef.name", nil}},
	"PersistentVolumeClaim":    {{"spec.accessModes", nil}, {"spec.volumeMode", "Filesystem"}},
	"PriorityClass":            {{"value", int64(0)}, {"preemptionPolicy", "PreemptLowerPriority"}},
	"IngressClass":             {{"spec.controller", nil}},
	"CustomResourceDefinition": {{"spec.scope", nil}, {"spec.names.kind", nil}},
	"StorageClass": {
		{"provisioner", nil}, {"parameters", nil}, {"reclaimPolicy", "Delete"}, {"volumeBindingMode", "Immediate"},
	},
}

const (
	refusedChange = "The API server does not let this field change, so it would refuse the upgrade."
	keepOrRename  = "Keep the old value, or give the object a new name."
)

func (c *comparison) checkImmutable() {
	for _, next := range c.next.objects {
		old := c.old.byID[next.id]
		// Helm deletes a hook before it creates it again.
		if old == nil || next.id.group != "" || old.origin == hook || (next.origin != managed && next.origin != outside) {
			continue
		}
		c.compareObject(old, next)
	}
	for _, next := range c.next.workloads {
		if old := c.old.workload(next.id); old != nil && old.origin == managed && next.origin == managed {
			c.compareWorkload(old, next)
		}
	}
}

func (f fixedField) valueIn(o *object) any {
	if found := field(o.Object, strings.Split(f.path, ".")...); found != nil && found != "" {
		return found
	}
	return f.fallback
}

func (c *comparison) compareObject(old, next *object) {
	for _, fixed := range fixedFields[next.id.kind] {
		if at := difference(fixed.valueIn(old), fixed.valueIn(next), fixed.path); at != "" {
			c.find(immutableField, fails, next.at(at), keepOrRename, refusedChange)
		}
	}
	switch {
	case next.is("Service"):
		c.compareClusterIP(old, next)
	case next.is("PersistentVolumeClaim"):
		c.compareClaim(old, next)
	case next.is("Secret", "ConfigMap") && field(old.Object, "immutable") == true:
		if len(changedKeys(old, next)) > 0 || field(next.Object, "immutable") != true {
			c.find(immutableField, fails, next.at("data"), "Put a hash of the content in its name.",
				"The old release marked it immutable, so the API server would refuse the change.")
		}
	}
}

func (c *comparison) compareWorkload(old, next *workload) {
	if old.Selector != nil && next.Selector != nil &&
		difference(canonical(old.Selector), canonical(next.Selector), "spec.selector") != "" {
		c.find(immutableField, fails, next.at("spec.selector"),
			"Keep the old selector, and put new labels on the pod template only.",
			"It changes from %s to %s. %s", shown(old.Selector), shown(next.Selector), refusedChange)
	}
	claims := func(w *workload) (all []any) {
		for _, claim := range w.VolumeClaimTemplates {
			all = append(all, canonical(&claim))
		}
		return all
	}
	if at := difference(claims(old), claims(next), "spec.volumeClaimTemplates"); at != "" {
		c.find(immutableField, fails, next.at(at),
			"Keep the old templates, with no label that holds a version. Resize the claims themselves.", refusedChange)
	}
	if !next.is("Job") {
		return
	}
	if at := difference(old.canonicalTemplate(), next.canonicalTemplate(), "spec.template"); at != "" {
		// A Job with a time to live may be gone by then, and Helm would create it anew.
		mayBeGone := field(old.Object, "spec", "ttlSecondsAfterFinished") != nil
		// A Job that is still suspended may change its labels and where it runs, and from 1.36 its resources.
		mayChange := field(old.Object, "spec", "suspend") == true
		c.find(immutableField, failsIf(!mayBeGone && !mayChange), next.at(at),
			"Make the Job a hook, or put the release's revision in its name.",
			"A Job's template cannot change, so the API server would refuse the upgrade while the old Job exists.")
	}
}

// compareClusterIP passes an address that is no longer given, because the API server then keeps the one it has.
func (c *comparison) compareClusterIP(old, next *object) {
	was, is := text(old.Object, "spec", "clusterIP"), text(next.Object, "spec", "clusterIP")
	types := []string{text(old.Object, "spec", "type"), text(next.Object, "spec", "type")}
	if is != "" && is != was && !slices.Contains(types, string(corev1.ServiceTypeExternalName)) {
		// The new address may be the very one that was allotted.
		c.find(immutableField, failsIf(was != "" || is == corev1.ClusterIPNone), next.at("spec.clusterIP"), keepOrRename,
			"It changes from %s to %s, and the API server refuses any change of address.", cmp.Or(was, "an allotted address"),
			is)
	}
}

func (c *comparison) compareClaim(oldObject, nextObject *object) {
	old, errOld := decode[corev1.PersistentVolumeClaim](oldObject.Object)
	next, errNext := decode[corev1.PersistentVolumeClaim](nextObject.Object)
	if errOld != nil || errNext != nil {
		return
	}
	if was, is := old.Spec.StorageClassName, next.Spec.StorageClassName; is != nil && (was == nil || *was != *is) {
		// With none given, the claim got the cluster's default, which may be this one.
		c.find(immutableField, failsIf(was != nil), nextObject.at("spec.storageClassName"), keepOrRename,
			"A claim cannot move to another storage class, and the API server refuses an upgrade that tries.")
	}
	was, is := old.Spec.Resources.Requests.Storage(), next.Spec.Resources.Requests.Storage()
	if is.Cmp(*was) < 0 {
		c.find(immutableField, fails, nextObject.at("spec.resources.requests.storage"), keepOrRename,
			"A claim cannot shrink from %s to %s, so the API server would refuse the upgrade.", was, is)
	}
}
