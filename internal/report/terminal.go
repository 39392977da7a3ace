// Package report shows a judged run: as text, Markdown, JUnit XML and HTML, and in other tools' formats.
// Text from responses, logs and names stays text in all of them.
package report

import (
	"io"
	"path/filepath"
	"slices"

	"github.com/midflight-dev/midflight/internal/judge"
	"github.com/midflight-dev/midflight/results"
)

// Style is how a report looks on a terminal.
type Style struct {
	Color bool
	// Dir is the run directory, for the line that points to report.html. With none, there is no such line.
	Dir string
}

const (
	mostReasons  = 10
	mostEpisodes = 8
	mostFindings = 10
	labelWidth   = 9
	factWidth    = 12
)

// Terminal writes the verdict, then why, then what to do.
func Terminal(w io.Writer, j *judge.Judgement, style Style) error {
	p := &page{color: style.Color}
	p.report(j)
	if style.Dir != "" {
		p.part()
		p.line(phrase{faint, padded("report", factWidth)}, phrase{text: filepath.Join(style.Dir, htmlFile)})
	}
	return p.writeTo(w)
}

func (p *page) report(j *judge.Judgement) {
	r := &j.Result
	p.headline("", r)
	p.reasons(r)
	p.part()
	p.countsTable(hopTable(j))
	p.part()
	p.countsTable(streamTable(j))
	p.incidents(j)
	p.findings(r.Findings)
	p.part()
	last := ""
	for _, f := range facts(j) {
		p.flow(phrase{faint, padded(when(f.Label != last, f.Label), factWidth)}, phrase{text: f.Text})
		last = f.Label
	}
}

// countsTable shows each count of lost requests in red.
func (p *page) countsTable(t table) {
	p.table(t, func(row, column int) ink {
		name := t.Head[column]
		isLoss := name == "failed" || slices.Contains(classes[1:], results.Class(name))
		if isLoss && t.Rows[row][column] != "0" {
			return red
		}
		return noInk
	})
}

func verdictInk(r *results.Result) ink {
	switch r.Verdict {
	case results.Pass:
		return green
	case results.Fail:
		return red
	default:
		return yellow
	}
}

func (p *page) headline(prefix string, r *results.Result) {
	p.flow(phrase{verdictInk(r), prefix + verdictWord(r) + "  "}, phrase{bold, title(r)}, phrase{text: outcome(r)})
}

func (p *page) reasons(r *results.Result) {
	all := reasons(r)
	for _, reason := range all[:min(len(all), mostReasons)] {
		p.flow(phrase{faint, "  - "}, phrase{text: reason})
	}
	if len(all) > mostReasons {
		p.line(phrase{faint, "  … and " + plural(len(all)-mostReasons, "more reason")})
	}
}

func (p *page) incidents(j *judge.Judgement) {
	r := &j.Result
	kept, rest := leading(episodes(r.Incidents), mostEpisodes)
	margin := labelWidth
	for _, e := range kept {
		margin = max(margin, width(clock(r, e.Start))+2)
	}
	indent := phrase{text: padded("", margin)}
	dropRepeats(kept)
	for _, e := range kept {
		p.part()
		p.flow(phrase{bold, padded(clock(r, e.Start), margin)}, phrase{red, symptomsText(e.Symptoms)},
			phrase{bold, causeText(&e.Incident)}, phrase{text: culprit(j, &e.Incident)}, phrase{faint, e.spread(r)})
		for _, line := range e.Evidence {
			p.flow(indent, phrase{text: line})
		}
		if e.Fix != "" {
			p.flow(indent, phrase{cyan, "Fix: " + e.Fix})
		}
	}
	if p.part(); rest != "" {
		p.flow(phrase{}, phrase{faint, rest})
	}
}

func severityPhrase(f results.Finding) phrase {
	inks := map[string]ink{string(results.SeverityError): red, string(results.SeverityWarning): yellow}
	label := severityLabel(f)
	return phrase{inks[label], padded(label+" ", labelWidth)}
}

func (p *page) findings(findings []results.Finding) {
	all := foldFindings(findings)
	indent := phrase{text: padded("", labelWidth)}
	fixes := map[string]bool{}
	for _, f := range all[:min(len(all), mostFindings)] {
		p.part()
		p.flow(severityPhrase(f.Finding), phrase{bold, f.Check}, phrase{text: f.where()})
		p.flow(indent, phrase{text: f.message()})
		if f.Waived != "" {
			p.flow(indent, phrase{faint, "Waived: " + f.Waived})
		} else if f.Fix != "" && !fixes[f.Fix] {
			p.flow(indent, phrase{cyan, "Fix: " + f.Fix})
			fixes[f.Fix] = true
		}
	}
	if p.part(); len(all) > mostFindings {
		p.line(phrase{faint, "… and " + plural(len(all)-mostFindings, "more finding")})
	}
}

// Summary writes one line for each leg.
func Summary(w io.Writer, runs []*judge.Judgement, style Style) error {
	p := &page{color: style.Color}
	t := table{Figures: make([]bool, 4)}
	for _, j := range runs {
		t.Rows = append(t.Rows, legRow(&j.Result))
	}
	p.table(t, func(row, column int) ink {
		if column == 0 {
			return verdictInk(&runs[row].Result)
		}
		return noInk
	})
	return p.writeTo(w)
}

func legRow(r *results.Result) []string {
	summary := joined("; ", outcome(r), mainCause(r), when(!r.Gates, measuredOnly))
	return []string{verdictWord(r), legName(r), when(len(r.Releases) > 0, subject(r)), summary}
}

// mainCause is the cause of most failures, or else the first reason for the verdict.
func mainCause(r *results.Result) string {
	var most results.Cause
	counts := map[results.Cause]int64{}
	for _, in := range r.Incidents {
		counts[in.Cause] += in.Count
		if counts[in.Cause] > counts[most] {
			most = in.Cause
		}
	}
	if all := reasons(r); len(all) > 0 && (most == "" || r.Verdict == results.Inconclusive) {
		return clip(all[0], 80)
	}
	return when(most != results.Unknown, string(most))
}
