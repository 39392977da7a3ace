package standin

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/component-helpers/storage/volume"
	"k8s.io/utils/ptr"
)

const (
	// defaultClass is the one that kind makes.
	defaultClass = "standard"
	// legacyProvisioner is kind's for a node image with no other. Only root can write to its volumes.
	legacyProvisioner = "kubernetes.io/host-path"
	// provisionerPatience is how long a class's own provisioner, which may really be running, gets to serve a claim.
	provisionerPatience = 10 * time.Second
	// VolumeFolder is where a node has the volumes of claims.
	VolumeFolder = "/var/lib/midflight/volumes/"
)

func standInClass(className string) *storagev1.StorageClass {
	return &storagev1.StorageClass{
		ObjectMeta: metav1.ObjectMeta{Name: className}, Provisioner: name, AllowVolumeExpansion: new(true),
		VolumeBindingMode: new(storagev1.VolumeBindingWaitForFirstConsumer),
	}
}

// prepareDefaultClass lets claims grow. It keeps a provisioner that works, since that outlives this process.
func (c *Controller) prepareDefaultClass(ctx context.Context) error {
	classes := c.client.StorageV1().StorageClasses()
	patch := []byte(`{"allowVolumeExpansion": true}`)
	existing, err := classes.Patch(ctx, defaultClass, types.MergePatchType, patch, metav1.PatchOptions{})
	if err != nil || existing.Provisioner != legacyProvisioner {
		return err
	}
	if err := classes.Delete(ctx, defaultClass, metav1.DeleteOptions{}); err != nil {
		return err
	}
	class := standInClass(defaultClass)
	class.Annotations = map[string]string{"storageclass.kubernetes.io/is-default-class": "true"}
	_, err = classes.Create(ctx, class, metav1.CreateOptions{})
	return err
}

// asksForProvisioning is false for a claim that no provisioner of file systems would serve in production either.
func asksForProvisioning(claim *corev1.PersistentVolumeClaim) bool {
	spec := claim.Spec
	return claim.DeletionTimestamp == nil && spec.VolumeName == "" && spec.Selector == nil &&
		volume.GetPersistentVolumeClaimClass(claim) != "" &&
		ptr.Deref(spec.VolumeMode, corev1.PersistentVolumeFilesystem) == corev1.PersistentVolumeFilesystem
}

// provideVolume gives a claim of any class a folder on a node.
func (c *Controller) provideVolume(
	ctx context.Context, claim *corev1.PersistentVolumeClaim, nodes []*corev1.Node,
) error {
	if !asksForProvisioning(claim) {
		return nil
	}
	isOurs, err := c.adoptClaim(ctx, claim)
	node := nodeFor(claim, nodes)
	if err == nil && isOurs && node != "" {
		err = c.createVolume(ctx, claim, node)
	}
	if err != nil {
		return fmt.Errorf("making a volume for claim %s/%s: %w", claim.Namespace, claim.Name, err)
	}
	return nil
}

// adoptClaim reports whether nothing else will serve the claim, and makes its class if there is none.
func (c *Controller) adoptClaim(ctx context.Context, claim *corev1.PersistentVolumeClaim) (bool, error) {
	className := volume.GetPersistentVolumeClaimClass(claim)
	volumes, err := c.client.CoreV1().PersistentVolumes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return false, err
	}
	if slices.ContainsFunc(volumes.Items, func(existing corev1.PersistentVolume) bool {
		isStatic := !metav1.HasAnnotation(existing.ObjectMeta, volume.AnnDynamicallyProvisioned)
		return volume.IsVolumeBoundToClaim(&existing, claim) || (isStatic && existing.Spec.StorageClassName == className)
	}) {
		return false, nil
	}
	classes := c.client.StorageV1().StorageClasses()
	class, err := classes.Get(ctx, className, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		class, err = classes.Create(ctx, standInClass(className), metav1.CreateOptions{})
	}
	if err != nil || class.Provisioner == volume.NotSupportedProvisioner {
		return false, err
	}
	return class.Provisioner == name || time.Since(claim.CreationTimestamp.Time) > provisionerPatience, nil
}

