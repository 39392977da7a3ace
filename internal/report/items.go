package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/midflight-dev/midflight/internal/judge"
	"github.com/midflight-dev/midflight/results"
)

// item is a block in words. Every format shows the same items.
type item struct {
	// Label is "41 failed" or a severity, and Title says what went wrong, or where.
	Label, Title string
	// Name is the cause or the check, and Origin says whose it is.
	Name, Origin string
	// Pod is the one that Lines speak of, with its version.
	Pod string
	// Spread says how the failures fell, and Also which other causes and checks the defect showed as.
	Spread, Also string
	Lines        []string
	// Signs are what each finding in the block says.
	Signs       []string
	Fix, Waived string
	// Incident counts from 1, and is 0 for a block of findings alone.
	Incident int

	rank  int
	block *block
	lead  *results.Incident
}

// digest is a run's items: the things to fix, and then what is only worth knowing.
type digest struct{ Defects, Notes []item }

func newDigest(j *judge.Judgement) (d digest) {
	g := groupBlocks(j)
	for _, b := range g.blocks {
		var it item
		if len(b.incidents) > 0 {
			it = g.failureItem(b)
		} else {
			it = findingItem(b)
		}
		it.rank, it.block = g.rank(b), b
		if it.rank <= rankExcused {
			d.Defects = append(d.Defects, it)
		} else {
			d.Notes = append(d.Notes, it)
		}
	}
	return d
}

func (g *grouper) failureItem(b *block) item {
	lead := b.lead()
	it := item{
		Label: humanize.Comma(b.failed) + " failed", Title: g.title(b, lead), Name: string(lead.Cause),
		Origin: when(!g.isBaseline(lead), originsText(b)), Pod: culprit(g.Judgement, lead), Spread: g.spread(b),
		Lines: lead.Evidence, Fix: lead.Fix, lead: lead,
	}
	for i := range g.Result.Incidents {
		if &g.Result.Incidents[i] == lead {
			it.Incident = i + 1
		}
	}
	others := b.shares(func(in *results.Incident) string { return when(in.Cause != lead.Cause, string(in.Cause)) })
	it.Signs, it.Also = signs(b, "")
	it.Also = joined(" ", when(len(others) > 0, "The same defect showed as "+sharesText(others, 4)+"."), it.Also)
	return it
}

func findingItem(b *block) item {
	first := b.findings[0]
	it := item{Label: severityLabel(first), Name: first.Check, Fix: first.Fix, Waived: first.Waived}
	var objects, origins []string
	for _, f := range b.findings {
		if f.Check == first.Check {
			objects, origins = appendNew(objects, f.Object), appendNew(origins, string(f.Origin))
			it.Fix = cmp.Or(it.Fix, f.Fix)
		}
	}
	it.Title, it.Origin = some(objects, 2), joined(" and ", origins...)
	it.Signs, it.Also = signs(b, first.Check)
	if it.Waived != "" {
		it.Fix = ""
	}
	return it
}

// signs gives a line for each thing that the block's findings say. The check that names the block is not repeated,
// and lint's warnings of what was then seen are only named.
func signs(b *block, own string) (lines []string, foreseen string) {
	type sign struct {
		first  results.Finding
		places []string
	}
	var all []*sign
	var checks []string
	byShape := map[[2]string]*sign{}
	for _, f := range b.findings {
		if f.Source != "" && !gates(f) && f.Check != own && (own == "" || b.findings[0].Source == "") {
			checks = appendNew(checks, f.Check)
			continue
		}
		shape := [2]string{f.Check, shapeOf(f.Message, f)}
		if byShape[shape] == nil {
			byShape[shape] = &sign{first: f}
			all = append(all, byShape[shape])
		}
		byShape[shape].places = appendNew(byShape[shape].places, joined(" ", f.Object, f.Field))
	}
	for _, s := range all {
		where := joined(" ", when(s.first.Check != own, s.first.Check), some(s.places, 2))
		// The title has named the object.
		if s.first.Check == own && len(all) == 1 && s.first.Field == "" {
			where = when(len(s.places) > 1, s.first.Object)
		} else if s.first.Check == own && !hasSeveralObjects(b, own) {
			where = strings.TrimSpace(strings.ReplaceAll(where, s.first.Object, ""))
		}
		lines = append(lines, joined(": ", where, s.first.Message))
	}
	return lines, when(len(checks) > 0, "Lint foresaw it: "+strings.Join(checks, ", ")+".")
}

func hasSeveralObjects(b *block, check string) bool {
	return slices.ContainsFunc(b.findings, func(f results.Finding) bool {
		return f.Check == check && f.Object != b.findings[0].Object
	})
}

