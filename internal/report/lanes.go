package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/midflight-dev/midflight/internal/judge"
	"github.com/midflight-dev/midflight/internal/judge/timeline"
	"github.com/midflight-dev/midflight/results"
)

// bar is a stretch of a lane, in milliseconds on the run's clock. A moment has no length.
type bar struct {
	From  int64  `json:"from"`
	To    int64  `json:"to"`
	Kind  string `json:"kind"`
	Label shown  `json:"label,omitempty"`
}

func newBar(span timeline.Span, end time.Duration, kind, label string) bar {
	to := max(span.From, min(span.To, end))
	return bar{span.From.Milliseconds(), to.Milliseconds(), kind, shown(clip(label, longestEntry))}
}

func moment(at time.Duration, kind, label string) bar {
	return newBar(timeline.Span{From: at, To: at}, at, kind, label)
}

type lane struct {
	Name string `json:"name"`
	Bars []bar  `json:"bars"`
}

const mostMarks = 500

func stepKind(failed bool) string {
	if failed {
		return "failed"
	}
	return "step"
}

// planLanes are what the harness and Helm did, and what the cluster warned of.
func planLanes(j *judge.Judgement, end time.Duration) []lane {
	var phases, steps, hooks, rolls, faults, notices, warnings []bar
	for _, phase := range j.Timeline.Phases {
		phases = append(phases, newBar(phase.Span, min(end, j.Timeline.LoadEnd), "phase", phase.Name))
	}
	for _, step := range j.Timeline.Steps {
		steps = append(steps, newBar(step.Span, end, stepKind(step.Error != ""), joined(": ", step.Title, step.Error)))
	}
	for _, roll := range j.Timeline.Rolls {
		label := "to " + j.Timeline.Version(roll.Release) + when(roll.To == judge.Never, ", never converged")
		rolls = append(rolls, newBar(roll.Span, end, "roll", label))
	}
	for _, fault := range j.Timeline.Faults {
		if fault.From != judge.Never {
			faults = append(faults, newBar(fault.Span, end, "failed", joined(" on ", fault.Kind, fault.Victim)))
		}
	}
	for _, e := range j.Dir.Events {
		switch {
		case e.Hook != nil:
			span := timeline.Between(e.Hook.From, e.Hook.To)
			hooks = append(hooks, newBar(span, end, stepKind(e.Hook.Outcome == "Failed"), hookText(e.Hook)))
		case e.Problem != nil:
			notices = append(notices, moment(e.At, "problem", e.Problem.Message))
		case e.Gap != nil:
			notices = append(notices, newBar(timeline.Span{From: e.Gap.Since, To: e.At}, end, "failed", gapText(e)))
		case e.Warning != nil:
			warnings = append(warnings, moment(e.At, "warning", warningText(e.Warning)))
		}
	}
	lanes := []lane{
		{"phase", phases}, {"steps", steps}, {"Helm hooks", hooks}, {"roll", rolls}, {"faults", faults},
		thinned("warnings", warnings), thinned("problems", notices),
	}
	return slices.DeleteFunc(lanes, func(l lane) bool { return len(l.Bars) == 0 })
}

func thinned(name string, bars []bar) lane {
	if len(bars) <= mostMarks {
		return lane{name, bars}
	}
	kept := make([]bar, mostMarks)
	for i := range kept {
		kept[i] = bars[i*len(bars)/mostMarks]
	}
	return lane{fmt.Sprintf("%s (%d of %s)", name, mostMarks, humanize.Comma(int64(len(bars)))), kept}
}

type podLane struct {
	UID     shown `json:"uid"`
	Name    shown `json:"name"`
	Group   shown `json:"group"`
	Release int   `json:"release"`
	Bars    []bar `json:"bars"`
}

// noRelease marks the lane of a pod that the chart did not make.
const noRelease = -1

// podLanes keeps a workload's pods together. Workloads that were blamed come first, then those that changed.
func podLanes(j *judge.Judgement, end time.Duration) []podLane {
	blamed := map[string]bool{}
	for _, in := range j.Result.Incidents {
		blamed[in.PodUID] = true
	}
	interest, load := map[string]int{}, loadSpan(j.Timeline)
	for _, pod := range j.Timeline.Pods {
		if blamed[pod.UID] {
			interest[pod.Group] = 2
		} else if !pod.Batch && (pod.Created > load.From || pod.Deleted < load.To) {
			interest[pod.Group] = max(interest[pod.Group], 1)
		}
	}
	lanes := []podLane{}
	for _, pod := range slices.SortedStableFunc(slices.Values(j.Timeline.Pods), func(a, b *timeline.PodLife) int {
		return cmp.Or(cmp.Compare(interest[b.Group], interest[a.Group]), cmp.Compare(a.Group, b.Group))
	}) {
		lane := podLane{shown(pod.UID), shown(podName(j, pod.Pod)), shown(pod.Group), pod.Release, podBars(pod, end)}
		if pod.Foreign {
			lane.Release = noRelease
		}
		lanes = append(lanes, lane)
	}
	return lanes
}

