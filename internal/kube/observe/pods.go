package observe

import (
	"cmp"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/midflight-dev/midflight/results"
)

type podState struct {
	*results.Pod
	everReady bool
	created   time.Duration
	deleted   time.Duration
	// measured holds the time of the latest reading of each container's memory.
	measured map[string]string
}

func (o *Observer) onPod(raw *corev1.Pod, gone bool) {
	pod := podRecord(raw)
	pod.Gone = gone
	o.secrets.AddNames(pod.Name, pod.Namespace)
	for _, container := range pod.Containers {
		o.secrets.AddNames(container.Name)
	}
	state, known := o.pods[pod.UID]
	if !known {
		state = &podState{created: o.recorder.Now(), measured: map[string]string{}}
		o.pods[pod.UID] = state
	}
	if known {
		// The kubelet clears the address of a pod that has ended, and a finished deletion rewrites its grace to 0.
		pod.IP, pod.Grace = cmp.Or(pod.IP, state.IP), max(pod.Grace, state.Grace)
		if state.Terminating {
			pod.GraceCut = state.GraceCut
		}
	}
	o.followLogs(raw, pod)
	if same(pod, state.Pod) {
		return
	}
	at := o.recorder.Event(results.Event{Pod: pod}).At
	if !pod.Batch {
		o.changed = at
	}
	// A crash loop turns Ready again and again, so only the first time is progress.
	if !known || gone || (pod.Ready && !state.everReady) || pod.Finished != state.Finished {
		o.progressed = at
	}
	if pod.Ready && !state.everReady {
		o.slowestStart = max(o.slowestStart, at-state.created)
	}
	if pod.Terminating {
		state.deleted = cmp.Or(state.deleted, at)
	}
	state.Pod, state.everReady = pod, state.everReady || pod.Ready
	if gone {
		delete(o.pods, pod.UID)
	}
}

func podRecord(raw *corev1.Pod) *results.Pod {
	policy, phase := raw.Spec.RestartPolicy, raw.Status.Phase
	pod := &results.Pod{
		UID: string(raw.UID), Namespace: raw.Namespace, Name: raw.Name, Labels: raw.Labels,
		Revision: cmp.Or(
			raw.Labels[appsv1.DefaultDeploymentUniqueLabelKey], raw.Labels[appsv1.ControllerRevisionHashLabelKey]),
		Node:        raw.Spec.NodeName,
		IP:          raw.Status.PodIP,
		Batch:       policy == corev1.RestartPolicyNever || policy == corev1.RestartPolicyOnFailure,
		Terminating: raw.DeletionTimestamp != nil,
		Finished:    phase == corev1.PodSucceeded || phase == corev1.PodFailed,
		Containers:  containerRecords(raw),
	}
	askedFor := ptr.Deref(raw.Spec.TerminationGracePeriodSeconds, 0)
	given := ptr.Deref(raw.DeletionGracePeriodSeconds, askedFor)
	pod.Grace, pod.GraceCut = time.Duration(given)*time.Second, given < askedFor && !pod.Finished
	if owner := metav1.GetControllerOf(raw); owner != nil {
		pod.Owner = owner.Kind + "/" + owner.Name
		if name, cut := strings.CutSuffix(owner.Name, "-"+pod.Revision); cut && owner.Kind == "ReplicaSet" {
			pod.Owner = "Deployment/" + name
		}
	}
	for _, condition := range raw.Status.Conditions {
		switch {
		case condition.Type == corev1.PodReady:
			pod.Ready = condition.Status == corev1.ConditionTrue
		case condition.Type == corev1.PodScheduled && condition.Reason == corev1.PodReasonUnschedulable:
			pod.Unschedulable = condition.Message
		}
	}
	pod.Reads, pod.Mounts = configUse(&raw.Spec)
	return pod
}

