package cause

import (
	"fmt"
	"time"

	"github.com/midflight-dev/midflight/internal/judge/timeline"
	"github.com/midflight-dev/midflight/internal/judge/units"
	"github.com/midflight-dev/midflight/results"
)

// LateCrash means that a new pod's container exited by itself, or by its liveness probe, after it had been Ready.
const LateCrash results.Cause = "late-crash"

// defaultProgressDeadline is Kubernetes' default progressDeadlineSeconds, which minReadySeconds must stay below.
const defaultProgressDeadline = 10 * time.Minute

type lateCrash struct{}

func (lateCrash) Match(f *Failure) (*Diagnosis, bool) {
	var pod *timeline.PodLife
	if f.isTransport() {
		pod = f.firstCrashed(f.suspects())
	}
	if pod == nil && f.mayBeFromBackend() {
		pod = f.firstCrashed(f.route.Behind)
	}
	return f.blame(LateCrash, pod), pod != nil
}

func (f *Failure) firstCrashed(pods []*timeline.PodLife) *timeline.PodLife {
	for _, pod := range pods {
		if _, down := pod.CrashDuring(f.life); down && pod.Release > 0 && !f.isBystander(pod) {
			return pod
		}
	}
	return nil
}

func (lateCrash) Explain(in *Incident) Explanation {
	e := Explanation{Release: in.timeline.VersionOf(in.Pod), Fields: appFields}
	exit, _ := in.Pod.CrashDuring(in.span())
	e.addEvidence("%s", DescribeCrash(in.timeline, in.Pod, exit))
	for _, line := range in.logs.LastLines(in.Pod, exit) {
		e.addEvidence("Its log before that: %s", line)
	}
	e.addFix(CrashAdvice(in.timeline, in.Pod, exit))
	return e
}

func (lateCrash) excludesFaults(*Failure, Diagnosis) bool { return true }

// DescribeCrash says in a sentence when and how a container exited.
func DescribeCrash(t *timeline.Timeline, pod *timeline.PodLife, exit timeline.ContainerExit) string {
	when := "before it was ever Ready"
	if exit.At >= pod.FirstReady() {
		when = units.Duration(exit.At-pod.FirstReady()) + " after it turned Ready"
	}
	how := "exited by itself"
	if exit.LivenessFailed > 0 {
		how = "failed its liveness probe, and exited"
	}
	return fmt.Sprintf("Container %s of pod %s %s with code %d (%s) at %s, at the age of %s, %s.",
		exit.Container, pod.Name, how, exit.Code, exit.Reason, t.Clock(exit.At), units.Duration(exit.At-pod.Created), when)
}

// CrashAdvice says what to do about a crash, and whether minReadySeconds would have stopped the rollout.
func CrashAdvice(t *timeline.Timeline, pod *timeline.PodLife, exit timeline.ContainerExit) string {
	advice := "Fix the crash."
	if exit.OutOfMemory() {
		advice = "It ran out of memory: raise its limit, or find what the new release holds on to."
	} else if exit.LivenessFailed > 0 {
		advice = "Find what stalled it, or give its liveness probe more time."
	}
	workload, readyFor := t.WorkloadAt(pod.Group, exit.At), exit.At-pod.FirstReady()
	switch {
	case workload == nil || pod.Release == 0:
		return advice
	case workload.MinReady > readyFor:
		return fmt.Sprintf("%s It came within the minReadySeconds of %.0f, which held the rollout back.",
			advice, workload.MinReady.Seconds())
	case readyFor >= defaultProgressDeadline:
		return advice + " It came too late for any minReadySeconds within the default progress deadline to catch."
	}
	return fmt.Sprintf("%s The minReadySeconds of %.0f did not catch it; "+
		"%.0f or more would have held the rollout at the first such pod.",
		advice, workload.MinReady.Seconds(), readyFor.Seconds()+2)
}
