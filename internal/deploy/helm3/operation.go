package helm3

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

	"github.com/hashicorp/go-multierror"
	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/kube"
	helmrelease "helm.sh/helm/v3/pkg/release"
	"helm.sh/helm/v3/pkg/storage"
	"helm.sh/helm/v3/pkg/storage/driver"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/midflight-dev/midflight/internal/deploy"
	"github.com/midflight-dev/midflight/internal/kube/apply"
)

const (
	// cancelGrace is how long a cancelled action may take to mark its revision as failed.
	cancelGrace    = time.Second
	storageTimeout = 30 * time.Second
)

// operation is one Helm action. It stands between Helm and its Kubernetes client, because Helm
// carries on after a cancellation and flattens the errors that say who is at fault.
type operation struct {
	*kube.Client
	ctx     context.Context
	helm    *action.Configuration
	api     *apply.Objects
	ledger  *apply.Ledger
	started time.Time

	mapper       meta.RESTMapper
	provideKinds KindProvider

	// Only Helm's goroutine touches these until it has finished.
	revision *helmrelease.Release
	timedOut string // This says what Helm was waiting for.

	mu      sync.Mutex
	log     func(string) // This is nil once the call has returned.
	hooks   []deploy.Hook
	outages []string // These are the texts of the cluster's own failures.
	// hindrance is a failure that is never the chart's: a clash, no cluster, or no stand-in.
	hindrance error
}

func (c *Client) newOperation(ctx context.Context) (*operation, error) {
	op := &operation{ctx: ctx, api: c.api, ledger: c.ledger, started: time.Now(), log: c.log}
	config := apply.Tuned(c.ledger.Guard(c.config, true), func(warning string) { op.logf("%s", warning) })
	config.Wrap(op.watchOutages)
	getter, err := apply.Connect(ctx, config, c.namespace)
	if err != nil {
		return nil, err
	}
	op.mapper, op.provideKinds = getter.Mapper, c.ProvideKinds
	op.Client = kube.New(getter)
	op.Namespace, op.Log = c.namespace, op.logf

	// Storage outlives ctx, or a cancelled upgrade would stay pending and block the next.
	config = rest.CopyConfig(config)
	config.Timeout = storageTimeout
	clients, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	secrets := driver.NewSecrets(clients.CoreV1().Secrets(c.namespace))
	op.helm = &action.Configuration{
		RESTClientGetter: getter,
		KubeClient:       op,
		Releases:         storage.Init(watchedStorage{secrets, op}),
		Log:              op.logf,
		HookOutputFunc:   func(_, _, _ string) io.Writer { return io.Discard },
	}
	return op, nil
}

