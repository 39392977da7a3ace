// Package report shows a judged run: as text, Markdown, JUnit XML and HTML, and in other tools' formats.
// Text from responses, logs and names stays text in all of them.
package report

import (
	"cmp"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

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
	mostReasons = 10
	mostDefects = 8
	mostNotes   = 4
	labelWidth  = 9
	factWidth   = 13
)

// Terminal writes the verdict, then each thing to fix, then what to do next.
func Terminal(w io.Writer, j *judge.Judgement, style Style) error {
	p := &page{color: style.Color}
	p.report(j)
	if style.Dir != "" {
		p.nextSteps(j, style.Dir)
	}
	return p.writeTo(w)
}

func (p *page) report(j *judge.Judgement) {
	d := newDigest(j)
	p.headline("", &j.Result)
	p.reasons(otherReasons(j))
	p.part()
	hops := hopTable(j)
	p.countsTable(hops)
	p.defects(d.Defects)
	// The blocks say which streams failed, which is enough for one target.
	if r := &j.Result; len(hops.Rows) == 0 || len(r.Streams) > 2 || total(r).Unsent > 0 {
		p.countsTable(streamTable(j))
		p.part()
	}
	last := ""
	for _, f := range slices.Concat(noteFacts(d.Notes), facts(j)) {
		p.flow(phrase{cmp.Or(labelInks[f.Label], faint), padded(when(f.Label != last, f.Label), factWidth)},
			phrase{text: f.Text})
		last = f.Label
	}
}

// nextSteps ends with the command that is most worth running. Each line is whole, so that it can be copied.
func (p *page) nextSteps(j *judge.Judgement, dir string) {
	step := func(label string, text phrase) { p.line(phrase{faint, padded(label, factWidth)}, text) }
	step("report", phrase{text: filepath.Join(dir, htmlFile)})
	// A path must not be read as a flag.
	word := shellescape.Quote(when(strings.HasPrefix(dir, "-"), "./") + dir)
	if j.Result.Verdict != results.Pass && !j.Dir.Run.LoadOnly {
		step("replay", phrase{text: "midflight replay " + word})
	}
	if hasPatch(&j.Result) {
		step("fix", phrase{cyan, "midflight fix " + word})
	}
}

// countsTable shows each count of lost requests in red.
func (p *page) countsTable(t table) {
	p.table(t, func(row, column int) ink {
		if isLoss(t.Head[column]) && t.Rows[row][column] != "0" {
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

// headline is never wrapped, so that a program can take the first line for the whole verdict.
func (p *page) headline(prefix string, r *results.Result) {
	p.line(phrase{verdictInk(r), prefix + verdictWord(r) + "  "}, phrase{bold, clip(title(r), longestText)},
		phrase{text: "   " + clip(outcome(r), longestText)})
}

func (p *page) reasons(all []string) {
	for _, reason := range firstOf(all, mostReasons, "more reason") {
		p.flow(phrase{faint, "  - "}, phrase{text: reason})
	}
}

func (p *page) defects(all []item) {
	kept, rest := leading(all, mostDefects)
	for _, it := range kept {
		p.item(it)
	}
	if p.part(); rest != "" {
		p.flow(phrase{}, phrase{faint, rest})
		p.part()
	}
}

func (p *page) item(it item) {
	indent, label := phrase{text: "   "}, phrase{red, it.Label + ": "}
	if it.rank == rankExcused {
		label.ink = yellow
	}
	p.part()
	if it.lead != nil {
		p.flow(label, phrase{bold, it.Title}, phrase{text: it.tags()})
	} else {
		p.flow(label, phrase{bold, it.tags()}, phrase{text: it.Title})
	}
	for _, line := range it.body() {
		p.flow(indent, phrase{text: line})
	}
	if it.Fix != "" {
		p.flow(indent, phrase{cyan, "Fix: " + it.Fix})
	}
}

var labelInks = map[string]ink{string(results.SeverityError): red, string(results.SeverityWarning): yellow}

func severityPhrase(f results.Finding) phrase {
	label := severityLabel(f)
	return phrase{labelInks[label], padded(label+" ", labelWidth)}
}

// noteFacts give a line to each of the first few things that were seen or waived, and one to all of lint's warnings.
func noteFacts(notes []item) (all []fact) {
	const longestNote = 160
	var seen []item
	var predicted []results.Symptom
	for _, it := range notes {
		switch {
		case it.block.findings[0].Source == "" || it.rank == rankWaived:
			seen = append(seen, it)
		case it.rank == rankWarning:
			predicted = addSymptom(predicted, results.Symptom{Name: it.Name, Count: int64(len(it.block.findings))})
		}
	}
	kept, rest := leading(seen, mostNotes)
	for _, it := range kept {
		said := cmp.Or(it.Waived, it.Signs[0])
		all = append(all, fact{it.Label, joined(": ", joined(" ", it.tags(), it.Title), clip(inert(said), longestNote))})
	}
	if rest != "" {
		all = append(all, fact{all[len(all)-1].Label, rest})
	}
	if len(predicted) > 0 {
		all = append(all, fact{"lint", "warns of " + sharesText(predicted, 6) + "; the report has each"})
	}
	return all
}

// Summary writes one line for each leg.
func Summary(w io.Writer, runs []*judge.Judgement, style Style) error {
	p := &page{color: style.Color}
	t := table{Figures: make([]bool, 4)}
	for _, j := range runs {
		t.Rows = append(t.Rows, legRow(j))
	}
	p.table(t, func(row, column int) ink {
		if column == 0 {
			return verdictInk(&runs[row].Result)
		}
		return noInk
	})
	return p.writeTo(w)
}

func legRow(j *judge.Judgement) []string {
	r := &j.Result
	summary := joined("; ", outcome(r), mainCause(j), when(!r.Gates, measuredOnly))
	return []string{verdictWord(r), legName(r), when(len(r.Releases) > 0, deployed(r)), summary}
}

// mainCause is the cause of the first thing to fix, or else the first reason for the verdict.
func mainCause(j *judge.Judgement) string {
	defects := newDigest(j).Defects
	if all := reasons(&j.Result); len(all) > 0 && (len(defects) == 0 || isInconclusive(&j.Result)) {
		return clip(all[0], 80)
	}
	for _, it := range defects {
		if it.lead != nil {
			return when(it.lead.Cause != results.Unknown, it.Name)
		}
	}
	return ""
}