// title is the cause as a sentence, such as "the 1.4.2 pods of web stop listening before routes drop them".
func (g *grouper) title(b *block, lead *results.Incident) string {
	if g.isBaseline(lead) {
		return "the old release was failing before the upgrade began"
	}
	pod := g.byUID[lead.PodUID]
	if pod == nil {
		return causeSentence(string(lead.Cause), "the pods")
	}
	var versions []string
	for _, in := range b.incidents {
		if each := g.byUID[in.PodUID]; each != nil {
			versions = appendNew(versions, g.Timeline.VersionOf(each))
		}
	}
	_, workload, _ := strings.Cut(pod.Workload(), "/")
	pods := joined(" ", "the", when(len(versions) == 1, versions[0]), "pods of", workload)
	return causeSentence(string(lead.Cause), pods)
}

// originsText is empty for a fault, since the cause says as much.
func originsText(b *block) string {
	origins := b.shares(originText)
	if len(origins) == 1 {
		return origins[0].Name
	}
	parts := make([]string, len(origins))
	for i, origin := range origins {
		parts[i] = humanize.Comma(origin.Count) + " " + origin.Name
	}
	return strings.Join(parts, " and ")
}

// sharesText is a list such as "web/fresh (40), web/keep-alive (10)".
func sharesText(shares []results.Symptom, most int) string {
	parts := make([]string, len(shares))
	for i, share := range shares {
		parts[i] = share.Name + " (" + humanize.Comma(share.Count) + ")"
	}
	return some(parts, most)
}

// spread says what clients saw, on which streams, when, and at how many pods.
func (g *grouper) spread(b *block) string {
	r := &g.Result
	var symptoms []results.Symptom
	from, to := b.incidents[0].Start, b.incidents[0].End
	for _, in := range b.incidents {
		from, to = min(from, in.Start), max(to, in.End)
		for _, symptom := range in.Symptoms {
			symptoms = addSymptom(symptoms, symptom)
		}
	}
	slices.SortStableFunc(symptoms, byCount)
	streams := b.shares(func(in *results.Incident) string { return in.Stream })
	on := sharesText(streams, 3)
	if len(streams) == 1 {
		on = streams[0].Name
	}
	pods := len(b.shares(func(in *results.Incident) string { return in.PodUID }))
	period := fmt.Sprintf("%s to %s", clock(r, from), clock(r, to))
	if clock(r, from) == clock(r, to) {
		period = "at " + clock(r, from)
	}
	return joined("; ", symptomsText(symptoms)+when(len(r.Streams) > 1, " on "+on),
		period+when(pods > 1, ", at "+plural(pods, "pod"))) + "."
}

// tags are the cause or check, and its origin.
func (it item) tags() string { return joined(", ", it.Name, it.Origin) }

// evidence leads with the pod, of which its lines say "it".
func (it item) evidence() []string {
	if it.Pod == "" {
		return it.Lines
	}
	if len(it.Lines) == 0 {
		return []string{capital(it.Pod) + "."}
	}
	return slices.Concat([]string{capital(it.Pod) + ": " + it.Lines[0]}, it.Lines[1:])
}

const mostSigns = 5

// body is all that a report in text says between an item's title and its fix.
func (it item) body() []string {
	lines := slices.Concat([]string{it.Spread}, it.evidence(), firstOf(it.Signs, mostSigns, "more finding"))
	return slices.DeleteFunc(append(lines, it.Also), func(line string) bool { return line == "" })
}

// firstOf keeps the first few lines, and counts the rest in one more.
func firstOf(lines []string, most int, noun string) []string {
	if len(lines) <= most {
		return lines
	}
	return append(slices.Clone(lines[:most]), "… and "+plural(len(lines)-most, noun))
}

// leading keeps the first few items, and says what it left out.
func leading(all []item, most int) (kept []item, rest string) {
	if len(all) <= most {
		return all, ""
	}
	var failed int64
	var names []string
	for _, it := range all[most:] {
		failed, names = failed+it.block.failed, appendNew(names, it.Name)
	}
	return all[:most], fmt.Sprintf("… and %s more%s: %s", humanize.Comma(int64(len(all)-most)),
		when(failed > 0, ", with "+plural(failed, "failed request")), some(names, 8))
}

// hasPatch reports whether midflight fix has something to try.
func hasPatch(r *results.Result) bool {
	return r.Verdict == results.Fail && slices.ContainsFunc(r.Incidents, func(in results.Incident) bool {
		return slices.ContainsFunc(in.Fixes, func(fix results.Fix) bool { return len(fix.Patch) > 0 })
	})
}
