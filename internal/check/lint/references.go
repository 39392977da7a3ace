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
	mounted     // the kubelet keeps the files up to date
	pulling     // a pod starts without it if its image is public
)

type reference struct {
	to       identity
	key      string
	at       place
	use      use
	optional bool
}

func referencesOf(w *workload) []reference {
	var all []reference
	add := func(kind, name, key string, at place, how use, optional *bool) {
		if name != "" {
			all = append(all, reference{identity{"", kind, w.id.namespace, name}, key, at, how, ptr.Deref(optional, false)})
		}
	}
	pod := w.pod()
	add("ServiceAccount", cmp.Or(pod.ServiceAccountName, pod.DeprecatedServiceAccount), "", w.inPod("serviceAccountName"), atStart, nil)
	for _, secret := range pod.ImagePullSecrets {
		add("Secret", secret.Name, "", w.inPod("imagePullSecrets"), pulling, nil)
	}
	copied := map[string]bool{} // a subPath mount never sees a change
	for _, container := range w.containers() {
		for _, env := range container.Env {
			from, at := ptr.Deref(env.ValueFrom, corev1.EnvVarSource{}), w.inContainer(container.Name, "env["+env.Name+"]")
			if ref := from.SecretKeyRef; ref != nil {
				add("Secret", ref.Name, ref.Key, at, atStart, ref.Optional)
			} else if ref := from.ConfigMapKeyRef; ref != nil {
				add("ConfigMap", ref.Name, ref.Key, at, atStart, ref.Optional)
			}
		}
		for _, from := range container.EnvFrom {
			if at := w.inContainer(container.Name, "envFrom"); from.SecretRef != nil {
				add("Secret", from.SecretRef.Name, "", at, atStart, from.SecretRef.Optional)
			} else if from.ConfigMapRef != nil {
				add("ConfigMap", from.ConfigMapRef.Name, "", at, atStart, from.ConfigMapRef.Optional)
			}
		}
		for _, mount := range container.VolumeMounts {
			copied[mount.Name] = copied[mount.Name] || mount.SubPath != "" || mount.SubPathExpr != ""
		}
	}
	for _, volume := range pod.Volumes {
		at, how := w.inPod("volumes["+volume.Name+"]"), mounted
		if copied[volume.Name] {
			how = atStart
		}
		files := func(kind, name string, items []corev1.KeyToPath, optional *bool) {
			if len(items) == 0 {
				add(kind, name, "", at, how, optional)
			}
			for _, item := range items {
				add(kind, name, item.Key, at, how, optional)
			}
		}
		switch {
		// The kubelet skips a volume that no container mounts, and a claim template replaces one of its name.
		case volume.PersistentVolumeClaim == nil && !slices.Contains(slices.Collect(maps.Keys(copied)), volume.Name):
		case slices.ContainsFunc(w.VolumeClaimTemplates, func(claim corev1.PersistentVolumeClaim) bool { return claim.Name == volume.Name }):
		case volume.Secret != nil:
			files("Secret", volume.Secret.SecretName, volume.Secret.Items, volume.Secret.Optional)
		case volume.ConfigMap != nil:
			files("ConfigMap", volume.ConfigMap.Name, volume.ConfigMap.Items, volume.ConfigMap.Optional)
		case volume.PersistentVolumeClaim != nil:
			files("PersistentVolumeClaim", volume.PersistentVolumeClaim.ClaimName, nil, nil)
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
	return all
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
			if err := c.checkReference(ctx, w, ref, !readBefore[read{ref.to, ref.key}]); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *comparison) checkReference(ctx context.Context, w *workload, ref reference, isNew bool) error {
	name, old, next := c.next.label(ref.to), c.old.byID[ref.to], c.next.byID[ref.to]
	// What a hook's program does cannot be seen from here.
	hookMayHelp := slices.ContainsFunc(c.next.workloads, func(job *workload) bool {
		return job != w && (job.runsOn("pre-upgrade") || (job.runsOnUpgrade() && !w.runsOn("pre-upgrade")))
	})
	missing := func(certain bool, fix, format string, args ...any) {
		if hookMayHelp {
			format += " A hook may see to it, which lint cannot tell."
		}
		c.find(missingReference, failsIf(certain && !hookMayHelp && ref.use != pulling), ref.at, fix, format, args...)
	}
	early := w.runsOn("pre-upgrade")
	inPlace := next != nil && (next.origin == outside || next.runsOn("pre-upgrade") || (!early && (next.origin == managed || next.runsOnUpgrade())))
	source := old
	switch {
	case inPlace:
		source = next
	case old == nil && next != nil && next.origin == managed:
		missing(true, "Make it a pre-upgrade hook of a lower weight.", "This hook runs before Helm creates %s, so its pod cannot start.", name)
		return nil
	case old == nil && next != nil:
		missing(true, "Add pre-upgrade to its hook events.", "%s is new, and is a hook that has not run by then, so the pod cannot start.", name)
		return nil
	case old != nil && old.deletedIfDropped() && !early && next == nil:
		missing(true, "Keep rendering it, or first ship a release that marks it helm.sh/resource-policy: keep.",
			"The candidate stops rendering %s, so Helm deletes it, and new pods cannot start.", name)
		return nil
	case old == nil && c.Cluster != nil:
		keys, err := c.keysInCluster(ctx, ref.to)
		switch {
		case apierrors.IsNotFound(err):
			missing(true, "Create it before the upgrade.", "%s is neither in the chart nor in the cluster, so new pods cannot use it.", name)
		case apierrors.IsForbidden(err):
			c.find(notChecked, warns, ref.at, "Use a kubeconfig that may get it.", "The cluster did not allow lint to read %s.", name)
		case err != nil:
			return fmt.Errorf("reading %s from the cluster: %w", name, err)
		case ref.key != "" && !slices.Contains(keys, ref.key):
			missing(true, "Add the key before the upgrade.", "%s in the cluster has no key %s, so new pods cannot start.", name, ref.key)
		case isNew:
			c.find(externalReference, notes, ref.at, "Say so in the release notes.", "The candidate newly needs %s, which it does not create. This cluster has it.", withKey(name, ref.key))
		}
		return nil
	case old == nil && isNew:
		c.find(externalReference, warns, ref.at, "See that it exists before the upgrade; --kubeconfig checks that.",
			"The candidate newly needs %s, which it does not create.", withKey(name, ref.key))
		return nil
	case old == nil:
		c.find(externalReference, notes, ref.at, "", "Both releases need %s, which neither renders.", withKey(name, ref.key))
		return nil
	}
	data := contents(source)
	if _, has := data[ref.key]; !has && ref.key != "" && text(source.Object, "type") != string(corev1.SecretTypeServiceAccountToken) {
		// An empty one, or a gap that the old release lived with, is likely filled in at run time.
		livedWith := !isNew && old != nil && !slices.Contains(slices.Collect(maps.Keys(contents(old))), ref.key)
		missing(len(data) > 0 && !livedWith, "Add the key, or mark the reference optional.",
			"%s has no key %s, so new pods cannot start. Its keys: %s.", name, ref.key, cmp.Or(strings.Join(slices.Sorted(maps.Keys(data)), ", "), "none"))
	}
	return nil
}

func withKey(name, key string) string {
	if key == "" {
		return name
	}
	return "key " + key + " of " + name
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
