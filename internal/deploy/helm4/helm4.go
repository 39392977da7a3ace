// Package helm4 installs, upgrades and rolls back a release with the SDK of Helm 4.
package helm4

import (
	"cmp"
	"context"
	"io"
	"log/slog"
	"strings"
	"sync"

	"helm.sh/helm/v4/pkg/action"
	"helm.sh/helm/v4/pkg/kube"
	"helm.sh/helm/v4/pkg/storage"
	"helm.sh/helm/v4/pkg/storage/driver"

	"github.com/midflight-dev/midflight/internal/deploy"
	"github.com/midflight-dev/midflight/internal/deploy/helmsdk"
)

// nameFieldManager sets a global that running actions read.
var nameFieldManager = sync.OnceFunc(func() { kube.ManagedFieldsManager = helmsdk.FieldManager })

// SDK is a helmsdk.SDK.
type SDK struct{ helmsdk.Release }

// perform runs an action, and then ends any wait that was abandoned.
func (s SDK) perform(act func(*action.Configuration) error) error {
	nameFieldManager()
	waits, endWaits := context.WithCancel(context.Background())
	defer endWaits()
	log := slog.NewTextHandler(logWriter{s.Supervisor}, &slog.HandlerOptions{Level: slog.LevelDebug})
	client := kube.New(s.Cluster)
	client.Namespace = s.Namespace
	client.SetLogger(log)
	history := &supervisedStorage{Driver: driver.NewSecrets(s.Secrets), supervisor: s.Supervisor}
	config := action.NewConfiguration(action.ConfigurationSetLogger(log))
	config.RESTClientGetter, config.Releases = s.Cluster, storage.Init(history)
	config.KubeClient = supervisedClient{client, s.Supervisor, history, waits}
	config.HookOutputFunc = func(_, _, _ string) io.Writer { return io.Discard }
	return act(config)
}

type logWriter struct{ helmsdk.Supervisor }

func (w logWriter) Write(line []byte) (int, error) {
	w.Logf("%s", strings.TrimSpace(string(line)))
	return len(line), nil
}

func waitStrategy(options helmsdk.Options) kube.WaitStrategy {
	if options.Wait {
		return kube.StatusWatcherStrategy
	}
	return kube.HookOnlyStrategy
}

// Install implements helmsdk.SDK.
func (s SDK) Install(to deploy.Version, options helmsdk.Options) error {
	loaded, err := to.Chart.Load4()
	if err != nil {
		return err
	}
	return s.perform(func(config *action.Configuration) error {
		install := action.NewInstall(config)
		install.ReleaseName, install.Namespace, install.PostRenderer = s.Name, s.Namespace, s.PostRendererOf(to)
		install.WaitStrategy, install.Timeout = waitStrategy(options), options.Timeout
		install.RollbackOnFailure, install.SkipCRDs = options.Atomic, options.SkipCRDs
		install.TakeOwnership, install.DisableHooks = options.TakeOwnership, options.NoHooks
		install.ServerSideApply, install.ForceConflicts = options.ServerSide != "false", options.ForceConflicts
		_, err := install.Run(loaded, to.Values)
		return err
	})
}

// Upgrade implements helmsdk.SDK.
func (s SDK) Upgrade(to deploy.Version, options helmsdk.Options) error {
	loaded, err := to.Chart.Load4()
	if err != nil {
		return err
	}
	return s.perform(func(config *action.Configuration) error {
		upgrade := action.NewUpgrade(config)
		upgrade.Namespace, upgrade.PostRenderer = s.Namespace, s.PostRendererOf(to)
		upgrade.WaitStrategy, upgrade.Timeout = waitStrategy(options), options.Timeout
		upgrade.RollbackOnFailure = options.Atomic
		upgrade.TakeOwnership, upgrade.DisableHooks = options.TakeOwnership, options.NoHooks
		upgrade.ServerSideApply, upgrade.ForceConflicts = cmp.Or(options.ServerSide, "auto"), options.ForceConflicts
		upgrade.ResetValues = options.Reuse == "reset"
		upgrade.ReuseValues = options.Reuse == "reuse"
		upgrade.ResetThenReuseValues = options.Reuse == "reset-then-reuse"
		_, err := upgrade.Run(s.Name, loaded, to.Values)
		return err
	})
}

// Rollback implements helmsdk.SDK.
func (s SDK) Rollback(revision int, options helmsdk.Options) error {
	return s.perform(func(config *action.Configuration) error {
		rollback := action.NewRollback(config)
		rollback.Version, rollback.DisableHooks = revision, options.NoHooks
		rollback.WaitStrategy, rollback.Timeout = waitStrategy(options), options.Timeout
		rollback.ServerSideApply, rollback.ForceConflicts = cmp.Or(options.ServerSide, "auto"), options.ForceConflicts
		return rollback.Run(s.Name)
	})
}
