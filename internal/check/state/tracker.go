// Package state follows stored objects from one release to the next, and reports by object and field what befell them.
package state

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/midflight-dev/midflight/internal/kube/apply"
	"github.com/midflight-dev/midflight/results"
)

// Tracker follows objects until it is closed. Its methods are for one goroutine.
type Tracker struct {
	client dynamic.Interface
	now    func() time.Duration
	within time.Duration
	// watching lasts until Close.
	watching context.Context
	stop     context.CancelFunc
	running  sync.WaitGroup
	watched  map[place]bool
	stores   []store

	mu       sync.Mutex // It guards the list, and each subject's history.
	subjects []followed
}

type place struct {
	schema.GroupVersionResource
	namespace string
}

type followed struct {
	*subject
	resource apply.Resource
}

// New returns a tracker. At each checkpoint it waits up to within for controllers to do their part.
func New(config *rest.Config, now func() time.Duration, within time.Duration) (*Tracker, error) {
	config = rest.CopyConfig(config)
	config.QPS, config.WarningHandler = -1, rest.NoWarnings{}
	client, err := dynamic.NewForConfig(config)
	t := &Tracker{client: client, now: now, within: within, watched: map[place]bool{}}
	t.watching, t.stop = context.WithCancel(context.Background())
	return t, err
}

// Close ends the watches.
func (t *Tracker) Close() {
	t.stop()
	t.running.Wait()
}

// Seed is one object to apply and follow.
type Seed struct {
	Manifest *unstructured.Unstructured
	// Template is its name before the moment was filled in, which it shares with its siblings.
	Template  string
	Moment    string
	Condition string
}

// Seed applies an object. It watches first, so that it sees the object
// as it was before any controller did.
func (t *Tracker) Seed(ctx context.Context, objects *apply.Objects, seed Seed) error {
	resource, err := objects.Resource(ctx, seed.Manifest)
	if err != nil {
		return err
	}
	s := &subject{
		kind: seed.Manifest.GetKind(), name: seed.Manifest.GetName(), manifest: seed.Manifest,
		template: seed.Template, moment: seed.Moment, condition: seed.Condition,
	}
	added, err := t.add(ctx, resource, s)
	if err != nil {
		return err
	}
	if !added {
		return fmt.Errorf("%s/%s is followed already, so it cannot be seeded again; put ${{ id }} in its name", s.kind,
			s.name)
	}
	if err := objects.Apply(ctx, []*unstructured.Unstructured{seed.Manifest}); err != nil {
		s.ended = true
		return err
	}
	for _, other := range t.subjects {
		isAlike := other.kind == s.kind && other.template == s.template && other.resource.Namespace == resource.Namespace
		if seed.Moment == "new" && other.subject != s && isAlike {
			other.sibling = s
		}
	}
	return nil
}

// Follow takes on every object of a resource, but those with any of some labels.
func (t *Tracker) Follow(ctx context.Context, resource apply.Resource, condition string, exceptLabels ...string) error {
	list, err := resource.List(ctx, metav1.ListOptions{LabelSelector: "!" + strings.Join(exceptLabels, ",!")})
	if err != nil {
		return err
	}
	if len(list.Items) == 0 {
		return fmt.Errorf("there are no %s to follow in namespace %q", resource.Resource, resource.Namespace)
	}
	for _, object := range list.Items {
		s := &subject{kind: object.GetKind(), name: object.GetName(), condition: condition}
		s.history.see(t.now(), &object)
		if _, err := t.add(ctx, resource, s); err != nil {
			return err
		}
	}
	return nil
}

func (t *Tracker) add(ctx context.Context, resource apply.Resource, s *subject) (added bool, err error) {
	at := place{resource.GroupVersionResource, resource.Namespace}
	if t.find(at, s.name) != nil {
		return false, nil
	}
	t.mu.Lock()
	t.subjects = append(t.subjects, followed{s, resource})
	t.mu.Unlock()
	if t.watched[at] {
		return true, nil
	}
	t.watched[at] = true
	return true, t.watch(ctx, at, resource)
}

func (t *Tracker) find(at place, name string) *subject {
	i := slices.IndexFunc(t.subjects, func(f followed) bool {
		return f.name == name && at == place{f.resource.GroupVersionResource, f.resource.Namespace}
	})
	if i < 0 {
		return nil
	}
	return t.subjects[i].subject
}

func (t *Tracker) watch(ctx context.Context, at place, resource apply.Resource) error {
	see := func(item any) {
		t.mu.Lock()
		defer t.mu.Unlock()
		object := item.(*unstructured.Unstructured)
		if s := t.find(at, object.GetName()); s != nil {
			s.history.see(t.now(), object)
		}
	}
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ObjectType: &unstructured.Unstructured{},
		ListerWatcher: &cache.ListWatch{
			ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
				return resource.List(ctx, options)
			},
			WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
				return resource.Watch(ctx, options)
			},
		},
		Handler: cache.ResourceEventHandlerFuncs{AddFunc: see, UpdateFunc: func(_, item any) { see(item) }},
	})
	t.running.Go(func() { informer.RunWithContext(t.watching) })
	if !cache.WaitForCacheSync(ctx.Done(), informer.HasSynced) {
		return fmt.Errorf("watching %s: %w", at.Resource, context.Cause(ctx))
	}
	return nil
}

// Inspect looks at everything that is followed. At the first checkpoint, an object that is not as it should be is an
// error.
func (t *Tracker) Inspect(ctx context.Context, c Checkpoint) ([]results.Finding, error) {
	findings, err := t.inspectStores(ctx, c)
	if err != nil {
		return findings, err
	}
	deadline := time.Now().Add(t.within)
	var subjects []*subject
	// The newest come first, since they show what their older siblings should have.
	for _, f := range slices.Backward(t.subjects) {
		subjects = append(subjects, f.subject)
		if f.ended {
			continue
		}
		now, err := t.sight(ctx, f, c, deadline)
		switch {
		case err == nil && c.First && now.object == nil:
			err = errors.New("it is gone")
		case err == nil && c.First && now.unmet != "":
			err = errors.New(now.unmet)
		}
		if err != nil {
			return findings, fmt.Errorf("%s/%s: %w", f.kind, f.name, err)
		}
		t.mu.Lock()
		findings = slices.Concat(f.judge(c, now), findings)
		t.mu.Unlock()
	}
	return append(findings, explicitKept(subjects, findings)...), nil
}

// Has reports whether any object that is followed began with a gated field.
func (t *Tracker) Has(gate Gate) bool {
	isGated := func(path string) bool { return under(path, gate.Field) }
	return slices.ContainsFunc(t.subjects, func(f followed) bool {
		return f.kind == gate.Kind && slices.ContainsFunc(f.original.paths(), isGated)
	})
}
