// Package standin supplies what a production cluster has and a bare one lacks: room for pods, volumes, addresses of
// load balancers, and other projects' CRDs. It is only for clusters that midflight makes.
package standin

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
)

const (
	// name is that of the provisioner, and of the label that marks a stand-in CRD.
	name = "midflight.dev/stand-in"
	// retryEvery is how often the controller looks again when nothing has changed.
	retryEvery = time.Second
	// lastingFailure tells a failure that held a release up from one that the next pass mended.
	lastingFailure = 10 * time.Second
)

// Cluster is what the controller works on.
type Cluster struct {
	REST    *rest.Config
	Version *version.Version
	// MakeFolder makes a folder on a node that any user can write to.
	MakeFolder func(ctx context.Context, node, path string) error
}

// Controller serves every run on one cluster. It is safe for concurrent use.
type Controller struct {
	cluster Cluster
	client  kubernetes.Interface
	crds    crdSet
	notebooks
	stop    context.CancelFunc
	running sync.WaitGroup

	mu           sync.Mutex
	failure      error
	failingSince time.Time
}

// state is the cluster as one pass sees it. Its objects must not be changed.
type state struct {
	nodes    []*corev1.Node
	pods     []*corev1.Pod
	claims   []*corev1.PersistentVolumeClaim
	services []*corev1.Service
}

// Start prepares the cluster, and then serves it until Stop. The context bounds only the preparation.
func Start(ctx context.Context, cluster Cluster) (*Controller, error) {
	client, err := kubernetes.NewForConfig(cluster.REST)
	if err != nil {
		return nil, err
	}
	objects, err := dynamic.NewForConfig(cluster.REST)
	if err != nil {
		return nil, err
	}
	c := &Controller{cluster: cluster, client: client}
	c.crds = crdSet{client: objects.Resource(crdResource), discovery: client.Discovery(), users: map[string]int{}}
	if err := keepAllocatable(ctx, objects, cluster.Version); err != nil {
		return nil, fmt.Errorf("letting the nodes offer more room: %w", err)
	}
	if err := c.prepareDefaultClass(ctx); err != nil {
		return nil, fmt.Errorf("preparing the default storage class: %w", err)
	}
	// The watches would otherwise log each fault that stops the API server.
	ctx, c.stop = context.WithCancel(logr.NewContext(context.WithoutCancel(ctx), logr.Discard()))
	c.running.Go(func() { c.run(ctx) })
	return c, nil
}

// Stop ends the controller's work, and leaves in place what it has made.
func (c *Controller) Stop() {
	c.stop()
	c.running.Wait()
}

// Err says what the controller has been unable to supply for a while. A release may be stuck for want of it.
func (c *Controller) Err() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.failure == nil || time.Since(c.failingSince) < lastingFailure {
		return nil
	}
	return fmt.Errorf("the test cluster lacks something: %w", c.failure)
}

func (c *Controller) run(ctx context.Context) {
	changed := make(chan struct{}, 1)
	nodes := watchAll(ctx, c, "nodes", &corev1.Node{}, changed)
	pods := watchAll(ctx, c, "pods", &corev1.Pod{}, changed)
	claims := watchAll(ctx, c, "persistentvolumeclaims", &corev1.PersistentVolumeClaim{}, changed)
	services := watchAll(ctx, c, "services", &corev1.Service{}, changed)
	for {
		select {
		case <-ctx.Done():
			return
		case <-changed:
		case <-time.After(retryEvery):
		}
		c.setFailure(c.supply(ctx, state{nodes(), pods(), claims(), services()}))
	}
}

// supply makes one pass over the cluster.
func (c *Controller) supply(ctx context.Context, now state) error {
	var failures []error
	for _, node := range now.nodes {
		failures = append(failures, c.makeRoom(ctx, node, now.pods))
	}
	for _, claim := range now.claims {
		failures = append(failures, c.provideVolume(ctx, claim, now.nodes), c.growClaim(ctx, claim))
	}
	for _, service := range now.services {
		failures = append(failures, c.giveAddress(ctx, service))
	}
	return errors.Join(failures...)
}

func (c *Controller) setFailure(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.failure == nil {
		c.failingSince = time.Now()
	}
	c.failure = err
}

// watchAll follows a core resource, signals each change, and returns a function that lists its objects.
func watchAll[T runtime.Object](
	ctx context.Context, c *Controller, resource string, example T, changed chan<- struct{},
) func() []T {
	signal := func() {
		select {
		case changed <- struct{}{}:
		default:
		}
	}
	core := c.client.CoreV1().RESTClient()
	store, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(core, resource, metav1.NamespaceAll, fields.Everything()),
		ObjectType:    example,
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc: func(any) { signal() }, UpdateFunc: func(_, _ any) { signal() },
		},
	})
	c.running.Go(func() { informer.RunWithContext(ctx) })
	return func() (objects []T) {
		for _, object := range store.List() {
			objects = append(objects, object.(T))
		}
		return objects
	}
}

// unlessExists makes a creation safe to repeat.
func unlessExists(err error) error {
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}
