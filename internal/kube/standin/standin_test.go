package standin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/component-helpers/storage/volume"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func fakeController(kubernetes string, objects ...runtime.Object) *Controller {
	return &Controller{client: fake.NewSimpleClientset(objects...), cluster: Cluster{
		Version:    version.MustParse(kubernetes),
		MakeFolder: func(context.Context, string, string) error { return nil },
	}}
}

func cores(count string) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(count)}
}

func twoCores(name string) *corev1.Node {
	status := corev1.NodeStatus{Capacity: cores("2"), Allocatable: cores("2")}
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}, Status: status}
}

func podOn(node, namespace, cpu string) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace}, Spec: corev1.PodSpec{
		NodeName: node, Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: cores(cpu)}}},
	}}
}

func TestRoom(t *testing.T) {
	ended := podOn("node", "shop", "8")
	ended.Status.Phase = corev1.PodSucceeded
	for name, test := range map[string]struct {
		kubernetes string
		pod        *corev1.Pod
		offered    string
		notes      int
	}{
		"it fits with its surge":     {"1.34", podOn("node", "shop", "500m"), "2", 0},
		"its surge would not fit":    {"1.34", podOn("node", "shop", "750m"), "2500m", 0},
		"it waits for room":          {"1.37", podOn("", "shop", "8"), "17", 1},
		"it is another run's":        {"1.34", podOn("", "other", "8"), "17", 0},
		"it is on another node":      {"1.34", podOn("other", "shop", "8"), "2", 0},
		"it has ended":               {"1.34", ended, "2", 0},
		"no real node is so large":   {"1.34", podOn("", "shop", "500"), "2", 0},
		"the kubelet would not heed": {"1.33", podOn("", "shop", "8"), "2", 0},
	} {
		node := twoCores("node")
		c := fakeController(test.kubernetes, node)
		stop := c.TakeNotes("shop")
		must(t, c.makeRoom(t.Context(), node, []*corev1.Pod{podOn("node", "kube-system", "1"), test.pod}))
		after, err := c.client.CoreV1().Nodes().Get(t.Context(), "node", metav1.GetOptions{})
		must(t, err)
		offered, notes := after.Status.Allocatable.Cpu().String(), stop()
		if offered != test.offered || len(notes) != test.notes {
			t.Errorf("%s: the node offers %s, and the notes are %q", name, offered, notes)
		}
	}
}

func classOf(className, provisioner string) *storagev1.StorageClass {
	return &storagev1.StorageClass{ObjectMeta: metav1.ObjectMeta{Name: className}, Provisioner: provisioner}
}

func claimOf(class string, change func(*corev1.PersistentVolumeClaim)) *corev1.PersistentVolumeClaim {
	claim := &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "data", UID: "1", CreationTimestamp: metav1.Now()},
		Spec:       corev1.PersistentVolumeClaimSpec{StorageClassName: &class},
	}
	if change != nil {
		change(claim)
	}
	return claim
}

func TestWhichClaimsGetAVolume(t *testing.T) {
	type claim = corev1.PersistentVolumeClaim
	waited := func(c *claim) { c.CreationTimestamp.Time = time.Now().Add(-time.Minute) }
	scheduled := func(c *claim) { c.Annotations = map[string]string{volume.AnnSelectedNode: "a"} }
	selective := func(c *claim) { c.Spec.Selector = &metav1.LabelSelector{} }
	for name, test := range map[string]struct {
		claim  *claim
		nodes  int
		onNode string
	}{
		"an unknown class":                 {claimOf("gp3", nil), 1, "a"},
		"no node is chosen yet":            {claimOf("gp3", nil), 2, ""},
		"a node is chosen":                 {claimOf("gp3", scheduled), 2, "a"},
		"its provisioner may be running":   {claimOf("cloud", nil), 1, ""},
		"its provisioner has not answered": {claimOf("cloud", waited), 1, "a"},
		"its class has no provisioner":     {claimOf("by-hand", waited), 1, ""},
		"the chart has volumes for it":     {claimOf("static", waited), 1, ""},
		"it has no class":                  {claimOf("", waited), 1, ""},
		"it selects a volume":              {claimOf("gp3", selective), 1, ""},
	} {
		c := fakeController("1.34", classOf("cloud", "ebs.csi.aws.com"), classOf("by-hand", volume.NotSupportedProvisioner),
			&corev1.PersistentVolume{Spec: corev1.PersistentVolumeSpec{StorageClassName: "static"}})
		nodes := []*corev1.Node{twoCores("a"), twoCores("b")}[:test.nodes]
		must(t, c.provideVolume(t.Context(), test.claim, nodes))
		onNode := ""
		made, err := c.client.CoreV1().PersistentVolumes().Get(t.Context(), "stand-in-1", metav1.GetOptions{})
		if err == nil {
			onNode = made.Spec.NodeAffinity.Required.NodeSelectorTerms[0].MatchExpressions[0].Values[0]
		}
		if onNode != test.onNode {
			t.Errorf("%s: its volume is on node %q, want %q", name, onNode, test.onNode)
		}
	}
}

