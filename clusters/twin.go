package clusters

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/retry"
)

// ControlLabel is on the Services that Expose makes, and so on their EndpointSlices. Its value is the Service followed.
const ControlLabel = "midflight.dev/entry"

const (
	requestTimeout = 30 * time.Second
	twinPort       = 80
)

var errNoSuchPort = errors.New("it has no such TCP port")

// twin is a Service of our own that routes as one port of a user's Service does.
type twin struct {
	services                       typedcorev1.ServiceInterface
	namespace, name, service, port string
	uid                            types.UID
	nodePort                       int32
	clusterIP                      string

	stopFollowing func()
	close         func() error

	applied routing // touched by one goroutine at a time

	mu  sync.Mutex
	err error
}

// routing is the part of a Service that decides where a connection goes.
type routing struct {
	Selector       map[string]string
	TargetPort     intstr.IntOrString
	Affinity       corev1.ServiceAffinity
	AffinityConfig *corev1.SessionAffinityConfig
	NotReady       bool
}

func routingOf(service *corev1.Service, port string) (routing, error) {
	spec := &service.Spec
	if spec.Type == corev1.ServiceTypeExternalName {
		return routing{}, errors.New("it is an ExternalName Service, which kube-proxy does not route")
	}
	if len(spec.Selector) == 0 {
		return routing{}, errors.New("it has no selector, so there are no pods to follow")
	}
	var known []string
	for _, p := range spec.Ports {
		if p.Protocol != "" && p.Protocol != corev1.ProtocolTCP {
			continue
		}
		number := strconv.Itoa(int(p.Port))
		if port == number || (port != "" && port == p.Name) {
			return routing{spec.Selector, p.TargetPort, spec.SessionAffinity, spec.SessionAffinityConfig, spec.PublishNotReadyAddresses}, nil
		}
		if p.Name != "" {
			number += " (" + p.Name + ")"
		}
		known = append(known, number)
	}
	return routing{}, fmt.Errorf("%w; it has [%s]", errNoSuchPort, strings.Join(known, ", "))
}

func (r routing) applyTo(spec *corev1.ServiceSpec) {
	spec.Selector, spec.Ports[0].TargetPort = r.Selector, r.TargetPort
	spec.SessionAffinity, spec.SessionAffinityConfig = r.Affinity, r.AffinityConfig
	spec.PublishNotReadyAddresses = r.NotReady
}

// nowhere selects no pod. An empty selector would not do: Kubernetes would leave the endpoints as they were.
func (r routing) nowhere() routing {
	r.Selector = map[string]string{ControlLabel: "nowhere"}
	return r
}

// startTwin makes the twin on the first of nodePorts that is free, or with none on no node port, and follows the Service until close.
func startTwin(ctx context.Context, client kubernetes.Interface, namespace, service, port string, nodePorts []int32) (*twin, error) {
	t := &twin{
		services: client.CoreV1().Services(namespace), stopFollowing: func() {},
		namespace: namespace, name: "midflight-entry-" + randomSuffix(), service: service, port: port,
	}
	t.close = sync.OnceValue(t.remove)
	original, err := t.services.Get(ctx, service, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	if t.applied, err = routingOf(original, port); err != nil {
		return nil, err
	}
	if err = t.create(ctx, nodePorts); err == nil {
		err = t.follow(ctx, client)
	}
	if err != nil {
		_ = t.close() // an interrupted create may have gone through; a failure here has the same cause as err
		return nil, err
	}
	return t, nil
}

func (t *twin) create(ctx context.Context, nodePorts []int32) (err error) {
	if len(nodePorts) == 0 {
		return t.createAs(ctx, corev1.ServiceTypeClusterIP, 0)
	}
	for _, nodePort := range nodePorts {
		if err = t.createAs(ctx, corev1.ServiceTypeNodePort, nodePort); !apierrors.IsInvalid(err) || !strings.Contains(err.Error(), "nodePort") {
			return err
		}
	}
	return fmt.Errorf("all %d node ports for entries are in use: %w", len(nodePorts), err)
}

func (t *twin) createAs(ctx context.Context, kind corev1.ServiceType, nodePort int32) error {
	service := &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: t.name, Labels: map[string]string{ControlLabel: t.service}},
		Spec:       corev1.ServiceSpec{Type: kind, Ports: []corev1.ServicePort{{Port: twinPort, NodePort: nodePort}}},
	}
	t.applied.applyTo(&service.Spec)
	service, err := t.services.Create(ctx, service, metav1.CreateOptions{})
	if err != nil {
		return fmt.Errorf("making a %s Service beside it: %w", kind, err)
	}
	t.uid, t.nodePort, t.clusterIP = service.UID, service.Spec.Ports[0].NodePort, service.Spec.ClusterIP
	return nil
}

