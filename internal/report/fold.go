package report

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/midflight-dev/midflight/internal/judge"
	"github.com/midflight-dev/midflight/internal/judge/timeline"
	"github.com/midflight-dev/midflight/results"
)

// episode is the incidents that share a cause, an origin and a pod, over all streams. Its Incident holds their sums.
type episode struct {
	results.Incident
	parts []results.Incident
}

const mostEvidence = 6

var figures = regexp.MustCompile(`[0-9][0-9.]*( m?s\b)?|s\b`)

// episodes folds incidents, in order of time.
func episodes(incidents []results.Incident) []*episode {
	type key struct {
		cause             results.Cause
		pod, uid, release string
		origin            results.Origin
	}
	var all []*episode
	byKey := map[key]*episode{}
	for _, in := range incidents {
		k := key{in.Cause, in.Pod, in.PodUID, in.Release, in.Origin}
		if byKey[k] == nil {
			byKey[k] = &episode{Incident: results.Incident{
				Cause: in.Cause, Origin: in.Origin, Pod: in.Pod, PodUID: in.PodUID, Release: in.Release, Start: in.Start,
			}}
			all = append(all, byKey[k])
		}
		byKey[k].parts = append(byKey[k].parts, in)
	}
	for _, e := range all {
		e.sum()
	}
	return all
}

// dropRepeats leaves out the evidence that an earlier episode of the same pod has given, and any fix given before.
func dropRepeats(shown []*episode) {
	type line struct{ pod, text string }
	lines, fixes := map[line]bool{}, map[string]bool{}
	for _, e := range shown {
		e.Evidence = slices.DeleteFunc(e.Evidence, func(text string) bool { return lines[line{e.PodUID, text}] })
		for _, text := range e.Evidence {
			lines[line{e.PodUID, text}] = true
		}
		if fixes[e.Fix] {
			e.Fix = ""
		}
		fixes[e.Fix] = true
	}
}

// sum keeps the largest part's evidence, and adds from the others only what differs by more than its figures.
func (e *episode) sum() {
	slices.SortStableFunc(e.parts, func(a, b results.Incident) int { return cmp.Compare(b.Count, a.Count) })
	seen := map[string]bool{}
	for i, in := range e.parts {
		e.Count, e.Start, e.End, e.Fix = e.Count+in.Count, min(e.Start, in.Start), max(e.End, in.End), cmp.Or(e.Fix, in.Fix)
		for _, symptom := range in.Symptoms {
			e.Symptoms = addSymptom(e.Symptoms, symptom)
		}
		for _, line := range in.Evidence {
			shape := figures.ReplaceAllString(line, "")
			if i == 0 || (!seen[shape] && len(e.Evidence) < mostEvidence) {
				e.Evidence = append(e.Evidence, line)
			}
			seen[shape] = true
		}
	}
	slices.SortStableFunc(e.Symptoms, byCount)
}

func addSymptom(list []results.Symptom, symptom results.Symptom) []results.Symptom {
	if at := slices.IndexFunc(list, func(s results.Symptom) bool { return s.Name == symptom.Name }); at >= 0 {
		list[at].Count += symptom.Count
		return list
	}
	return append(list, symptom)
}

// spread says how an episode falls over streams and time.
func (e *episode) spread(r *results.Result) string {
	var streams []results.Symptom
	for _, in := range e.parts {
		streams = addSymptom(streams, results.Symptom{Name: in.Stream, Count: in.Count})
	}
	shares := make([]string, len(streams))
	for i, stream := range streams {
		shares[i] = stream.Name + when(len(streams) > 1, " ("+humanize.Comma(stream.Count)+")")
	}
	return joined(", ", when(len(r.Streams) > 1, "on "+some(shares, 4)),
		when(len(e.parts) > len(streams), fmt.Sprintf("in %s until %s", plural(len(e.parts), "incident"), clock(r, e.End))))
}

// culprit is the pod and its version, and the release at fault if that is another.
func culprit(j *judge.Judgement, in *results.Incident) string {
	if in.Pod == "" {
		return when(in.Release != "", "release "+in.Release)
	}
	version := in.Release
	if i := slices.IndexFunc(j.Timeline.Pods, func(pod *timeline.PodLife) bool { return pod.UID == in.PodUID }); i >= 0 {
		version = j.Timeline.VersionOf(j.Timeline.Pods[i])
	}
	isAnothers := in.Release != "" && in.Release != version
	return "pod " + in.Pod + bracketed(version) + when(isAnothers, ", release "+in.Release+" at fault")
}

