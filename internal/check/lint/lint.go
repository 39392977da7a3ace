// Package lint compares two releases of a chart, with no cluster, and says what would break the upgrade.
// An error is what will break or is certainly wrong. What is merely unwise is a warning or info.
package lint

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes"

	"github.com/midflight-dev/midflight/internal/chart"
	"github.com/midflight-dev/midflight/internal/helmvalues"
	"github.com/midflight-dev/midflight/internal/redact"
	"github.com/midflight-dev/midflight/internal/report"
	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/scenarios"
)

// Input is one upgrade.
type Input struct {
	// Name and Namespace are the release's. An empty Kubernetes is the newest version that client-go knows.
	Name, Namespace, Kubernetes string
	From, To                    Release
	// ReusesValues says that the upgrade is made with --reuse-values.
	ReusesValues bool
	// OnServer says that the upgrade is made by server-side apply, as Helm 4's is by default.
	OnServer bool
	// NeedNotRoll says that an upgrade which replaces no pod is as intended.
	NeedNotRoll  bool
	ByAppVersion bool
	Settings     scenarios.Lint
	History      chart.History
	// Images are those whose IDs are known.
	Images []results.Image
	// Cluster, unless nil, is read to see whether what the candidate refers to exists.
	Cluster kubernetes.Interface
	Secrets *redact.Secrets
	// Surprises are those in the values that the user gave.
	Surprises []helmvalues.Surprise
}

// Release is one side of the upgrade.
type Release struct {
	Chart  *chart.Chart
	Values helmvalues.Values
	// Outside are the manifests that go with the release but are not in its chart.
	Outside []*unstructured.Unstructured
	// Migrations is the folder of SQL migrations, if there is one.
	Migrations string
}

const (
	fails = results.SeverityError
	warns = results.SeverityWarning
	notes = results.SeverityInfo
)

// comparison is the state of one Compare.
type comparison struct {
	Input
	old, next *manifests
	// reuseErr is why the candidate does not render with the old defaults, if it does not.
	reuseErr error
	// schemaRefuses says that the candidate's schema refuses the values, so that it is rendered without.
	schemaRefuses bool
	report        report.Lint
	found         map[results.Finding]bool
}

// rule makes findings. Its error means that it could not read a folder or the cluster.
type rule func(*comparison, context.Context) error

// offline is a rule that reads only the two releases, and so cannot fail.
func offline(run func(*comparison)) rule {
	return func(c *comparison, _ context.Context) error {
		run(c)
		return nil
	}
}

// rules run in this order, which is that of their findings.
var rules = []rule{
	offline((*comparison).checkVersions),
	offline((*comparison).checkImages),
	offline((*comparison).checkRolls),
	offline((*comparison).checkStability),
	offline((*comparison).checkImmutable),
	offline((*comparison).checkValidity),
	offline((*comparison).checkServerSide),
	offline((*comparison).checkAPIs),
	offline((*comparison).checkCollisions),
	offline((*comparison).checkPosture),
	offline((*comparison).checkStrategies),
	offline((*comparison).checkReplicas),
	offline((*comparison).checkServices),
	offline((*comparison).checkRoutes),
	offline((*comparison).checkCRDs),
	offline((*comparison).checkValues),
	offline((*comparison).checkReuse),
	offline((*comparison).checkFlags),
	offline((*comparison).checkReading),
	(*comparison).checkOverrides,
	(*comparison).checkReferences,
	(*comparison).checkMigrations,
}

// Compare runs every rule. An error means that a release does not render, or that a folder or the cluster could
// not be read.
func Compare(ctx context.Context, in Input) (report.Lint, error) {
	c := &comparison{Input: in, found: map[results.Finding]bool{}, report: report.Lint{
		Releases: []results.Release{in.From.Chart.Info, in.To.Chart.Info},
		Findings: []results.Finding{}, Values: []report.ValueChange{}, Files: map[string]string{}, Summaries: summaries(),
	}}
	if dir := in.To.Chart.Dir; dir != "" {
		c.report.Files[""] = filepath.Join(dir, "Chart.yaml")
		c.report.Files[c.valuesObject()] = filepath.Join(dir, "values.yaml")
	}
	if err := c.render(); err != nil {
		return report.Lint{}, c.withoutValues(err)
	}
	for _, run := range rules {
		if c.next == nil {
			break
		}
		if err := run(c, ctx); err != nil {
			return report.Lint{}, err
		}
	}
	c.waive()
	c.conceal()
	return c.report, ctx.Err()
}

// place is where a finding is.
type place struct{ object, field string }

func (c *comparison) find(id check, severity results.Severity, at place, fix, format string, args ...any) {
	finding := results.Finding{
		Check: string(id), Severity: severity, Object: at.object, Field: at.field,
		Message: fmt.Sprintf(format, args...), Fix: fix, Source: "lint",
	}
	if !c.found[finding] {
		c.found[finding], c.report.Findings = true, append(c.report.Findings, finding)
	}
}

// failsIf is an error where the harm is certain, and a warning where it is not.
func failsIf(certain bool) results.Severity {
	if certain {
		return fails
	}
	return warns
}

func warnsIf(likely bool) results.Severity {
	if likely {
		return warns
	}
	return notes
}

func (c *comparison) chartAt(field string) place {
	return place{"Chart/" + c.To.Chart.Info.Name, field}
}

func (c *comparison) valuesObject() string { return "Values/" + c.To.Chart.Info.Name }

func (c *comparison) waive() {
	// The findings that this adds are not for a later waiver to match.
	count := len(c.report.Findings)
	for i, waiver := range c.Settings.Waivers {
		used := false
		for j := range count {
			if f := &c.report.Findings[j]; waiver.Covers(*f) {
				f.Waived, used = cmp.Or(f.Waived, waiver.Reason), true
			}
		}
		if !used {
			c.find(unusedWaiver, warns, place{"Waiver/" + waiver.Check, fmt.Sprintf("lint.waivers[%d]", i)},
				"Remove it, or correct its object and field.",
				"It matches no finding, and would hide one that came later.")
		}
	}
}

// conceal masks credentials, and puts the gravest findings first.
func (c *comparison) conceal() {
	for i, finding := range c.report.Findings {
		c.report.Findings[i] = finding.Masked(c.Secrets)
	}
	order := []results.Severity{fails, warns, notes}
	slices.SortStableFunc(c.report.Findings, func(a, b results.Finding) int {
		return cmp.Compare(slices.Index(order, a.Severity), slices.Index(order, b.Severity))
	})
}

// ForRun returns the findings as a run records them: without the list of defaults, and with errors lowered to
// warnings unless lint gates or their check always does.
func ForRun(findings []results.Finding, gate bool) []results.Finding {
	var kept []results.Finding
	for _, f := range findings {
		if f.Severity == fails && !gate && !gating[check(f.Check)] {
			f.Severity = warns
		}
		if id := check(f.Check); id != defaultChanged && id != valueAdded {
			kept = append(kept, f)
		}
	}
	return kept
}
