package judge

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/midflight-dev/midflight/results"
)

func (j *judge) find(check string, severity results.Severity, object, fix, format string, args ...any) {
	finding := results.Finding{Check: check, Severity: severity, Object: object, Message: fmt.Sprintf(format, args...), Fix: fix}
	if !slices.Contains(j.Result.Findings, finding) {
		j.Result.Findings = append(j.Result.Findings, finding)
	}
}

// check looks for defects that need not fail a request.
func (j *judge) check() {
	for _, gap := range j.gaps {
		j.find("watch-gap", results.SeverityInfo, "", "", "The watch on %s was broken %s: %s", gap.value.Watch, j.stretch(Span{gap.value.Since, gap.at}), gap.value.Error)
	}
	if len(j.Timeline.Rolls) == 0 {
		return
	}
	j.checkReplacement()
	j.checkSkews()
	j.checkSurvivors()
	j.checkRestarts()
	j.checkFlaps()
	j.checkMemory()
	j.checkSockets()
	j.checkShutdowns()
	j.checkRecreation()
	j.checkSecrets()
	if last := j.Timeline.Rolls[len(j.Timeline.Rolls)-1]; last.To != Never {
		j.checkLeftBehind(last)
	}
}

const checkNoOp = "no-op-upgrade"

func (j *judge) checkReplacement() {
	for _, roll := range j.Timeline.Rolls {
		replaced := func(pod *PodLife) bool { return j.replaced(pod, roll) }
		if roll.To == Never || roll.Automatic {
			continue // something else has said what went wrong
		}
		if roll.InPlace && slices.ContainsFunc(j.Dir.Events, func(e results.Event) bool { return (e.Config != nil || e.Workload != nil) && roll.holds(e.At) }) {
			continue
		}
		if !slices.ContainsFunc(j.Timeline.Pods, replaced) {
			j.find(checkNoOp, results.SeverityError, "Release/"+j.version(roll.Release), "Give the candidate a new image tag, or put a checksum of its config in the pod template.",
				"The upgrade to %s replaced no pod, so nothing was tested.", j.version(roll.Release))
			continue
		}
		for _, t := range j.tallies {
			if t.service != nil && t.Probe == "" && !slices.ContainsFunc(t.front, replaced) && (!t.traced || !slices.ContainsFunc(t.behind, replaced)) {
				j.find("target-not-rolled", results.SeverityWarning, "Service/"+nameOf(t.Service), "Aim a stream at a Service whose pods the upgrade replaces.",
					"The upgrade to %s replaced pods, but none that this Service's requests are known to pass through.", j.version(roll.Release))
			}
		}
	}
}

// replaced reports whether a pod gave way to one of the new release. One that an autoscaler or a fault deleted did not.
func (j *judge) replaced(pod *PodLife, roll RollSpan) bool {
	if pod.Batch || pod.Created >= roll.From || !roll.holds(pod.Deleted) {
		return false
	}
	// A workload that is renamed, or not one that is watched, has its successors in another group.
	workload := j.Timeline.workloadAt(pod.Group, roll.To)
	return slices.ContainsFunc(j.Timeline.Pods, func(next *PodLife) bool {
		return !next.Batch && next.Release == roll.Release && (next.Group == pod.Group || workload == nil || workload.Gone)
	})
}

func (j *judge) survivorsOf(rule results.Survivor) (pods []*PodLife) {
	for _, pod := range j.Timeline.Pods {
		state := pod.at(j.Timeline.upgradeAt())
		if state != nil && state.Namespace == rule.Namespace && !state.Terminating && state.HasLabels(rule.Labels) {
			pods = append(pods, pod)
		}
	}
	return pods
}

func (j *judge) checkSurvivors() {
	for _, rule := range j.Dir.Run.Rules.Survivors {
		pods, survived := j.survivorsOf(rule), 0
		if len(pods) == 0 {
			j.doubt("no pod had the labels of survivor %q when the upgrade began", rule.Name)
			continue
		}
		for _, pod := range pods {
			if fate := j.fate(pod); fate != "" {
				j.find("survivor-lost", results.SeverityError, "Pod/"+pod.Name, "", "The %s did not survive in place: it %s.", rule.Name, fate)
			} else {
				survived++
			}
		}
		j.survival[rule.Name] = float64(survived) / float64(len(pods))
	}
}

// fate says how a pod failed to survive, or nothing if it did.
func (j *judge) fate(pod *PodLife) string {
	end := j.Timeline.End
	crash := slices.IndexFunc(pod.Exits, func(e ContainerExit) bool { return e.Crash && e.At >= j.Timeline.upgradeAt() })
	switch {
	case pod.Deleted <= end:
		return "was deleted at " + j.clock(pod.Deleted)
	case crash >= 0:
		return fmt.Sprintf("restarted at %s, after exit code %d", j.clock(pod.Exits[crash].At), pod.Exits[crash].Code)
	case !pod.Ready && j.Timeline.LoadEnd != Never:
		return "was not Ready at the end"
	}
	return ""
}

