package clusters

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/midflight-dev/midflight/internal/interrupt"
)

var servicesResource = corev1.SchemeGroupVersion.WithResource("services")

func webService(change func(*corev1.ServiceSpec)) *corev1.Service {
	service := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web"}, Spec: corev1.ServiceSpec{
		ClusterIP: corev1.ClusterIPNone, Selector: map[string]string{"app": "a"}, SessionAffinity: corev1.ServiceAffinityNone,
		Ports: []corev1.ServicePort{
			{Name: "quic", Port: 80, Protocol: corev1.ProtocolUDP, TargetPort: intstr.FromInt32(1)},
			{Name: "http", Port: 80, TargetPort: intstr.FromString("main")},
		},
	}}
	if change != nil {
		change(&service.Spec)
	}
	return service
}

func eventually(t *testing.T, check func() error) {
	t.Helper()
	must(t, interrupt.Poll(t.Context(), time.Minute, func(context.Context) error { return check() }))
}

func followWeb(t *testing.T, client *fake.Clientset, port string) *standIn {
	t.Helper()
	standIn, err := startStandIn(t.Context(), client, "shop", "web", port, []int32{30011, 30012})
	must(t, err)
	t.Cleanup(func() { must(t, standIn.close()) })
	return standIn
}

func TestAStandInFollowsTheService(t *testing.T) {
	client := fake.NewClientset(webService(nil))
	standIn, store := followWeb(t, client, "80"), client.Tracker()
	expect := func(want string) {
		t.Helper()
		eventually(t, func() error {
			service, err := standIn.services.Get(t.Context(), standIn.name, metav1.GetOptions{})
			if err != nil {
				return err
			}
			spec := service.Spec
			got := fmt.Sprintf("%v %s %s %t",
				spec.Selector, &spec.Ports[0].TargetPort, spec.SessionAffinity, spec.PublishNotReadyAddresses)
			if got != want || spec.Ports[0].NodePort != 30011 || service.Labels[ControlLabel] != "web" {
				return fmt.Errorf("got %s, want %s, in %v", got, want, service)
			}
			return nil
		})
	}
	expect("map[app:a] main None false")
	must(t, store.Update(servicesResource, webService(func(spec *corev1.ServiceSpec) {
		spec.Selector["app"], spec.Ports[1].TargetPort = "b", intstr.FromInt32(9090)
		spec.SessionAffinity, spec.PublishNotReadyAddresses = corev1.ServiceAffinityClientIP, true
	}), "shop"))
	expect("map[app:b] 9090 ClientIP true")
	must(t, store.Delete(servicesResource, "shop", "web"))
	expect("map[midflight.dev/entry:nowhere] 9090 ClientIP true")
	must(t, store.Create(servicesResource, webService(nil), "shop"))
	expect("map[app:a] main None false")
	must(t, store.Update(servicesResource, webService(func(spec *corev1.ServiceSpec) { spec.Ports[1].Port = 81 }), "shop"))
	expect("map[midflight.dev/entry:nowhere] main None false")

	must(t, standIn.close())
	must(t, standIn.failure())
	left, err := standIn.services.List(t.Context(), metav1.ListOptions{})
	if err != nil || len(left.Items) != 1 || left.Items[0].Name != "web" {
		t.Errorf("left: %v, %v", left, err)
	}
	for _, action := range client.Actions() {
		if write, ok := action.(clienttesting.UpdateAction); ok && write.GetObject().(*corev1.Service).Name == "web" {
			t.Errorf("the user's Service was written: %v", action)
		}
	}
}

func TestAStandInRefusesWhatItCannotFollow(t *testing.T) {
	for text, change := range map[string]func(*corev1.ServiceSpec){
		"ExternalName":       func(spec *corev1.ServiceSpec) { spec.Type = corev1.ServiceTypeExternalName },
		"no selector":        func(spec *corev1.ServiceSpec) { spec.Selector = nil },
		"it has [80 (www)]":  func(spec *corev1.ServiceSpec) { spec.Ports[1].Name = "www" },
		"no such TCP port; ": func(spec *corev1.ServiceSpec) { spec.Ports = spec.Ports[:1] },
	} {
		_, err := startStandIn(t.Context(), fake.NewClientset(webService(change)), "shop", "web", "http", []int32{30011})
		wantError(t, err, text)
	}
	_, err := startStandIn(t.Context(), fake.NewClientset(), "shop", "web", "http", []int32{30011})
	wantError(t, err, `"web" not found`)
}

func TestAStandInSaysWhenItStopsFollowing(t *testing.T) {
	for text, spoil := range map[string]func(clienttesting.ObjectTracker, *standIn) error{
		"no selector": func(store clienttesting.ObjectTracker, _ *standIn) error {
			return store.Update(servicesResource, webService(func(spec *corev1.ServiceSpec) { spec.Selector = nil }), "shop")
		},
		"was deleted": func(store clienttesting.ObjectTracker, s *standIn) error {
			return store.Delete(servicesResource, "shop", s.name)
		},
		"updates are refused": func(store clienttesting.ObjectTracker, _ *standIn) error {
			return store.Delete(servicesResource, "shop", "web")
		},
	} {
		client := fake.NewClientset(webService(nil))
		client.PrependReactor("update", "services", func(clienttesting.Action) (bool, runtime.Object, error) {
			return true, nil, errors.New("updates are refused")
		})
		standIn := followWeb(t, client, "http")
		must(t, spoil(client.Tracker(), standIn))
		eventually(t, func() error {
			if standIn.failure() == nil {
				return errors.New("no failure yet")
			}
			return nil
		})
		wantError(t, standIn.failure(), text)
	}
}

func TestAStandInSkipsTakenPorts(t *testing.T) {
	client := fake.NewClientset(webService(nil))
	client.PrependReactor("create", "services", func(action clienttesting.Action) (bool, runtime.Object, error) {
		port := action.(clienttesting.CreateAction).GetObject().(*corev1.Service).Spec.Ports[0].NodePort
		path := field.NewPath("spec", "ports").Index(0).Child("nodePort")
		cause := field.Invalid(path, port, "provided port is already allocated")
		return port == 30011, nil, apierrors.NewInvalid(schema.GroupKind{Kind: "Service"}, "stand-in", field.ErrorList{cause})
	})
	if got := followWeb(t, client, "http").nodePort; got != 30012 {
		t.Errorf("took port %d", got)
	}
	_, err := startStandIn(t.Context(), client, "shop", "web", "http", []int32{30011})
	wantError(t, err, "in use")
}
