package helm3

import (
	"errors"
	"io"
	"time"

	"github.com/hashicorp/go-multierror"
	"helm.sh/helm/v3/pkg/kube"
	"helm.sh/helm/v3/pkg/release"
	"helm.sh/helm/v3/pkg/storage/driver"
	"k8s.io/cli-runtime/pkg/resource"

	"github.com/midflight-dev/midflight/internal/deploy"
	"github.com/midflight-dev/midflight/internal/deploy/helmsdk"
)

// supervisedStorage finds the revision in progress, which Helm's rollback does not return.
type supervisedStorage struct {
	driver.Driver
	supervisor helmsdk.Supervisor
	// patchHook is applied here, since Helm 3 shows no hook to a post-renderer.
	patchHook func([]byte) ([]byte, error)
}

func (s *supervisedStorage) Create(key string, revision *release.Release) error {
	if err := s.supervisor.Begin(func() []deploy.Hook { return hooksOf(revision) }); err != nil {
		return err
	}
	if s.patchHook != nil {
		for _, hook := range revision.Hooks {
			patched, err := s.patchHook([]byte(hook.Manifest))
			if err != nil {
				return s.supervisor.Hinder(err)
			}
			hook.Manifest = string(patched)
		}
		s.patchHook = nil // A further revision is the rollback of --atomic.
	}
	return s.Driver.Create(key, revision)
}

func (s *supervisedStorage) Update(key string, revision *release.Release) error {
	s.supervisor.NoteHooks()
	return s.Driver.Update(key, revision)
}

func hooksOf(revision *release.Release) (hooks []deploy.Hook) {
	for _, hook := range revision.Hooks {
		run := hook.LastRun
		noted := deploy.Hook{
			Name: hook.Name, Kind: hook.Kind, Outcome: run.Phase.String(),
			Started: run.StartedAt.Time, Ended: run.CompletedAt.Time,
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
}

func (c supervisedClient) Build(manifest io.Reader, validate bool) (kube.ResourceList, error) {
	return c.supervisor.Build(manifest, validate, func(manifest io.Reader) ([]*resource.Info, error) {
		return c.Client.Build(manifest, validate)
	})
}

func (c supervisedClient) IsReachable() error { return c.supervisor.Hinder(c.Client.IsReachable()) }

func (c supervisedClient) Create(resources kube.ResourceList) (*kube.Result, error) {
	result, err := c.Client.Create(resources)
	return result, withoutBullets(err)
}

// withoutBullets rejoins Helm's list of errors, whose own text is a numbered list even if there is one.
func withoutBullets(err error) error {
	if list, isList := errors.AsType[*multierror.Error](err); isList {
		return errors.Join(list.Errors...)
	}
	return err
}

func (c supervisedClient) Wait(resources kube.ResourceList, timeout time.Duration) error {
	return c.supervisor.Await(helmsdk.ReleaseReady, timeout,
		func() error { return withoutBullets(c.Client.Wait(resources, timeout)) })
}

func (c supervisedClient) WatchUntilReady(resources kube.ResourceList, timeout time.Duration) error {
	return c.supervisor.Await(helmsdk.HookName(resources)+" to finish", timeout,
		func() error { return withoutBullets(c.Client.WatchUntilReady(resources, timeout)) })
}

func (c supervisedClient) WaitForDelete(resources kube.ResourceList, timeout time.Duration) error {
	return c.supervisor.Await(helmsdk.HookName(resources)+" to be deleted", timeout,
		func() error { return withoutBullets(c.Client.WaitForDelete(resources, timeout)) })
}
