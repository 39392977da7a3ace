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

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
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

	mu         sync.Mutex
	namespaces map[string]bool
	pods       map[string]*podState // by UID
	workloads  map[string]*workloadState
	jobs       map[string]*jobState
	services   map[string]*serviceState
	configs    map[string]*results.Config
	warnings   map[string]warning // the latest, by namespace/kind/name
	blind      map[string]results.Gap
	logs       logKeeper
	// changed is when a pod or workload last changed, and progressed when a rollout last moved forward.
	changed, progressed time.Duration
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
	return o.awaitSync(ctx, []*watcher{follow(o, "namespaces", o.client.CoreV1().Namespaces(), "", func(namespace *corev1.Namespace, _ bool) {
		if !slices.Contains(except, namespace.Name) {
			o.start(namespace.Name)
		}
	})})
}

func (o *Observer) start(namespace string) []*watcher {
	if o.namespaces[namespace] {
		return nil
	}
	o.namespaces[namespace] = true
	core, apps, in := o.client.CoreV1(), o.client.AppsV1(), " in "+namespace
	return []*watcher{
		follow(o, "secrets"+in, core.Secrets(namespace), "type!=helm.sh/release.v1", o.onSecret),
		follow(o, "configmaps"+in, core.ConfigMaps(namespace), "", o.onConfigMap),
		follow(o, "pods"+in, core.Pods(namespace), "", o.onPod),
		follow(o, "events"+in, core.Events(namespace), "type=Warning", o.onWarning),
		follow(o, "endpointslices"+in, o.client.DiscoveryV1().EndpointSlices(namespace), "", o.onSlice),
		follow(o, "jobs"+in, o.client.BatchV1().Jobs(namespace), "", o.onJob),
		follow(o, "deployments"+in, apps.Deployments(namespace), "", func(d *appsv1.Deployment, gone bool) { o.onWorkload(deploymentState(d), gone) }),
		follow(o, "statefulsets"+in, apps.StatefulSets(namespace), "", func(s *appsv1.StatefulSet, gone bool) { o.onWorkload(statefulSetState(s), gone) }),
		follow(o, "daemonsets"+in, apps.DaemonSets(namespace), "", func(d *appsv1.DaemonSet, gone bool) { o.onWorkload(daemonSetState(d), gone) }),
	}
}

func (o *Observer) awaitSync(ctx context.Context, watches []*watcher) error {
	for _, watch := range watches {
		for !watch.synced() {
			o.mu.Lock()
			gap, refused := o.blind[watch.name], watch.refused
			o.mu.Unlock()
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
