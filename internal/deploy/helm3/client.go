// Package helm3 installs, upgrades and rolls back a release with the SDK of Helm 3.
package helm3

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/kube"
	"helm.sh/helm/v3/pkg/storage/driver"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"

	"github.com/midflight-dev/midflight/internal/chart"
	"github.com/midflight-dev/midflight/internal/deploy"
	"github.com/midflight-dev/midflight/internal/helmvalues"
	"github.com/midflight-dev/midflight/internal/kube/apply"
)

// Options are the settings of one Helm action.
type Options struct {
	// Wait is Helm's --wait. Hooks are awaited either way.
	Wait bool
	// Timeout bounds each hook and the wait, one at a time. Zero means Helm's five minutes.
	Timeout time.Duration
	// Reuse says what an upgrade does with the old values: "reset" (also for ""), "reuse"
	// or "reset-then-reuse".
	Reuse string
}

func (o Options) timeout() time.Duration { return cmp.Or(o.Timeout, 5*time.Minute) }

// Client manages one Helm release. When a context ends, its call returns and makes no further
// change to the cluster, other than to mark the revision as failed.
type Client struct {
	// ProvideKinds may be nil, and must be set before any call.
	ProvideKinds KindProvider

	config          *rest.Config
	name, namespace string
	log             func(string)
	api             *apply.Objects
	ledger          *apply.Ledger // Only a guarded client has a ledger.
}

// KindProvider is shown the objects that Helm is about to write. It reports whether it has added kinds to the cluster.
type KindProvider func(ctx context.Context, objects []*unstructured.Unstructured) (added bool, err error)

// nameFieldManager has fields owned as after a real helm upgrade. Helm's default is the program's name, and its only
// setting is a global that running actions read.
var nameFieldManager = sync.OnceFunc(func() { kube.ManagedFieldsManager = "helm" })

// NewClient returns a client for the named release. Helm's progress goes to log, which may be
// nil. It is never called twice at once by one action, nor after that action has returned.
func NewClient(config *rest.Config, name, namespace string, log func(string)) (*Client, error) {
	if err := chartutil.ValidateReleaseName(name); err != nil {
		return nil, fmt.Errorf("release name %q: %w", name, err)
	}
	problems := validation.IsDNS1123Label(namespace)
	if len(problems) > 0 {
		return nil, fmt.Errorf("namespace %q: %s", namespace, strings.Join(problems, "; "))
	}
	api, err := apply.NewObjects(config, namespace)
	if err != nil {
		return nil, err
	}
	nameFieldManager()
	if log == nil {
		log = func(string) {}
	}
	return &Client{config: rest.CopyConfig(config), name: name, namespace: namespace, log: log, api: api}, nil
}

// Guard readies the client for a cluster that others use, and must come before any other call. From then on it
// records what it creates, and a write to what is not the run's fails with ErrClash. An object is the run's if the
// client created it, its namespace or all its owners, or if it has one of the labels.
func (c *Client) Guard(labels map[string]string) {
	c.ledger = apply.NewLedger(c.api, labels)
}

// RESTConfig returns a configuration whose writes are guarded and recorded as the client's own are.
func (c *Client) RESTConfig() *rest.Config { return c.ledger.Guard(c.config, false) }

// Exists reports whether the release has any revision, a failed one included.
func (c *Client) Exists() (bool, error) {
	op, err := c.newOperation(context.Background())
	if err != nil {
		return false, err
	}
	return c.exists(op.helm)
}

func (c *Client) exists(helm *action.Configuration) (bool, error) {
	history, err := helm.Releases.History(c.name)
	if err != nil && !errors.Is(err, driver.ErrReleaseNotFound) {
		return false, fmt.Errorf("look for release %s: %w", c.name, err)
	}
	return len(history) > 0, nil
}

// Install installs the chart into the namespace, which must exist. It reports as Upgrade does.
func (c *Client) Install(
	ctx context.Context, to *chart.Chart, values helmvalues.Values, options Options,
) ([]deploy.Hook, error) {
	loaded, err := to.Load()
	if err != nil {
		return nil, err
	}
	values = helmvalues.Merge(values)
	return c.change(ctx, "install", func(helm *action.Configuration) error {
		exists, err := c.exists(helm)
		if err != nil || exists {
			return stateError{cmp.Or(err, errors.New("the release exists already"))}
		}
		install := action.NewInstall(helm)
		install.ReleaseName, install.Namespace = c.name, c.namespace
		install.Wait, install.Timeout = options.Wait, options.timeout()
		_, err = install.Run(loaded, values)
		return err
	})
}

