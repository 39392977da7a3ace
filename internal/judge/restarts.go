package judge

import (
	"fmt"
	"slices"
	"strings"

	"github.com/midflight-dev/midflight/internal/judge/cause"
	"github.com/midflight-dev/midflight/internal/judge/timeline"
	"github.com/midflight-dev/midflight/internal/judge/units"
	"github.com/midflight-dev/midflight/results"
)

// crashLoop is how many exits of one pod, after it had been Ready, are a loop.
const crashLoop = 3

// checkRestarts gates on containers that die after serving. One that dies while starting, and recovers, harms nobody.
func (r *record) checkRestarts(out *notes) {
	afterReady := 0
	crashes := map[*timeline.PodLife][]timeline.ContainerExit{}
	for _, pod := range r.timeline.Pods {
		for _, exit := range pod.Exits {
			switch {
			case !r.isOwnCrash(pod, exit):
			case exit.At < r.timeline.UpgradeAt():
				out.baselineFailed("pod %s restarted", pod.Name)
			default:
				crashes[pod] = append(crashes[pod], exit)
			}
		}
		afterReady += len(exitsAfterReady(pod, crashes[pod]))
	}
	for _, pod := range r.timeline.Pods {
		if len(crashes[pod]) > 0 {
			r.reportCrashes(pod, crashes[pod], afterReady > r.plan.Rules.Restarts, out)
		}
	}
}

// isOwnCrash reports whether a container crashed under load, with no fault to explain it.
func (r *record) isOwnCrash(pod *timeline.PodLife, exit timeline.ContainerExit) bool {
	underLoad := len(r.timeline.Phases) > 0 && exit.At >= r.timeline.Phases[0].From
	return exit.Crash && underLoad && !r.timeline.FaultCaused(pod, exit)
}

func exitsAfterReady(pod *timeline.PodLife, exits []timeline.ContainerExit) []timeline.ContainerExit {
	return slices.DeleteFunc(slices.Clone(exits), func(e timeline.ContainerExit) bool { return e.At < pod.FirstReady() })
}

// reportCrashes lets an allowance of restarts excuse neither a loop nor a lack of memory.
func (r *record) reportCrashes(pod *timeline.PodLife, exits []timeline.ContainerExit, overBudget bool, out *notes) {
	t, object, late := r.timeline, "Pod/"+pod.Name, exitsAfterReady(pod, exits)
	add := out.addFinding
	if len(late) > 0 && !slices.ContainsFunc(late, func(e timeline.ContainerExit) bool { return !e.LivenessTimedOut }) {
		during := timeline.Between(late[0].LivenessFailed, late[len(late)-1].At)
		add = func(finding results.Finding) { r.addUnlessMachines(finding, during, out) }
	}
	restarts := results.Finding{Check: "restarts", Severity: results.SeverityWarning, Object: object}
	example := exits[len(exits)-1]
	if len(late) > 0 {
		example = late[0]
		restarts.Severity, restarts.Fix = errorIf(overBudget), cause.CrashAdvice(t, pod, example)
	}
	restarts.Message = units.Count(len(exits), "restart") + ". " + cause.DescribeCrash(t, pod, example)
	if lines := r.logs.LastLines(pod, example); len(lines) > 0 {
		restarts.Message += " Its log ended: " + strings.Join(lines, " | ")
	}
	add(restarts)
	if len(late) >= crashLoop {
		add(results.Finding{
			Check: "crash-loop", Severity: results.SeverityError, Object: object,
			Message: fmt.Sprintf("It crashed %d times after it had been Ready, last at %s.",
				len(late), t.Clock(late[len(late)-1].At)),
		})
	}
	if i := slices.IndexFunc(late, timeline.ContainerExit.OutOfMemory); i >= 0 {
		out.addFinding(results.Finding{
			Check: "oom-killed", Severity: results.SeverityError, Object: object,
			Message: fmt.Sprintf("Container %s ran out of memory at %s.", late[i].Container, t.Clock(late[i].At)),
			Fix:     cause.CrashAdvice(t, pod, late[i]),
		})
	}
}

func errorIf(overBudget bool) results.Severity {
	if overBudget {
		return results.SeverityError
	}
	return results.SeverityWarning
}
