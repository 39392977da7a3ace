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

func TestGraceIsCutOnlyForAPodThatStillRuns(t *testing.T) {
	for _, c := range []struct {
		given int64
		phase corev1.PodPhase
		want  bool
	}{{30, corev1.PodRunning, false}, {1, corev1.PodRunning, true}, {0, corev1.PodSucceeded, false}} {
		raw := &corev1.Pod{Spec: corev1.PodSpec{TerminationGracePeriodSeconds: new(int64(30))}}
		raw.DeletionGracePeriodSeconds, raw.Status.Phase = &c.given, c.phase
		if got := podRecord(raw).GraceCut; got != c.want {
			t.Errorf("with %d s in phase %s: got %t", c.given, c.phase, got)
		}
	}
}
