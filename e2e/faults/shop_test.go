package faults

import (
	"context"
	"flag"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/midflight-dev/midflight/internal/deploy"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/e2e-framework/klient/k8s/resources"
	"sigs.k8s.io/e2e-framework/klient/wait"
	"sigs.k8s.io/e2e-framework/pkg/envconf"
	"sigs.k8s.io/e2e-framework/pkg/envfuncs"

	"github.com/midflight-dev/midflight/clusters"
	"github.com/midflight-dev/midflight/internal/chart"
	"github.com/midflight-dev/midflight/internal/deploy/helm"
	"github.com/midflight-dev/midflight/internal/faults"
	"github.com/midflight-dev/midflight/internal/faults/catalogue"
	"github.com/midflight-dev/midflight/internal/goimage"
	"github.com/midflight-dev/midflight/internal/helmvalues"
)

const (
	namespace = "default"
	image     = "midflight.test/shop:faults"
	// window is how many requests make a sample. All go to one of two pods once in 500 million times.
	window = 30
)

var hold = flag.Duration("hold", 0, "keep each lasting fault in force for at least this long")

// shop is the chart in testdata, installed and under load.
type shop struct {
	*clusters.Cluster
	objects    *resources.Resources
	helm       *helm.Client
	chart      *chart.Chart
	web, proxy *load
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

var patience = []wait.Option{
	wait.WithTimeout(90 * time.Second), wait.WithInterval(100 * time.Millisecond), wait.WithImmediate(),
}

// eventually fails with the check's last error.
func eventually(t *testing.T, check func() error) {
	t.Helper()
	var last error
	if wait.For(func(context.Context) (bool, error) {
		last = check()
		return last == nil, nil
	}, patience...) != nil {
		t.Fatal(last)
	}
}

func (s *shop) open(ctx context.Context, t *testing.T, config *envconf.Config) context.Context {
	archive := filepath.Join(t.TempDir(), "image.tar")
	must(t, goimage.Build(ctx, "../../scenarios/reference/app", image, nil, archive))
	provider := clusters.NewProvider(clusters.Config{Nodes: 3})
	t.Cleanup(func() { must(t, provider.Destroy(context.Background())) })
	ctx, err := envfuncs.CreateCluster(provider, envconf.RandomName("midflight", 16))(ctx, config)
	must(t, err)
	c := provider.Cluster()
	must(t, c.LoadImage(ctx, archive))

	s.Cluster, s.objects = c, config.Client().Resources(namespace)
	s.chart, err = new(chart.Resolver).Resolve(ctx, "./testdata/chart", nil)
	must(t, err)
	s.helm, err = helm.NewClient(c.RESTConfig(), "shop", namespace, nil)
	must(t, err)
	_, err = s.helm.Install(ctx, deploy.Version{Chart: s.chart, Values: helmvalues.Values{"image": image}},
		helm.Options{Wait: true})
	must(t, err)
	for service, into := range map[string]**load{"web": &s.web, "proxy": &s.proxy} {
		entry, err := c.Expose(ctx, namespace, service, "80")
		must(t, err)
		var stop func()
		*into, stop = startLoad(entry.Address)
		t.Cleanup(stop)
	}
	s.awaitCalm(t, time.Now())
	return ctx
}

// pods returns the web pods that are staying, sorted by name.
func (s *shop) pods(t *testing.T) (staying []corev1.Pod) {
	t.Helper()
	var list corev1.PodList
	must(t, s.objects.List(t.Context(), &list, resources.WithLabelSelector("app=web")))
	for _, pod := range list.Items {
		if pod.DeletionTimestamp == nil {
			staying = append(staying, pod)
		}
	}
	return staying
}

func (s *shop) pod(t *testing.T, name string) *corev1.Pod {
	t.Helper()
	pod := &corev1.Pod{}
	must(t, s.objects.Get(t.Context(), name, namespace, pod))
	return pod
}

// victim returns the web pod on a worker, counted from 1.
func (s *shop) victim(t *testing.T, worker int) faults.Victim {
	t.Helper()
	for _, pod := range s.pods(t) {
		if pod.Spec.NodeName == s.Nodes()[worker] {
			return faults.Victim{
				Namespace: namespace, Pod: pod.Name, UID: string(pod.UID), IP: pod.Status.PodIP, Node: pod.Spec.NodeName,
			}
		}
	}
	t.Fatalf("worker %d has no web pod", worker)
	return faults.Victim{}
}

// sample waits for a window of requests sent since from.
func sample(t *testing.T, l *load, from time.Time) (seen tally) {
	t.Helper()
	eventually(t, func() error {
		seen = l.since(from)
		if seen.total < window {
			return fmt.Errorf("only %d requests were sent", seen.total)
		}
		return nil
	})
	return seen
}

// awaitCalm waits for a window with no failure, in which each web pod has served.
func (s *shop) awaitCalm(t *testing.T, from time.Time) {
	t.Helper()
	eventually(t, func() error {
		for _, l := range []*load{s.web, s.proxy} {
			if last := l.since(from).lastFailure; !last.IsZero() {
				from = last.Add(time.Nanosecond)
			}
		}
		seen := s.web.since(from)
		for _, pod := range s.pods(t) {
			if seen.pods[pod.Name] == 0 || seen.total < window {
				return fmt.Errorf("not calm, or %s does not serve: %s", pod.Name, seen)
			}
		}
		return nil
	})
}

// under injects a fault, runs during, undoes the fault and waits for calm. during is told when Inject returned.
func (s *shop) under(t *testing.T, spec faults.Spec, during func(active *faults.Active, inForce time.Time)) {
	t.Helper()
	ctx := t.Context()
	must(t, faults.Check(ctx, s.Cluster, spec.Kind))
	called := time.Now()
	defer s.logChanges(t, called)()
	active, err := faults.Inject(ctx, s.Cluster, spec)
	must(t, err)
	inForce := time.Now()
	t.Cleanup(func() { must(t, active.Undo(context.Background())) }) // also the test of a second Undo
	t.Logf("began at %s, confirmed at %s: %s", span(called, active.Began), span(called, inForce), active.Evidence)
	if active.Began.Before(called) || active.Began.After(inForce) {
		t.Errorf("Began is %s, outside the call", active.Began)
	}
	during(active, inForce)
	if catalogue.Of(spec.Kind).Lasting {
		time.Sleep(time.Until(inForce.Add(*hold)))
	}

	lifted := time.Now()
	must(t, active.Undo(ctx))
	t.Logf("Undo was called at %s and returned at %s", span(called, lifted), span(called, time.Now()))
	s.awaitCalm(t, lifted)
	for name, l := range map[string]*load{"web": s.web, "proxy": s.proxy} {
		if seen := l.since(active.Began); len(seen.failures) > 0 {
			t.Logf("%s: %d sent, failed by %v, the last sent at %s",
				name, seen.total, seen.failures, span(called, seen.lastFailure))
		}
	}
}

func span(from, to time.Time) time.Duration { return to.Sub(from).Round(10 * time.Millisecond) }

// logChanges prints each change in what the API says of the nodes and the web pods.
func (s *shop) logChanges(t *testing.T, from time.Time) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan struct{})
	go func() {
		defer close(done)
		for last := s.state(ctx); ctx.Err() == nil; time.Sleep(200 * time.Millisecond) {
			if now := s.state(ctx); now != last && now != "" {
				t.Logf("at %s the API shows%s", span(from, time.Now()), now)
				last = now
			}
		}
	}()
	return func() { cancel(); <-done }
}

func (s *shop) state(ctx context.Context) string {
	nodes, nodesErr := s.Client().CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	pods, podsErr := s.Client().CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{LabelSelector: "app=web"})
	if nodesErr != nil || podsErr != nil {
		return ""
	}
	var text strings.Builder
	for _, node := range nodes.Items[1:] {
		for _, taint := range node.Spec.Taints {
			fmt.Fprintf(&text, " [%s %s]", node.Name, taint.Key)
		}
	}
	for _, pod := range pods.Items {
		fmt.Fprintf(&text, " [%s %s ready=%t restarts=%d leaving=%t]",
			pod.Name, pod.Status.PodIP, ready(&pod), restarts(&pod), pod.DeletionTimestamp != nil)
	}
	return text.String()
}

func ready(pod *corev1.Pod) bool {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodReady {
			return condition.Status == corev1.ConditionTrue
		}
	}
	return false
}

func restarts(pod *corev1.Pod) (count int32) {
	for _, container := range pod.Status.ContainerStatuses {
		count += container.RestartCount
	}
	return count
}