// batchBars draw a pod that is meant to end, such as a hook's.
func batchBars(pod *timeline.PodLife, end time.Duration) []bar {
	ended := min(pod.Ended, pod.Removed)
	bars := []bar{newBar(timeline.Span{From: pod.Created, To: ended}, end, "running", "")}
	if pod.Ended == timeline.Never {
		return bars
	}
	bars = append(bars, newBar(timeline.Span{From: ended, To: pod.Removed}, end, "finished", ""))
	for _, c := range pod.Containers {
		if c.Exit != nil && !c.Init {
			text := exitText(timeline.ContainerExit{Exit: *c.Exit, Container: c.Name})
			bars = append(bars, moment(ended, cmp.Or(when(c.Exit.Code != 0, "crash"), "exit"), text))
		}
	}
	return bars
}

func podBars(pod *timeline.PodLife, end time.Duration) []bar {
	if pod.Batch {
		return batchBars(pod, end)
	}
	bars := []bar{}
	stretch := func(from, to time.Duration, state string) {
		if from < min(to, end) {
			bars = append(bars, newBar(timeline.Span{From: from, To: to}, end, state, ""))
		}
	}
	// An exit is reported up to a few seconds after the pod stopped being ready.
	const exitLag = 3 * time.Second
	unready := func(from, to time.Duration) {
		state := "starting"
		if from > pod.Created {
			state = "unready"
		}
		for _, exit := range pod.Exits {
			if exit.Crash && exit.At >= from-exitLag && exit.At <= to {
				if exit.At > from+exitLag {
					stretch(from, exit.At, state)
					from = exit.At
				}
				state = "crashed"
				break
			}
		}
		stretch(from, to, state)
	}
	at := pod.Created
	for _, ready := range pod.ReadySpans {
		unready(at, min(ready.From, pod.Deleted))
		stretch(ready.From, min(ready.To, pod.Deleted), "ready")
		at = ready.To
	}
	unready(at, pod.Deleted)
	stretch(pod.Deleted, pod.Removed, "terminating")
	for _, exit := range pod.Exits {
		bars = append(bars, moment(exit.At, cmp.Or(when(exit.Crash, "crash"), "exit"), exitText(exit)))
	}
	return bars
}

// gauge is a figure that holds from each time until the next.
type gauge struct {
	Name   shown     `json:"name"`
	At     []int64   `json:"at"`
	Values []float64 `json:"values"`
}

func (g *gauge) set(at time.Duration, value float64) {
	g.At, g.Values = append(g.At, at.Milliseconds()), append(g.Values, value)
}

const mostServices = 8

// endpointGauges charts the Services under load, then a few others whose endpoints changed.
func endpointGauges(j *judge.Judgement, end time.Duration) []gauge {
	loaded, others := []gauge{}, []gauge{}
	for _, service := range j.Timeline.Services {
		g := gauge{Name: shown(service.Name)}
		for _, state := range service.States {
			g.set(state.At, float64(len(state.Ready)))
		}
		g.set(end, g.Values[len(g.Values)-1])
		if slices.ContainsFunc(j.Dir.Run.Streams, func(s results.Stream) bool { return s.Service == service.Name }) {
			loaded = append(loaded, g)
		} else if service.States[len(service.States)-1].At > loadSpan(j.Timeline).From {
			others = append(others, g)
		}
	}
	return append(loaded, others[:min(len(others), max(0, mostServices-len(loaded)))]...)
}

// cpuChart is one machine's CPUs, in per cent. Waiting is -1 where the kernel does not report it.
type cpuChart struct {
	gauge
	Waiting []float64 `json:"waiting"`
}

// cpuCharts keep the highest reading of each bucket, so that a starved second shows in a day.
func cpuCharts(j *judge.Judgement) []cpuChart {
	edges := bucketEdges(j, timeline.Span{To: j.Timeline.End}, time.Second/2)
	charts, latest, until := map[string]*cpuChart{}, map[string]int{}, map[string]time.Duration{}
	for _, e := range j.Dir.Events {
		p := e.Pressure
		if p == nil {
			continue
		}
		bucket, _ := slices.BinarySearch(edges, e.At)
		c := charts[p.Source]
		if c == nil {
			c = &cpuChart{gauge: gauge{Name: shown(p.Source)}}
			charts[p.Source] = c
		}
		if len(c.At) == 0 || bucket != latest[p.Source] {
			c.set(max(0, e.At-time.Second), 0) // a reading covers the second before it
			c.Waiting, latest[p.Source] = append(c.Waiting, -1), bucket
		}
		until[p.Source] = e.At
		last := len(c.At) - 1
		c.Values[last] = max(c.Values[last], percent(p.Busy))
		if p.Stalled != nil {
			c.Waiting[last] = max(c.Waiting[last], percent(*p.Stalled))
		}
	}
	all := []cpuChart{}
	for _, source := range slices.Sorted(maps.Keys(charts)) {
		c := charts[source]
		last := len(c.At) - 1
		c.set(until[source], c.Values[last])
		c.Waiting = append(c.Waiting, c.Waiting[last])
		all = append(all, *c)
	}
	return all
}

func percent(share float64) float64 { return float64(int(share*100 + 0.5)) }
