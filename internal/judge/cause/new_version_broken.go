package cause

import (
	"github.com/midflight-dev/midflight/internal/judge/timeline"
	"github.com/midflight-dev/midflight/results"
)

// NewVersionBroken means that a failure outlasted the roll, to the end of the load.
const NewVersionBroken results.Cause = "new-version-broken"

type newVersionBroken struct{}

func (newVersionBroken) Match(f *Failure) (*Diagnosis, bool) {
	if !f.facts.persists {
		return nil, false
	}
	onNewPod := f.pod != nil && f.isNew(f.pod)
	if onNewPod && !f.facts.oldPodFailedToo {
		// A front pod that served until the old pods behind it had gone is not the broken one.
		if served := f.seen.OK; served == timeline.Empty() || served.To > f.roll.To {
			return f.blame(NewVersionBroken, f.pod), true
		}
	}
	pods := f.route.Behind
	if f.pod == nil {
		pods = f.route.All
	}
	for _, pod := range pods {
		if f.isNew(pod) && pod.FirstReady() <= f.life.To+timeline.WatchLag {
			return f.blame(NewVersionBroken, pod), true
		}
	}
	return f.blame(NewVersionBroken, f.pod), onNewPod
}

// newWorkBroken is the same cause for a probe that can name no pod.
type newWorkBroken struct{ newVersionBroken }

func (newWorkBroken) Match(f *Failure) (*Diagnosis, bool) {
	return f.blame(NewVersionBroken, nil), f.facts.persists
}

func (newVersionBroken) Explain(in *Incident) Explanation {
	e := Explanation{Release: in.newVersion(), Fields: appFields}
	if in.Pod != nil {
		e.Release = in.timeline.VersionOf(in.Pod)
	}
	e.addEvidence("The old release served this request throughout the baseline. " +
		"New pods kept failing it after the roll was over.")
	e.addFix("Fix the new release; no rollout setting will help. Start with the pod's log.")
	return e
}

// No fault makes a pod give a wrong answer of its own.
func (newVersionBroken) excludesFaults(f *Failure, _ Diagnosis) bool { return f.isPodsOwnAnswer() }
