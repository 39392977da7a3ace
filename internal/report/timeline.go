package report

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/midflight-dev/midflight/internal/judge"
	"github.com/midflight-dev/midflight/internal/judge/timeline"
	"github.com/midflight-dev/midflight/results"
)

const (
	mostEntries  = 2000
	longestEntry = 300
)

// entry is one line of the timeline.
type entry struct {
	at         time.Duration
	kind, text string
}

type eventLog struct {
	*judge.Judgement
	entries []entry
}

func (c *eventLog) add(at time.Duration, kind, format string, args ...any) {
	if at < judge.Never {
		c.entries = append(c.entries, entry{at, kind, fmt.Sprintf(format, args...)})
	}
}

// Timeline writes the verdict, and then what happened in order of time, as plain text.
func Timeline(w io.Writer, j *judge.Judgement) error {
	p := &page{}
	p.headline("", &j.Result)
	for _, entry := range j.Result.NotTested {
		p.flow(phrase{text: "Not tested: "}, phrase{text: notTestedText(entry)})
	}
	p.events(j)
	return p.writeTo(w)
}

// Events is Timeline without the verdict, for a log in which the report follows.
func Events(w io.Writer, j *judge.Judgement) error {
	p := &page{}
	p.events(j)
	return p.writeTo(w)
}

// events keeps, of a long run, the plan's own and the lines nearest to an incident or a roll.
func (p *page) events(j *judge.Judgement) {
	c := &eventLog{Judgement: j}
	c.plan()
	c.pods()
	c.cluster()
	for _, in := range j.Result.Incidents {
		failures := in.Stream + ": " + symptomsText(in.Symptoms) + " until " + clock(&j.Result, in.End)
		c.add(offset(in.Start), "INCIDENT", "%s", joined("; ", failures, causeText(&in), culprit(j, &in)))
	}
	slices.SortStableFunc(c.entries, func(a, b entry) int { return cmp.Compare(a.at, b.at) })

	origin := "run"
	if len(j.Timeline.Rolls) > 0 {
		origin = "upgrade"
	}
	zero := offset(j.Result.UpgradeAt)
	wallClock := j.Dir.Run.Started.Add(zero).UTC().Format("2006-01-02T15:04:05.000Z")
	p.line(phrase{text: fmt.Sprintf("Times count from the start of the %s, at %s.", origin, wallClock)})
	p.part()
	skipped := 0
	saySkipped := func() {
		if skipped > 0 {
			p.line(phrase{text: fmt.Sprintf("%11s  %s left out", "…", plural(skipped, "line"))})
		}
		skipped = 0
	}
	for i, kept := range c.choose() {
		if !kept {
			skipped++
			continue
		}
		saySkipped()
		e := c.entries[i]
		since := e.at.Truncate(time.Millisecond) - zero
		p.line(phrase{text: fmt.Sprintf("%+10.3fs  %-9s  %s", since.Seconds(), e.kind, clip(e.text, longestEntry))})
	}
	saySkipped()
}

// offset is the inverse of the seconds in a Result, which are whole milliseconds.
func offset(seconds float64) time.Duration {
	return time.Duration(seconds * float64(time.Second)).Round(time.Millisecond)
}

func (c *eventLog) choose() []bool {
	anchors := []time.Duration{c.Timeline.End}
	for _, roll := range c.Timeline.Rolls {
		anchors = append(anchors, roll.From)
	}
	for _, in := range c.Result.Incidents {
		anchors = append(anchors, offset(in.Start))
	}
	slices.Sort(anchors)
	distance, order := make([]time.Duration, len(c.entries)), make([]int, len(c.entries))
	for i, e := range c.entries {
		next, _ := slices.BinarySearch(anchors, e.at)
		order[i], distance[i] = i, min((anchors[min(next, len(anchors)-1)]-e.at).Abs(), (anchors[max(next-1, 0)]-e.at).Abs())
		if slices.Contains([]string{"phase", "step", "roll", "hook", "load", "FAULT", "PROBLEM"}, e.kind) {
			distance[i] = -1
		}
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(distance[a], distance[b]) })
	kept := make([]bool, len(order))
	for _, i := range order[:min(len(order), mostEntries)] {
		kept[i] = true
	}
	return kept
}

