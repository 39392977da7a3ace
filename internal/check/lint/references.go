package lint

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// use is how a pod depends on an object.
type use int

const (
	atStart use = iota
	mounted     // The kubelet keeps the files up to date.
	pulling     // A pod starts without it if its image is public.
)

type reference struct {
	to       identity
	key      string
	at       place
	use      use
	optional bool
}

// references collects what the pods of one workload read.
type references struct {
	*workload
	all []reference
}

func referencesOf(w *workload) []reference {
	r, pod := references{workload: w}, w.pod()
	account := cmp.Or(pod.ServiceAccountName, pod.DeprecatedServiceAccount)
	r.add("ServiceAccount", account, nil, reference{at: w.inPod("serviceAccountName")})
	for _, secret := range pod.ImagePullSecrets {
		r.add("Secret", secret.Name, nil, reference{at: w.inPod("imagePullSecrets"), use: pulling})
	}
	for _, container := range w.containers() {
		r.addVariables(container)
	}
	for _, volume := range pod.Volumes {
		r.addVolume(volume)
	}
	return r.all
}

func (r *references) add(kind, name string, optional *bool, ref reference) {
	if name != "" {
		ref.to, ref.optional = identity{"", kind, r.id.namespace, name}, ptr.Deref(optional, false)
		r.all = append(r.all, ref)
	}
}

func (r *references) addVariables(container corev1.Container) {
	for _, env := range container.Env {
		from, at := ptr.Deref(env.ValueFrom, corev1.EnvVarSource{}), r.inContainer(container.Name, "env["+env.Name+"]")
		if ref := from.SecretKeyRef; ref != nil {
			r.add("Secret", ref.Name, ref.Optional, reference{key: ref.Key, at: at})
		}
		if ref := from.ConfigMapKeyRef; ref != nil {
			r.add("ConfigMap", ref.Name, ref.Optional, reference{key: ref.Key, at: at})
		}
	}
	for _, from := range container.EnvFrom {
		at := r.inContainer(container.Name, "envFrom")
		if ref := from.SecretRef; ref != nil {
			r.add("Secret", ref.Name, ref.Optional, reference{at: at})
		}
		if ref := from.ConfigMapRef; ref != nil {
			r.add("ConfigMap", ref.Name, ref.Optional, reference{at: at})
		}
	}
}

// mountOf says how the containers use a volume, and whether any does.
func (w *workload) mountOf(volume string) (how use, isMounted bool) {
	for _, container := range w.containers() {
		for _, mount := range container.VolumeMounts {
			if mount.Name == volume && mount.SubPath+mount.SubPathExpr != "" {
				return atStart, true // A subPath mount never sees a change.
			}
			isMounted = isMounted || mount.Name == volume
		}
	}
	return mounted, isMounted
}

func (r *references) addVolume(volume corev1.Volume) {
	how, isMounted := r.mountOf(volume.Name)
	at := r.inPod("volumes[" + volume.Name + "]")
	files := func(kind, name string, items []corev1.KeyToPath, optional *bool) {
		if len(items) == 0 {
			r.add(kind, name, optional, reference{at: at, use: how})
		}
		for _, item := range items {
			r.add(kind, name, optional, reference{key: item.Key, at: at, use: how})
		}
	}
	replacesVolume := func(claim corev1.PersistentVolumeClaim) bool { return claim.Name == volume.Name }
	switch {
	case slices.ContainsFunc(r.VolumeClaimTemplates, replacesVolume):
	case volume.PersistentVolumeClaim != nil:
		files("PersistentVolumeClaim", volume.PersistentVolumeClaim.ClaimName, nil, nil)
	case !isMounted: // The kubelet skips it.
	case volume.Secret != nil:
		files("Secret", volume.Secret.SecretName, volume.Secret.Items, volume.Secret.Optional)
	case volume.ConfigMap != nil:
		files("ConfigMap", volume.ConfigMap.Name, volume.ConfigMap.Items, volume.ConfigMap.Optional)
	case volume.Projected != nil:
		for _, source := range volume.Projected.Sources {
			if source.Secret != nil {
				files("Secret", source.Secret.Name, source.Secret.Items, source.Secret.Optional)
			} else if source.ConfigMap != nil {
				files("ConfigMap", source.ConfigMap.Name, source.ConfigMap.Items, source.ConfigMap.Optional)
			}
		}
	}
}

// madeByController reports whether Kubernetes, cert-manager or a secrets operator makes the object for the release.
func (m *manifests) madeByController(id identity) bool {
	if (id.kind == "ServiceAccount" && id.name == "default") || (id.kind == "ConfigMap" && id.name == "kube-root-ca.crt") {
		return true
	}
	return id.kind == "Secret" && slices.ContainsFunc(m.objects, func(o *object) bool {
		made := map[string]string{
			"Certificate":    text(o.Object, "spec", "secretName"),
			"ExternalSecret": cmp.Or(text(o.Object, "spec", "target", "name"), o.id.name),
			"SealedSecret":   o.id.name,
		}
		return o.id.namespace == id.namespace && made[o.id.kind] == id.name
	})
}

