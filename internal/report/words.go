package report

import (
	"cmp"
	"fmt"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/midflight-dev/midflight/internal/judge/timeline"

	"github.com/dustin/go-humanize"

	"github.com/midflight-dev/midflight/results"
)

func plural[N int | int64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return humanize.Comma(int64(n)) + " " + noun + "s"
}

// millis keeps two or three significant figures.
func millis(ms float64) string {
	switch {
	case ms >= 999.5:
		return secondsText(ms / 1e3)
	case ms >= 9.95:
		return fmt.Sprintf("%.0f ms", ms)
	case ms >= 0.995:
		return fmt.Sprintf("%.1f ms", ms)
	}
	return fmt.Sprintf("%.2f ms", ms)
}

func secondsText(s float64) string {
	whole := int(math.Round(s))
	switch {
	case s <= 0:
		return "0 s"
	case s < 0.9995:
		return fmt.Sprintf("%.0f ms", max(1, s*1e3))
	case s < 120:
		return strings.TrimSuffix(fmt.Sprintf("%.1f", s), ".0") + " s"
	case whole < 3600:
		return fmt.Sprintf("%d min %d s", whole/60, whole%60)
	}
	return fmt.Sprintf("%d h %d min", whole/3600, whole/60%60)
}

// clock gives a time of the run as the evidence does, counted from the start of the upgrade.
func clock(r *results.Result, at float64) string { return fmt.Sprintf("%+.1fs", at-r.UpgradeAt) }

