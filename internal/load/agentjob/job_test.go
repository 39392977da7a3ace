package agentjob

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/midflight-dev/midflight/scenarios"
)

type fakeCluster struct {
	Cluster
	client kubernetes.Interface
}

func (f fakeCluster) Client() kubernetes.Interface { return f.client }

func podIn(status corev1.PodStatus) *corev1.Pod {
	return &corev1.Pod{Status: status, ObjectMeta: metav1.ObjectMeta{
		Name: "a-0", Namespace: "shop", Labels: map[string]string{Label: "run"},
		Annotations: map[string]string{batchv1.JobCompletionIndexAnnotation: "0"},
	}}
}

func podWhoseAgent(state corev1.ContainerState) *corev1.Pod {
	statuses := []corev1.ContainerStatus{{Name: "sidecar"}, {Name: container, State: state}}
	return podIn(corev1.PodStatus{PodIP: "10.0.0.1", ContainerStatuses: statuses})
}

func TestAJobThatCannotStartSaysWhy(t *testing.T) {
	for want, object := range map[string]runtime.Object{
		"exceeded quota": &corev1.Event{
			ObjectMeta: metav1.ObjectMeta{Name: "e", Namespace: "shop"}, Message: "exceeded quota",
		},
		"ErrImagePull denied": podWhoseAgent(corev1.ContainerState{
			Waiting: &corev1.ContainerStateWaiting{Reason: "ErrImagePull", Message: "denied"},
		}),
		"exec format error": podWhoseAgent(corev1.ContainerState{
			Terminated: &corev1.ContainerStateTerminated{ExitCode: 255, Message: "exec format error"},
		}),
		// It waits to the end, since a cluster may add a node.
		"Insufficient cpu: context deadline": podIn(corev1.PodStatus{Conditions: []corev1.PodCondition{
			{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Message: "Insufficient cpu"},
		}}),
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
			defer cancel()
			spec := Spec{Agents: scenarios.Agents{Count: 1}, Namespace: "shop", RunID: "run"}
			_, err := New(fakeCluster{client: fake.NewClientset(object)}, spec).AwaitPods(ctx, 0)
			if err == nil || !strings.Contains(err.Error(), want) || (ctx.Err() != nil) != strings.Contains(want, "deadline") {
				t.Errorf("got %v, want %s", err, want)
			}
		})
	}
}

func TestAnAgentHasNoPortNoTokenAndKeepsItsOwnLabel(t *testing.T) {
	agents := scenarios.Agents{Count: 2, Labels: map[string]string{"team": "shop", Label: "other"}}
	template := Spec{Agents: agents, RunID: "run"}.manifest().Spec.Template
	pod := template.Spec
	if *pod.AutomountServiceAccountToken || pod.ServiceAccountName != "" || len(pod.Containers[0].Ports) > 0 ||
		template.Labels[Label] != "run" || template.Labels["team"] != "shop" {
		t.Errorf("its pods are %+v", template)
	}
}
