package judge

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/midflight-dev/midflight/internal/judge/timeline"
	"github.com/midflight-dev/midflight/internal/judge/units"
	"github.com/midflight-dev/midflight/results"
)

// judgeSoak keeps a soak that was cut short from passing.
func (r *record) judgeSoak(out *notes) *results.SoakResult {
	planned, watched := r.plan.Rules.Soak, r.watchedSoak()
	if planned == 0 {
		return nil
	}
	if _, began := r.timeline.Soak(); began && watched < planned && r.timeline.Breach == nil {
		out.inconclusive("the soak lasted %s of its %s", units.Duration(watched), units.Duration(planned))
	}
	return &results.SoakResult{PlannedSeconds: units.Seconds(planned), WatchedSeconds: units.Seconds(watched)}
}

func (r *record) watchedSoak() time.Duration {
	soak, began := r.timeline.Soak()
	if !began {
		return 0
	}
	// A run that was killed was watched until the last thing that it wrote.
	last := r.timeline.End
	for _, stream := range r.counts.Streams {
		last = max(last, stream.LoadEnd)
	}
	return max(0, min(soak.To, last)-soak.From)
}

func (r *record) checkFlaps(out *notes) {
	soak, _ := r.timeline.Soak()
	total := 0
	for _, pod := range r.timeline.Pods {
		total += len(pod.Flaps(soak))
	}
	for _, pod := range r.timeline.Pods {
		times := pod.Flaps(soak)
		if len(times) == 0 {
			continue
		}
		message := fmt.Sprintf("It stopped being Ready %s in the soak, with no restart; first at %s.",
			units.Count(len(times), "time"), r.timeline.Clock(times[0]))
		finding := results.Finding{
			Check: "readiness-flap", Severity: errorIf(total > r.plan.Rules.Flaps), Object: "Pod/" + pod.Name,
			Message: strings.TrimSpace(message + " " + pod.LastProbeFailure(times[0])),
			Fix:     "Find what its readiness probe depends on, or what stalls it.",
		}
		if slices.ContainsFunc(times, func(at time.Duration) bool { return !pod.UnreadyByTimeout(at) }) {
			out.addFinding(finding)
		} else {
			r.addUnlessMachines(finding, timeline.Between(times[0], times[len(times)-1]), out)
		}
	}
}
