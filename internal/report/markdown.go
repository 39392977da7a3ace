package report

import (
	"cmp"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/midflight-dev/midflight/internal/judge"
	"github.com/midflight-dev/midflight/results"
)

// markdownLimit keeps a report under 60 kB, within the 65,536 characters of a GitHub comment.
const markdownLimit = 58_000

// document takes whole lines until it reaches its limit.
type document struct {
	out   strings.Builder
	limit int
	cut   bool
}

func (d *document) add(format string, args ...any) {
	line := fmt.Sprintf(format, args...) + "\n"
	d.cut = d.cut || d.out.Len()+len(line) > d.limit
	if !d.cut {
		d.out.WriteString(line)
	}
}

// Markdown writes a pull request comment or a job summary, of less than 60 kB.
func Markdown(w io.Writer, runs ...*judge.Judgement) error {
	// Legs that did not pass come first, so that they are the last to be cut.
	var ordered []*judge.Judgement
	for _, passed := range []bool{false, true} {
		for _, j := range runs {
			if (j.Result.Verdict == results.Pass) == passed {
				ordered = append(ordered, j)
			}
		}
	}
	d := &document{limit: markdownLimit}
	if len(runs) > 1 {
		d.add("## midflight: %s\n", plural(len(runs), "leg"))
		legs := table{Head: []string{"verdict", "leg", "releases", "outcome"}, Figures: make([]bool, 4)}
		for _, j := range ordered {
			legs.Rows = append(legs.Rows, legRow(j))
		}
		d.table(legs)
	}
	const leastShare = 4000
	for i, j := range ordered {
		room := markdownLimit - d.out.Len()
		if room < leastShare {
			fmt.Fprintf(&d.out, "\n_No room is left for %s._\n", plural(len(ordered)-i, "more leg"))
			break
		}
		section := &document{limit: max(leastShare, room/(len(ordered)-i))}
		section.report(j, len(runs) > 1)
		d.out.WriteString(section.out.String() + when(section.cut, "\n_Cut short here: report.html has the rest._\n\n"))
	}
	_, err := io.WriteString(w, strings.TrimRight(d.out.String(), "\n")+"\n")
	return err
}

func (d *document) report(j *judge.Judgement, oneOfMany bool) {
	r := &j.Result
	mark := map[results.Verdict]string{results.Pass: "✅", results.Fail: "❌", results.Inconclusive: "⚠️"}[r.Verdict]
	d.add("### %s %s: %s%s\n", mark, verdictWord(r), prose(deployed(r)), when(!r.Gates, " ("+measuredOnly+")"))
	d.add("%s%s.\n", when(oneOfMany && legName(r) != "", prose(legName(r))+": "), prose(capital(outcome(r))))
	d.list(firstOf(otherReasons(j), mostReasons, "more reason"))
	d.table(hopTable(j))
	items := newDigest(j)
	d.defects(items.Defects)
	if hasPatch(r) {
		d.add("To try the fix and prove it: `midflight fix RUN`, where RUN is this run's directory.\n")
	}
	d.table(streamTable(j))
	d.notes(items.Notes)
	d.differences(r.Differences)
	if all := allFacts(j); len(all) > 0 {
		d.add("#### The run\n")
		for _, f := range all {
			d.add("- **%s:** %s", capital(f.Label), prose(f.Text))
		}
		d.add("")
	}
}

func capital(text string) string { return strings.ToUpper(text[:1]) + text[1:] }

func (d *document) table(t table) {
	if len(t.Rows) == 0 {
		return
	}
	rule := "|"
	for _, figure := range t.Figures {
		rule += " ---" + when(figure, ":") + " |"
	}
	d.add("| %s |\n%s", strings.Join(t.Head, " | "), rule)
	// A pipe ends a cell even in a code span, and renderers differ on one that follows two backslashes.
	pipes := strings.NewReplacer(`\|`, `\ \|`, "|", `\|`)
	for _, row := range t.Rows {
		line := "|"
		for _, cell := range row {
			line += " " + pipes.Replace(prose(cell)) + " |"
		}
		d.add("%s", line)
	}
	d.add("")
}

