package report

import (
	"io"
	"math"
	"strings"
)

// LintMarkdown writes each leg's findings, and then its changed defaults in a section fit for release notes.
func LintMarkdown(w io.Writer, legs []Lint) error {
	d := &document{limit: math.MaxInt}
	for _, l := range legs {
		d.add("## %s: %s\n\n%s.\n", l.word(), prose(l.title()), l.tally())
		for _, g := range l.groups() {
			d.add("- **%s** %s: %s", severityLabel(g.Finding), code(g.Check), findingProse(g.Message, g.Finding))
			for _, place := range g.places {
				d.add("  - %s", code(place))
			}
		}
		d.add("")
		headings := map[string]string{"changed": "Changed defaults", "new": "New values", "removed": "Removed values"}
		for _, kind := range valueKinds {
			// A list and not a table, since no escape of a pipe within code holds in every renderer.
			var items []string
			for _, v := range l.Values {
				if v.kind() == kind {
					items = append(items, "- "+code(v.Path)+": "+joined(" → ", code(v.Old), code(v.New)))
				}
			}
			if len(items) > 0 {
				d.add("### %s\n\n%s\n", headings[kind], strings.Join(items, "\n"))
			}
		}
	}
	_, err := io.WriteString(w, strings.TrimRight(d.out.String(), "\n")+"\n")
	return err
}
