package observe

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/midflight-dev/midflight/results"
)

const (
	// A pod may crash once or twice while something that it needs comes up.
	crashLoopRestarts = 3
	// The kubelet retries a mount at doubling intervals, so this many failures take about 15 s.
	lastingMountFailures = 6
)

// stuck returns nil unless the rollout cannot finish. What could still heal counts only if it has long stood still.
func (o *Observer) stuck(longStill bool) *Stuck {
	if len(o.blind) > 0 {
		return nil
	}
	// A pod that leaves may free the port, volume or room that another waits for, and one that is starting,
	// or a Job that is running, may be what another crashes for want of.
	longStill = longStill && !slices.ContainsFunc(o.sortedPods(), func(pod *podState) bool {
		return pod.Terminating || pod.underWay() || o.isArriving(pod)
	})
	if stuck := o.stuckPod(longStill); stuck != nil {
		return stuck
	}
	for _, job := range sortedValues(o.jobs) {
		if job.failed != "" {
			return &Stuck{Object: job.name, Reason: job.failed}
		}
	}
	for _, w := range sortedValues(o.workloads) {
		switch {
		case w.Converged:
		case w.failed != "" && !slices.ContainsFunc(o.sortedPods(), o.isArriving):
			waiting := o.waitingOn()
			return &Stuck{Object: w.Name, Reason: w.failed + " " + waiting.Reason, Lacks: waiting.Lacks}
		case longStill && o.cannotCreate(w) != "":
			return &Stuck{Object: w.Name, Reason: o.cannotCreate(w)}
		}
	}
	return nil
}

// stuckPod prefers a pod that the cluster failed, since another may be crashing for want of that one.
func (o *Observer) stuckPod(longStill bool) (stuck *Stuck) {
	for _, pod := range o.sortedPods() {
		switch blocked := o.obstacle(pod); {
		case blocked.reason == "" || pod.Terminating:
		case blocked.isCertain, longStill && blocked.lacks != "":
			return pod.stuck(blocked.reason, blocked.lacks)
		case longStill && stuck == nil:
			stuck = pod.stuck(blocked.reason, "")
		}
	}
	return stuck
}

// obstacle is what keeps a pod from running. It has no reason if nothing does.
type obstacle struct {
	reason string
	// isCertain is true if it is beyond healing by itself.
	isCertain bool
	lacks     Lack
}

func (o *Observer) obstacle(pod *podState) obstacle {
	if pod.Unschedulable != "" {
		blocked := obstacle{reason: "cannot be scheduled: " + pod.Unschedulable}
		if o.lacksNode(pod.Unschedulable) {
			blocked.lacks = LacksRoom
		}
		return blocked
	}
	for _, container := range pod.Containers {
		if blocked := o.containerObstacle(pod, container); blocked.reason != "" {
			return blocked
		}
	}
	return obstacle{}
}

func (o *Observer) containerObstacle(pod *podState, c results.Container) obstacle {
	cannotStart := fmt.Sprintf("cannot start container %s: %s: ", c.Name, c.Waiting)
	switch c.Waiting {
	case "ErrImageNeverPull", "InvalidImageName":
		return obstacle{reason: cannotStart + c.Message, isCertain: true}
	case "ErrImagePull", "ImagePullBackOff":
		// Only a registry's word that there is no such image is the chart's fault.
		answer := cmp.Or(o.starts[pod.UID].pullError, c.Message)
		if noSuchImage.MatchString(answer) {
			return obstacle{reason: cannotStart + answer}
		}
		return obstacle{reason: cannotStart + answer, lacks: LacksRegistry}
	case "CreateContainerConfigError", "CreateContainerError", "RunContainerError":
		return obstacle{reason: cannotStart + c.Message}
	case "ContainerCreating", "PodInitializing":
		if warning := o.warningOn(pod); warning.Reason == "FailedMount" && warning.count >= lastingMountFailures {
			return obstacle{reason: "cannot mount a volume: " + warning.Message}
		}
	}
	hasCrashed := !c.Running && !pod.Finished && c.Exit != nil && (c.Exit.Code != 0 || !c.Init)
	if hasCrashed && c.Restarts >= crashLoopRestarts {
		const crashLoop = "is in a crash loop: container %s has restarted %d times, and last exited with code %d (%s)"
		return obstacle{reason: fmt.Sprintf(crashLoop, c.Name, c.Restarts, c.Exit.Code, c.Exit.Reason)}
	}
	return obstacle{}
}

func (o *Observer) cannotCreate(w *workloadState) string {
	if warning := o.warnings[w.Namespace+"/"+w.Name]; warning.Reason == "FailedCreate" && w.Updated < w.Desired {
		return warning.Message
	}
	return w.blocked
}

// underWay reports whether a pod is running its first attempt at getting Ready, or at its batch of work.
func (p *podState) underWay() bool {
	running := slices.ContainsFunc(p.Containers, func(c results.Container) bool { return c.Running })
	crashed := slices.ContainsFunc(p.Containers, func(c results.Container) bool { return c.Restarts > 0 })
	return running && !crashed && (p.Batch || !p.everReady)
}

func (p *podState) stuck(reason string, lacks Lack) *Stuck {
	if p.Owner == "" {
		return &Stuck{Object: "Pod/" + p.Name, Reason: "it " + reason, Lacks: lacks}
	}
	return &Stuck{Object: p.Owner, Reason: "pod " + p.Name + " " + reason, Lacks: lacks}
}
