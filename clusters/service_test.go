package clusters

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/kubernetes/fake"
)

func TestAPortResolvesToWhatAClientDials(t *testing.T) {
	slice := &discoveryv1.EndpointSlice{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "shop", Name: "web-1", Labels: map[string]string{discoveryv1.LabelServiceName: "web"},
		},
		Ports: []discoveryv1.EndpointPort{
			{Name: new("quic"), Port: new(int32(1))}, {Name: new("http"), Port: new(int32(8080))},
		},
	}
	for want, change := range map[string]func(*corev1.ServiceSpec){
		"{8080 []}": nil,
		"{9090 []}": func(spec *corev1.ServiceSpec) { spec.Ports[1].TargetPort = intstr.FromInt32(9090) },
		"{80 [10.96.0.9]}": func(spec *corev1.ServiceSpec) {
			spec.ClusterIP, spec.ClusterIPs = "10.96.0.9", []string{"10.96.0.9"}
		},
	} {
		cluster := &Cluster{client: fake.NewClientset(webService(change), slice)}
		got, err := cluster.ResolvePort(t.Context(), "shop", "web", "http")
		if err != nil || fmt.Sprint(got) != want {
			t.Errorf("got %v, %v; want %s", got, err, want)
		}
	}
}
