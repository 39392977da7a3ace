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
	"github.com/midflight-dev/midflight/results"
)

const (
	pollEvery = 50 * time.Millisecond
	// shortestStill lets the watches catch up with a change that was made just before.
	shortestStill = 500 * time.Millisecond
	// A pod may crash once or twice while something that it needs comes up.
	crashLoopRestarts = 3
	// The kubelet retries a mount at doubling intervals, so this many failures take about 15 s.
	lastingMountFailures = 6
)

// Stuck is a rollout that will not finish, with the reason that Kubernetes gave.
type Stuck struct {
	Object, Reason string
}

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
	inGrace := slices.ContainsFunc(o.sortedPods(), func(pod *podState) bool { return pod.Terminating && now < pod.deleted+pod.Grace+stillFor })
	switch {
	case waiting == nil:
		return errors.New("the cluster was converged just then, but a hook had not ended or pods kept changing")
	case inGrace || strings.HasPrefix(waiting.Object, "Job/") || now-o.progressed < stillFor:
		return fmt.Errorf("the rollout was still moving (%s)", waiting.Error())
	}
	return waiting
}

func (o *Observer) waitingOn() *Stuck {
	var leaving *Stuck
	for _, pod := range o.sortedPods() {
		switch {
		case pod.Batch || pod.Finished && !pod.Terminating:
		case pod.Terminating:
			leaving = pod.stuck(fmt.Sprintf("is still terminating (its grace period is %s)", pod.Grace))
		case !pod.Ready:
			reason, _ := o.obstacle(pod)
			return pod.stuck(strings.TrimSuffix("is not Ready: "+cmp.Or(reason, o.warningOn(pod).Message), ": "))
		}
	}
	for _, uid := range slices.Sorted(maps.Keys(o.workloads)) {
		if w := o.workloads[uid]; !w.Converged {
			return &Stuck{w.Name, strings.TrimSuffix(fmt.Sprintf("%d of %d pods are updated and %d are ready: %s", w.Updated, w.Desired, w.Ready, o.cannotCreate(w)), ": ")}
		}
	}
	for _, uid := range slices.Sorted(maps.Keys(o.jobs)) {
		return &Stuck{o.jobs[uid].name, cmp.Or(o.jobs[uid].failed, "it is still running")}
	}
	return leaving
}

func (o *Observer) stuck(longStill bool) *Stuck {
	if len(o.blind) > 0 {
		return nil
	}
	pods := o.sortedPods()
	for _, job := range o.jobs {
		if job.failed != "" {
			return &Stuck{job.name, job.failed}
		}
	}
	// A pod that leaves may free the port, volume or room that another waits for, and one that is starting,
	// or a Job that is running, may be what another crashes for want of.
	longStill = longStill && !slices.ContainsFunc(pods, func(pod *podState) bool { return pod.Terminating || pod.underWay() })
	for _, pod := range pods {
		if reason, certain := o.obstacle(pod); reason != "" && !pod.Terminating && (certain || longStill) {
			return pod.stuck(reason)
		}
	}
	for _, uid := range slices.Sorted(maps.Keys(o.workloads)) {
		switch w := o.workloads[uid]; {
		case w.Converged:
		case w.failed != "":
			return &Stuck{w.Name, w.failed + " " + o.waitingOn().Reason}
		case longStill && o.cannotCreate(w) != "":
			return &Stuck{w.Name, o.cannotCreate(w)}
		}
	}
	return nil
}

// obstacle says what keeps a pod from running, and whether it is beyond healing by itself.
func (o *Observer) obstacle(pod *podState) (reason string, certain bool) {
	if pod.Unschedulable != "" {
		return "cannot be scheduled: " + pod.Unschedulable, false
	}
	for _, c := range pod.Containers {
		said := fmt.Sprintf("cannot start container %s: %s: %s", c.Name, c.Waiting, c.Message)
		switch c.Waiting {
		case "ErrImageNeverPull", "InvalidImageName":
			return said, true
		case "ErrImagePull", "ImagePullBackOff", "CreateContainerConfigError", "CreateContainerError", "RunContainerError":
			return said, false
		case "ContainerCreating", "PodInitializing":
			if warning := o.warningOn(pod); warning.Reason == "FailedMount" && warning.count >= lastingMountFailures {
				return "cannot mount a volume: " + warning.Message, false
			}
		}
		if !c.Running && !pod.Finished && c.Restarts >= crashLoopRestarts && c.Exit != nil && (c.Exit.Code != 0 || !c.Init) {
			return fmt.Sprintf("is in a crash loop: container %s has restarted %d times, and last exited with code %d (%s)", c.Name, c.Restarts, c.Exit.Code, c.Exit.Reason), false
		}
	}
	return "", false
}

func (o *Observer) cannotCreate(w *workloadState) string {
	if warning := o.warnings[w.Namespace+"/"+w.Name]; warning.Reason == "FailedCreate" && w.Updated < w.Desired {
		return warning.Message
	}
	return w.blocked
}

func (o *Observer) sortedPods() []*podState {
	return slices.SortedFunc(maps.Values(o.pods), func(a, b *podState) int { return strings.Compare(a.Name, b.Name) })
}

// underWay reports whether a pod is running its first attempt at getting Ready, or at its batch of work.
func (p *podState) underWay() bool {
	running := slices.ContainsFunc(p.Containers, func(c results.Container) bool { return c.Running })
	crashed := slices.ContainsFunc(p.Containers, func(c results.Container) bool { return c.Restarts > 0 })
	return running && !crashed && (p.Batch || !p.everReady)
}

func (p *podState) stuck(reason string) *Stuck {
	if p.Owner == "" {
		return &Stuck{"Pod/" + p.Name, "it " + reason}
	}
	return &Stuck{p.Owner, "pod " + p.Name + " " + reason}
}