// leading keeps the largest episode of each cause, then the largest of the rest, and says what it left out.
func leading(all []*episode, most int) (kept []*episode, rest string) {
	if len(all) <= most {
		return all, ""
	}
	bySize := slices.SortedStableFunc(slices.Values(all), func(a, b *episode) int { return cmp.Compare(b.Count, a.Count) })
	var firsts, others []*episode
	for _, e := range bySize {
		if slices.ContainsFunc(firsts, func(first *episode) bool { return first.Cause == e.Cause }) {
			others = append(others, e)
		} else {
			firsts = append(firsts, e)
		}
	}
	ranked := slices.Concat(firsts, others)
	var failed int64
	var causes []string
	for _, e := range ranked[most:] {
		failed, causes = failed+e.Count, appendNew(causes, string(e.Cause))
	}
	kept = ranked[:most]
	slices.SortStableFunc(kept, func(a, b *episode) int { return cmp.Compare(a.Start, b.Start) })
	return kept, fmt.Sprintf("… and %s more, with %s (%s)",
		humanize.Comma(int64(len(all)-most)), plural(failed, "failed request"), some(causes, 3))
}

// Kubernetes makes up suffixes from an alphabet with no vowels: a ReplicaSet's hash, then five characters for the pod.
var generatedSuffix = regexp.MustCompile(`(-[bcdfghjklmnpqrstvwxz2456789]{6,10})?-[bcdfghjklmnpqrstvwxz2456789]{5}$`)

// stableName drops what differs from run to run in the name of a pod.
func stableName(object string) string {
	if strings.HasPrefix(object, "Pod/") {
		return generatedSuffix.ReplaceAllString(object, "-*")
	}
	return object
}

// repeated is a finding, and every object of which the same was found.
type repeated struct {
	results.Finding
	objects []string
	all     []results.Finding
}

func gates(f results.Finding) bool { return f.Severity == results.SeverityError && f.Waived == "" }

func findingRank(f results.Finding) int {
	if f.Waived != "" {
		return 3
	}
	gravestFirst := []results.Severity{results.SeverityError, results.SeverityWarning, results.SeverityInfo}
	return slices.Index(gravestFirst, f.Severity)
}

func byGravity(a, b results.Finding) int { return cmp.Compare(findingRank(a), findingRank(b)) }

// foldFindings joins findings that differ only in their object and figures, gravest first.
func foldFindings(findings []results.Finding) []*repeated {
	var all []*repeated
	byShape := map[results.Finding]*repeated{}
	for _, finding := range findings {
		shape := finding
		_, name, _ := strings.Cut(finding.Object, "/")
		shape.Object, shape.Message = "", figures.ReplaceAllString(strings.ReplaceAll(finding.Message, name, ""), "")
		// Lint has a report of its own, and beside a run one entry for each check will do.
		if finding.Source != "" {
			shape.Field, shape.Message, shape.Fix = "", "", ""
		}
		if byShape[shape] == nil {
			byShape[shape] = &repeated{Finding: finding}
			all = append(all, byShape[shape])
		}
		fold := byShape[shape]
		fold.all = append(fold.all, finding)
		if finding.Object != "" {
			fold.objects = appendNew(fold.objects, finding.Object)
		}
	}
	slices.SortStableFunc(all, func(a, b *repeated) int {
		// Of equal gravity, what was seen has no source, and so comes before what lint predicted.
		return cmp.Or(byGravity(a.Finding, b.Finding), cmp.Compare(a.Source, b.Source))
	})
	return all
}

func severityLabel(f results.Finding) string {
	if f.Waived != "" {
		return "waived"
	}
	return string(f.Severity)
}

func (f *repeated) where() string {
	oneField := !slices.ContainsFunc(f.all, func(other results.Finding) bool { return other.Field != f.Field })
	times := when(len(f.all) > max(1, len(f.objects)), "("+plural(len(f.all), "time")+")")
	return joined(", ", joined(" ", some(f.objects, 2), when(oneField, f.Field), times), string(f.Origin))
}

func (f *repeated) varies() bool {
	return slices.ContainsFunc(f.all, func(other results.Finding) bool {
		return other.Message != f.Message || other.Field != f.Field
	})
}

func (f *repeated) message() string { return when(f.varies(), "The first: ") + f.Message }

// reasons are the result's, with those that only repeat a finding folded into one for each check.
func reasons(r *results.Result) []string {
	checks := map[string]string{}
	objects := map[string][]string{}
	for _, f := range r.Findings {
		if gates(f) {
			checks[f.String()] = f.Check
			objects[f.Check] = appendNew(objects[f.Check], f.Object)
		}
	}
	var out []string
	for _, reason := range r.Reasons {
		if check, repeats := checks[reason]; repeats {
			reason = joined(": ", check, some(objects[check], 2))
		}
		out = appendNew(out, reason)
	}
	return out
}