func (c *comparison) checkReferences(ctx context.Context) error {
	type read struct {
		to  identity
		key string
	}
	readBefore := map[read]bool{}
	for _, w := range c.old.workloads {
		for _, ref := range referencesOf(w) {
			readBefore[read{ref.to, ref.key}] = readBefore[read{ref.to, ref.key}] || !ref.optional
		}
	}
	for _, w := range c.next.workloads {
		if w.origin == hook && !w.runsOnUpgrade() {
			continue
		}
		for _, ref := range referencesOf(w) {
			if ref.optional || c.next.madeByController(ref.to) {
				continue
			}
			r := referenceCheck{c, w, ref, c.next.label(ref.to), !readBefore[read{ref.to, ref.key}]}
			if err := r.run(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

// referenceCheck judges one reference of the candidate.
type referenceCheck struct {
	*comparison
	reader *workload
	reference
	// name is that of the object referred to, and isNew says that the old release did not need it.
	name  string
	isNew bool
}

func (r referenceCheck) run(ctx context.Context) error {
	old, next := r.old.byID[r.to], r.next.byID[r.to]
	early := r.reader.runsOn("pre-upgrade")
	switch {
	case next != nil && (next.origin == outside || next.runsOn("pre-upgrade") || (!early && next.sentOnUpgrade())):
		r.checkKey(next)
	case old != nil && old.deletedIfDropped() && !early && next == nil:
		r.missing(true, "Keep rendering it, or first ship a release that marks it helm.sh/resource-policy: keep.",
			"The candidate stops rendering %s, so Helm deletes it, and new pods cannot start.", r.name)
	case old != nil:
		r.checkKey(old)
	case next != nil && next.origin == managed:
		r.missing(true, "Make it a pre-upgrade hook of a lower weight.",
			"This hook runs before Helm creates %s, so its pod cannot start.", r.name)
	case next != nil:
		r.missing(true, "Add pre-upgrade to its hook events.",
			"%s is new, and is a hook that has not run by then, so the pod cannot start.", r.name)
	case r.Cluster != nil:
		return r.checkInCluster(ctx)
	case r.isNew:
		r.find(externalReference, warns, r.at, "See that it exists before the upgrade; --kubeconfig checks that.",
			"The candidate newly needs %s, which it does not create.", r.nameWithKey())
	default:
		r.find(externalReference, notes, r.at, "", "Both releases need %s, which neither renders.", r.nameWithKey())
	}
	return nil
}

// missing gives only a warning if a hook runs first, because what a hook's program does cannot be seen from here.
func (r referenceCheck) missing(certain bool, fix, format string, args ...any) {
	hookMayHelp := slices.ContainsFunc(r.next.workloads, func(job *workload) bool {
		return job != r.reader && (job.runsOn("pre-upgrade") || (job.runsOnUpgrade() && !r.reader.runsOn("pre-upgrade")))
	})
	if hookMayHelp {
		format += " A hook may see to it, which lint cannot tell."
	}
	r.find(missingReference, failsIf(certain && !hookMayHelp && r.use != pulling), r.at, fix, format, args...)
}

func (r referenceCheck) checkKey(source *object) {
	keys := keysOf(source)
	isFilledIn := text(source.Object, "type") == string(corev1.SecretTypeServiceAccountToken)
	if r.key == "" || isFilledIn || slices.Contains(keys, r.key) {
		return
	}
	// An empty one, or a gap that the old release lived with, is likely filled in at run time.
	old := r.old.byID[r.to]
	livedWith := !r.isNew && old != nil && !slices.Contains(keysOf(old), r.key)
	r.missing(len(keys) > 0 && !livedWith, "Add the key, or mark the reference optional.",
		"%s has no key %s, so new pods cannot start. Its keys: %s.", r.name, r.key, cmp.Or(strings.Join(keys, ", "), "none"))
}

func keysOf(o *object) []string { return slices.Sorted(maps.Keys(contents(o))) }

func (r referenceCheck) checkInCluster(ctx context.Context) error {
	keys, err := r.keysInCluster(ctx, r.to)
	switch {
	case apierrors.IsNotFound(err):
		r.missing(true, "Create it before the upgrade.",
			"%s is neither in the chart nor in the cluster, so new pods cannot use it.", r.name)
	case apierrors.IsForbidden(err):
		r.find(notChecked, warns, r.at, "Use a kubeconfig that may get it.",
			"The cluster did not allow lint to read %s.", r.name)
	case err != nil:
		return fmt.Errorf("reading %s from the cluster: %w", r.name, err)
	case r.key != "" && !slices.Contains(keys, r.key):
		r.missing(true, "Add the key before the upgrade.",
			"%s in the cluster has no key %s, so new pods cannot start.", r.name, r.key)
	case r.isNew:
		r.find(externalReference, notes, r.at, "Say so in the release notes.",
			"The candidate newly needs %s, which it does not create. This cluster has it.", r.nameWithKey())
	}
	return nil
}

func (r referenceCheck) nameWithKey() string {
	if r.key == "" {
		return r.name
	}
	return "key " + r.key + " of " + r.name
}

// keysInCluster gets one object, and keeps nothing of it but its keys.
func (c *comparison) keysInCluster(ctx context.Context, id identity) ([]string, error) {
	core, options := c.Cluster.CoreV1(), metav1.GetOptions{}
	switch id.kind {
	case "Secret":
		secret, err := core.Secrets(id.namespace).Get(ctx, id.name, options)
		if err != nil {
			return nil, err
		}
		return slices.Collect(maps.Keys(secret.Data)), nil
	case "ConfigMap":
		config, err := core.ConfigMaps(id.namespace).Get(ctx, id.name, options)
		if err != nil {
			return nil, err
		}
		return slices.AppendSeq(slices.Collect(maps.Keys(config.Data)), maps.Keys(config.BinaryData)), nil
	case "ServiceAccount":
		_, err := core.ServiceAccounts(id.namespace).Get(ctx, id.name, options)
		return nil, err
	}
	_, err := core.PersistentVolumeClaims(id.namespace).Get(ctx, id.name, options)
	return nil, err
}
