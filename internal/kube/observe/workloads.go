package observe

import (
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

func newWorkload(kind string, meta metav1.ObjectMeta, template corev1.PodTemplateSpec, strategy string, minReady, desired, updated, ready int32) *workloadState {
	state := &workloadState{Workload: results.Workload{
		UID: string(meta.UID), Namespace: meta.Namespace, Name: kind + "/" + meta.Name, Strategy: strategy,
		MinReady: time.Duration(minReady) * time.Second, Desired: int(desired), Updated: int(updated), Ready: int(ready),
	}}
	if name := meta.Annotations["meta.helm.sh/release-name"]; name != "" {
		state.HelmRelease = meta.Annotations["meta.helm.sh/release-namespace"] + "/" + name
	}
	for _, container := range template.Spec.Containers {
		state.Images = append(state.Images, container.Image)
	}
	return state
}

// A workload that will never replace its pods by itself (paused, OnDelete, partitioned) has converged once it is
// available. The verdict reports the pods that it leaves behind.

func deploymentState(d *appsv1.Deployment) *workloadState {
	desired, status := ptr.Deref(d.Spec.Replicas, 1), d.Status
	state := newWorkload("Deployment", d.ObjectMeta, d.Spec.Template, string(d.Spec.Strategy.Type), d.Spec.MinReadySeconds, desired, status.UpdatedReplicas, status.ReadyReplicas)
	if status.ObservedGeneration < d.Generation {
		return state
	}
	rolled := status.UpdatedReplicas == desired && status.Replicas == desired
	state.Converged = (rolled && status.AvailableReplicas >= desired) || (d.Spec.Paused && status.AvailableReplicas >= min(desired, status.Replicas))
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
	state := newWorkload("StatefulSet", s.ObjectMeta, s.Spec.Template, string(strategy.Type), s.Spec.MinReadySeconds, desired, status.UpdatedReplicas, status.ReadyReplicas)
	toUpdate := desired
	if strategy.Type == appsv1.OnDeleteStatefulSetStrategyType {
		toUpdate = 0
	} else if strategy.RollingUpdate != nil {
		toUpdate -= ptr.Deref(strategy.RollingUpdate.Partition, 0)
	}
	state.Converged = status.ObservedGeneration >= s.Generation && status.UpdatedReplicas >= toUpdate && status.Replicas == desired && status.AvailableReplicas >= desired
	return state
}

func daemonSetState(d *appsv1.DaemonSet) *workloadState {
	status, strategy := d.Status, d.Spec.UpdateStrategy.Type
	desired := status.DesiredNumberScheduled
	state := newWorkload("DaemonSet", d.ObjectMeta, d.Spec.Template, string(strategy), d.Spec.MinReadySeconds, desired, status.UpdatedNumberScheduled, status.NumberReady)
	rolled := status.UpdatedNumberScheduled >= desired || strategy == appsv1.OnDeleteDaemonSetStrategyType
	state.Converged = status.ObservedGeneration >= d.Generation && rolled && status.NumberAvailable >= desired
	return state
}