func (c *eventLog) plan() {
	began := map[int]time.Duration{}
	for _, e := range c.Dir.Events {
		switch {
		case e.Phase != nil:
			c.add(e.At, "phase", "%s", e.Phase.Name)
		case e.Step != nil && !e.Step.Ended:
			began[e.Step.Number] = e.At
			c.add(e.At, "step", "%d. %s", e.Step.Number, e.Step.Title)
		case e.Step != nil && e.Step.Error != "":
			c.add(e.At, "step", "%d. FAILED after %s: %s", e.Step.Number, spanText(e.At-began[e.Step.Number]), e.Step.Error)
		case e.Step != nil:
			c.add(e.At, "step", "%d. done in %s", e.Step.Number, spanText(e.At-began[e.Step.Number]))
		case e.Roll != nil && e.Roll.Converged:
			c.add(e.At, "roll", "converged on %s", c.Timeline.Version(e.Roll.Release))
		case e.Roll != nil:
			c.add(e.At, "roll", "towards %s", c.Timeline.Version(e.Roll.Release))
		case e.Hook != nil:
			c.add(e.Hook.From, "hook", "%s", hookText(e.Hook))
		case e.Fault != nil && e.Fault.Index >= 0 && e.Fault.Index < len(c.Timeline.Faults):
			change := joined(" ", c.Timeline.Faults[e.Fault.Index].Kind, string(e.Fault.State), e.Fault.Victim)
			c.add(e.At, "FAULT", "%s", joined(": ", change, e.Fault.Evidence))
		case e.HelmError != nil && e.HelmError.Explained:
			c.add(e.At, "FAULT", "it made Helm fail: %s", e.HelmError.Message)
		case e.HelmError != nil:
			c.add(e.At, "step", "Helm failed again: %s", e.HelmError.Message)
		case e.Access != nil:
			c.add(e.At, "load", "%s", accessText(*e.Access))
		case e.LoadEnd != nil:
			c.add(e.At, "load", "ended")
		case e.Problem != nil:
			c.add(e.At, "PROBLEM", "%s", e.Problem.Message)
		}
	}
}

func hookText(h *results.Hook) string {
	took := when(h.To > h.From, " after "+spanText(h.To-h.From))
	return fmt.Sprintf("%s/%s (%s): %s%s", h.Kind, h.Name, strings.Join(h.Events, ", "), h.Outcome, took)
}

// podName has the namespace only where it is not the release's.
func podName(j *judge.Judgement, pod *results.Pod) string {
	cluster := j.Result.Cluster
	return when(cluster != nil && cluster.Namespace != pod.Namespace, pod.Namespace+"/") + pod.Name
}

func (c *eventLog) pods() {
	names := map[string]string{}
	for _, pod := range c.Timeline.Pods {
		version := c.Timeline.VersionOf(pod)
		name := podName(c.Judgement, pod.Pod) + bracketed(version)
		names[pod.UID] = name
		c.add(pod.Created, "pod", "%s created", name)
		for _, ready := range pod.ReadySpans {
			c.add(ready.From, "pod", "%s ready%s", name, when(pod.IP != "", " at "+pod.IP))
			if ready.To < pod.Deleted {
				c.add(ready.To, "pod", "%s not ready", name)
			}
		}
		c.add(pod.Deleted, "pod", "%s deleting", name)
		for _, exit := range pod.Exits {
			c.add(exit.At, "pod", "%s %s", name, exitText(exit))
		}
		c.add(pod.Removed, "pod", "%s gone", name)
	}
	waiting := map[string]string{}
	for _, e := range c.Dir.Events {
		if e.Pod == nil {
			continue
		}
		why := whyWaiting(e.Pod)
		if why != "" && why != waiting[e.Pod.UID] {
			c.add(e.At, "pod", "%s %s", names[e.Pod.UID], why)
		}
		waiting[e.Pod.UID] = why
	}
}