// some lists the first few names, and counts the rest.
func some(names []string, most int) string {
	if len(names) <= most {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %s more", strings.Join(names[:most], ", "), humanize.Comma(int64(len(names)-most)))
}

// clip cuts a text to a number of characters.
func clip(text string, most int) string {
	for at := range text {
		if most == 0 {
			return text[:at] + "…"
		}
		most--
	}
	return text
}

// appendNew leaves a list as it is if it has the item.
func appendNew(list []string, item string) []string {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}

// bracketed returns a text in brackets after a space, or nothing for no text.
func bracketed(text string) string { return when(text != "", " ("+text+")") }

func spanText(d time.Duration) string { return secondsText(d.Seconds()) }

// joined leaves out the parts that are empty.
func joined(separator string, parts ...string) string {
	var kept []string
	for _, part := range parts {
		if part != "" {
			kept = append(kept, part)
		}
	}
	return strings.Join(kept, separator)
}

// when returns the text only if the condition holds.
func when(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}

func verdictWord(r *results.Result) string {
	return strings.ToUpper(string(cmp.Or(r.Verdict, results.Inconclusive)))
}

// subject is what was tested, such as "shop 1.4.2 → 1.5.0".
func subject(r *results.Result) string {
	if len(r.Releases) == 0 {
		return r.Scenario
	}
	releases := stops(r)
	if onlyRestarts(r) {
		return joined(" ", releases[0].Name, releases[0].Version, "restarted")
	}
	names := make([]string, len(releases))
	for i, release := range releases {
		names[i] = joined(" ", when(i == 0 || release.Name != releases[i-1].Name, release.Name),
			timeline.Label(release, releases[0]))
	}
	return strings.Join(names, " → ")
}

// onlyRestarts reports whether the path never leaves its first release.
func onlyRestarts(r *results.Result) bool {
	if len(r.Streams) == 0 || len(stops(r)) != 2 || !reflect.DeepEqual(r.Releases[0], r.Releases[1]) {
		return false
	}
	has := func(name string) bool {
		return slices.ContainsFunc(r.Streams[0].Phases, func(p results.PhaseResult) bool { return p.Name == name })
	}
	return has(results.PhaseRestart) && !has(results.PhaseUpgrade)
}

// deployed is the subject and what moved it, such as "shop 1.4.2 → 1.5.0 by Helm 4.3".
func deployed(r *results.Result) string { return joined(" ", subject(r), deployersText(r)) }

func deployersText(r *results.Result) string {
	if len(r.Deployers) == 0 {
		return when(len(r.Releases) > 0, "by Helm 3")
	}
	var tools []string
	for _, d := range r.Deployers {
		tool := joined(" ", cmp.Or(when(d.Tool == "helm", "Helm"), d.Tool), minorOf(d.Version))
		tools = appendNew(tools, tool+bracketed(when(d.InstalledWith != "", "installed by "+minorOf(d.InstalledWith))))
	}
	last := len(tools) - 1
	return "by " + joined(" and ", strings.Join(tools[:last], ", "), tools[last])
}

var majorAndMinor = regexp.MustCompile(`^v?(\d+\.\d+)\.\d\S*$`)

func minorOf(version string) string { return majorAndMinor.ReplaceAllString(version, "$1") }

// stops leaves out each restart after the first hop, since it goes nowhere.
func stops(r *results.Result) (releases []results.Release) {
	for i, release := range r.Releases {
		if i < 2 || !reflect.DeepEqual(release, r.Releases[i-1]) {
			releases = append(releases, release)
		}
	}
	return releases
}

// legName tells one run of a suite from the others.
func legName(r *results.Result) string { return joined("/", r.Scenario, r.Leg) }

func total(r *results.Result) (sum results.Ledger) {
	for _, stream := range r.Streams {
		for _, class := range classes {
			sum.Add(class, stream.Of(class))
		}
	}
	return sum
}

// outcome is what became of the requests, such as "41 of 3,000 requests failed; 1.3 s of disruption".
func outcome(r *results.Result) string {
	sum := total(r)
	counts := "no request was sent"
	if sum.Sent() > 0 {
		counts = fmt.Sprintf("%s of %s failed", humanize.Comma(sum.Failed()), plural(sum.Sent(), "request"))
	}
	return joined("; ", counts+inheritedText(r), when(sum.Failed() > 0, secondsText(r.DisruptionSeconds)+" of disruption"),
		when(sum.Unsent > 0, humanize.Comma(sum.Unsent)+" unsent"), stallsText(r), errorsText(r))
}

// errorsText names the checks that failed, which a count of requests does not show.
func errorsText(r *results.Result) string {
	var checks []string
	for _, f := range slices.SortedStableFunc(slices.Values(r.Findings), byWeight) {
		if gates(f) {
			checks = appendNew(checks, f.Check)
		}
	}
	return when(len(checks) > 0, "error"+when(len(checks) > 1, "s")+": "+some(checks, 3))
}

// inheritedText says how many of the failures the gate let through.
func inheritedText(r *results.Result) string {
	var inherited int64
	for _, in := range r.Incidents {
		if in.Origin == results.OriginInherited {
			inherited += in.Count
		}
	}
	return when(inherited > 0 && r.Gate == results.GateCandidate, " ("+humanize.Comma(inherited)+" inherited)")
}

// stallsText counts the requests that were slow but ended well, such as "12 stalled (pod-starting)".
func stallsText(r *results.Result) string {
	var causes []results.Symptom
	var stalls int64
	for _, stream := range r.Streams {
		for _, cause := range stream.StallCauses {
			causes, stalls = addSymptom(causes, cause), stalls+cause.Count
		}
	}
	slices.SortStableFunc(causes, byCount)
	names := make([]string, len(causes))
	for i, cause := range causes {
		names[i] = cause.Name
	}
	return when(stalls > 0, humanize.Comma(stalls)+" stalled ("+some(names, 2)+")")
}

func byCount(a, b results.Symptom) int { return cmp.Compare(b.Count, a.Count) }

func causeText(in *results.Incident) string {
	return joined(", ", string(in.Cause), originText(in))
}

// originText is empty for a fault, since the cause says as much.
func originText(in *results.Incident) string {
	return when(in.Origin != results.OriginFault, string(in.Origin))
}

const measuredOnly = "measured only"

// title has a note if the leg does not gate.
func title(r *results.Result) string { return deployed(r) + bracketed(when(!r.Gates, measuredOnly)) }

func symptomsText(symptoms []results.Symptom) string {
	names := make([]string, len(symptoms))
	for i, symptom := range symptoms {
		// A status is a number too, and "12 503" would read as one.
		isStatus := symptom.Name != "" && symptom.Name[0] >= '0' && symptom.Name[0] <= '9'
		names[i] = joined(" ", humanize.Comma(symptom.Count), when(isStatus, "×"), clip(symptom.Name, 60))
	}
	return some(names, 3)
}
