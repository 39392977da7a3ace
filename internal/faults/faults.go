// Package faults breaks a part of a cluster, confirms that it is broken, and mends it. It installs nothing:
// a fault is an API call, or a shell on a kind node that undoes its work when its input closes.
package faults

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/midflight-dev/midflight/clusters"
)

// ErrNotConfirmed means that a fault was tried and not seen to take effect. What was done of it has been undone.
var ErrNotConfirmed = errors.New("the fault was not confirmed")

// injectTimeout bounds Inject, since another fault may have silenced the API server.
const injectTimeout = 30 * time.Second

// Victim is what a fault is aimed at. A node fault reads only Node, and a cluster-wide fault nothing.
type Victim struct{ Namespace, Pod, UID, IP, Node string }

// Spec is one fault to inject.
type Spec struct {
	Kind   string
	Victim Victim
	// Loss is the percentage of packets that packet-loss drops, in each direction. Zero means 30.
	Loss int
	// Namespaces are all that a fault may touch on an attached cluster.
	Namespaces []string
}

// Active is a fault that has taken effect.
type Active struct {
	// Began is just before the effect could start.
	Began time.Time
	// Evidence is one sentence on how the fault was confirmed.
	Evidence string
	// Pods are the UIDs of the pods that were hit at once. A cluster-wide fault names none.
	Pods []string

	undoing sync.Mutex
	lifts   []func() error // run last to first
	liftErr error
	settle  func(context.Context) error // nil once the cluster is healthy

	mu    sync.Mutex
	later []Eviction
}

// Eviction is one that a disruption budget held up at first.
type Eviction struct {
	UID string
	At  time.Time // just before it was asked for
}

// Later lists the pods that a drain has evicted since Inject returned. It is complete once Undo has returned.
func (a *Active) Later() []Eviction {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.later)
}

// Inject returns once the fault is in force, and an observation other than the command that caused it says so.
// The fault outlives ctx. Inject refuses what Check would without asking the cluster; it does not repeat the rest.
func Inject(ctx context.Context, c *clusters.Cluster, spec Spec) (*Active, error) {
	k, err := allowed(factsOf(c), spec.Kind)
	if err != nil {
		return nil, err
	}
	if err := k.validate(factsOf(c), spec); err != nil {
		return nil, fmt.Errorf("%s: %w", spec.Kind, err)
	}
	limited, cancel := context.WithTimeoutCause(ctx, injectTimeout, fmt.Errorf("gave up after %s", injectTimeout))
	defer cancel()
	active := &Active{}
	if err := k.inject(limited, c, spec, active); err != nil {
		if active.Began.IsZero() {
			active.settle = nil // whatever is unhealthy is not this fault's doing
		}
		return nil, errors.Join(fmt.Errorf("%s: %w: %w", spec.Kind, ErrNotConfirmed, err), active.Undo(ctx))
	}
	return active, nil
}

// Undo lifts the fault, even if ctx has ended, and then waits until the cluster's own parts are healthy again.
// It may be called more than once. Undo overlapping faults side by side: one may keep another's wait from ending.
func (a *Active) Undo(ctx context.Context) error {
	a.undoing.Lock()
	defer a.undoing.Unlock()
	for _, lift := range slices.Backward(a.lifts) {
		a.liftErr = errors.Join(a.liftErr, lift())
	}
	a.lifts = nil
	if a.liftErr != nil {
		return fmt.Errorf("undoing the fault: %w", a.liftErr)
	}
	if a.settle != nil {
		if err := a.settle(ctx); err != nil {
			return fmt.Errorf("the fault is lifted, but the cluster has not recovered: %w", err)
		}
		a.settle = nil
	}
	return nil
}
