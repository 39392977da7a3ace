package observe

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
)

func TestAWorkloadNamesItsHelmRelease(t *testing.T) {
	deployment := &appsv1.Deployment{}
	if got := deploymentState(deployment).HelmRelease; got != "" {
		t.Errorf("with no annotations it is %q", got)
	}
	deployment.Annotations = map[string]string{
		"meta.helm.sh/release-name": "cache", "meta.helm.sh/release-namespace": "ops",
	}
	if got := deploymentState(deployment).HelmRelease; got != "ops/cache" {
		t.Errorf("got %q, want ops/cache", got)
	}
}

func TestOnlyAlwaysMakesAnInitContainerASidecar(t *testing.T) {
	for policy, wantInit := range map[corev1.ContainerRestartPolicy]bool{
		"":                                     true,
		corev1.ContainerRestartPolicyNever:     true,
		corev1.ContainerRestartPolicyOnFailure: true,
		corev1.ContainerRestartPolicyAlways:    false,
	} {
		first := corev1.Container{Name: "first"}
		if policy != "" {
			first.RestartPolicy = &policy
		}
		pod := podRecord(&corev1.Pod{Spec: corev1.PodSpec{
			InitContainers: []corev1.Container{first},
			Containers:     []corev1.Container{{Name: "app", RestartPolicy: first.RestartPolicy}},
		}})
		if pod.Containers[0].Init != wantInit || pod.Containers[1].Init {
			t.Errorf("with restartPolicy %q, the containers are %+v", policy, pod.Containers)
		}
	}
}
