package judge

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/midflight-dev/midflight/results"
)

// soak returns the soak phase, as far as the load went.
func (t *Timeline) soak() (Span, bool) {
	i := slices.IndexFunc(t.Phases, func(p PhaseSpan) bool { return p.Name == results.PhaseSoak })
	if i < 0 {
		return noSpan, false
	}
	return Span{t.Phases[i].From, min(t.Phases[i].To, t.LoadEnd)}, true
}

// windows counts the failures of a soak by the second in which they were due. Seconds with none take no room.
type windows map[results.Class]perSecond

type perSecond map[int64]int64

func (w windows) add(s *results.Sample) {
	if w[s.Class] == nil {
		w[s.Class] = perSecond{}
	}
	w[s.Class][int64(s.Due/time.Second)]++
}

func (counts perSecond) less(other perSecond) perSecond {
	left := perSecond{}
	for second, count := range counts {
		if count > other[second] {
			left[second] = count - other[second]
		}
	}
	return left
}

// worst returns the most failures in any window of a length, and when that window began.
func (counts perSecond) worst(length time.Duration) (most int64, from time.Duration) {
	oldest, sum := 0, int64(0)
	ordered := slices.Sorted(maps.Keys(counts))
	for _, second := range ordered {
		for sum += counts[second]; time.Duration(second-ordered[oldest])*time.Second >= length; oldest++ {
			sum -= counts[ordered[oldest]]
		}
		if sum > most {
			most, from = sum, time.Duration(ordered[oldest])*time.Second
		}
	}
	return most, from
}

// windowBreach holds a ratio to every window of the soak, so that hours of health cannot hide a bad minute.
// The allowance comes from the plan and not from what was sent, so a window that is lost stays lost.
func (j *judge) windowBreach(t *tally, owed debt, allowed results.Allowance) string {
	rules := j.Dir.Run.Rules
	length := max(time.Second, min(rules.Window, rules.Soak)).Truncate(time.Second)
	due := math.Ceil(t.Rate * length.Seconds())
	most, from := owed.bySecond.worst(length)
	// Rounding each window up must not add up to more than the whole soak may lose.
	if float64(most) <= math.Ceil(allowed.Ratio*due) {
		most, from, length, due = owed.failures, j.soak.From, rules.Soak, math.Ceil(t.Rate*rules.Soak.Seconds())
	}
	if float64(most) <= math.Ceil(allowed.Ratio*due) {
		return ""
	}
	return fmt.Sprintf("%s in the %s of the soak from %s, which held %.0f requests, over the budget of %s",
		plural(most, string(owed.class)+" failure"), brief(length), j.clock(from), due, allowed)
}

// flaps returns when a pod stopped being Ready in the soak with no deletion or crash to explain it.
func (t *Timeline) flaps(pod *PodLife) (times []time.Duration) {
	soak, _ := t.soak()
	for _, ready := range pod.ReadySpans {
		_, crashed := pod.crashDuring(Span{ready.To, ready.To})
		if ready.To != Never && soak.holds(ready.To) && !pod.Batch && !crashed && pod.Deleted > ready.To+watchLag {
			times = append(times, ready.To)
		}
	}
	return times
}

func (j *judge) checkFlaps() {
	total := 0
	for _, pod := range j.Timeline.Pods {
		total += len(j.Timeline.flaps(pod))
	}
	severity := results.SeverityWarning
	if total > j.Dir.Run.Rules.Flaps {
		severity = results.SeverityError
	}
	for _, pod := range j.Timeline.Pods {
		if times := j.Timeline.flaps(pod); len(times) > 0 {
			j.find("readiness-flap", severity, "Pod/"+pod.Name, "Find what its readiness probe depends on, or what stalls it.",
				"It stopped being Ready %s in the soak, with no restart; first at %s.%s", plural(int64(len(times)), "time"), j.clock(times[0]), j.probeFailure(pod, times[0]))
		}
	}
}

// probeFailure quotes the kubelet on the last probe that a pod failed before a time.
func (j *judge) probeFailure(pod *PodLife, before time.Duration) (said string) {
	for _, e := range j.Dir.Events {
		if w := e.Warning; w != nil && w.Reason == "Unhealthy" && w.Namespace == pod.Namespace && w.Object == "Pod/"+pod.Name && e.At > pod.firstReady() && e.At <= before+watchLag {
			said = " " + strings.TrimSpace(w.Message)
		}
	}
	return said
}

// judgeSoak keeps a soak that was cut short from passing.
func (j *judge) judgeSoak() {
	planned := j.Dir.Run.Rules.Soak
	if planned == 0 {
		return
	}
	var watched time.Duration
	soak, began := j.Timeline.soak()
	if began {
		// A run that was killed was watched until the last thing that it wrote.
		last := j.Timeline.End
		for _, t := range j.tallies {
			last = max(last, t.loadEnd)
		}
		watched = max(0, min(soak.To, last)-soak.From)
	}
	j.Result.Soak = &results.SoakResult{PlannedSeconds: seconds(planned), WatchedSeconds: seconds(watched)}
	if began && watched < planned && j.breach.value == nil {
		j.doubt("the soak lasted %s of its %s", brief(watched), brief(planned))
	}
}

func (j *judge) judgeRollback() {
	rolls := j.Timeline.Rolls
	if len(rolls) < 2 || !rolls[len(rolls)-1].Automatic || j.breach.value == nil {
		return
	}
	undone, back := rolls[len(rolls)-2], rolls[len(rolls)-1]
	out := &results.RollbackResult{Reason: j.breach.value.Reason, Start: seconds(back.From)}
	firstSign, recovered := j.firstPodTrouble(undone), back.To
	for _, t := range j.tallies {
		for key, a := range t.accounts {
			if key.hop >= undone.Release {
				out.RequestsLost += a.Failed()
				firstSign, recovered = min(firstSign, a.failed.From), max(recovered, a.failed.To)
			}
			// Failures up to the end of the load may have gone on beyond it.
			if a.failed.To+t.burstGap()/2 >= t.loadEnd {
				recovered = Never
			}
		}
	}
	// What shows in no request and no pod, such as a stuck rollout or a lost field, is timed from the hop's start.
	if firstSign > j.breach.at {
		firstSign = undone.From
	}
	if out.DetectSeconds = seconds(j.breach.at - firstSign); recovered < Never {
		out.RecoverSeconds = new(seconds(recovered - j.breach.at))
	}
	j.Result.Rollback = out
}

func (j *judge) firstPodTrouble(roll RollSpan) time.Duration {
	first := Never
	for _, pod := range j.Timeline.Pods {
		for _, exit := range pod.Exits {
			if exit.Crash && exit.At >= max(roll.From, pod.firstReady()) {
				first = min(first, exit.At)
			}
		}
		first = min(first, cmp.Or(append(j.Timeline.flaps(pod), Never)...))
	}
	return first
}
