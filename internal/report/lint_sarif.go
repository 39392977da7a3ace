package report

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/midflight-dev/midflight/results"
)

// The parts of SARIF 2.1.0 that lint fills in.
type (
	sarifLog struct {
		Schema  string     `json:"$schema"`
		Version string     `json:"version"`
		Runs    []sarifRun `json:"runs"`
	}
	sarifRun struct {
		Tool struct {
			Driver struct {
				Name  string      `json:"name"`
				Rules []sarifRule `json:"rules"`
			} `json:"driver"`
		} `json:"tool"`
		Results []sarifResult `json:"results"`
	}
	sarifRule struct {
		ID               string    `json:"id"`
		ShortDescription sarifText `json:"shortDescription"`
	}
	sarifText struct {
		Text string `json:"text"`
	}
	sarifResult struct {
		RuleID       string             `json:"ruleId"`
		Level        string             `json:"level"`
		Message      sarifText          `json:"message"`
		Locations    []sarifLocation    `json:"locations"`
		Fingerprints map[string]string  `json:"partialFingerprints"`
		Suppressions []sarifSuppression `json:"suppressions,omitempty"`
	}
	sarifLocation struct {
		Physical *sarifPhysical `json:"physicalLocation,omitempty"`
		Logical  []sarifLogical `json:"logicalLocations"`
	}
	sarifPhysical struct {
		Artifact struct {
			URI string `json:"uri"`
		} `json:"artifactLocation"`
		Region struct {
			StartLine int `json:"startLine"`
		} `json:"region"`
	}
	sarifLogical struct {
		Name string `json:"fullyQualifiedName"`
	}
	sarifSuppression struct {
		Kind          string `json:"kind"`
		Justification string `json:"justification"`
	}
)

// LintSARIF writes the findings of all legs, each once, as one run. Paths are relative to root if they lie below it.
func LintSARIF(w io.Writer, legs []Lint, root string) error {
	run := sarifRun{Results: []sarifResult{}}
	driver := &run.Tool.Driver
	driver.Name, driver.Rules = "midflight lint", []sarifRule{}
	seen := map[results.Finding]bool{}
	for _, l := range legs {
		for _, f := range l.Findings {
			if rule := (sarifRule{f.Check, sarifText{cmp.Or(l.Summaries[f.Check], f.Check)}}); !slices.Contains(driver.Rules, rule) {
				driver.Rules = append(driver.Rules, rule)
			}
			if !seen[f] {
				seen[f], run.Results = true, append(run.Results, sarifResultOf(f, cmp.Or(l.Files[f.Object], l.Files[""]), root))
			}
		}
	}
	return writeLintJSON(w, sarifLog{"https://json.schemastore.org/sarif-2.1.0.json", "2.1.0", []sarifRun{run}})
}

// In a SARIF message, brackets make a link.
var sarifBrackets = strings.NewReplacer(`\`, `\\`, "[", `\[`, "]", `\]`)

func sarifResultOf(f results.Finding, file, root string) sarifResult {
	place := joined(" ", f.Object, f.Field)
	result := sarifResult{
		RuleID: f.Check, Level: string(f.Severity),
		Message:      sarifText{sarifBrackets.Replace(joined(" ", joined(": ", place, f.Message), when(f.Fix != "", "Fix: "+f.Fix)))},
		Locations:    []sarifLocation{{Logical: []sarifLogical{{place}}}},
		Fingerprints: map[string]string{"place/v1": fmt.Sprintf("%.16x", sha256.Sum256([]byte(f.Check+" "+place)))},
	}
	if f.Severity == results.SeverityInfo {
		result.Level = "note"
	}
	if f.Waived != "" {
		result.Suppressions = []sarifSuppression{{"external", f.Waived}}
	}
	if file != "" {
		address := url.URL{Scheme: "file", Path: filepath.ToSlash(file)}
		if below, err := filepath.Rel(root, file); err == nil && filepath.IsLocal(below) {
			address = url.URL{Path: filepath.ToSlash(below)}
		}
		physical := &sarifPhysical{}
		// A rendered object has no line in its template.
		physical.Artifact.URI, physical.Region.StartLine = address.String(), 1
		result.Locations[0].Physical = physical
	}
	return result
}