func TestAWorkingDefaultClassIsKept(t *testing.T) {
	const kinds = "rancher.io/local-path"
	for before, after := range map[string]string{kinds: kinds, legacyProvisioner: name} {
		c := fakeController("1.34", classOf(defaultClass, before))
		must(t, c.prepareDefaultClass(t.Context()))
		class, err := c.client.StorageV1().StorageClasses().Get(t.Context(), defaultClass, metav1.GetOptions{})
		must(t, err)
		if class.Provisioner != after || !*class.AllowVolumeExpansion {
			t.Errorf("%s became %+v", before, class)
		}
	}
}

func TestOnlyALastingFailureIsReported(t *testing.T) {
	c := fakeController("1.34")
	c.cluster.MakeFolder = func(context.Context, string, string) error { return errors.New("disk full") }
	needy := state{nodes: []*corev1.Node{twoCores("a")}, claims: []*corev1.PersistentVolumeClaim{claimOf("gp3", nil)}}
	c.setFailure(c.supply(t.Context(), needy))
	c.failingSince = time.Now().Add(time.Hour)
	must(t, c.Err())
	c.failingSince = time.Now().Add(-time.Hour)
	c.setFailure(c.supply(t.Context(), needy))
	if text := fmt.Sprint(c.Err()); !strings.Contains(text, "claim shop/data: disk full") {
		t.Errorf("got %s", text)
	}
	c.setFailure(nil)
	must(t, c.Err())
}

func TestWhichKindsMayGetAStandIn(t *testing.T) {
	others := []string{
		"monitoring.coreos.com/v1 ServiceMonitor", "gateway.networking.k8s.io/v1 HTTPRoute",
		"autoscaling.k8s.io/v1 VerticalPodAutoscaler", "serving.knative.dev/v1 Service",
		"projectcalico.org/v3 NetworkPolicy", "snapshot.storage.k8s.io/v1 VolumeSnapshot",
	}
	mistakes := []string{
		"v1 Servise", "app/v1 Deployment", "policy/v1beta1 PodSecurityPolicy", "networking.k8s.io/v1beta1 Ingress",
		"networking.k8s.io/v1 Ingres", "network.k8s.io/v1 Ingress", "networking.k8s.oi/v1 Ingress",
		"apiextensions.k8s.io/v1beta1 CustomResourceDefinition", "settings.k8s.io/v1alpha1 PodPreset",
	}
	for _, written := range slices.Concat(others, mistakes) {
		apiVersion, kind, _ := strings.Cut(written, " ")
		if got := isThirdParty(schema.FromAPIVersionAndKind(apiVersion, kind)); got != slices.Contains(others, written) {
			t.Errorf("%s: got %t", written, got)
		}
	}
}

func TestPlurals(t *testing.T) {
	for kind, want := range map[string]string{
		"Gateway": "gateways", "AuthorizationPolicy": "authorizationpolicies", "GatewayClass": "gatewayclasses",
	} {
		if got := pluralOf(schema.GroupVersionKind{Kind: kind}); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
