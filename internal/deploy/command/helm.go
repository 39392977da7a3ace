package command

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/midflight-dev/midflight/internal/deploy"
	"github.com/midflight-dev/midflight/scenarios"
)

// History reads the revisions that Helm has stored.
type History interface {
	Status() (status string, revision int, err error)
	LastDeployed() (revision int, err error)
}

// Helm is a deploy.Deployer and RollBacker that runs the user's own Helm.
type Helm struct {
	Runner
	Settings scenarios.Helm
	Timeout  time.Duration
	History  History

	installed bool
}

var reuseFlags = map[string]string{
	"reset": "--reset-values", "reuse": "--reuse-values", "reset-then-reuse": "--reset-then-reuse-values",
}

// Apply implements deploy.Deployer.
func (h *Helm) Apply(ctx context.Context, to deploy.Version) (deploy.Applied, error) {
	s, isInstall := h.Settings, !h.installed
	h.installed = true
	verb, flags := "upgrade", []string{reuseFlags[s.Reuse]}
	if isInstall {
		verb, flags = "install", switches(map[string]bool{"--skip-crds": s.SkipCRDs})
	}
	flags = append(flags, switches(map[string]bool{
		"--atomic": s.Atomic && s.Major() == 3, "--rollback-on-failure": s.Atomic && s.Major() == 4,
		"--take-ownership": s.TakeOwnership, "--post-renderer=" + s.PostRenderer: s.PostRenderer != "",
	})...)
	for _, arg := range s.PostRendererArgs {
		flags = append(flags, "--post-renderer-args="+arg)
	}
	return deploy.Applied{}, withInputs(to, func(files inputs) error {
		return h.helm(ctx, verb, slices.Concat([]string{files.chart, "--values", files.values}, flags)...)
	})
}

// helm adds the flags that an install, an upgrade and a rollback share.
func (h *Helm) helm(ctx context.Context, verb string, args ...string) error {
	s := h.Settings
	shared := switches(map[string]bool{
		"--wait": s.Wait, "--no-hooks": s.NoHooks, "--force-conflicts": s.ForceConflicts,
		"--server-side=" + s.ServerSide: s.ServerSide != "" && s.ServerSide != "auto",
	})
	shared = append(shared, "--namespace", h.Namespace, "--timeout", h.Timeout.String())
	_, err := h.run(ctx, "", slices.Concat([]string{s.Binary(), verb, h.Release}, args, shared))
	if err != nil {
		return fmt.Errorf("%s %s: %w", verb, h.Release, err)
	}
	return nil
}

func switches(isOn map[string]bool) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(isOn)), func(flag string) bool { return !isOn[flag] })
}

// Revision implements deploy.RollBacker.
func (h *Helm) Revision() (int, error) { return h.History.LastDeployed() }

// RollBack implements deploy.RollBacker.
func (h *Helm) RollBack(ctx context.Context, revision int) (deploy.Applied, error) {
	return deploy.Applied{}, h.helm(ctx, "rollback", strconv.Itoa(revision))
}

// Unlock implements deploy.RollBacker.
func (h *Helm) Unlock(ctx context.Context, revision int) (deploy.Applied, error) {
	status, _, err := h.History.Status()
	if err != nil || !strings.HasPrefix(status, "pending") {
		return deploy.Applied{}, err
	}
	return h.RollBack(ctx, revision)
}
