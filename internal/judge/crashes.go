package judge

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/midflight-dev/midflight/results"
)

const (
	// crashLoop is how many exits of one pod, after it had been Ready, are a loop.
	crashLoop   = 3
	outOfMemory = "OOMKilled"
	linesQuoted = 3
)

// checkRestarts gates on containers that die after serving. One that dies while starting, and then comes up, harms nobody.
func (j *judge) checkRestarts() {
	var afterReady int
	crashes := map[*PodLife][]ContainerExit{}
	for _, pod := range j.Timeline.Pods {
		for _, exit := range pod.Exits {
			switch {
			case !exit.Crash || len(j.Timeline.Phases) == 0 || exit.At < j.Timeline.Phases[0].From || j.Timeline.faultCrashed(pod, exit):
			case exit.At < j.Timeline.upgradeAt():
				j.dirty = append(j.dirty, fmt.Sprintf("the baseline was not clean: pod %s restarted", pod.Name))
			default:
				if crashes[pod] = append(crashes[pod], exit); exit.At >= pod.firstReady() {
					afterReady++
				}
			}
		}
	}
	for _, pod := range j.Timeline.Pods {
		if len(crashes[pod]) > 0 {
			j.reportCrashes(pod, crashes[pod], afterReady > j.Dir.Run.Rules.Restarts)
		}
	}
}

// reportCrashes lets an allowance of restarts excuse neither a loop nor a lack of memory.
func (j *judge) reportCrashes(pod *PodLife, exits []ContainerExit, overBudget bool) {
	late := slices.DeleteFunc(slices.Clone(exits), func(e ContainerExit) bool { return e.At < pod.firstReady() })
	object, count := "Pod/"+pod.Name, plural(int64(len(exits)), "restart")
	if len(late) == 0 {
		j.find("restarts", results.SeverityWarning, object, "", "%s. %s", count, j.crashStory(pod, exits[len(exits)-1]))
		return
	}
	severity := results.SeverityWarning
	if overBudget {
		severity = results.SeverityError
	}
	j.find("restarts", severity, object, j.crashFix(pod, late[0]), "%s. %s", count, j.crashStory(pod, late[0]))
	if len(late) >= crashLoop {
		j.find("crash-loop", results.SeverityError, object, "", "It crashed %d times after it had been Ready, last at %s.", len(late), j.clock(late[len(late)-1].At))
	}
	if i := slices.IndexFunc(late, func(e ContainerExit) bool { return e.Reason == outOfMemory }); i >= 0 {
		j.find("oom-killed", results.SeverityError, object, j.crashFix(pod, late[i]), "Container %s ran out of memory at %s.", late[i].Container, j.clock(late[i].At))
	}
}

func (j *judge) crashText(pod *PodLife, exit ContainerExit) string {
	when := "before it was ever Ready"
	if exit.At >= pod.firstReady() {
		when = fmt.Sprintf("%s after it turned Ready", brief(exit.At-pod.firstReady()))
	}
	how := "exited by itself"
	if exit.unhealthy > 0 {
		how = "failed its liveness probe, and exited"
	}
	return fmt.Sprintf("Container %s of pod %s %s with code %d (%s) at %s, at the age of %s, %s.",
		exit.Container, pod.Name, how, exit.Code, exit.Reason, j.clock(exit.At), brief(exit.At-pod.Created), when)
}

func (j *judge) lastWords(pod *PodLife, exit ContainerExit) []string {
	return lastLines(j.logUntil(pod, exit), j.Dir.Run.Started.Add(exit.At), linesQuoted)
}

// logUntil leaves out what the container's successor wrote before the exit was reported.
func (j *judge) logUntil(pod *PodLife, exit ContainerExit) string {
	log := j.log(pod, exit.Container)
	if before, _, found := strings.Cut(log, results.LogEnd(exit.ContainerID)); found {
		return before
	}
	return log
}

func (j *judge) crashStory(pod *PodLife, exit ContainerExit) string {
	text := j.crashText(pod, exit)
	if lines := j.lastWords(pod, exit); len(lines) > 0 {
		text += " Its log ended: " + strings.Join(lines, " | ")
	}
	return text
}

// longestUsefulWait is the default progressDeadlineSeconds, which minReadySeconds must stay below.
const longestUsefulWait = 10 * time.Minute

// crashFix says whether minReadySeconds would have stopped the rollout.
func (j *judge) crashFix(pod *PodLife, exit ContainerExit) string {
	fix := "Fix the crash."
	if exit.Reason == outOfMemory {
		fix = "It ran out of memory: raise its limit, or find what the new release holds on to."
	} else if exit.unhealthy > 0 {
		fix = "Find what stalled it, or give its liveness probe more time."
	}
	workload, fuse := j.Timeline.workloadAt(pod.Group, exit.At), exit.At-pod.firstReady()
	switch {
	case workload == nil || pod.Release == 0:
		return fix
	case workload.MinReady > fuse:
		return fmt.Sprintf("%s It came within the minReadySeconds of %.0f, which held the rollout back.", fix, workload.MinReady.Seconds())
	case fuse >= longestUsefulWait:
		return fix + " It came too late for any minReadySeconds within the default progress deadline to catch."
	}
	return fmt.Sprintf("%s The minReadySeconds of %.0f did not catch it; %.0f or more would have held the rollout at the first such pod.",
		fix, workload.MinReady.Seconds(), fuse.Seconds()+2)
}
