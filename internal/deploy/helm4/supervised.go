package helm4

import (
	"context"
	"io"
	"slices"
	"time"

	"helm.sh/helm/v4/pkg/kube"
	anyrelease "helm.sh/helm/v4/pkg/release"
	release "helm.sh/helm/v4/pkg/release/v1"
	"helm.sh/helm/v4/pkg/storage/driver"
	"k8s.io/cli-runtime/pkg/resource"

	"github.com/midflight-dev/midflight/internal/deploy"
	"github.com/midflight-dev/midflight/internal/deploy/helmsdk"
)

// supervisedStorage finds the revision in progress, which Helm's rollback does not return.
type supervisedStorage struct {
	driver.Driver
	supervisor  helmsdk.Supervisor
	hasRevision bool
}

func (s *supervisedStorage) Create(key string, revision anyrelease.Releaser) error {
	// Helm's actions make no other type of release.
	if err := s.supervisor.Begin(func() []deploy.Hook { return hooksOf(revision.(*release.Release)) }); err != nil {
		return err
	}
	s.hasRevision = true
	return s.Driver.Create(key, revision)
}

func (s *supervisedStorage) Update(key string, revision anyrelease.Releaser) error {
	s.supervisor.NoteHooks()
	return s.Driver.Update(key, revision)
}

func hooksOf(revision *release.Release) (hooks []deploy.Hook) {
	for _, hook := range revision.Hooks {
		run := hook.LastRun
		noted := deploy.Hook{
			Name: hook.Name, Kind: hook.Kind, Outcome: run.Phase.String(), Started: run.StartedAt, Ended: run.CompletedAt,
		}
		for _, event := range hook.Events {
			noted.Events = append(noted.Events, event.String())
		}
		hooks = append(hooks, noted)
	}
	return hooks
}

type supervisedClient struct {
	*kube.Client
	supervisor helmsdk.Supervisor
	history    *supervisedStorage
	waits      context.Context
}

func (c supervisedClient) Build(manifest io.Reader, validate bool) (kube.ResourceList, error) {
	return c.supervisor.Build(manifest, validate, func(manifest io.Reader) ([]*resource.Info, error) {
		return c.Client.Build(manifest, validate)
	})
}

func (c supervisedClient) IsReachable() error { return c.supervisor.Hinder(c.Client.IsReachable()) }

// Create leaves out of crds/ what others have made. Helm 3 skips such a CRD, and Helm 4 would apply over it.
func (c supervisedClient) Create(
	resources kube.ResourceList, options ...kube.ClientCreateOption,
) (*kube.Result, error) {
	// Only crds/ comes before the revision.
	if !c.history.hasRevision {
		resources = slices.DeleteFunc(slices.Clone(resources), c.supervisor.IsForeign)
		if len(resources) == 0 {
			return &kube.Result{}, nil
		}
	}
	return c.Client.Create(resources, options...)
}

// statusWorkers is the number that Helm's own command uses. With the SDK's default, a wait lags behind a large release.
const statusWorkers = 8

func (c supervisedClient) GetWaiterWithOptions(
	strategy kube.WaitStrategy, options ...kube.WaitOption,
) (kube.Waiter, error) {
	ours := []kube.WaitOption{kube.WithWaitContext(c.waits), kube.WithStatusComputeWorkers(statusWorkers)}
	waiter, err := c.Client.GetWaiterWithOptions(strategy, append(ours, options...)...)
	return supervisedWaiter{waiter, c.supervisor}, err
}

type supervisedWaiter struct {
	kube.Waiter
	supervisor helmsdk.Supervisor
}

func (w supervisedWaiter) Wait(resources kube.ResourceList, timeout time.Duration) error {
	return w.supervisor.Await(helmsdk.ReleaseReady, timeout, func() error { return w.Waiter.Wait(resources, timeout) })
}

func (w supervisedWaiter) WatchUntilReady(resources kube.ResourceList, timeout time.Duration) error {
	return w.supervisor.Await(helmsdk.HookName(resources)+" to finish", timeout,
		func() error { return w.Waiter.WatchUntilReady(resources, timeout) })
}

func (w supervisedWaiter) WaitForDelete(resources kube.ResourceList, timeout time.Duration) error {
	return w.supervisor.Await(helmsdk.HookName(resources)+" to be deleted", timeout,
		func() error { return w.Waiter.WaitForDelete(resources, timeout) })
}
