package helm

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/cli-runtime/pkg/resource"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/midflight-dev/midflight/internal/deploy"
	"github.com/midflight-dev/midflight/internal/deploy/helmsdk"
	"github.com/midflight-dev/midflight/internal/kube/apply"
)

const (
	// cancelGrace is how long a cancelled action may take to mark its revision as failed.
	cancelGrace    = time.Second
	storageTimeout = 30 * time.Second
)

// operation is one Helm action, and its helmsdk.Supervisor.
type operation struct {
	ctx     context.Context
	release helmsdk.Release
	api     *apply.Objects
	ledger  *apply.Ledger
	started time.Time

	provideKinds KindProvider

	// Only Helm's goroutine touches these until it has finished.
	revisionHooks func() []deploy.Hook
	timedOut      string // This says what Helm was waiting for.

	mu      sync.Mutex
	log     func(string) // This is nil once the call has returned.
	hooks   []deploy.Hook
	outages []string // These are the texts of the cluster's own failures.
	// hindrance is a failure that is never the chart's: a clash, no cluster, or no stand-in.
	hindrance error
}

func (c *Client) newOperation(ctx context.Context) (*operation, error) {
	op := &operation{
		ctx: ctx, api: c.api, ledger: c.ledger, started: time.Now(), log: c.log, provideKinds: c.ProvideKinds,
	}
	config := apply.Tuned(c.ledger.Guard(c.config, true), func(warning string) { op.Logf("%s", warning) })
	config.Wrap(op.watchOutages)
	cluster, err := apply.Connect(ctx, config, c.namespace)
	if err != nil {
		return nil, err
	}

	// Storage outlives ctx, or a cancelled upgrade would stay pending and block the next.
	config = rest.CopyConfig(config)
	config.Timeout = storageTimeout
	clients, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	op.release = helmsdk.Release{
		Name: c.name, Namespace: c.namespace, Cluster: cluster, Secrets: clients.CoreV1().Secrets(c.namespace),
		Supervisor: op,
	}
	return op, nil
}

func (op *operation) run(act func() error) error {
	defer func() {
		op.mu.Lock()
		defer op.mu.Unlock()
		op.log = nil
	}()
	if err := op.ctx.Err(); err != nil {
		return err
	}
	done := make(chan error, 1)
	go func() {
		err := act()
		op.NoteHooks()
		done <- err
	}()
	select {
	case err := <-done:
		if op.ctx.Err() == nil {
			return err
		}
	case <-op.ctx.Done():
		select {
		case <-done:
		case <-time.After(cancelGrace):
		}
	}
	return op.ctx.Err()
}

func (op *operation) Logf(format string, args ...any) {
	op.mu.Lock()
	defer op.mu.Unlock()
	if op.log != nil {
		op.log(fmt.Sprintf(format, args...))
	}
}

func (op *operation) Begin(hooks func() []deploy.Hook) error {
	op.revisionHooks = hooks
	return op.ctx.Err()
}

// NoteHooks copies the state of the hooks, of which Helm keeps only each one's last run.
func (op *operation) NoteHooks() {
	if op.revisionHooks == nil {
		return
	}
	op.mu.Lock()
	defer op.mu.Unlock()
	for _, hook := range op.revisionHooks() {
		if hook.Started.Before(op.started) {
			continue // The hook has not run, or a rollback inherited the run.
		}
		op.hooks = append(slices.DeleteFunc(op.hooks, func(h deploy.Hook) bool {
			return h.Name == hook.Name && h.Kind == hook.Kind && h.Started.Equal(hook.Started)
		}), hook)
	}
}

func (op *operation) hooksRun() []deploy.Hook {
	op.mu.Lock()
	defer op.mu.Unlock()
	return slices.SortedStableFunc(slices.Values(op.hooks),
		func(a, b deploy.Hook) int { return a.Started.Compare(b.Started) })
}

// Build is the last call before Helm overwrites a hook's previous run. Helm validates just what it is about to
// write, so those objects are claimed here: its own refusal of a stranger's object would pass for the chart's fault.
func (op *operation) Build(
	manifest io.Reader, validate bool, build func(io.Reader) ([]*resource.Info, error),
) ([]*resource.Info, error) {
	op.NoteHooks()
	text, err := io.ReadAll(manifest)
	if err != nil {
		return nil, err
	}
	if err := op.prepareKinds(text); err != nil {
		return nil, op.Hinder(err)
	}
	resources, err := build(bytes.NewReader(text))
	if err != nil || !validate {
		return resources, err
	}
	for _, object := range resources {
		if err := op.clash(object); err != nil {
			return nil, op.Hinder(err)
		}
	}
	return resources, nil
}

func (op *operation) IsForeign(object *resource.Info) bool { return op.clash(object) != nil }

func (op *operation) clash(object *resource.Info) error {
	if op.ledger == nil || object.Name == "" {
		return nil
	}
	namespace := ""
	if object.Namespaced() {
		namespace = object.Namespace
	}
	// Any other failure meets Helm's own request too.
	if err := op.ledger.Check(op.ctx, object.Mapping.Resource, namespace, object.Name); errors.Is(err, apply.ErrClash) {
		return err
	}
	return nil
}

func (op *operation) prepareKinds(manifest []byte) error {
	if op.provideKinds == nil {
		return nil
	}
	objects, _ := apply.ParseManifests("the manifest", manifest) // Helm reports a manifest that is broken.
	added, err := op.provideKinds(op.ctx, objects)
	if added {
		meta.MaybeResetRESTMapper(op.release.Cluster.Mapper)
	}
	return err
}

func (op *operation) Hinder(err error) error {
	op.mu.Lock()
	defer op.mu.Unlock()
	op.hindrance = cmp.Or(op.hindrance, err)
	return err
}

func (op *operation) firstHindrance() error {
	op.mu.Lock()
	defer op.mu.Unlock()
	return op.hindrance
}

// Await abandons the wait when the context ends. The wait's goroutine can no longer reach the cluster, and ends by its
// own timeout at the latest.
func (op *operation) Await(what string, timeout time.Duration, wait func() error) error {
	if err := op.ctx.Err(); err != nil {
		return err
	}
	deadline := time.Now().Add(timeout)
	done := make(chan error, 1)
	go func() { done <- wait() }()
	select {
	case <-op.ctx.Done():
		return op.ctx.Err()
	case err := <-done:
		if err != nil && !time.Now().Before(deadline) {
			op.timedOut = cmp.Or(op.timedOut, fmt.Sprintf("after %s waiting for %s", timeout, what))
		}
		return err
	}
}