// killedAtDeadline tells the kubelet's SIGKILL from the kernel's, and from one sent well inside the grace period.
func killedAtDeadline(pod *PodLife) bool {
	exit, found := pod.lastExit()
	return found && exit.Code == 137 && exit.Reason != outOfMemory && exit.At+time.Second >= pod.Deleted+pod.Grace
}

func (j *judge) checkShutdowns() {
	for _, pod := range j.Timeline.Pods {
		if pod.Deleted >= j.Timeline.upgradeAt() && killedAtDeadline(pod) {
			j.find("killed-at-deadline", results.SeverityWarning, "Pod/"+pod.Name, "Handle SIGTERM, or raise terminationGracePeriodSeconds above the preStop hook and the drain.",
				"It was still running at the end of its grace period of %s, and was killed.", brief(pod.Grace))
		}
	}
	for _, e := range j.Dir.Events {
		if e.Warning != nil && e.Warning.Reason == "FailedPreStopHook" && e.At >= j.Timeline.upgradeAt() {
			j.find("prestop-failed", results.SeverityWarning, e.Warning.Object, "Use the preStop sleep action, which needs no program in the image, or mend the command.",
				"Its preStop hook failed, so SIGTERM came without the wait: %s", e.Warning.Message)
		}
	}
}

// checkSockets keeps a release that closes every socket, however politely, from passing.
func (j *judge) checkSockets() {
	for _, t := range j.tallies {
		if t.closedBefore == 0 && t.closedAfter >= aPattern {
			j.find("sockets-closed", results.SeverityError, "Stream/"+t.Name, "", "With no pod leaving, the server closed %s that the old release would have kept open.", plural(t.closedAfter, "WebSocket"))
		}
	}
}

func (j *judge) checkRecreation() {
	for _, group := range slices.Sorted(maps.Keys(j.Timeline.workloads)) {
		before, after := j.Timeline.workloadAt(group, j.Timeline.upgradeAt()), j.Timeline.workloadAt(group, Never)
		if before != nil && !before.Gone && after.UID != before.UID {
			j.find("workload-recreated", results.SeverityWarning, before.Name, "Update it in place. A Helm hook is always remade; if it is not one, see what deleted it.",
				"It was deleted and remade, so its pods went all at once and not by its strategy.")
		}
	}
}

func (j *judge) checkSecrets() {
	for _, change := range j.Timeline.changes {
		if strings.HasPrefix(change.name, "Secret/") {
			j.find("secret-regenerated", results.SeverityWarning, change.name, "Unless that was meant, keep it across upgrades with lookup.",
				"The upgrade gave new values to %s.", strings.Join(change.keys, ", "))
		}
	}
}

// checkLeftBehind looks at the pods that are still running when the cluster has converged.
func (j *judge) checkLeftBehind(roll RollSpan) {
	var survivors []*PodLife
	for _, rule := range j.Dir.Run.Rules.Survivors {
		survivors = append(survivors, j.survivorsOf(rule)...)
	}
	for _, pod := range j.Timeline.Pods {
		if pod.Batch || pod.Finished || pod.Deleted != Never {
			continue
		}
		before, after := j.Timeline.workloadAt(pod.Group, roll.From), j.Timeline.workloadAt(pod.Group, Never)
		for _, c := range pod.Containers {
			if before != nil && slices.Contains(before.Images, c.Image) && !slices.Contains(after.Images, c.Image) && !slices.Contains(survivors, pod) {
				j.find("stale-image", results.SeverityWarning, "Pod/"+pod.Name, "See whether its workload is paused, partitioned or OnDelete.",
					"It still runs %s, which %s no longer asks for.", c.Image, pod.workload())
			}
		}
		for _, change := range j.Timeline.changes {
			restarted := slices.ContainsFunc(pod.Exits, func(e ContainerExit) bool { return e.At > change.at })
			if pod.Created < roll.From && !restarted && change.reaches(pod.Namespace, pod.Reads) {
				j.find("stale-config", results.SeverityWarning, "Pod/"+pod.Name, "Put a checksum of it in an annotation of the pod template.",
					"It read %s when it started, and was not replaced when the upgrade changed that.", change.name)
			} else if pod.Created < roll.From && !restarted && change.reaches(pod.Namespace, pod.Mounts) {
				j.find("stale-config", results.SeverityInfo, "Pod/"+pod.Name, "Unless it reloads the files, put a checksum of them in an annotation of the pod template.",
					"It mounts %s, and was not replaced when the upgrade changed that.", change.name)
			}
		}
	}
}
