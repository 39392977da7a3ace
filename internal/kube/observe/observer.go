// Package observe turns watches on a cluster into events, and says when a rollout is really over.
package observe

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"

	"github.com/midflight-dev/midflight/internal/interrupt"
	"github.com/midflight-dev/midflight/internal/redact"
	"github.com/midflight-dev/midflight/results"
)

// Recorder takes what the observer sees.
type Recorder interface {
	Now() time.Duration
	Event(results.Event) results.Event
	Log(pod *results.Pod, container string, text []byte)
}

// Observer watches namespaces until it is closed.
type Observer struct {
	// Dynamic and HelmRelease, which is namespace/name, must be set before FollowCustom.
	Dynamic     dynamic.Interface
	HelmRelease string

	client   kubernetes.Interface
	recorder Recorder
	secrets  *redact.Secrets
	// ignoreLabel marks midflight's own Services, whose EndpointSlices inherit it.
	ignoreLabel string
	ignored     []labels.Selector
	hashKey     string
	began       time.Time
	closed      chan struct{}
	running     sync.WaitGroup
	customKinds map[string]bool

	mu         sync.Mutex
	namespaces map[string]bool
	pods       map[string]*podState // by UID
	workloads  map[string]*workloadState
	jobs       map[string]*jobState
	starts     map[string]podStart
	leases     map[string]*leaseState
	customs    map[string]*customState
	services   map[string]*serviceState
	configs    map[string]*results.Config
	warnings   map[string]warning // the latest, by namespace/kind/name
	blind      map[string]results.Gap
	logs       logKeeper
	// changed is when a pod or workload last changed, and progressed when a rollout last moved forward.
	changed, progressed time.Duration
	// departed is when a pod last went.
	departed      time.Duration
	troubledNodes map[string]bool
	// slowestStart is the longest that a pod has taken to turn Ready.
	slowestStart time.Duration
}

// New returns an observer that watches nothing yet. It adds every Secret that it sees to secrets.
func New(client kubernetes.Interface, recorder Recorder, secrets *redact.Secrets, ignoreLabel string) *Observer {
	return &Observer{
		client: client, recorder: recorder, secrets: secrets, ignoreLabel: ignoreLabel, hashKey: rand.Text(),
		closed:     make(chan struct{}),
		namespaces: map[string]bool{}, pods: map[string]*podState{}, workloads: map[string]*workloadState{},
		services: map[string]*serviceState{}, configs: map[string]*results.Config{},
		starts: map[string]podStart{}, leases: map[string]*leaseState{},
		customs: map[string]*customState{}, customKinds: map[string]bool{}, troubledNodes: map[string]bool{},
		jobs: map[string]*jobState{}, began: time.Now(), warnings: map[string]warning{}, blind: map[string]results.Gap{},
	}
}

// Watch starts on a namespace, which need not exist yet, and returns once its present state is recorded.
func (o *Observer) Watch(ctx context.Context, namespace string) error {
	o.mu.Lock()
	watches := o.start(namespace)
	o.mu.Unlock()
	return o.awaitSync(ctx, watches)
}

// WatchAll does Watch on every namespace, now and to come, but for those given.
func (o *Observer) WatchAll(ctx context.Context, except ...string) error {
	onNamespace := func(namespace *corev1.Namespace, _ bool) {
		if !slices.Contains(except, namespace.Name) {
			o.start(namespace.Name)
		}
	}
	return o.awaitSync(ctx, []*watcher{follow(o, "namespaces", o.client.CoreV1().Namespaces(), "", onNamespace)})
}

func (o *Observer) start(namespace string) []*watcher {
	if o.namespaces[namespace] {
		return nil
	}
	if len(o.namespaces) == 0 {
		// Some controllers, such as cert-manager, elect their leader in kube-system.
		followIfAble(o, o.client.CoordinationV1().Leases(metav1.NamespaceSystem), o.onLease)
		followIfAble(o, o.client.CoreV1().Nodes(), o.onNode)
	}
	o.namespaces[namespace] = true
	core, apps, in := o.client.CoreV1(), o.client.AppsV1(), " in "+namespace
	return []*watcher{
		follow(o, "secrets"+in, core.Secrets(namespace), "type!=helm.sh/release.v1", o.onSecret),
		follow(o, "configmaps"+in, core.ConfigMaps(namespace), "", o.onConfigMap),
		follow(o, "pods"+in, core.Pods(namespace), "", func(pod *corev1.Pod, gone bool) {
			o.onPod(pod, gone)
			o.noteDeparture(pod, gone)
		}),
		follow(o, "events"+in, core.Events(namespace), "", o.onEvent),
		follow(o, "endpointslices"+in, o.client.DiscoveryV1().EndpointSlices(namespace), "", o.onSlice),
		follow(o, "services"+in, core.Services(namespace), "", o.onService),
		follow(o, "jobs"+in, o.client.BatchV1().Jobs(namespace), "", o.onJob),
		follow(o, "deployments"+in, apps.Deployments(namespace), "", workloadHandler(o, deploymentState)),
		follow(o, "statefulsets"+in, apps.StatefulSets(namespace), "", workloadHandler(o, statefulSetState)),
		follow(o, "daemonsets"+in, apps.DaemonSets(namespace), "", workloadHandler(o, daemonSetState)),
		followIfAble(o, o.client.CoordinationV1().Leases(namespace), o.onLease),
	}
}

func (o *Observer) onEvent(event *corev1.Event, gone bool) {
	if event.Type == corev1.EventTypeWarning {
		o.onWarning(event, gone)
	}
	o.onPodEvent(event, gone)
}

func (o *Observer) awaitSync(ctx context.Context, watches []*watcher) error {
	for _, watch := range watches {
		for !watch.synced() {
			o.mu.Lock()
			gap, refused := o.blind[watch.name], watch.refused
			o.mu.Unlock()
			if refused && watch.isOptional {
				break
			}
			if refused || interrupt.Sleep(ctx, 20*time.Millisecond) != nil {
				return fmt.Errorf("watching %s: %s", watch.name, cmp.Or(gap.Error, "the API server did not answer"))
			}
		}
	}
	return nil
}

// Knows reports whether an address is that of a watched pod.
func (o *Observer) Knows(ip string) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, pod := range o.pods {
		if pod.IP == ip {
			return true
		}
	}
	return false
}

// Close ends the watches, and records the logs and any gap that is still open.
func (o *Observer) Close() {
	o.mu.Lock()
	close(o.closed)
	o.mu.Unlock()
	o.running.Wait()
	for _, gap := range o.blind {
		o.recorder.Event(results.Event{Gap: &gap})
	}
}

// spawn runs work until Close. The caller holds the lock.
func (o *Observer) spawn(work func(context.Context)) {
	select {
	case <-o.closed:
		return
	default:
	}
	ctx, cancel := context.WithCancel(context.Background())
	o.running.Go(func() {
		defer cancel()
		work(ctx)
	})
	o.running.Go(func() {
		select {
		case <-o.closed:
			cancel()
		case <-ctx.Done():
		}
	})
}

func same[T any](a, b *T) bool { return reflect.DeepEqual(a, b) }
