// Package faults breaks a part of a cluster, confirms that it is broken, and repairs it. It installs nothing:
// a fault is an API call, or a shell on a kind node that undoes its work when its input closes.
// The kinds of fault are listed in the package catalogue, and each has an injector here.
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

// ErrNotConfirmed means that a fault was tried and not seen to take effect. Inject has undone its changes.
var ErrNotConfirmed = errors.New("the fault was not confirmed")

// injectTimeout bounds Inject, since another fault may have silenced the API server.
const injectTimeout = 30 * time.Second

// Victim is what a fault is aimed at. A node fault reads only Node, and a cluster-wide fault nothing.
type Victim struct{ Namespace, Pod, UID, IP, Node string }

func (v Victim) name() string { return v.Namespace + "/" + v.Pod }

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

	undoMu sync.Mutex
	// undoSteps run from the last to the first.
	undoSteps []func() error
	undoErr   error
	// awaitRecovery waits for the cluster to be healthy again. It is nil if there is nothing to wait for.
	awaitRecovery func(context.Context) error

	evictionsMu   sync.Mutex
	lateEvictions []Eviction
}

// Eviction is the eviction of a pod that a disruption budget blocked at first.
type Eviction struct {
	UID string
	// At is just before the request that succeeded.
	At time.Time
}

// LateEvictions lists the pods that a drain has evicted since Inject returned. It is complete once Undo has returned.
func (a *Active) LateEvictions() []Eviction {
	a.evictionsMu.Lock()
	defer a.evictionsMu.Unlock()
	return slices.Clone(a.lateEvictions)
}

// Inject returns once the fault is in force, and an observation other than the command that caused it says so.
// The fault outlives ctx. Inject repeats only those of Check's tests that need no call to the cluster.
func Inject(ctx context.Context, c *clusters.Cluster, spec Spec) (*Active, error) {
	cluster := layoutOf(c)
	injector, err := injectorFor(cluster, spec.Kind)
	if err != nil {
		return nil, err
	}
	if err := injector.validate(cluster, spec); err != nil {
		return nil, fmt.Errorf("%s: %w", spec.Kind, err)
	}
	limited, cancel := context.WithTimeoutCause(ctx, injectTimeout, fmt.Errorf("gave up after %s", injectTimeout))
	defer cancel()
	active := &Active{}
	if err := injector.inject(limited, c, spec, active); err != nil {
		if active.Began.IsZero() {
			// The fault changed nothing, so there is no recovery to wait for.
			active.awaitRecovery = nil
		}
		return nil, errors.Join(fmt.Errorf("%s: %w: %w", spec.Kind, ErrNotConfirmed, err), active.Undo(ctx))
	}
	return active, nil
}

// Undo lifts the fault, even if ctx has ended, and then waits until the cluster's own parts are healthy again.
// It may be called more than once. Overlapping faults must be undone concurrently, since one can block another's wait.
func (a *Active) Undo(ctx context.Context) error {
	a.undoMu.Lock()
	defer a.undoMu.Unlock()
	for _, step := range slices.Backward(a.undoSteps) {
		a.undoErr = errors.Join(a.undoErr, step())
	}
	a.undoSteps = nil
	if a.undoErr != nil {
		return fmt.Errorf("undoing the fault: %w", a.undoErr)
	}
	if a.awaitRecovery != nil {
		if err := a.awaitRecovery(ctx); err != nil {
			return fmt.Errorf("the fault is lifted, but the cluster has not recovered: %w", err)
		}
		a.awaitRecovery = nil
	}
	return nil
}
