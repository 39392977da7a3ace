// Package helm3 installs, upgrades and rolls back a release with the SDK of Helm 3.
package helm3

import (
	"io"
	"sync"

	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/kube"
	"helm.sh/helm/v3/pkg/storage"
	"helm.sh/helm/v3/pkg/storage/driver"

	"github.com/midflight-dev/midflight/internal/deploy"
	"github.com/midflight-dev/midflight/internal/deploy/helmsdk"
)

// nameFieldManager sets a global that running actions read.
var nameFieldManager = sync.OnceFunc(func() { kube.ManagedFieldsManager = helmsdk.FieldManager })

// SDK is a helmsdk.SDK.
type SDK struct{ helmsdk.Release }

// configure is given what patches the hooks, or nil.
func (s SDK) configure(patchHook func([]byte) ([]byte, error)) *action.Configuration {
	nameFieldManager()
	client := kube.New(s.Cluster)
	client.Namespace, client.Log = s.Namespace, s.Logf
	return &action.Configuration{
		RESTClientGetter: s.Cluster,
		KubeClient:       supervisedClient{client, s.Supervisor},
		Releases:         storage.Init(&supervisedStorage{driver.NewSecrets(s.Secrets), s.Supervisor, patchHook}),
		Log:              s.Logf,
		HookOutputFunc:   func(_, _, _ string) io.Writer { return io.Discard },
	}
}

// Install implements helmsdk.SDK.
func (s SDK) Install(to deploy.Version, options helmsdk.Options) error {
	loaded, err := to.Chart.Load()
	if err != nil {
		return err
	}
	install := action.NewInstall(s.configure(to.PostRender))
	install.ReleaseName, install.Namespace, install.PostRenderer = s.Name, s.Namespace, s.PostRendererOf(to)
	install.Wait, install.Timeout, install.Atomic = options.Wait, options.Timeout, options.Atomic
	install.TakeOwnership, install.DisableHooks = options.TakeOwnership, options.NoHooks
	install.SkipCRDs = options.SkipCRDs
	_, err = install.Run(loaded, to.Values)
	return err
}

// Upgrade implements helmsdk.SDK.
func (s SDK) Upgrade(to deploy.Version, options helmsdk.Options) error {
	loaded, err := to.Chart.Load()
	if err != nil {
		return err
	}
	upgrade := action.NewUpgrade(s.configure(to.PostRender))
	upgrade.Namespace, upgrade.PostRenderer = s.Namespace, s.PostRendererOf(to)
	upgrade.Wait, upgrade.Timeout, upgrade.Atomic = options.Wait, options.Timeout, options.Atomic
	upgrade.TakeOwnership, upgrade.DisableHooks = options.TakeOwnership, options.NoHooks
	upgrade.ResetValues = options.Reuse == "reset"
	upgrade.ReuseValues = options.Reuse == "reuse"
	upgrade.ResetThenReuseValues = options.Reuse == "reset-then-reuse"
	_, err = upgrade.Run(s.Name, loaded, to.Values)
	return err
}

// Rollback implements helmsdk.SDK.
func (s SDK) Rollback(revision int, options helmsdk.Options) error {
	rollback := action.NewRollback(s.configure(nil))
	rollback.Version, rollback.DisableHooks = revision, options.NoHooks
	rollback.Wait, rollback.Timeout = options.Wait, options.Timeout
	return rollback.Run(s.Name)
}
