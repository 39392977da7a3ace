package cause

import (
	"time"

	"github.com/midflight-dev/midflight/internal/judge/timeline"
	"github.com/midflight-dev/midflight/internal/judge/units"
	"github.com/midflight-dev/midflight/results"
)

// SidecarExitedFirst means that a container which the app needs stopped while the app still served.
const SidecarExitedFirst results.Cause = "sidecar-exited-first"

type sidecarExitedFirst struct{ badExit }

// Match needs a pod that answered well until it was deleted, and whose errors began as one of its containers stopped.
func (sidecarExitedFirst) Match(f *Failure) (*Diagnosis, bool) {
	if f.pod == nil || len(f.pod.Containers) < 2 || !f.seen.FailedLeaving.Contains(f.life.From) || !f.mayBeFromBackend() {
		return nil, false
	}
	early, last, found := f.pod.EarlyExit()
	if !found || f.life.From > last.At || f.seen.Failed.Overlaps(f.burst.Span) {
		return nil, false
	}
	stopped := timeline.Instant(early.At).Widened(timeline.ExitLag+time.Second, time.Second+f.stream.Interval)
	return f.blame(SidecarExitedFirst, f.pod), stopped.Contains(f.seen.FailedLeaving.From)
}

func (sidecarExitedFirst) Explain(in *Incident) (e Explanation) {
	early, last, _ := in.Pod.EarlyExit()
	e.addEvidence("Its container %s stopped about %s before container %s, and the pod's answers failed from then.",
		early.Container, units.Duration(time.Duration(last.Finished-early.Finished)*time.Second), last.Container)
	e.addShutdownFix(in, "Keep container "+early.Container+" running until "+last.Container+" has drained: "+
		"make it a native sidecar (an init container with restartPolicy: Always), or give it a longer preStop sleep.")
	e.patchSleep(in, last.At-in.Pod.Deleted+preStopMargin, func(c results.Container) bool {
		return c.Name == early.Container
	})
	return e
}

func (sidecarExitedFirst) excludesFaults(*Failure, Diagnosis) bool { return true }
