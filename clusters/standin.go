package clusters

import (
	"context"
	"errors"
	"fmt"
	"io"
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
	standInPort    = 80
)

// standIn is a Service of our own that routes as one port of a user's Service does.
type standIn struct {
	services                       typedcorev1.ServiceInterface
	namespace, name, service, port string
	uid                            types.UID
	nodePort                       int32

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
	found, err := findPort(service, port)
	spec := &service.Spec
	return routing{
		spec.Selector, found.TargetPort, spec.SessionAffinity, spec.SessionAffinityConfig, spec.PublishNotReadyAddresses,
	}, err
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

// startStandIn makes the stand-in on the first of nodePorts that is free, and follows the Service until close.
func startStandIn(
	ctx context.Context, client kubernetes.Interface, namespace, service, port string, nodePorts []int32,
) (*standIn, error) {
	s := &standIn{
		services: client.CoreV1().Services(namespace), stopFollowing: func() {},
		namespace: namespace, name: "midflight-entry-" + randomSuffix(), service: service, port: port,
	}
	s.close = sync.OnceValue(s.remove)
	original, err := s.services.Get(ctx, service, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	s.applied, err = routingOf(original, port)
	if err != nil {
		return nil, err
	}
	err = s.create(ctx, nodePorts)
	if err == nil {
		err = s.follow(ctx, client)
	}
	if err != nil {
		_ = s.close() // An interrupted create may have gone through. A failure here has the same cause as err.
		return nil, err
	}
	return s, nil
}

func (s *standIn) create(ctx context.Context, nodePorts []int32) (err error) {
	for _, nodePort := range nodePorts {
		err = s.createOn(ctx, nodePort)
		if !apierrors.IsInvalid(err) || !strings.Contains(err.Error(), "nodePort") {
			return err
		}
	}
	return fmt.Errorf("all %d node ports for stand-ins are in use: %w", len(nodePorts), err)
}

func (s *standIn) createOn(ctx context.Context, nodePort int32) error {
	service := &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: s.name, Labels: map[string]string{ControlLabel: s.service}},
		Spec: corev1.ServiceSpec{
			Type: corev1.ServiceTypeNodePort, Ports: []corev1.ServicePort{{Port: standInPort, NodePort: nodePort}},
		},
	}
	s.applied.applyTo(&service.Spec)
	service, err := s.services.Create(ctx, service, metav1.CreateOptions{})
	if err != nil {
		return fmt.Errorf("making a NodePort Service beside it: %w", err)
	}
	s.uid, s.nodePort = service.UID, service.Spec.Ports[0].NodePort
	return nil
}

func (s *standIn) follow(ctx context.Context, client kubernetes.Interface) error {
	life, cancel := context.WithCancel(context.WithoutCancel(ctx))
	starting, abort := context.WithTimeout(ctx, requestTimeout)
	defer abort()
	informer := coreinformers.NewServiceInformer(client, s.namespace, 0, nil)
	err := informer.SetWatchErrorHandler(func(_ *cache.Reflector, err error) {
		isRoutine := errors.Is(err, io.EOF) || apierrors.IsResourceExpired(err) || apierrors.IsGone(err)
		if !isRoutine {
			s.fail(life, err)
			abort()
		}
	})
	// Events are handled one at a time, in order, so the stand-in passes through each state that the Service did.
	handler, addErr := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(object any) { s.changed(life, object) },
		UpdateFunc: func(_, object any) { s.changed(life, object) },
		DeleteFunc: func(object any) { s.deleted(life, object) },
	})
	var running sync.WaitGroup
	s.stopFollowing = func() {
		cancel()
		running.Wait()
	}
	if err := errors.Join(err, addErr); err != nil {
		return err
	}
	running.Go(func() { informer.RunWithContext(life) })
	if !cache.WaitForCacheSync(starting.Done(), handler.HasSynced) && s.failure() == nil {
		return fmt.Errorf("watching it: %w", context.Cause(starting))
	}
	// A deletion before the watch began brings no event.
	if _, err := s.services.Get(ctx, s.service, metav1.GetOptions{}); err != nil {
		return errors.Join(s.failure(), err)
	}
	return s.failure()
}

func (s *standIn) changed(ctx context.Context, object any) {
	service, ok := object.(*corev1.Service)
	if !ok || service.Name != s.service {
		return
	}
	want, err := routingOf(service, s.port)
	if err != nil {
		want = s.applied.nowhere()
		if !errors.Is(err, errNoSuchPort) {
			s.fail(ctx, err)
		}
	}
	s.apply(ctx, want)
}

func (s *standIn) deleted(ctx context.Context, object any) {
	deleted, err := cache.DeletionHandlingObjectToName(object)
	switch {
	case err != nil:
		s.fail(ctx, err)
	case deleted.Name == s.service:
		s.apply(ctx, s.applied.nowhere())
	case deleted.Name == s.name:
		s.fail(ctx, fmt.Errorf("its stand-in, the Service %s, was deleted", s.name))
	}
}

func (s *standIn) apply(life context.Context, want routing) {
	if equality.Semantic.DeepEqual(want, s.applied) {
		return
	}
	ctx, cancel := context.WithTimeout(life, requestTimeout)
	defer cancel()
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		current, err := s.services.Get(ctx, s.name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		want.applyTo(&current.Spec)
		_, err = s.services.Update(ctx, current, metav1.UpdateOptions{})
		return err
	})
	if err != nil {
		s.fail(life, err)
		return
	}
	s.applied = want
}

// fail keeps the first error, other than those that closing causes.
func (s *standIn) fail(life context.Context, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err == nil && life.Err() == nil {
		s.err = fmt.Errorf("cannot follow the Service %s/%s: %w", s.namespace, s.service, err)
	}
}

func (s *standIn) failure() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.err
}

func (s *standIn) remove() error {
	s.stopFollowing()
	ctx, cancel := context.WithTimeout(context.Background(), requestTimeout)
	defer cancel()
	err := s.services.Delete(ctx, s.name, *metav1.NewPreconditionDeleteOptions(string(s.uid)))
	if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
		return fmt.Errorf("deleting the Service %s/%s: %w", s.namespace, s.name, err)
	}
	return nil
}
