package judge

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/midflight-dev/midflight/results"
)

const (
	// Beyond mostIncidents, a failure joins the latest incident of its kind however long ago that was.
	mostIncidents  = 1000
	mostRequestIDs = 10
	mostSymptoms   = 8
)

type incidentKey struct {
	stream int
	class  results.Class
	// before keeps a dirty baseline apart from what the upgrade did.
	before bool
	diagnosis
}

type incident struct {
	incidentKey
	// sent spans the times at which its requests went out, and done those at which they failed.
	sent, done  Span
	count       int64
	longestWait time.Duration
	first       results.Sample
	symptoms    map[string]int64
	requestIDs  []string
	// fronts are the pods that had its connections, in order of appearance.
	fronts []*PodLife
}

type grouper struct {
	*judge
	latest map[incidentKey]*incident
	all    []*incident
	// last is the one that each stream last added to. Its next failure mostly does too, which spares a look-up.
	last []*incident
}

func (j *judge) newGrouper() *grouper {
	return &grouper{judge: j, latest: map[incidentKey]*incident{}, last: make([]*incident, len(j.tallies))}
}

func (g *grouper) add(s *results.Sample, found diagnosis) {
	key := incidentKey{s.Stream, s.Class, g.beforeUpgrade(s), found}
	stream, in := g.tallies[s.Stream], g.last[s.Stream]
	if in == nil || in.incidentKey != key {
		in = g.latest[key]
	}
	gap := stream.burstGap()
	if in == nil || (!in.sent.widened(gap, gap).holds(s.Sent()) && !in.done.widened(gap, gap).holds(s.Done()) && len(g.all) < mostIncidents) {
		in = &incident{incidentKey: key, sent: noSpan, done: noSpan, first: *s, symptoms: map[string]int64{}, requestIDs: []string{}}
		g.latest[key], g.all = in, append(g.all, in)
	}
	g.last[s.Stream] = in
	in.sent.include(s.Sent())
	in.done.include(s.Done())
	in.count++
	in.longestWait = max(in.longestWait, s.Done()-s.Sent())
	name := symptomName(s)
	if len(in.symptoms) >= mostSymptoms && in.symptoms[name] == 0 {
		name = "other"
	}
	in.symptoms[name]++
	if id := s.Failure.RequestID; id != "" && len(in.requestIDs) < mostRequestIDs {
		in.requestIDs = append(in.requestIDs, id)
	}
	if front, _ := stream.linked(s); front != nil && !slices.Contains(in.fronts, front) {
		in.fronts = append(in.fronts, front)
	}
}

func symptomName(s *results.Sample) string {
	switch f := s.Failure; {
	case s.Class == results.Transport:
		return string(f.Kind)
	case s.Class == results.Platform && f.Reason != "":
		return fmt.Sprintf("%d %s/%s", s.Status, f.Component, f.Reason)
	case s.Class == results.Platform:
		return fmt.Sprintf("%d %s", s.Status, f.Component)
	case f.Kind == results.WrongStatus:
		return strconv.Itoa(s.Status)
	default:
		return fmt.Sprintf("%d with the wrong %s", s.Status, f.Kind)
	}
}

func (j *judge) describeAll(incidents []*incident) []results.Incident {
	byStart := func(a, b *incident) int { return cmp.Compare(a.sent.From, b.sent.From) }
	out := make([]results.Incident, len(incidents))
	for i, in := range slices.SortedStableFunc(slices.Values(incidents), byStart) {
		out[i] = j.describe(in)
	}
	return out
}

func (j *judge) describe(in *incident) results.Incident {
	out := results.Incident{
		Stream: j.tallies[in.stream].Name, Class: in.class, Cause: in.cause, Count: in.count, Link: in.link,
		Start: seconds(in.sent.From), End: seconds(in.done.To), RequestIDs: in.requestIDs, Logs: []string{},
	}
	if phases := j.Timeline.Phases; len(phases) > 0 {
		out.Phase = phases[j.Timeline.phaseAt(in.first.Due)].Name
	}
	for _, name := range slices.Sorted(maps.Keys(in.symptoms)) {
		out.Symptoms = append(out.Symptoms, results.Symptom{Name: name, Count: in.symptoms[name]})
	}
	slices.SortStableFunc(out.Symptoms, func(a, b results.Symptom) int { return cmp.Compare(b.Count, a.Count) })
	if in.pod != nil {
		out.Pod, out.PodUID = in.pod.Name, in.pod.UID
	}
	for _, pod := range in.involved() {
		for _, container := range pod.Containers {
			if j.log(pod, container.Name) != "" {
				out.Logs = append(out.Logs, results.LogPath(pod.Pod, container.Name))
			}
		}
	}
	told := j.explain(in)
	out.Evidence, out.Fix, out.Release = told.evidence, told.fix, told.release
	return out
}

// involved is the pod at fault, and those in front of it.
func (in *incident) involved() []*PodLife {
	if in.pod == nil || slices.Contains(in.fronts, in.pod) {
		return in.fronts
	}
	return append([]*PodLife{in.pod}, in.fronts...)
}
