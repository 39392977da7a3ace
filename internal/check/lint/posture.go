package lint

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
)

// leastDrain is the fewest seconds after SIGTERM that lint takes as enough to finish requests.
const leastDrain = 5

var sleepCommand = regexp.MustCompile(`\bsleep\s+(\d+)s?(\s|;|&|$)`)

// preStop says whether a container waits before SIGTERM, and for how many seconds if that can be read.
func preStop(container corev1.Container) (waits bool, seconds int64) {
	if container.Lifecycle == nil || container.Lifecycle.PreStop == nil {
		return false, 0
	}
	action := container.Lifecycle.PreStop
	if action.Sleep != nil {
		return action.Sleep.Seconds > 0, action.Sleep.Seconds
	}
	if action.Exec != nil {
		if match := sleepCommand.FindStringSubmatch(strings.Join(action.Exec.Command, " ")); match != nil {
			seconds, _ = strconv.ParseInt(match[1], 10, 64) // Too long a number gives the largest.
		}
	}
	return true, seconds
}

func (w *workload) delaysShutdown() bool {
	return slices.ContainsFunc(w.lastingContainers(), func(container corev1.Container) bool {
		waits, _ := preStop(container)
		return waits
	})
}

func (w *workload) provesReadiness() bool {
	return len(w.pod().ReadinessGates) > 0 || slices.ContainsFunc(w.lastingContainers(), func(c corev1.Container) bool {
		return c.ReadinessProbe != nil || c.StartupProbe != nil
	})
}

func (c *comparison) checkPosture() {
	for _, w := range c.next.longRunning() {
		if w.origin == hook {
			c.find(workloadIsHook, warns, w.at("metadata.annotations.helm.sh/hook"),
				"Make it an ordinary object of the release.",
				"Helm never patches a hook: it leaves it as it is, or deletes it with all its pods and creates it again.")
		}
		served := c.next.served(w)
		c.checkGrace(w, served)
		if !served {
			continue
		}
		if !w.provesReadiness() {
			c.find(noReadinessProbe, warns, w.inPod("containers"),
				"Add a readiness probe that passes only once the program can serve.",
				"With no readiness probe, a Service sends requests to a new pod before it listens, and the rollout goes on.")
		}
		if w.MinReadySeconds == 0 {
			c.find(minReadyUnset, notes, w.at("spec.minReadySeconds"), "Set it to a few seconds.",
				"An old pod goes the moment that a new one is Ready, so a version that crashes soon after can replace them all.")
		}
		if old := c.old.workload(w.id); !w.delaysShutdown() {
			c.find(noDrainDelay, warns, w.inPod("containers"),
				"Add a preStop sleep of a few seconds, unless the program itself keeps listening after SIGTERM.",
				"With no preStop hook, SIGTERM comes while the Service still sends new connections to the pod.")
		} else if old != nil && c.old.served(old) && !old.delaysShutdown() {
			c.find(oldPodsUndrained, warns, w.inPod("containers"),
				"Say so in the release notes. The candidate's hook protects the next upgrade.",
				"The pods that leave are the old release's, which have no preStop hook, "+
					"so this upgrade can still drop connections.")
		}
	}
}

func (c *comparison) checkGrace(w *workload, served bool) {
	grace := ptr.Deref(w.pod().TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)
	at := w.inPod("terminationGracePeriodSeconds")
	const fix = "Raise it above the preStop delay plus the longest request."
	var delay int64
	for _, container := range w.lastingContainers() {
		_, seconds := preStop(container)
		delay = max(delay, seconds)
		if seconds > grace && container.Lifecycle.PreStop.Sleep != nil && w.sentOnUpgrade() {
			c.find(graceTooShort, fails, at, fix,
				"It is %d s, and the API server refuses a preStop sleep of %d s, which is longer.", grace, seconds)
			return
		}
	}
	if (served && grace-delay < leastDrain) || (delay > 0 && delay >= grace) {
		c.find(graceTooShort, warns, at, fix,
			"It is %d s, of which the preStop delay takes %d s, so requests in flight may be cut by SIGKILL.", grace,
			min(delay, grace))
	}
}

func (c *comparison) checkServices() {
	for _, next := range c.next.services {
		at := slices.IndexFunc(c.old.services, func(s service) bool { return s.id == next.id })
		if at < 0 {
			continue
		}
		old := c.old.services[at]
		change := fmt.Sprintf("It changes from %s to %s", labels.Set(old.spec.Selector), labels.Set(next.spec.Selector))
		switch {
		case !slices.ContainsFunc(c.old.workloads, old.selects) || len(next.spec.Selector) == 0:
			// The pods are not the chart's.
		case !slices.ContainsFunc(c.next.workloads, next.selects):
			c.find(serviceSelectorChanged, warns, next.at("spec.selector"), "Match the selector to the pod template's labels.",
				"It chose pods of the old release, and chooses none of the candidate's.")
		case !slices.ContainsFunc(c.old.workloads, next.selects):
			c.find(serviceSelectorChanged, warns, next.at("spec.selector"),
				"Label the pods in one release, and change the selector in the next.",
				"%s, which no old pod matches, so the Service has no endpoints until a new pod is Ready.", change)
		case !labels.Equals(old.spec.Selector, next.spec.Selector):
			c.find(serviceSelectorChanged, notes, next.at("spec.selector"), "", "%s. Both old and new pods match it.", change)
		}
	}
}