func (t *twin) follow(ctx context.Context, client kubernetes.Interface) error {
	life, cancel := context.WithCancel(context.WithoutCancel(ctx))
	starting, abort := context.WithTimeout(ctx, requestTimeout)
	defer abort()
	informer := coreinformers.NewServiceInformer(client, t.namespace, 0, nil)
	err := informer.SetWatchErrorHandler(func(_ *cache.Reflector, err error) {
		if !errors.Is(err, io.EOF) && !apierrors.IsResourceExpired(err) && !apierrors.IsGone(err) { // routine ends of a watch
			t.fail(life, err)
			abort()
		}
	})
	// Events are handled one at a time, in order, so the twin passes through each state that the Service did.
	handler, addErr := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(object any) { t.changed(life, object) },
		UpdateFunc: func(_, object any) { t.changed(life, object) },
		DeleteFunc: func(object any) { t.deleted(life, object) },
	})
	var running sync.WaitGroup
	t.stopFollowing = func() {
		cancel()
		running.Wait()
	}
	if err := errors.Join(err, addErr); err != nil {
		return err
	}
	running.Go(func() { informer.RunWithContext(life) })
	if !cache.WaitForCacheSync(starting.Done(), handler.HasSynced) && t.failure() == nil {
		return fmt.Errorf("watching it: %w", context.Cause(starting))
	}
	// A deletion before the watch began brings no event.
	if _, err := t.services.Get(ctx, t.service, metav1.GetOptions{}); err != nil {
		return errors.Join(t.failure(), err)
	}
	return t.failure()
}

func (t *twin) changed(ctx context.Context, object any) {
	service, ok := object.(*corev1.Service)
	if !ok || service.Name != t.service {
		return
	}
	want, err := routingOf(service, t.port)
	if err != nil {
		want = t.applied.nowhere()
		if !errors.Is(err, errNoSuchPort) {
			t.fail(ctx, err)
		}
	}
	t.apply(ctx, want)
}

func (t *twin) deleted(ctx context.Context, object any) {
	switch deleted, err := cache.DeletionHandlingObjectToName(object); {
	case err != nil:
		t.fail(ctx, err)
	case deleted.Name == t.service:
		t.apply(ctx, t.applied.nowhere())
	case deleted.Name == t.name:
		t.fail(ctx, fmt.Errorf("its entry, the Service %s, was deleted", t.name))
	}
}

func (t *twin) apply(life context.Context, want routing) {
	if equality.Semantic.DeepEqual(want, t.applied) {
		return
	}
	ctx, cancel := context.WithTimeout(life, requestTimeout)
	defer cancel()
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		current, err := t.services.Get(ctx, t.name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		want.applyTo(&current.Spec)
		_, err = t.services.Update(ctx, current, metav1.UpdateOptions{})
		return err
	})
	if err != nil {
		t.fail(life, err)
		return
	}
	t.applied = want
}

// fail keeps the first error, other than those that closing causes.
func (t *twin) fail(life context.Context, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.err == nil && life.Err() == nil {
		t.err = fmt.Errorf("cannot follow the Service %s/%s: %w", t.namespace, t.service, err)
	}
}

func (t *twin) failure() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.err
}

func (t *twin) remove() error {
	t.stopFollowing()
	ctx, cancel := context.WithTimeout(context.Background(), requestTimeout)
	defer cancel()
	err := t.services.Delete(ctx, t.name, *metav1.NewPreconditionDeleteOptions(string(t.uid)))
	if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
		return fmt.Errorf("deleting the Service %s/%s: %w", t.namespace, t.name, err)
	}
	return nil
}
