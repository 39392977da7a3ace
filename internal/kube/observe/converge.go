package observe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/midflight-dev/midflight/internal/interrupt"
)

const (
	pollEvery = 50 * time.Millisecond
	// shortestStill lets the watches catch up with a change that was made just before.
	shortestStill = 500 * time.Millisecond
)

// Stuck is a rollout that will not finish, with the reason that Kubernetes gave.
type Stuck struct {
	Object, Reason string
	// Lacks is what the cluster could not give it, if that is why. It then says nothing of the chart.
	Lacks Lack

	// isMoving marks a wait that more time may end, however long nothing has changed.
	isMoving bool
}

// Lack is something that a sound chart needs from its cluster.
type Lack string

// The lacks.
const (
	LacksRoom     Lack = "a node with room"
	LacksRegistry Lack = "an answer from the registry"
)

func (s *Stuck) Error() string { return s.Object + ": " + s.Reason }

// Converge waits until every workload has converged, no pod is leaving, and nothing has changed for a while.
// It returns the time from which that was so.
func (o *Observer) Converge(ctx context.Context, still time.Duration) (time.Duration, error) {
	began := o.recorder.Now()
	for {
		o.mu.Lock()
		since, settled := max(began, o.changed), len(o.blind) == 0 && o.waitingOn() == nil
		o.mu.Unlock()
		if settled && o.recorder.Now()-since >= max(still, shortestStill) {
			return since, nil
		}
		if err := interrupt.Sleep(ctx, pollEvery); err != nil {
			return 0, err
		}
	}
}

// AwaitStuck returns once it is certain that the rollout is stuck, or nil when the context ends.
// What could still heal counts only after nothing has moved for the given time.
func (o *Observer) AwaitStuck(ctx context.Context, after time.Duration) *Stuck {
	began := o.recorder.Now()
	for interrupt.Sleep(ctx, 4*pollEvery) == nil {
		o.mu.Lock()
		stuck := o.stuck(o.recorder.Now()-max(began, o.progressed) >= after)
		o.mu.Unlock()
		if stuck != nil {
			return stuck
		}
	}
	return nil
}

// WhyLate explains a rollout that has run out of time. It returns a *Stuck only if more time would not have helped:
// nothing has moved for the given time, and no pod is still within its grace period.
func (o *Observer) WhyLate(stillFor time.Duration) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.blind) > 0 {
		return errors.New("the API server could not be watched")
	}
	now, waiting := o.recorder.Now(), o.waitingOn()
	// A chart whose pods start slowly is not stuck for taking as long again.
	for _, w := range o.workloads {
		stillFor = max(stillFor, 2*o.slowestStart+w.MinReady)
	}
	inGrace := slices.ContainsFunc(o.sortedPods(), func(pod *podState) bool {
		return pod.Terminating && now < pod.deleted+pod.Grace+stillFor
	})
	switch {
	case waiting == nil:
		return errors.New("the cluster was converged just then, but a hook had not ended or pods kept changing")
	case slices.ContainsFunc(o.sortedPods(), o.isArriving):
		return fmt.Errorf("an image was still being pulled, or a node was still starting (%s)", waiting.Error())
	case inGrace || waiting.isMoving || now-o.progressed < stillFor:
		return fmt.Errorf("the rollout was still moving (%s)", waiting.Error())
	}
	return waiting
}

// IsRolling reports whether a workload has pods still to replace, or a custom resource is still moving.
func (o *Observer) IsRolling() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.awaitedCustom() != nil || slices.ContainsFunc(sortedValues(o.workloads), func(w *workloadState) bool {
		return !w.Converged && w.Updated < w.Desired
	})
}

// waitingOn returns the first thing that keeps the cluster from having converged, or nil.
func (o *Observer) waitingOn() *Stuck {
	var leaving *Stuck
	for _, pod := range o.sortedPods() {
		switch {
		case pod.Batch || pod.Finished && !pod.Terminating:
		case pod.Terminating:
			leaving = pod.stuck(fmt.Sprintf("is still terminating (its grace period is %s)", pod.Grace), "")
		case !pod.Ready:
			blocked := o.obstacle(pod)
			reason := "is not Ready: " + cmp.Or(blocked.reason, o.warningOn(pod).Message)
			return pod.stuck(strings.TrimSuffix(reason, ": "), blocked.lacks)
		}
	}
	for _, w := range sortedValues(o.workloads) {
		if !w.Converged {
			reason := fmt.Sprintf("%d of %d pods are updated and %d are ready: ", w.Updated, w.Desired, w.Ready)
			return &Stuck{Object: w.Name, Reason: strings.TrimSuffix(reason+o.cannotCreate(w), ": ")}
		}
	}
	if jobs := sortedValues(o.jobs); len(jobs) > 0 {
		return &Stuck{Object: jobs[0].name, Reason: cmp.Or(jobs[0].failed, "it is still running"), isMoving: true}
	}
	if waiting := cmp.Or(o.awaitedCustom(), leaving); waiting != nil {
		return waiting
	}
	return o.awaitedLease()
}

func (o *Observer) sortedPods() []*podState {
	return slices.SortedFunc(maps.Values(o.pods), func(a, b *podState) int { return strings.Compare(a.Name, b.Name) })
}

func sortedValues[T any](byUID map[string]T) (values []T) {
	for _, uid := range slices.Sorted(maps.Keys(byUID)) {
		values = append(values, byUID[uid])
	}
	return values
}