// nodeFor is empty while the scheduler has yet to choose. A claim that it will never choose for gets the last node,
// which is a worker if there is one.
func nodeFor(claim *corev1.PersistentVolumeClaim, nodes []*corev1.Node) string {
	if selected := claim.Annotations[volume.AnnSelectedNode]; selected != "" {
		return selected
	}
	bindsAtOnce := metav1.HasAnnotation(claim.ObjectMeta, volume.AnnStorageProvisioner)
	if len(nodes) > 1 && !bindsAtOnce {
		return ""
	}
	last := ""
	for _, node := range nodes {
		last = max(last, node.Name)
	}
	return last
}

func (c *Controller) createVolume(ctx context.Context, claim *corev1.PersistentVolumeClaim, node string) error {
	className, volumeName := volume.GetPersistentVolumeClaimClass(claim), "stand-in-"+string(claim.UID)
	c.note(claim.Namespace, Note{
		What: "the storage of PersistentVolumeClaim/" + claim.Name,
		Why:  "a folder on the node stood in for class " + className,
	})
	if err := c.cluster.MakeFolder(ctx, node, VolumeFolder+volumeName); err != nil {
		return err
	}
	onNode := corev1.NodeSelectorRequirement{
		Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{node},
	}
	_, err := c.client.CoreV1().PersistentVolumes().Create(ctx, &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{
			Name: volumeName, Annotations: map[string]string{volume.AnnDynamicallyProvisioned: name},
		},
		Spec: corev1.PersistentVolumeSpec{
			StorageClassName: className, AccessModes: claim.Spec.AccessModes,
			VolumeAttributesClassName: claim.Spec.VolumeAttributesClassName,
			Capacity:                  corev1.ResourceList{corev1.ResourceStorage: *claim.Spec.Resources.Requests.Storage()},
			ClaimRef:                  &corev1.ObjectReference{Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID},
			PersistentVolumeSource: corev1.PersistentVolumeSource{
				Local: &corev1.LocalVolumeSource{Path: VolumeFolder + volumeName},
			},
			NodeAffinity: &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{
				NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{onNode}}},
			}},
		},
	}, metav1.CreateOptions{})
	return unlessExists(err)
}

// growClaim does a resizer's bookkeeping. The API server has already refused a claim whose class cannot grow.
func (c *Controller) growClaim(ctx context.Context, claim *corev1.PersistentVolumeClaim) error {
	wanted, had := claim.Spec.Resources.Requests.Storage(), claim.Status.Capacity.Storage()
	if claim.Status.Phase != corev1.ClaimBound || wanted.Cmp(*had) <= 0 {
		return nil
	}
	c.note(claim.Namespace, Note{
		What: "the growth of PersistentVolumeClaim/" + claim.Name,
		Why:  fmt.Sprintf("its volume is a folder, so only its recorded size went from %s to %s", had, wanted),
	})
	core, options := c.client.CoreV1(), metav1.PatchOptions{}
	patch := fmt.Appendf(nil, `{"spec": {"capacity": {"storage": %q}}}`, wanted)
	_, err := core.PersistentVolumes().Patch(ctx, claim.Spec.VolumeName, types.MergePatchType, patch, options)
	if err == nil {
		patch = fmt.Appendf(nil, `{"status": {"capacity": {"storage": %q}}}`, wanted)
		claims := core.PersistentVolumeClaims(claim.Namespace)
		_, err = claims.Patch(ctx, claim.Name, types.MergePatchType, patch, options, "status")
	}
	if err != nil {
		return fmt.Errorf("growing claim %s/%s: %w", claim.Namespace, claim.Name, err)
	}
	return nil
}