func (d *document) list(lines []string) {
	for _, line := range lines {
		d.add("- %s", prose(line))
	}
	if len(lines) > 0 {
		d.add("")
	}
}

func (d *document) defects(all []item) {
	kept, rest := leading(all, mostDefects)
	for _, it := range kept {
		tags := joined(", ", code(it.Name), prose(it.Origin))
		if it.lead != nil {
			d.add("#### %s: %s\n\n%s\n", it.Label, prose(it.Title), tags)
		} else {
			d.add("#### %s: %s\n", it.Label, joined(" · ", tags, prose(it.Title)))
		}
		d.list(it.body())
		if it.Fix != "" {
			d.add("**Fix:** %s\n", prose(it.Fix))
		}
	}
	if rest != "" {
		d.add("%s\n", prose(rest))
	}
}

// notes leaves out what lint has only for the release notes.
func (d *document) notes(all []item) {
	all = slices.DeleteFunc(slices.Clone(all), func(it item) bool {
		return it.rank == rankInfo && it.block.findings[0].Source != ""
	})
	if len(all) == 0 {
		return
	}
	d.add("#### Warnings and notes\n")
	kept, rest := leading(all, mostDefects)
	for _, it := range kept {
		d.add("- %s: %s", joined(" ", code(it.Label), code(it.Name), prose(joined(", ", it.Title, it.Origin))),
			findingProse(it.Signs[0], results.Finding{Fix: it.Fix, Waived: it.Waived}))
	}
	if rest != "" {
		d.add("- %s", prose(rest))
	}
	d.add("")
}

func (d *document) differences(all []results.Difference) {
	if len(all) == 0 {
		return
	}
	lines := make([]string, len(all))
	for i, each := range all {
		lines[i] = fmt.Sprintf("%s %s: %s → %s", each.Object, each.Field, setOrNot(each.Old), setOrNot(each.New))
	}
	d.add("#### What differs between the releases\n")
	d.list(firstOf(lines, mostReasons, "more field"))
}

func setOrNot(value string) string { return cmp.Or(clip(value, longestEntry), "(not set)") }

// findingProse follows a message with the finding's waiver, or else its fix.
func findingProse(message string, f results.Finding) string {
	if f.Waived != "" {
		return joined(" ", prose(message), "**Waived:** "+prose(f.Waived))
	}
	return joined(" ", prose(message), when(f.Fix != "", "**Fix:** "+prose(f.Fix)))
}

var (
	// An ordinary word has nothing that Markdown, HTML or a forge gives a meaning to.
	ordinaryWord = regexp.MustCompile(`^[-\pL\pN()+,./:;'"%=?…→×–]+$`)
	// These are links, emoji and references, made of ordinary characters.
	activeWord = regexp.MustCompile(`(?i)://|www\.|:[^:]*:|\bgh-\d`)
	// These begin a list or a rule if they begin a line.
	blockMarker = regexp.MustCompile(`^(\d+[.)]|[-+=]+)$`)
)

// prose puts in a code span each word that could be more than text.
// A backslash would not do: a forge finds mentions and links after it has rendered the Markdown.
func prose(text string) string {
	var out, quoted []string
	flush := func() {
		if len(quoted) > 0 {
			out, quoted = append(out, code(strings.Join(quoted, " "))), nil
		}
	}
	for i, word := range strings.Fields(inert(clip(text, longestText))) {
		isActive := !ordinaryWord.MatchString(word) || activeWord.MatchString(word) || strings.HasPrefix(word, "::")
		if isActive || (i == 0 && blockMarker.MatchString(word)) {
			quoted = append(quoted, word)
			continue
		}
		flush()
		out = append(out, word)
	}
	flush()
	return strings.Join(out, " ")
}

func code(text string) string {
	if text == "" {
		return ""
	}
	text = inert(text)
	fence := "`"
	for strings.Contains(text, fence) {
		fence += "`"
	}
	space := when(len(fence) > 1, " ")
	return fence + space + text + space + fence
}