func containerRecords(raw *corev1.Pod) (containers []results.Container) {
	statuses := slices.Concat(raw.Status.InitContainerStatuses, raw.Status.ContainerStatuses)
	for i, spec := range slices.Concat(raw.Spec.InitContainers, raw.Spec.Containers) {
		isSidecar := ptr.Deref(spec.RestartPolicy, "") == corev1.ContainerRestartPolicyAlways
		container := results.Container{
			Name: spec.Name, Image: spec.Image,
			Native:         i < len(raw.Spec.InitContainers) && isSidecar,
			Init:           i < len(raw.Spec.InitContainers) && !isSidecar,
			PreStop:        spec.Lifecycle != nil && spec.Lifecycle.PreStop != nil,
			ReadinessProbe: spec.ReadinessProbe != nil,
		}
		if container.PreStop && spec.Lifecycle.PreStop.Sleep != nil {
			container.PreStopSleep = time.Duration(spec.Lifecycle.PreStop.Sleep.Seconds) * time.Second
		}
		if at := slices.IndexFunc(statuses, func(s corev1.ContainerStatus) bool { return s.Name == spec.Name }); at >= 0 {
			addStatus(&container, statuses[at])
		}
		containers = append(containers, container)
	}
	return containers
}

func addStatus(container *results.Container, status corev1.ContainerStatus) {
	container.ImageID, container.Restarts = status.ImageID, int(status.RestartCount)
	container.Running = status.State.Running != nil
	if waiting := status.State.Waiting; waiting != nil {
		container.Waiting, container.Message = waiting.Reason, waiting.Message
	}
	// The kubelet makes up an exit, with no container ID, for a container that it has lost track of.
	ended := cmp.Or(status.State.Terminated, status.LastTerminationState.Terminated)
	if ended != nil && ended.ContainerID != "" {
		container.Exit = &results.Exit{
			ContainerID: ended.ContainerID, Code: int(ended.ExitCode), Reason: ended.Reason,
			Finished: max(0, ended.FinishedAt.Unix()),
		}
	}
}

// configUse lists the Secrets and ConfigMaps that a pod reads once at its start, and those that are kept fresh for it.
// A variable that takes one key is listed as Kind/name/key.
func configUse(spec *corev1.PodSpec) (reads, mounts []string) {
	volumes := map[string][]string{}
	for _, volume := range spec.Volumes {
		volumes[volume.Name] = volumeSources(volume)
	}
	for _, container := range slices.Concat(spec.InitContainers, spec.Containers) {
		reads = append(reads, variableSources(container)...)
		for _, mount := range container.VolumeMounts {
			if mount.SubPath != "" || mount.SubPathExpr != "" {
				reads = append(reads, volumes[mount.Name]...)
			} else {
				mounts = append(mounts, volumes[mount.Name]...)
			}
		}
	}
	slices.Sort(reads)
	slices.Sort(mounts)
	return slices.Compact(reads), slices.Compact(mounts)
}

func variableSources(container corev1.Container) (names []string) {
	for _, variable := range container.Env {
		if from := variable.ValueFrom; from != nil && from.SecretKeyRef != nil {
			names = append(names, "Secret/"+from.SecretKeyRef.Name+"/"+from.SecretKeyRef.Key)
		} else if from != nil && from.ConfigMapKeyRef != nil {
			names = append(names, "ConfigMap/"+from.ConfigMapKeyRef.Name+"/"+from.ConfigMapKeyRef.Key)
		}
	}
	for _, from := range container.EnvFrom {
		if from.SecretRef != nil {
			names = append(names, "Secret/"+from.SecretRef.Name)
		} else if from.ConfigMapRef != nil {
			names = append(names, "ConfigMap/"+from.ConfigMapRef.Name)
		}
	}
	return names
}

func volumeSources(volume corev1.Volume) (names []string) {
	switch {
	case volume.Secret != nil:
		return []string{"Secret/" + volume.Secret.SecretName}
	case volume.ConfigMap != nil:
		return []string{"ConfigMap/" + volume.ConfigMap.Name}
	case volume.Projected != nil:
		for _, from := range volume.Projected.Sources {
			if from.Secret != nil {
				names = append(names, "Secret/"+from.Secret.Name)
			} else if from.ConfigMap != nil && from.ConfigMap.Name != clusterCA {
				names = append(names, "ConfigMap/"+from.ConfigMap.Name)
			}
		}
	}
	return names
}
