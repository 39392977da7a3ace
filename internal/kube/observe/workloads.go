package observe

import (
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/midflight-dev/midflight/results"
)

type workloadState struct {
	results.Workload
	// failed is the controller's word that the rollout has given up, and blocked that it cannot make a pod.
	failed, blocked string
}

func (o *Observer) onWorkload(state *workloadState, gone bool) {
	state.Gone = gone
	if before := o.workloads[state.UID]; before == nil || !same(&before.Workload, &state.Workload) {
		o.changed = o.recorder.Event(results.Event{Workload: &state.Workload}).At
	}
	o.workloads[state.UID] = state
	if gone {
		delete(o.workloads, state.UID)
	}
}

func workloadHandler[T metav1.Object](o *Observer, stateOf func(T) *workloadState) func(T, bool) {
	return func(workload T, gone bool) { o.onWorkload(stateOf(workload), gone) }
}

// podCounts are a workload's pods.
type podCounts struct{ desired, updated, ready int32 }

func newWorkload(kind string, meta metav1.Object, template corev1.PodTemplateSpec, pods podCounts) *workloadState {
	state := &workloadState{Workload: results.Workload{
		UID: string(meta.GetUID()), Namespace: meta.GetNamespace(), Name: kind + "/" + meta.GetName(),
		Desired: int(pods.desired), Updated: int(pods.updated), Ready: int(pods.ready), HelmRelease: helmRelease(meta),
	}}
	state.Stores = slices.ContainsFunc(template.Spec.Volumes, func(volume corev1.Volume) bool {
		return volume.PersistentVolumeClaim != nil || volume.HostPath != nil || volume.NFS != nil
	})
	for _, container := range template.Spec.Containers {
		state.Images = append(state.Images, container.Image)
	}
	return state
}

// helmRelease is the namespace/name of the release that manages an object, or "" if none does.
func helmRelease(object metav1.Object) string {
	annotations := object.GetAnnotations()
	if name := annotations["meta.helm.sh/release-name"]; name != "" {
		return annotations["meta.helm.sh/release-namespace"] + "/" + name
	}
	return ""
}

func seconds(count int32) time.Duration { return time.Duration(count) * time.Second }

// A workload that will never replace its pods by itself (paused, OnDelete, partitioned) has converged once it is
// available. The verdict reports the pods that it leaves behind.

func deploymentState(d *appsv1.Deployment) *workloadState {
	desired, status := ptr.Deref(d.Spec.Replicas, 1), d.Status
	pods := podCounts{desired, status.UpdatedReplicas, status.ReadyReplicas}
	state := newWorkload("Deployment", d, d.Spec.Template, pods)
	state.Strategy, state.MinReady = string(d.Spec.Strategy.Type), seconds(d.Spec.MinReadySeconds)
	if status.ObservedGeneration < d.Generation {
		return state
	}
	rolled := status.UpdatedReplicas == desired && status.Replicas == desired
	state.Converged = (rolled && status.AvailableReplicas >= desired) ||
		(d.Spec.Paused && status.AvailableReplicas >= min(desired, status.Replicas))
	for _, condition := range status.Conditions {
		switch {
		case condition.Type == appsv1.DeploymentProgressing && condition.Reason == "ProgressDeadlineExceeded":
			state.failed = condition.Message
		case condition.Type == appsv1.DeploymentReplicaFailure && condition.Status == corev1.ConditionTrue:
			state.blocked = condition.Message
		}
	}
	return state
}

func statefulSetState(s *appsv1.StatefulSet) *workloadState {
	desired, status, strategy := ptr.Deref(s.Spec.Replicas, 1), s.Status, s.Spec.UpdateStrategy
	pods := podCounts{desired, status.UpdatedReplicas, status.ReadyReplicas}
	state := newWorkload("StatefulSet", s, s.Spec.Template, pods)
	state.Strategy, state.MinReady = string(strategy.Type), seconds(s.Spec.MinReadySeconds)
	state.Stores = state.Stores || len(s.Spec.VolumeClaimTemplates) > 0
	toUpdate := desired
	if strategy.Type == appsv1.OnDeleteStatefulSetStrategyType {
		toUpdate = 0
	} else if strategy.RollingUpdate != nil {
		toUpdate -= ptr.Deref(strategy.RollingUpdate.Partition, 0)
	}
	state.Converged = status.ObservedGeneration >= s.Generation && status.UpdatedReplicas >= toUpdate &&
		status.Replicas == desired && status.AvailableReplicas >= desired
	return state
}

func daemonSetState(d *appsv1.DaemonSet) *workloadState {
	status, strategy := d.Status, d.Spec.UpdateStrategy.Type
	desired := status.DesiredNumberScheduled
	pods := podCounts{desired, status.UpdatedNumberScheduled, status.NumberReady}
	state := newWorkload("DaemonSet", d, d.Spec.Template, pods)
	state.Strategy, state.MinReady = string(strategy), seconds(d.Spec.MinReadySeconds)
	rolled := status.UpdatedNumberScheduled >= desired || strategy == appsv1.OnDeleteDaemonSetStrategyType
	state.Converged = status.ObservedGeneration >= d.Generation && rolled && status.NumberAvailable >= desired
	return state
}
