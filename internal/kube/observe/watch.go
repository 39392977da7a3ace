package observe

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/midflight-dev/midflight/results"
)

type watcher struct {
	name   string
	synced func() bool
	// refused means that trying again will not help.
	refused bool
	// isOptional marks a watch that the run does without if it is refused.
	isOptional bool
}

type source[List runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (List, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

type object[T any] interface {
	*T
	runtime.Object
	metav1.Object
}

// follow runs an informer, which resumes by itself, and records the time for which it could not.
// It calls handle with the observer's lock held.
func follow[T any, Object object[T], List runtime.Object](
	o *Observer, name string, api source[List], fields string, handle func(Object, bool),
) *watcher {
	return runInformer(o, &watcher{name: name}, api, fields, handle)
}

// followIfAble is follow for what a tenant may have no right to see, and for a kind that an upgrade may remove.
func followIfAble[T any, Object object[T], List runtime.Object](
	o *Observer, api source[List], handle func(Object, bool),
) *watcher {
	return runInformer(o, &watcher{name: "leases, nodes and custom resources", isOptional: true}, api, "", handle)
}

func runInformer[T any, Object object[T], List runtime.Object](
	o *Observer, w *watcher, api source[List], fields string, handle func(Object, bool),
) *watcher {
	deliver := func(item any, gone bool) {
		if missed, isMissed := item.(cache.DeletedFinalStateUnknown); isMissed {
			item = missed.Obj
		}
		o.mu.Lock()
		defer o.mu.Unlock()
		if !o.ignores(item.(Object)) {
			handle(item.(Object), gone)
		}
	}
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ObjectType:    Object(new(T)),
		ListerWatcher: listAndWatch(o, w, api, fields),
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc: func(item any) { deliver(item, false) },
			UpdateFunc: func(before, after any) {
				// After a gap, an object that was deleted and remade arrives as an update.
				if before.(Object).GetUID() != after.(Object).GetUID() {
					deliver(before, true)
				}
				deliver(after, false)
			},
			DeleteFunc: func(item any) { deliver(item, true) },
		},
	})
	w.synced = informer.HasSynced
	o.spawn(informer.RunWithContext)
	return w
}

func listAndWatch[List runtime.Object](o *Observer, w *watcher, api source[List], fields string) cache.ListerWatcher {
	return cache.ToListWatcherWithWatchListSemantics(&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			options.FieldSelector = fields
			list, err := api.List(ctx, options)
			if err != nil && ctx.Err() == nil {
				o.lose(w, err)
			}
			return list, err
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			options.FieldSelector = fields
			stream, err := api.Watch(ctx, options)
			if err == nil {
				o.regain(w)
			} else if ctx.Err() == nil && !apierrors.IsInvalid(err) { // an older server finds a streaming list invalid
				o.lose(w, err)
			}
			return stream, err
		},
	}, o.client)
}

func (o *Observer) lose(w *watcher, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	w.refused = apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) || apierrors.IsNotFound(err) && w.isOptional
	if _, already := o.blind[w.name]; !already && !w.isOptional {
		o.blind[w.name] = results.Gap{Watch: w.name, Since: o.recorder.Now(), Error: err.Error()}
	}
}

func (o *Observer) regain(w *watcher) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if gap, was := o.blind[w.name]; was {
		delete(o.blind, w.name)
		// What was missed arrives now, so stillness and progress count afresh.
		o.changed = o.recorder.Event(results.Event{Gap: &gap}).At
		o.progressed = o.changed
	}
}
