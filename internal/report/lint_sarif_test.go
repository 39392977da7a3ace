package report

import (
	"bytes"
	"testing"

	"github.com/owenrumney/go-sarif/v3/pkg/report/v210/sarif"

	"github.com/midflight-dev/midflight/results"
)

func TestSARIFFitsItsSchemaAndHasEachFindingOnce(t *testing.T) {
	leg := Lint{
		Findings: []results.Finding{
			{Check: "immutable-field", Severity: results.SeverityError, Object: "Job/a", Message: "m", Waived: "known"},
			{Check: "immutable-field", Severity: results.SeverityWarning, Object: "Job/b", Message: "m"},
			{Check: "rolls", Severity: results.SeverityInfo, Object: "Deployment/web", Message: "m"},
		},
		Files: map[string]string{"Job/a": "/project/chart/templates/job.yaml"},
	}
	var out bytes.Buffer
	if err := LintSARIF(&out, []Lint{leg, leg}, "/project"); err != nil {
		t.Fatal(err)
	}
	log, err := sarif.FromBytes(out.Bytes())
	if err != nil {
		t.Fatal(err)
	}
	if err := log.Validate(); err != nil {
		t.Error(err)
	}
	if run := log.Runs[0]; len(run.Results) != 3 || len(run.Tool.Driver.Rules) != 2 {
		t.Errorf("got %d results and %d rules, want 3 and 2", len(run.Results), len(run.Tool.Driver.Rules))
	}
}
