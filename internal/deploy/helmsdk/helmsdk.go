// Package helmsdk holds what the SDKs of Helm 3 and Helm 4 have in common, so that one client can drive either.
package helmsdk

import (
	"bytes"
	"io"
	"time"

	"k8s.io/cli-runtime/pkg/resource"
	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/midflight-dev/midflight/internal/deploy"
	"github.com/midflight-dev/midflight/internal/kube/apply"
)

// FieldManager has fields owned as after the real Helm's upgrade. An SDK's default is the program's name.
const FieldManager = "helm"

// Options are the settings of one action. Each means what Helm's flag of that name does.
type Options struct {
	// Wait is for the release to be ready. Hooks are awaited either way.
	Wait bool
	// Timeout bounds each hook and the wait, one at a time. Zero means Helm's five minutes.
	Timeout time.Duration
	// Reuse says what an upgrade does with the old values: "reset" (also for ""), "reuse" or "reset-then-reuse".
	Reuse string

	Atomic, TakeOwnership, SkipCRDs, NoHooks bool

	// ForceConflicts and ServerSide are Helm 4's alone. ServerSide is "auto" (also for ""), "true" or "false".
	ForceConflicts bool
	ServerSide     string
}

// SDK performs one action on a release, as one major version of Helm does.
type SDK interface {
	Install(to deploy.Version, options Options) error
	Upgrade(to deploy.Version, options Options) error
	Rollback(revision int, options Options) error
}

// Release is what an SDK acts on.
type Release struct {
	Name, Namespace string
	Cluster         *apply.Connection
	// Secrets hold its history.
	Secrets corev1.SecretInterface
	Supervisor
}

// Supervisor stands between Helm and the cluster, because Helm carries on after a cancellation and flattens the
// errors that say who is at fault.
type Supervisor interface {
	Logf(format string, args ...any)
	// Hinder notes a failure that is never the chart's, and returns it. It may be nil.
	Hinder(err error) error
	// Begin is called before a revision is first stored, which an error prevents. Only Helm's goroutine may call hooks.
	Begin(hooks func() []deploy.Hook) error
	// NoteHooks is called before Helm can overwrite a hook's last run.
	NoteHooks()
	// Build calls the SDK's reader of manifests.
	Build(manifest io.Reader, validate bool, build func(io.Reader) ([]*resource.Info, error)) ([]*resource.Info, error)
	// IsForeign reports whether an object exists on a cluster that others use, and is not the run's.
	IsForeign(object *resource.Info) bool
	// Await calls one of the SDK's waits.
	Await(what string, timeout time.Duration, wait func() error) error
}

// ReleaseReady is what Helm's --wait waits for.
const ReleaseReady = "the release to be ready"

// HookName names the hook that the resources are.
func HookName(resources []*resource.Info) string {
	if len(resources) == 0 {
		return "a hook"
	}
	return "hook " + resources[0].Mapping.GroupVersionKind.Kind + "/" + resources[0].Name
}

// PostRenderer is one for either SDK.
type PostRenderer interface {
	Run(manifests *bytes.Buffer) (*bytes.Buffer, error)
}

// PostRendererOf runs the chart's own post-renderer, and then the version's. It returns nil if there is neither.
func (r Release) PostRendererOf(to deploy.Version) PostRenderer {
	var all postRenderers
	if own := to.Chart.Helm().PostRender; own != nil {
		all = append(all, own)
	}
	if to.PostRender != nil {
		all = append(all, func(manifests []byte) ([]byte, error) {
			patched, err := to.PostRender(manifests)
			return patched, r.Hinder(err)
		})
	}
	if all == nil {
		return nil
	}
	return all
}

type postRenderers []func([]byte) ([]byte, error)

func (all postRenderers) Run(manifests *bytes.Buffer) (_ *bytes.Buffer, err error) {
	text := manifests.Bytes()
	for _, postRender := range all {
		text, err = postRender(text)
		if err != nil {
			return nil, err
		}
	}
	return bytes.NewBuffer(text), nil
}
