package judge

import (
	"fmt"
	"slices"
	"time"

	"github.com/midflight-dev/midflight/internal/judge/timeline"
	"github.com/midflight-dev/midflight/results"
)

// checkSurvivors checks the pods that must come through the upgrade in place.
func (r *record) checkSurvivors(out *notes) {
	for _, rule := range r.plan.Rules.Survivors {
		pods := r.podsToSurvive(rule)
		if len(pods) == 0 {
			out.inconclusive("no pod had the labels of survivor %q when the upgrade began", rule.Name)
		}
		for _, pod := range pods {
			if how, lost := r.howLost(pod, Never); lost {
				out.addFinding(results.Finding{
					Check: "survivor-lost", Severity: results.SeverityError, Object: "Pod/" + pod.Name,
					Message: fmt.Sprintf("The %s did not survive in place: it %s.", rule.Name, how),
				})
			}
		}
	}
}

// survivedShare is the share of a named rule's pods that survived the upgrade.
// It is not known if there was no upgrade or no pod.
func (r *record) survivedShare(name string) (share float64, known bool) {
	for _, rule := range r.plan.Rules.Survivors {
		pods := r.podsToSurvive(rule)
		if rule.Name != name || len(pods) == 0 || len(r.timeline.Rolls) == 0 {
			continue
		}
		survived := 0
		for _, pod := range pods {
			if _, lost := r.howLost(pod, r.timeline.Restart().From); !lost {
				survived++
			}
		}
		share, known = float64(survived)/float64(len(pods)), true
	}
	return share, known
}

func (r *record) podsToSurvive(rule results.Survivor) (pods []*timeline.PodLife) {
	for _, pod := range r.timeline.Pods {
		state := pod.StateAt(r.timeline.UpgradeAt())
		if state != nil && state.Namespace == rule.Namespace && !state.Terminating && state.HasLabels(rule.Labels) {
			pods = append(pods, pod)
		}
	}
	return pods
}

// howLost says how a pod failed to survive until a time, if it did fail to.
func (r *record) howLost(pod *timeline.PodLife, until time.Duration) (how string, lost bool) {
	t := r.timeline
	watched := timeline.Between(t.UpgradeAt(), min(until, t.End))
	crash := slices.IndexFunc(pod.Exits, func(e timeline.ContainerExit) bool { return e.Crash && watched.Contains(e.At) })
	switch {
	case pod.Deleted <= watched.To:
		return "was deleted at " + t.Clock(pod.Deleted), true
	case crash >= 0:
		exit := pod.Exits[crash]
		return fmt.Sprintf("restarted at %s, after exit code %d", t.Clock(exit.At), exit.Code), true
	case !pod.ReadyDuring(timeline.Instant(watched.To+1)) && t.LoadEnd != Never:
		return "was not Ready at the end", true
	}
	return "", false
}
