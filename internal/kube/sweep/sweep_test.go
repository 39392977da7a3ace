package sweep

import (
	"errors"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	discoveryfake "k8s.io/client-go/discovery/fake"
	dynamicfake "k8s.io/client-go/dynamic/fake"
	clienttesting "k8s.io/client-go/testing"
	"sigs.k8s.io/yaml"
)

var plurals = map[string]string{"ConfigMap": "configmaps", "Pod": "pods", "Endpoints": "endpoints"}

func resourceOf(kind string) schema.GroupVersionResource {
	return schema.GroupVersionResource{Version: "v1", Resource: plurals[kind]}
}

func put(t *testing.T, c Cluster, manifest string) {
	t.Helper()
	var object unstructured.Unstructured
	if err := yaml.Unmarshal([]byte(manifest), &object); err != nil {
		t.Fatal(err)
	}
	object.SetAPIVersion("v1")
	client := c.Objects.Resource(resourceOf(object.GetKind())).Namespace("default")
	_ = client.Delete(t.Context(), object.GetName(), metav1.DeleteOptions{}) // It may not exist.
	if _, err := client.Create(t.Context(), &object, metav1.CreateOptions{}); err != nil {
		t.Fatal(err)
	}
}

func newCluster(t *testing.T) (Cluster, Inventory) {
	served, listKinds := &metav1.APIResourceList{GroupVersion: "v1"}, map[schema.GroupVersionResource]string{}
	for kind, plural := range plurals {
		resource := metav1.APIResource{Name: plural, Kind: kind, Namespaced: true, Verbs: []string{"list", "delete"}}
		served.APIResources, listKinds[resourceOf(kind)] = append(served.APIResources, resource), kind+"List"
	}
	c := Cluster{
		Discovery: &discoveryfake.FakeDiscovery{Fake: &clienttesting.Fake{Resources: []*metav1.APIResourceList{served}}},
		Objects:   dynamicfake.NewSimpleDynamicClientWithCustomListKinds(runtime.NewScheme(), listKinds),
	}
	put(t, c, "{kind: ConfigMap, metadata: {name: dns, uid: a}, data: {ttl: '30'}}")
	put(t, c, "{kind: Endpoints, metadata: {name: dns, uid: b}}")
	inventory, err := c.TakeInventory(t.Context())
	if err != nil || len(inventory) != 2 {
		t.Fatalf("the inventory is %v: %v", inventory, err)
	}
	return c, inventory
}

func TestWhatASweepMakesOfEachChange(t *testing.T) {
	for _, c := range []struct {
		manifest      string
		first, second error
		says          string
	}{
		{"{kind: Endpoints, metadata: {name: dns, uid: b}, subsets: [{}]}", nil, nil, ""},
		{"{kind: Pod, metadata: {name: dns, uid: c, ownerReferences: [{uid: a}]}}", nil, nil, ""},
		{"{kind: Pod, metadata: {name: web, uid: c, ownerReferences: [{uid: gone}]}}", ErrNotYet, nil, "Pod/web"},
		{"{kind: Pod, metadata: {name: loop, uid: c, ownerReferences: [{uid: c}]}}", ErrNotYet, nil, "Pod/loop"},
		{"{kind: ConfigMap, metadata: {name: app, uid: c, finalizers: [a/b]}}", ErrNotYet, nil, "ConfigMap/app"},
		{"{kind: ConfigMap, metadata: {name: dns, uid: a}, data: {ttl: '5'}}", ErrDirty, ErrDirty, "was changed"},
		{"{kind: ConfigMap, metadata: {name: dns, uid: c}, data: {ttl: '30'}}", ErrNotYet, ErrDirty, "is left"},
		{"{kind: Pod, metadata: {name: db, uid: c}, spec: {volumes: [{hostPath: {}}]}}", ErrDirty, ErrDirty, "its node"},
	} {
		cluster, inventory := newCluster(t)
		put(t, cluster, c.manifest)
		first, second := cluster.Sweep(t.Context(), inventory), cluster.Sweep(t.Context(), inventory)
		if !errors.Is(first, c.first) || !errors.Is(second, c.second) ||
			(first != nil && !strings.Contains(first.Error(), c.says)) {
			t.Errorf("%s: two sweeps gave %v and %v, want %v (%s) and %v", c.manifest, first, second, c.first, c.says, c.second)
		}
	}
}
