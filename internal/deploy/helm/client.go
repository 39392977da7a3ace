// Package helm installs, upgrades and rolls back a release with the SDK of Helm 3 or of Helm 4.
package helm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"

	"github.com/midflight-dev/midflight/internal/chart"
	"github.com/midflight-dev/midflight/internal/deploy"
	"github.com/midflight-dev/midflight/internal/deploy/helm3"
	"github.com/midflight-dev/midflight/internal/deploy/helm4"
	"github.com/midflight-dev/midflight/internal/deploy/helmsdk"
	"github.com/midflight-dev/midflight/internal/helmvalues"
	"github.com/midflight-dev/midflight/internal/kube/apply"
)

// Options are the settings of one Helm action.
type Options = helmsdk.Options

func withDefaults(o Options) Options {
	o.Timeout, o.Reuse = cmp.Or(o.Timeout, 5*time.Minute), cmp.Or(o.Reuse, "reset")
	return o
}

// Client manages one Helm release. When a context ends, its call returns and makes no further
// change to the cluster, other than to mark the revision as failed.
type Client struct {
	// Major is the Helm that acts: 4, or else 3.
	Major int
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

// NewClient returns a client for the named release. Helm's progress goes to log, which may be
// nil. It is never called twice at once by one action, nor after that action has returned.
func NewClient(config *rest.Config, name, namespace string, log func(string)) (*Client, error) {
	if err := chart.CheckReleaseName(name); err != nil {
		return nil, err
	}
	problems := validation.IsDNS1123Label(namespace)
	if len(problems) > 0 {
		return nil, fmt.Errorf("namespace %q: %s", namespace, strings.Join(problems, "; "))
	}
	api, err := apply.NewObjects(config, namespace)
	if err != nil {
		return nil, err
	}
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

// Share is Guard with a ledger that others write to as well. A nil ledger guards nothing.
func (c *Client) Share(ledger *apply.Ledger) { c.ledger = ledger }

// RESTConfig returns a configuration whose writes are guarded and recorded as the client's own are.
func (c *Client) RESTConfig() *rest.Config { return c.ledger.Guard(c.config, false) }

// Install installs the chart into the namespace, which must exist. It reports as Upgrade does.
func (c *Client) Install(ctx context.Context, to deploy.Version, options Options) ([]deploy.Hook, error) {
	to.Values = helmvalues.Merge(to.Values)
	return c.change(ctx, "install", func(sdk helmsdk.SDK, history []helm4.Revision) error {
		if len(history) > 0 {
			return stateError{errors.New("the release exists already")}
		}
		return sdk.Install(to, withDefaults(options))
	})
}

// Upgrade upgrades the release and returns the hooks that ran, also on failure.
// An error that is neither ErrRejected nor ErrTimedOut is not the chart's fault.
func (c *Client) Upgrade(ctx context.Context, to deploy.Version, options Options) ([]deploy.Hook, error) {
	options = withDefaults(options)
	if !slices.Contains([]string{"reset", "reuse", "reset-then-reuse"}, options.Reuse) {
		return nil, fmt.Errorf("unknown reuse mode %q: write reset, reuse or reset-then-reuse", options.Reuse)
	}
	to.Values = helmvalues.Merge(to.Values)
	return c.change(ctx, "upgrade", func(sdk helmsdk.SDK, history []helm4.Revision) error {
		if len(history) == 0 {
			return stateError{errNoRelease}
		}
		if last := history[0]; strings.HasPrefix(last.Status, "pending") || strings.HasPrefix(last.Status, "uninstall") {
			return stateError{fmt.Errorf("revision %d is %s", last.Number, last.Status)}
		}
		return sdk.Upgrade(to, options)
	})
}

// Rollback returns to a revision; 0 means the one before the last. It reports as Upgrade does.
func (c *Client) Rollback(ctx context.Context, revision int, options Options) ([]deploy.Hook, error) {
	return c.change(ctx, "roll back", func(sdk helmsdk.SDK, history []helm4.Revision) error {
		if len(history) == 0 {
			return stateError{errNoRelease}
		}
		target := cmp.Or(revision, history[0].Number-1)
		if !slices.ContainsFunc(history, func(each helm4.Revision) bool { return each.Number == target }) {
			return stateError{fmt.Errorf("there is no revision %d", target)}
		}
		return sdk.Rollback(target, withDefaults(options))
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
	ctx context.Context, verb string, act func(helmsdk.SDK, []helm4.Revision) error,
) ([]deploy.Hook, error) {
	op, err := c.newOperation(ctx)
	if err != nil {
		return nil, err
	}
	var sdk helmsdk.SDK = helm3.SDK{Release: op.release}
	if c.Major == 4 {
		sdk = helm4.SDK{Release: op.release}
	}
	err = op.run(func() error {
		history, err := op.history()
		if err != nil {
			return stateError{err}
		}
		return act(sdk, history)
	})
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
