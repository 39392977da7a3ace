package lint

import (
	"cmp"
	"slices"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
)

// workload is an object that makes pods.
type workload struct {
	*object
	workloadSpec
	// podPath leads to the pod's spec.
	podPath string
	// canonicalTemplate is worked out when a rule first asks for it.
	canonicalTemplate func() tree
}

// workloadSpec is the fields of all the kinds that lint reads.
type workloadSpec struct {
	Replicas                *int32                    `json:"replicas"`
	Selector                *metav1.LabelSelector     `json:"selector"`
	Template                corev1.PodTemplateSpec    `json:"template"`
	MinReadySeconds         int32                     `json:"minReadySeconds"`
	ProgressDeadlineSeconds *int32                    `json:"progressDeadlineSeconds"`
	Strategy                appsv1.DeploymentStrategy `json:"strategy"`
	// UpdateStrategy is a DaemonSet's or a StatefulSet's, which have the same keys.
	UpdateStrategy       appsv1.DeploymentStrategy      `json:"updateStrategy"`
	VolumeClaimTemplates []corev1.PersistentVolumeClaim `json:"volumeClaimTemplates"`
}

// newWorkload returns nil for any other object, and for one that does not decode, which checkValidity reports.
func newWorkload(o *object) *workload {
	w, spec := &workload{object: o, podPath: "spec.template.spec"}, subtree(o.Object, "spec")
	switch {
	case o.is("CronJob"):
		w.podPath, spec = "spec.jobTemplate.spec.template.spec", subtree(spec, "jobTemplate", "spec")
	case o.is("Pod"):
		w.podPath, spec = "spec", tree{"template": o.Object}
	case !o.is("Deployment", "StatefulSet", "DaemonSet", "Job"):
		return nil
	}
	decoded, err := decode[workloadSpec](spec)
	if err != nil {
		return nil
	}
	w.workloadSpec = decoded
	w.canonicalTemplate = sync.OnceValue(func() tree { return canonical(&w.Template) })
	return w
}

func (w *workload) pod() *corev1.PodSpec { return &w.Template.Spec }

func (w *workload) inPod(field string) place { return w.at(w.podPath + "." + field) }

func (w *workload) containers() []corev1.Container {
	return slices.Concat(w.pod().InitContainers, w.pod().Containers)
}

func isSidecar(initContainer corev1.Container) bool {
	return ptr.Deref(initContainer.RestartPolicy, "") == corev1.ContainerRestartPolicyAlways
}

// lastingContainers leaves out the init containers that end before the pod serves.
func (w *workload) lastingContainers() []corev1.Container {
	sidecars := slices.DeleteFunc(slices.Clone(w.pod().InitContainers), func(c corev1.Container) bool {
		return !isSidecar(c)
	})
	return slices.Concat(sidecars, w.pod().Containers)
}

func (w *workload) inContainer(name, field string) place {
	if slices.ContainsFunc(w.pod().InitContainers, func(c corev1.Container) bool { return c.Name == name }) {
		return w.inPod("initContainers[" + name + "]." + field)
	}
	return w.inPod("containers[" + name + "]." + field)
}

// longRunning leaves out the workloads whose pods are meant to end.
func (m *manifests) longRunning() []*workload {
	return slices.DeleteFunc(slices.Clone(m.workloads), func(w *workload) bool {
		return !w.is("Deployment", "StatefulSet", "DaemonSet")
	})
}

func (s service) selects(w *workload) bool {
	return s.id.namespace == w.id.namespace && len(s.spec.Selector) > 0 &&
		labels.SelectorFromSet(s.spec.Selector).Matches(labels.Set(w.Template.Labels))
}

// served reports whether a Service balances over the workload. A headless one only names its pods.
func (m *manifests) served(w *workload) bool {
	return slices.ContainsFunc(m.services, func(s service) bool {
		return s.spec.ClusterIP != corev1.ClusterIPNone && s.selects(w)
	})
}

var leastReplicasKey = map[string]string{"HorizontalPodAutoscaler": "minReplicas", "ScaledObject": "minReplicaCount"}

// autoscaler returns the object that scales a workload, or nil, and the fewest replicas that it keeps.
func (m *manifests) autoscaler(w *workload) (*object, int) {
	for _, o := range m.objects {
		target := subtree(o.Object, "spec", "scaleTargetRef")
		scaled := identity{"", cmp.Or(text(target, "kind"), w.id.kind), o.id.namespace, text(target, "name")}
		key, isAutoscaler := leastReplicasKey[o.id.kind]
		if isAutoscaler && scaled == w.id {
			least, _ := field(o.Object, "spec", key).(int64)
			return o, max(1, int(least))
		}
	}
	return nil, 0
}

// replicas is the fewest pods that the workload runs at rest.
func (m *manifests) replicas(w *workload) int {
	if scaler, least := m.autoscaler(w); scaler != nil {
		return least
	}
	return int(ptr.Deref(w.Replicas, 1))
}

// rolls reports whether the upgrade replaces the pods of one of the old release's workloads.
func (c *comparison) rolls(old *workload) bool {
	next := c.next.workload(old.id)
	if next == nil {
		return old.deletedIfDropped()
	}
	return next.runsOnUpgrade() || difference(old.canonicalTemplate(), next.canonicalTemplate(), "") != ""
}
