package sweep

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
)

var (
	// ErrDirty means that no sweep can make the cluster as good as new.
	ErrDirty = errors.New("it cannot be cleaned")
	// ErrNotYet means that objects are still on their way out.
	ErrNotYet = errors.New("it is not clean yet")
)

// longestOwnerChain ends the search where owners form a cycle.
const longestOwnerChain = 8

// Sweep deletes each object that a new cluster did not have, and does not wait. It returns nil if there was none, and
// all of the inventory is as it was.
func (c Cluster) Sweep(ctx context.Context, inventory Inventory) error {
	objects, listErr := c.list(ctx)
	var strays []object
	for _, found := range objects {
		if !inventory.accountsFor(found, objects, 0) {
			strays = append(strays, found)
		}
	}
	if i := slices.IndexFunc(strays, reachesNode); i >= 0 {
		return fmt.Errorf("%w: %s could write to its node", ErrDirty, strays[i])
	}
	if len(strays) > 0 {
		return errors.Join(fmt.Errorf("%w: %s is left", ErrNotYet, strays[0]), c.remove(ctx, strays))
	}
	if listErr != nil {
		return listErr
	}
	return inventory.compare(objects)
}

// accountsFor also accepts a pod that replaced one of the cluster's own.
func (inventory Inventory) accountsFor(found object, all map[types.UID]object, depth int) bool {
	if _, isOriginal := inventory[found.GetUID()]; isOriginal {
		return true
	}
	isStray := func(reference metav1.OwnerReference) bool {
		owner, exists := all[reference.UID]
		return !exists || !inventory.accountsFor(owner, all, depth+1)
	}
	owners := found.GetOwnerReferences()
	return len(owners) > 0 && depth < longestOwnerChain && !slices.ContainsFunc(owners, isStray)
}

func (inventory Inventory) compare(objects map[types.UID]object) error {
	for uid, entry := range inventory {
		now, exists := objects[uid]
		switch {
		case !exists:
			return fmt.Errorf("%w: %s was deleted", ErrDirty, entry.Name)
		case now.content() == entry.Content:
		case now.Object["aggregationRule"] != nil:
			return fmt.Errorf("%w: %s still has the rules of a role that is gone", ErrNotYet, entry.Name)
		default:
			return fmt.Errorf("%w: %s was changed", ErrDirty, entry.Name)
		}
	}
	return nil
}

// reachesNode reports whether an object may have left files or settings on a node, where no sweep finds them.
func reachesNode(found object) bool {
	switch found.resource.GroupResource() {
	case corev1.Resource("persistentvolumes"):
		return found.GetAnnotations()["pv.kubernetes.io/provisioned-by"] == ""
	case corev1.Resource("pods"):
		var pod corev1.Pod
		if runtime.DefaultUnstructuredConverter.FromUnstructured(found.Object, &pod) != nil {
			return true
		}
		// The provisioner of kind's volumes removes them through pods of its own.
		return pod.Namespace != "local-path-storage" && podReachesNode(pod.Spec)
	}
	return false
}

func podReachesNode(pod corev1.PodSpec) bool {
	mountsNode := func(volume corev1.Volume) bool { return volume.HostPath != nil }
	isPrivileged := func(container corev1.Container) bool {
		return container.SecurityContext != nil && ptr.Deref(container.SecurityContext.Privileged, false)
	}
	return pod.HostNetwork || slices.ContainsFunc(pod.Volumes, mountsNode) ||
		slices.ContainsFunc(slices.Concat(pod.InitContainers, pod.Containers), isPrivileged)
}

// remove begins with what could refuse or stall the other deletions, and ends with the pods, so that none is replaced.
func (c Cluster) remove(ctx context.Context, strays []object) error {
	turn := func(stray object) int {
		switch {
		case stray.resource.Group == "admissionregistration.k8s.io" || stray.GetKind() == "APIService":
			return 0
		case stray.GetKind() == "Namespace":
			return 1
		case stray.GetKind() == "Pod":
			return 3
		}
		return 2
	}
	slices.SortStableFunc(strays, func(a, b object) int { return turn(a) - turn(b) })
	var failures []error
	for _, stray := range strays {
		if err := c.removeOne(ctx, stray); err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
			failures = append(failures, fmt.Errorf("deleting %s: %w", stray, err))
		}
	}
	return errors.Join(failures...)
}

// finishedByKubernetes are kinds whose finalizers do work that must not be skipped.
var finishedByKubernetes = []string{"CustomResourceDefinition", "PersistentVolume", "PersistentVolumeClaim"}

func (c Cluster) removeOne(ctx context.Context, stray object) error {
	client := c.Objects.Resource(stray.resource).Namespace(stray.GetNamespace())
	// The controller behind a finalizer is being deleted too.
	if len(stray.GetFinalizers()) > 0 && !slices.Contains(finishedByKubernetes, stray.GetKind()) {
		patch := []byte(`{"metadata": {"finalizers": null}}`)
		if _, err := client.Patch(ctx, stray.GetName(), types.MergePatchType, patch, metav1.PatchOptions{}); err != nil {
			return err
		}
	}
	if stray.GetDeletionTimestamp() != nil && stray.GetKind() != "Pod" {
		return nil
	}
	// The run is over, so its pods have nothing to drain.
	options := metav1.DeleteOptions{
		GracePeriodSeconds: new(int64(1)), PropagationPolicy: new(metav1.DeletePropagationBackground),
		Preconditions: metav1.NewUIDPreconditions(string(stray.GetUID())),
	}
	return client.Delete(ctx, stray.GetName(), options)
}