func (op *operation) run(act func(*action.Configuration) error) error {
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
		err := act(op.helm)
		op.noteHooks()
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

func (op *operation) logf(format string, args ...any) {
	op.mu.Lock()
	defer op.mu.Unlock()
	if op.log != nil {
		op.log(fmt.Sprintf(format, args...))
	}
}

// noteHooks copies the state of the hooks, of which Helm keeps only each one's last run.
func (op *operation) noteHooks() {
	if op.revision == nil {
		return
	}
	op.mu.Lock()
	defer op.mu.Unlock()
	for _, hook := range op.revision.Hooks {
		run := hook.LastRun
		if run.StartedAt.Time.Before(op.started) {
			continue // The hook has not run, or a rollback inherited the run.
		}
		noted := deploy.Hook{
			Name:    hook.Name,
			Kind:    hook.Kind,
			Outcome: run.Phase.String(),
			Started: run.StartedAt.Time,
			Ended:   run.CompletedAt.Time,
		}
		for _, event := range hook.Events {
			noted.Events = append(noted.Events, event.String())
		}
		op.hooks = append(slices.DeleteFunc(op.hooks, func(h deploy.Hook) bool {
			return h.Name == noted.Name && h.Kind == noted.Kind && h.Started.Equal(noted.Started)
		}), noted)
	}
}

func (op *operation) hooksRun() []deploy.Hook {
	op.mu.Lock()
	defer op.mu.Unlock()
	return slices.SortedStableFunc(slices.Values(op.hooks),
		func(a, b deploy.Hook) int { return a.Started.Compare(b.Started) })
}

// watchedStorage finds the revision in progress, which Helm's rollback does not return.
type watchedStorage struct {
	driver.Driver
	op *operation
}

func (s watchedStorage) Create(key string, revision *helmrelease.Release) error {
	if err := s.op.ctx.Err(); err != nil {
		return err
	}
	s.op.revision = revision
	return s.Driver.Create(key, revision)
}

func (s watchedStorage) Update(key string, revision *helmrelease.Release) error {
	s.op.noteHooks()
	return s.Driver.Update(key, revision)
}

// Build is the last call before Helm overwrites a hook's previous run. Helm validates just what it is about to
// write, so those objects are claimed here: its own refusal of a stranger's object would pass for the chart's fault.
func (op *operation) Build(manifest io.Reader, validate bool) (kube.ResourceList, error) {
	op.noteHooks()
	text, err := io.ReadAll(manifest)
	if err != nil {
		return nil, err
	}
	if err := op.prepareKinds(text); err != nil {
		op.noteHindrance(err)
		return nil, err
	}
	resources, err := op.Client.Build(bytes.NewReader(text), validate)
	if err != nil || !validate || op.ledger == nil {
		return resources, err
	}
	for _, info := range resources {
		if info.Name == "" {
			continue
		}
		namespace := ""
		if info.Namespaced() {
			namespace = info.Namespace
		}
		// Any other failure meets Helm's own request too.
		err := op.ledger.Check(op.ctx, info.Mapping.Resource, namespace, info.Name)
		if errors.Is(err, apply.ErrClash) {
			op.noteHindrance(err)
			return nil, err
		}
	}
	return resources, nil
}

func (op *operation) prepareKinds(manifest []byte) error {
	if op.provideKinds == nil {
		return nil
	}
	objects, _ := apply.ParseManifests("the manifest", manifest) // Helm reports a manifest that is broken.
	added, err := op.provideKinds(op.ctx, objects)
	if added {
		meta.MaybeResetRESTMapper(op.mapper)
	}
	return err
}

func (op *operation) noteHindrance(err error) {
	op.mu.Lock()
	defer op.mu.Unlock()
	op.hindrance = cmp.Or(op.hindrance, err)
}

func (op *operation) firstHindrance() error {
	op.mu.Lock()
	defer op.mu.Unlock()
	return op.hindrance
}

func (op *operation) IsReachable() error {
	err := op.Client.IsReachable()
	op.noteHindrance(err)
	return err
}

func (op *operation) Create(resources kube.ResourceList) (*kube.Result, error) {
	result, err := op.Client.Create(resources)
	return result, withoutBullets(err)
}

// withoutBullets rejoins Helm's list of errors, whose own text is a numbered list even if there is one.
func withoutBullets(err error) error {
	if list, isList := errors.AsType[*multierror.Error](err); isList {
		return errors.Join(list.Errors...)
	}
	return err
}

func (op *operation) Wait(resources kube.ResourceList, timeout time.Duration) error {
	return op.await("the release to be ready", op.Client.Wait, resources, timeout)
}

func (op *operation) WatchUntilReady(resources kube.ResourceList, timeout time.Duration) error {
	return op.await(hookName(resources)+" to finish", op.Client.WatchUntilReady, resources, timeout)
}

func (op *operation) WaitForDelete(resources kube.ResourceList, timeout time.Duration) error {
	return op.await(hookName(resources)+" to be deleted", op.Client.WaitForDelete, resources, timeout)
}

func hookName(resources kube.ResourceList) string {
	if len(resources) == 0 {
		return "a hook"
	}
	return "hook " + resources[0].Mapping.GroupVersionKind.Kind + "/" + resources[0].Name
}

// await abandons one of Helm's waits when the context ends. The wait's goroutine can no longer
// reach the cluster, and ends by its own timeout at the latest.
func (op *operation) await(
	what string, waitFor func(kube.ResourceList, time.Duration) error, resources kube.ResourceList, timeout time.Duration,
) error {
	if err := op.ctx.Err(); err != nil {
		return err
	}
	deadline := time.Now().Add(timeout)
	done := make(chan error, 1)
	go func() { done <- withoutBullets(waitFor(resources, timeout)) }()
	select {
	case <-op.ctx.Done():
		return op.ctx.Err()
	case err := <-done:
		if err != nil && !time.Now().Before(deadline) {
			op.timedOut = fmt.Sprintf("after %s waiting for %s", timeout, what)
		}
		return err
	}
}
