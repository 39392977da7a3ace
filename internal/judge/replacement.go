package judge

import (
	"fmt"
	"slices"
	"time"

	"github.com/midflight-dev/midflight/internal/judge/tally"
	"github.com/midflight-dev/midflight/internal/judge/timeline"
	"github.com/midflight-dev/midflight/results"
)

// These errors make a run inconclusive rather than failed.
const (
	noOpCheck      = "no-op-upgrade"
	notRolledCheck = "target-not-rolled"
)

// checkReplacement checks that each roll replaced pods, and that each stream passes through some of them.
func (r *record) checkReplacement(out *notes) {
	// Another check says what is wrong with a roll that did not end.
	complete := len(r.timeline.Rolls) >= len(r.plan.Releases)-1
	for _, roll := range r.timeline.Rolls {
		complete = complete && roll.To != Never
		if !r.isNoOp(roll) || roll.Affected || r.laterRollStandsIn(roll) {
			continue
		}
		complete = false
		version := r.timeline.Version(roll.Release)
		out.addFinding(results.Finding{
			Check: noOpCheck, Severity: results.SeverityError, Object: "Release/" + version,
			Message: "The upgrade to " + version + " replaced no pod, so nothing was tested.",
			Fix: "Give the candidate a new image tag, or put a checksum of its config in the pod template. " +
				"With --allow-no-op, its restart is the test.",
		})
	}
	if complete {
		r.checkTargetsRolled(out)
	}
}

// isNoOp reports whether a planned roll ended having changed nothing that it set out to.
func (r *record) isNoOp(roll timeline.RollSpan) bool {
	return roll.To != Never && !roll.Automatic && !r.changed(r.timeline.Pods, roll)
}

func (r *record) laterRollStandsIn(noOp timeline.RollSpan) bool {
	return r.plan.Rules.AllowNoOp && slices.ContainsFunc(r.timeline.Rolls, func(roll timeline.RollSpan) bool {
		return roll.From > noOp.From && !r.isNoOp(roll)
	})
}

func (r *record) checkTargetsRolled(out *notes) {
	for _, stream := range r.targetStreams() {
		pods := stream.Route.KnownPods()
		if slices.ContainsFunc(r.timeline.Rolls, func(roll timeline.RollSpan) bool { return r.changed(pods, roll) }) {
			continue
		}
		service := "Service/" + timeline.ShortName(stream.Service)
		out.addFinding(results.Finding{
			Check: notRolledCheck, Severity: errorIf(r.follows(results.OutagesEdition)), Object: service,
			Message: "No hop replaced a pod that the requests to " + service + " are known to pass through.",
			Fix:     "Aim the stream at a Service whose pods are replaced, or add a restart to the path.",
		})
	}
}

// targetStreams are those that load a Service of the cluster, other than probes.
func (r *record) targetStreams() []*tally.Stream {
	return slices.DeleteFunc(slices.Clone(r.counts.Streams), func(stream *tally.Stream) bool {
		return stream.Route.Service == nil || stream.Probe != ""
	})
}

// changed reports whether a roll replaced any of the pods, or made a change of values that need replace none.
func (r *record) changed(pods []*timeline.PodLife, roll timeline.RollSpan) bool {
	return (roll.InPlace && r.changedObjects(roll)) ||
		slices.ContainsFunc(pods, func(pod *timeline.PodLife) bool { return r.timeline.Replaced(pod, roll) })
}

func (r *record) changedObjects(roll timeline.RollSpan) bool {
	return slices.ContainsFunc(r.events, func(e results.Event) bool {
		return (e.Config != nil || e.Workload != nil) && roll.Contains(e.At)
	})
}

// checkLeftBehind looks at the pods that the last upgrade left running. The restart that follows it would hide them.
func (r *record) checkLeftBehind(out *notes) {
	roll := r.timeline.UpgradeOf(r.timeline.Rolls[len(r.timeline.Rolls)-1])
	until := r.timeline.NextRoll(roll)
	if roll.To == Never {
		return
	}
	var survivors []*timeline.PodLife
	for _, rule := range r.plan.Rules.Survivors {
		survivors = append(survivors, r.podsToSurvive(rule)...)
	}
	for _, pod := range r.timeline.Pods {
		if pod.Batch || pod.Deleted < until || pod.Created >= until || (pod.Finished && pod.Deleted == Never) {
			continue
		}
		if !slices.Contains(survivors, pod) {
			r.checkStaleImage(pod, roll, out)
		}
		if pod.Created < roll.From {
			r.checkStaleConfig(pod, until, out)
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

func (r *record) checkStaleConfig(pod *timeline.PodLife, until time.Duration, out *notes) {
	for _, change := range r.timeline.Changes {
		restarted := slices.ContainsFunc(pod.Exits, func(e timeline.ContainerExit) bool {
			return e.At > change.At && e.At < until
		})
		switch {
		case restarted || change.At >= until:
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
