package cause

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/midflight-dev/midflight/internal/judge/timeline"
	"github.com/midflight-dev/midflight/internal/judge/units"
	"github.com/midflight-dev/midflight/results"
)

// describe writes an incident as result.json has it.
func (in *Incident) describe(all []*Incident) results.Incident {
	e := in.rule.Explain(in)
	e.addChangedFields(in)
	e.addResponse(in)
	e.addFaultsElsewhere(in)
	e.addCaveats(in)
	if roll, fixed := in.fixedIn(all); fixed {
		e.noteFixed(in, roll)
	}
	out := results.Incident{
		Stream: in.stream.Name, Class: in.class, Cause: in.Cause, Origin: in.origin, Count: in.count, Link: in.Link,
		Start: units.Seconds(in.sent.From), End: units.Seconds(in.done.To),
		Symptoms: commonestFirst(in.symptoms), FixedIn: e.FixedIn,
		Release: e.Release, Evidence: e.Evidence, Fix: fixText(e.Fixes), Fixes: e.Fixes,
		RequestIDs: in.requestIDs, Logs: []string{},
	}
	if phases := in.timeline.Phases; len(phases) > 0 {
		out.Phase = phases[in.timeline.PhaseAt(in.firstDue)].Name
	}
	if in.Pod != nil {
		out.Pod, out.PodUID = in.Pod.Name, in.Pod.UID
	}
	for _, pod := range in.involvedPods() {
		out.Logs = append(out.Logs, in.logs.Paths(pod)...)
	}
	return out
}

func commonestFirst(counts map[string]int64) (list []results.Symptom) {
	for name, count := range counts {
		list = append(list, results.Symptom{Name: name, Count: count})
	}
	slices.SortFunc(list, func(a, b results.Symptom) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Name, b.Name))
	})
	return list
}

func fixText(fixes []results.Fix) string {
	switch {
	case len(fixes) == 0:
		return ""
	case fixes[0].AppliesTo == results.NewSide:
		return fixes[0].Text
	}
	return fixes[0].Text + " The pods that leave are the old release's, so a fix first shows one upgrade later."
}

// involvedPods are the pod at fault, and those in front of it.
func (in *Incident) involvedPods() []*timeline.PodLife {
	if in.Pod == nil || slices.Contains(in.frontPods, in.Pod) {
		return in.frontPods
	}
	return append([]*timeline.PodLife{in.Pod}, in.frontPods...)
}

// addResponse quotes the first response, and the first log line that names one of the incident's requests.
func (e *Explanation) addResponse(in *Incident) {
	detail := strings.Join(strings.Fields(in.firstDetail), " ")
	if detail != "" && in.class != results.Transport {
		e.addEvidence("The first response said: %s", detail)
	}
	for _, pod := range in.involvedPods() {
		if line, found := in.logs.FirstMention(pod, in.requestIDs); found {
			e.addEvidence("Pod %s logged: %s", pod.Name, line)
			return
		}
	}
}

// addFaultsElsewhere keeps a reader from taking it for an oversight that a fault was not blamed.
func (e *Explanation) addFaultsElsewhere(in *Incident) {
	for _, fault := range in.timeline.Faults {
		meanwhile := len(fault.Hit) > 0 && fault.InForce(timeline.RouteLag).Overlaps(in.span())
		if in.Fault == nil && meanwhile && !in.stream.Route.IsHitBy(fault) {
			e.addEvidence("The plan's %s hit %s then, but nothing shows that this stream passes through it.",
				fault.Kind, fault.Victim)
		}
	}
}

// addCaveats says what makes the diagnosis less sure.
func (e *Explanation) addCaveats(in *Incident) {
	if in.Link == results.ByTiming && !e.ExplainsLink {
		e.addEvidence("The link to this pod is by timing only.")
	}
	worst := in.timeline.WorstStarvation(in.span())
	if worst != nil && (in.bySlowness || in.Cause == results.Unknown) {
		e.addEvidence("The machine was starved of CPU then (%s: %s), which may have caused this or made it worse.",
			worst.Source, describePressure(worst))
	}
	for _, gap := range in.timeline.WatchGaps {
		if gap.Overlaps(in.span()) {
			e.addEvidence("The watch on %s was broken then, so the times here may be late.", gap.Watch)
			return
		}
	}
}

func describePressure(p *results.Pressure) string {
	if p.Stalled != nil {
		return fmt.Sprintf("%.0f%% busy, with tasks waiting %.0f%% of the time", p.Busy*100, *p.Stalled*100)
	}
	return fmt.Sprintf("%.0f%% busy, with %.1f runnable tasks for each CPU", p.Busy*100, p.Runnable)
}
