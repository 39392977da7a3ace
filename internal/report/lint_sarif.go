package report

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io"
	"net/url"
	"path/filepath"
	"strings"

	"github.com/owenrumney/go-sarif/v3/pkg/report/v210/sarif"

	"github.com/midflight-dev/midflight/results"
)

// LintSARIF writes the findings of all legs, each once, as one run. Paths are relative to root if they lie below it.
func LintSARIF(w io.Writer, legs []Lint, root string) error {
	run := sarif.NewRun().WithTool(sarif.NewTool().WithDriver(sarif.NewToolComponent().WithName("midflight lint")))
	seen := map[results.Finding]bool{}
	for _, leg := range legs {
		for _, f := range leg.Findings {
			if seen[f] {
				continue
			}
			seen[f] = true
			summary := sarif.NewMultiformatMessageString().WithText(cmp.Or(leg.Summaries[f.Check], f.Check))
			run.AddRule(f.Check).WithShortDescription(summary)
			run.AddResult(sarifResult(f, cmp.Or(leg.Files[f.Object], leg.Files[""]), root))
		}
	}
	return writeJSON(w, sarif.NewReport().AddRun(run))
}

// In a SARIF message, brackets make a link.
var sarifBrackets = strings.NewReplacer(`\`, `\\`, "[", `\[`, "]", `\]`)

func sarifResult(f results.Finding, file, root string) *sarif.Result {
	place := joined(" ", f.Object, f.Field)
	message := joined(" ", joined(": ", place, f.Message), when(f.Fix != "", "Fix: "+f.Fix))
	location := sarif.NewLocation().AddLogicalLocation(sarif.NewLogicalLocation().WithFullyQualifiedName(place))
	if file != "" {
		location.WithPhysicalLocation(sarifFile(file, root))
	}
	fingerprint := fmt.Sprintf("%.16x", sha256.Sum256([]byte(f.Check+" "+place)))
	result := sarif.NewRuleResult(f.Check).
		WithLevel(string(f.Severity)).
		WithMessage(sarif.NewTextMessage(sarifBrackets.Replace(message))).
		WithPartialFingerprints(map[string]string{"place/v1": fingerprint}).
		AddLocation(location)
	if f.Severity == results.SeverityInfo {
		result.WithLevel(sarif.LevelNote)
	}
	if f.Waived != "" {
		result.AddSuppression(sarif.NewSuppression().WithKind("external").WithJustification(f.Waived))
	}
	return result
}

// sarifFile points at a file's first line, since a rendered object has no line in its template.
func sarifFile(file, root string) *sarif.PhysicalLocation {
	address := url.URL{Scheme: "file", Path: filepath.ToSlash(file)}
	if below, err := filepath.Rel(root, file); err == nil && filepath.IsLocal(below) {
		address = url.URL{Path: filepath.ToSlash(below)}
	}
	return sarif.NewPhysicalLocation().
		WithArtifactLocation(sarif.NewSimpleArtifactLocation(address.String())).
		WithRegion(sarif.NewRegion().WithStartLine(1))
}