// Upgrade upgrades the release and returns the hooks that ran, also on failure.
// An error that is neither ErrRejected nor ErrTimedOut is not the chart's fault.
func (c *Client) Upgrade(
	ctx context.Context, to *chart.Chart, values helmvalues.Values, options Options,
) ([]deploy.Hook, error) {
	reuse := cmp.Or(options.Reuse, "reset")
	if reuse != "reset" && reuse != "reuse" && reuse != "reset-then-reuse" {
		return nil, fmt.Errorf("unknown reuse mode %q: write reset, reuse or reset-then-reuse", reuse)
	}
	loaded, err := to.Load()
	if err != nil {
		return nil, err
	}
	values = helmvalues.Merge(values)
	return c.change(ctx, "upgrade", func(helm *action.Configuration) error {
		last, err := helm.Releases.Last(c.name)
		if err != nil {
			return stateError{err}
		}
		status := last.Info.Status
		if status.IsPending() || strings.HasPrefix(status.String(), "uninstall") {
			return stateError{fmt.Errorf("revision %d is %s", last.Version, status)}
		}
		upgrade := action.NewUpgrade(helm)
		upgrade.Namespace = c.namespace
		upgrade.Wait, upgrade.Timeout = options.Wait, options.timeout()
		upgrade.ResetValues = reuse == "reset"
		upgrade.ReuseValues = reuse == "reuse"
		upgrade.ResetThenReuseValues = reuse == "reset-then-reuse"
		_, err = upgrade.Run(c.name, loaded, values)
		return err
	})
}

// Rollback returns to a revision; 0 means the one before the last. It reports as Upgrade does.
func (c *Client) Rollback(ctx context.Context, revision int, options Options) ([]deploy.Hook, error) {
	return c.change(ctx, "roll back", func(helm *action.Configuration) error {
		last, err := helm.Releases.Last(c.name)
		if err != nil {
			return stateError{err}
		}
		target := cmp.Or(revision, last.Version-1)
		if _, err := helm.Releases.Get(c.name, target); err != nil {
			return stateError{fmt.Errorf("revision %d: %w", target, err)}
		}
		rollback := action.NewRollback(helm)
		rollback.Version = target
		rollback.Wait, rollback.Timeout = options.Wait, options.timeout()
		return rollback.Run(c.name)
	})
}

// Uninstall deletes all that a guarded client created, by UID: the release with its hooks, crds/ and history, and
// what was created through RESTConfig. It runs no hook, and keeps a CRD that others' objects use.
// Helm's own uninstall would delete by name, and leave hooks behind.
func (c *Client) Uninstall(ctx context.Context) error {
	if c.ledger == nil {
		return errors.New("only a guarded client knows what it made")
	}
	return c.ledger.RemoveAll(ctx)
}

func (c *Client) change(
	ctx context.Context, verb string, act func(*action.Configuration) error,
) ([]deploy.Hook, error) {
	op, err := c.newOperation(ctx)
	if err != nil {
		return nil, err
	}
	err = op.run(act)
	// Helm only logs a deletion that fails, so it can succeed in spite of a clash.
	hindrance := op.firstHindrance()
	if hindrance != nil {
		err = fmt.Errorf("%s %s: %w", verb, c.name, hindrance)
	} else if err != nil {
		err = fmt.Errorf("%s %s: %w", verb, c.name, op.blame(err))
	}
	return op.hooksRun(), err
}

// through returns a client for the same release that sends every request by config, the guard's included.
func (c *Client) through(config *rest.Config) (*Client, error) {
	api, err := apply.NewObjects(config, c.namespace)
	if err != nil {
		return nil, err
	}
	copied := *c
	copied.config, copied.api = config, api
	if c.ledger != nil {
		copied.ledger = c.ledger.Through(api)
	}
	return &copied, nil
}
