package report

import (
	"cmp"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/midflight-dev/midflight/internal/judge"
	"github.com/midflight-dev/midflight/internal/judge/timeline"
	"github.com/midflight-dev/midflight/results"
)

var figures = regexp.MustCompile(`[0-9][0-9.]*( m?s\b)?|s\b`)

// shapeOf is a finding's text without the name of its object and its figures.
func shapeOf(text string, f results.Finding) string {
	_, name, _ := strings.Cut(f.Object, "/")
	return figures.ReplaceAllString(strings.ReplaceAll(text, name, ""), "")
}

func addSymptom(list []results.Symptom, symptom results.Symptom) []results.Symptom {
	if at := slices.IndexFunc(list, func(s results.Symptom) bool { return s.Name == symptom.Name }); at >= 0 {
		list[at].Count += symptom.Count
		return list
	}
	return append(list, symptom)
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

// Kubernetes makes up suffixes from an alphabet with no vowels: a ReplicaSet's hash, then five characters for the pod.
var generatedSuffix = regexp.MustCompile(`(-[bcdfghjklmnpqrstvwxz2456789]{6,10})?-[bcdfghjklmnpqrstvwxz2456789]{5}$`)

// stableName drops what differs from run to run in the name of a pod.
func stableName(object string) string {
	if strings.HasPrefix(object, "Pod/") {
		return generatedSuffix.ReplaceAllString(object, "-*")
	}
	return object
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

func severityLabel(f results.Finding) string {
	if f.Waived != "" {
		return "waived"
	}
	return string(f.Severity)
}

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

// otherReasons are those that no block gives. That a failure is over a budget of nothing goes without saying.
func otherReasons(j *judge.Judgement) []string {
	r := &j.Result
	told := map[string]bool{}
	for _, f := range r.Findings {
		told[f.String()], told[f.Check+": "+f.Message] = gates(f), gates(f)
	}
	for i, stream := range r.Streams {
		for _, breach := range stream.Breaches {
			told[stream.Name+": "+breach] = allowsNothing(j, i)
		}
	}
	return slices.DeleteFunc(slices.Clone(r.Reasons), func(reason string) bool { return told[reason] })
}

// allowsNothing reports whether a stream has the default budget, which only a failed request can break.
func allowsNothing(j *judge.Judgement, stream int) bool {
	isDefault := func(b *results.Budget) bool {
		return b == nil || reflect.DeepEqual(*b, results.Budget{StallOver: b.StallOver})
	}
	planned := j.Dir.Run.Streams[stream]
	return isDefault(&planned.Budget) && planned.MaxGap == 0 &&
		!slices.ContainsFunc(j.Timeline.Phases, func(p timeline.PhaseSpan) bool { return !isDefault(p.Budget) })
}