func exitText(exit timeline.ContainerExit) string {
	how := "exited"
	if exit.Crash {
		how = "CRASHED"
	}
	return fmt.Sprintf("container %s %s with code %d%s", exit.Container, how, exit.Code, bracketed(exit.Reason))
}

// whyWaiting says why a pod cannot start, or how one that was meant to end did.
func whyWaiting(pod *results.Pod) string {
	if pod.Unschedulable != "" {
		return "unschedulable: " + pod.Unschedulable
	}
	for _, c := range pod.Containers {
		if c.Waiting != "" && c.Waiting != "ContainerCreating" && c.Waiting != "PodInitializing" {
			return joined(": ", "container "+c.Name+" waiting", c.Waiting, c.Message)
		}
		if c.Exit != nil && (pod.Batch && !c.Init || c.Init && c.Exit.Code != 0) {
			return exitText(timeline.ContainerExit{Exit: *c.Exit, Container: c.Name})
		}
	}
	return ""
}

func (c *eventLog) cluster() {
	for _, service := range c.Timeline.Services {
		var before results.Endpoints
		for _, state := range service.States {
			c.add(state.At, "endpoints", "%s: %s", service.Name, endpointsText(&before, state.Endpoints))
			before = *state.Endpoints
		}
	}
	configs := map[string]*results.Config{}
	warned := map[results.Warning]time.Duration{}
	for _, e := range c.Dir.Events {
		switch {
		case e.Config != nil:
			key := e.Config.Namespace + "/" + e.Config.Name
			change := configChange(configs[key], e.Config)
			if change != "" && len(c.Timeline.Phases) > 0 && e.At >= c.Timeline.Phases[0].From {
				c.add(e.At, "config", "%s in %s %s", e.Config.Name, e.Config.Namespace, change)
			}
			configs[key] = e.Config
		case e.Warning != nil:
			// A failing probe repeats its warning every period.
			if last, seen := warned[*e.Warning]; !seen || e.At-last > time.Minute {
				warned[*e.Warning] = e.At
				c.add(e.At, "warning", "%s", warningText(e.Warning))
			}
		case e.Workload != nil && e.Workload.Gone:
			c.add(e.At, "workload", "%s deleted", e.Workload.Name)
		case e.Gap != nil:
			c.add(e.Gap.Since, "gap", "%s", gapText(e))
		case e.Finding != nil:
			f := e.Finding
			c.add(e.At, "finding", "%s", joined(": ", string(f.Severity), f.Check, f.Object, f.Message))
		}
	}
}

func gapText(e results.Event) string {
	return joined(": ", "the watch on "+e.Gap.Watch+" was blind for "+spanText(e.At-e.Gap.Since), e.Gap.Error)
}

func warningText(w *results.Warning) string { return w.Object + " " + w.Reason + ": " + w.Message }

func endpointsText(before, now *results.Endpoints) string {
	var changes []string
	for _, name := range now.Ready {
		if !slices.Contains(before.Ready, name) {
			changes = append(changes, "+"+name)
		}
	}
	for _, name := range before.Ready {
		if !slices.Contains(now.Ready, name) {
			changes = append(changes, "-"+name)
		}
	}
	draining := when(len(now.Draining) > 0, fmt.Sprintf(", %d draining", len(now.Draining)))
	return fmt.Sprintf("%d ready%s%s", len(now.Ready), draining, bracketed(some(changes, 4)))
}

// configChange names keys, and never their hashes.
func configChange(before, now *results.Config) string {
	switch {
	case now.Gone:
		return "deleted"
	case before == nil:
		return "created"
	}
	both := map[string]string{}
	maps.Copy(both, before.Hashes)
	maps.Copy(both, now.Hashes)
	isSame := func(key string) bool { return before.Hashes[key] == now.Hashes[key] }
	keys := slices.DeleteFunc(slices.Sorted(maps.Keys(both)), isSame)
	return joined(" and ", when(before.Gone, "remade"), when(len(keys) > 0, "changed: "+some(keys, 6)))
}
