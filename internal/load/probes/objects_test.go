package probes

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic/fake"

	"github.com/midflight-dev/midflight/internal/kube/apply"
	"github.com/midflight-dev/midflight/results"
)

func TestAFailedAttemptRemovesOnlyWhatItMade(t *testing.T) {
	configMap := func(name string) *unstructured.Unstructured {
		return apply.Reference("v1", "ConfigMap", "shop", name)
	}
	client := fake.NewSimpleDynamicClient(runtime.NewScheme(), configMap("second-1"))
	configMaps := schema.GroupVersionResource{Version: "v1", Resource: "configmaps"}
	resource := apply.Resource{ResourceInterface: client.Resource(configMaps).Namespace("shop"), Namespace: "shop"}
	write := APIWrite{Timeout: time.Minute, Objects: &Objects{
		manifests: []*unstructured.Unstructured{configMap("first-${{ id }}"), configMap("second-${{ id }}")},
		resources: []apply.Resource{resource, resource},
		run:       "run",
	}}
	if write.Attempt(t.Context(), "1").Class == results.OK {
		t.Error("it created an object that exists")
	}
	left, err := resource.List(t.Context(), metav1.ListOptions{})
	if err != nil || len(left.Items) != 1 || left.Items[0].GetName() != "second-1" {
		t.Errorf("left %v, %v; want only the stranger's second-1", left, err)
	}
}
