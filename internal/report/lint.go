package report

import (
	"io"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/midflight-dev/midflight/results"
)

// Lint is what the comparison of one leg's two releases found.
type Lint struct {
	Scenario string            `json:"scenario"`
	Leg      string            `json:"leg,omitempty"`
	Releases []results.Release `json:"releases"`
	// Supported is false for an upgrade outside the support window, which can only be measured.
	Supported bool              `json:"supported"`
	Findings  []results.Finding `json:"findings"`
	// Values are the changes to the chart's defaults.
	Values []ValueChange `json:"values"`
	// Files gives the file that made a finding's object, where it is on disk. The key "" is for all other objects.
	Files map[string]string `json:"-"`
	// Summaries says what each check looks for.
	Summaries map[string]string `json:"-"`
}

// ValueChange is a default, in JSON, before and after. Old is empty for a new value, and New for one that is gone.
type ValueChange struct {
	Path string `json:"path"`
	Old  string `json:"old,omitempty"`
	New  string `json:"new,omitempty"`
}

// Failed reports whether there is an error that no waiver accepts.
func (l Lint) Failed() bool { return slices.ContainsFunc(l.Findings, gates) }

func (l Lint) title() string {
	r := &results.Result{Releases: l.Releases}
	return joined(" ", subject(r), when(l.Leg != "", "("+l.Leg+")"))
}

func (l Lint) tally() string {
	var counts [4]int64
	for _, f := range l.Findings {
		counts[max(0, findingRank(f))]++
	}
	errors, warnings, infos, waived := counts[0], counts[1], counts[2], counts[3]
	return joined(", ", plural(errors, "error"), plural(warnings, "warning"), humanize.Comma(infos)+" info",
		when(waived > 0, humanize.Comma(waived)+" waived"))
}

func (l Lint) word() string {
	if l.Failed() {
		return "FAIL"
	}
	return "PASS"
}

// lintGroup is findings that differ only in where they are.
type lintGroup struct {
	results.Finding
	places []string
}

// groups leaves out the findings that the table of values shows. The gravest come first.
func (l Lint) groups() []*lintGroup {
	var all []*lintGroup
	byShape := map[results.Finding]*lintGroup{}
	for _, f := range l.Findings {
		if f.Check == "default-changed" || f.Check == "value-added" {
			continue
		}
		shape := f
		shape.Object, shape.Field = "", ""
		if byShape[shape] == nil {
			byShape[shape] = &lintGroup{Finding: shape}
			all = append(all, byShape[shape])
		}
		byShape[shape].places = append(byShape[shape].places, joined(" ", f.Object, f.Field))
	}
	slices.SortStableFunc(all, func(a, b *lintGroup) int { return byGravity(a.Finding, b.Finding) })
	return all
}

func (v ValueChange) kind() string {
	switch {
	case v.Old == "":
		return "new"
	case v.New == "":
		return "removed"
	}
	return "changed"
}

var valueKinds = []string{"changed", "new", "removed"}

// LintText writes each leg's findings, gravest first, and then its changed defaults.
func LintText(w io.Writer, legs []Lint, style Style) error {
	p := &page{color: style.Color}
	inks := map[string]ink{"FAIL": red, "PASS": green}
	for _, l := range legs {
		p.part()
		p.flow(phrase{inks[l.word()], l.word() + "  "}, phrase{bold, l.title()}, phrase{text: l.tally()})
		for _, g := range l.groups() {
			p.lintGroup(g)
		}
		p.valueChanges(l.Values)
	}
	return p.writeTo(w)
}

func (p *page) lintGroup(g *lintGroup) {
	indent := phrase{text: padded("", labelWidth)}
	p.part()
	p.line(severityPhrase(g.Finding), phrase{bold, g.Check}, phrase{text: "   " + g.places[0]})
	for _, place := range g.places[1:] {
		p.line(indent, phrase{text: padded("", width(g.Check)+3) + place})
	}
	p.flow(indent, phrase{text: g.Message})
	if g.Waived != "" {
		p.flow(indent, phrase{faint, "Waived: " + g.Waived})
	} else if g.Fix != "" {
		p.flow(indent, phrase{cyan, "Fix: " + g.Fix})
	}
}

func (p *page) valueChanges(values []ValueChange) {
	if len(values) == 0 {
		return
	}
	p.part()
	p.line(phrase{bold, "The chart's default values"})
	for _, kind := range valueKinds {
		for _, v := range values {
			if v.kind() == kind {
				change := joined(" → ", clip(v.Old, 60), clip(v.New, 60))
				p.line(phrase{faint, padded(kind, labelWidth)}, phrase{text: v.Path + "   " + change})
			}
		}
	}
}

// LintJSON writes an object with the findings of all legs, each once, and then the legs themselves.
func LintJSON(w io.Writer, legs []Lint) error {
	findings := []results.Finding{}
	seen := map[results.Finding]bool{}
	for _, l := range legs {
		for _, f := range l.Findings {
			if !seen[f] {
				seen[f], findings = true, append(findings, f)
			}
		}
	}
	return writeJSON(w, struct {
		FormatVersion int               `json:"formatVersion"`
		Findings      []results.Finding `json:"findings"`
		Legs          []Lint            `json:"legs"`
	}{results.FormatVersion, findings, legs})
}
