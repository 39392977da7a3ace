package judge

import (
	"fmt"
	"slices"

	"github.com/midflight-dev/midflight/internal/judge/timeline"
	"github.com/midflight-dev/midflight/results"
)

// noOpCheck is the one error that makes a run inconclusive rather than failed.
const noOpCheck = "no-op-upgrade"

// checkReplacement checks that each roll replaced pods, and that the streams pass through some of them.
func (r *record) checkReplacement(out *notes) {
	for _, roll := range r.timeline.Rolls {
		// Another check says what is wrong with a roll that did not end, or that a breach set off.
		if roll.To == Never || roll.Automatic || (roll.InPlace && r.changedObjects(roll)) {
			continue
		}
		version := r.timeline.Version(roll.Release)
		if !r.anyReplaced(r.timeline.Pods, roll) {
			out.addFinding(results.Finding{
				Check: noOpCheck, Severity: results.SeverityError, Object: "Release/" + version,
				Message: "The upgrade to " + version + " replaced no pod, so nothing was tested.",
				Fix:     "Give the candidate a new image tag, or put a checksum of its config in the pod template.",
			})
			continue
		}
		for _, stream := range r.counts.Streams {
			if stream.Route.Service == nil || stream.Probe != "" || r.routeRolled(stream.Route, roll) {
				continue
			}
			out.addFinding(results.Finding{
				Check: "target-not-rolled", Severity: results.SeverityWarning,
				Object: "Service/" + timeline.ShortName(stream.Service),
				Message: "The upgrade to " + version +
					" replaced pods, but none that this Service's requests are known to pass through.",
				Fix: "Aim a stream at a Service whose pods the upgrade replaces.",
			})
		}
	}
}

func (r *record) changedObjects(roll timeline.RollSpan) bool {
	return slices.ContainsFunc(r.events, func(e results.Event) bool {
		return (e.Config != nil || e.Workload != nil) && roll.Contains(e.At)
	})
}

func (r *record) routeRolled(route *timeline.Route, roll timeline.RollSpan) bool {
	return r.anyReplaced(route.Front, roll) || (route.Traced && r.anyReplaced(route.Behind, roll))
}

func (r *record) anyReplaced(pods []*timeline.PodLife, roll timeline.RollSpan) bool {
	return slices.ContainsFunc(pods, func(pod *timeline.PodLife) bool { return r.replaced(pod, roll) })
}

// replaced reports whether a pod gave way to one of the new release. One that an autoscaler or a fault deleted did not.
func (r *record) replaced(pod *timeline.PodLife, roll timeline.RollSpan) bool {
	if pod.Batch || pod.Created >= roll.From || !roll.Contains(pod.Deleted) {
		return false
	}
	// A workload that is renamed, or not one that is watched, has its successors in another group.
	workload := r.timeline.WorkloadAt(pod.Group, roll.To)
	return slices.ContainsFunc(r.timeline.Pods, func(next *timeline.PodLife) bool {
		return !next.Batch && next.Release == roll.Release && (next.Group == pod.Group || workload == nil || workload.Gone)
	})
}

// checkLeftBehind looks at the pods that are still running once the cluster has converged.
func (r *record) checkLeftBehind(out *notes) {
	roll := r.timeline.Rolls[len(r.timeline.Rolls)-1]
	if roll.To == Never {
		return
	}
	var survivors []*timeline.PodLife
	for _, rule := range r.plan.Rules.Survivors {
		survivors = append(survivors, r.podsToSurvive(rule)...)
	}
	for _, pod := range r.timeline.Pods {
		if pod.Batch || pod.Finished || pod.Deleted != Never {
			continue
		}
		if !slices.Contains(survivors, pod) {
			r.checkStaleImage(pod, roll, out)
		}
		if pod.Created < roll.From {
			r.checkStaleConfig(pod, out)
		}
	}
}

func (r *record) checkStaleImage(pod *timeline.PodLife, roll timeline.RollSpan, out *notes) {
	before, after := r.timeline.WorkloadAt(pod.Group, roll.From), r.timeline.WorkloadAt(pod.Group, Never)
	for _, c := range pod.Containers {
		if before != nil && slices.Contains(before.Images, c.Image) && !slices.Contains(after.Images, c.Image) {
			out.addFinding(results.Finding{
				Check: "stale-image", Severity: results.SeverityWarning, Object: "Pod/" + pod.Name,
				Message: fmt.Sprintf("It still runs %s, which %s no longer asks for.", c.Image, pod.Workload()),
				Fix:     "See whether its workload is paused, partitioned or OnDelete.",
			})
		}
	}
}

func (r *record) checkStaleConfig(pod *timeline.PodLife, out *notes) {
	for _, change := range r.timeline.Changes {
		restarted := slices.ContainsFunc(pod.Exits, func(e timeline.ContainerExit) bool { return e.At > change.At })
		switch {
		case restarted:
		case change.ReadBy(pod):
			out.addFinding(results.Finding{
				Check: "stale-config", Severity: results.SeverityWarning, Object: "Pod/" + pod.Name,
				Message: "It read " + change.Name + " when it started, and was not replaced when the upgrade changed that.",
				Fix:     "Put a checksum of it in an annotation of the pod template.",
			})
		case change.MountedBy(pod):
			out.addFinding(results.Finding{
				Check: "stale-config", Severity: results.SeverityInfo, Object: "Pod/" + pod.Name,
				Message: "It mounts " + change.Name + ", and was not replaced when the upgrade changed that.",
				Fix:     "Unless it reloads the files, put a checksum of them in an annotation of the pod template.",
			})
		}
	}
}
