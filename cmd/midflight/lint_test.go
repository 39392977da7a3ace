package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/midflight-dev/midflight/internal/report"
	"github.com/midflight-dev/midflight/results"
)

func runLint(t *testing.T, args ...string) (code int, stdout, stderr string) {
	t.Helper()
	var out, progress strings.Builder
	code = execute(t.Context(), append([]string{"lint"}, args...), &out, &progress)
	return code, out.String(), progress.String()
}

type lintOutput struct {
	Findings []results.Finding
	Legs     []report.Lint
}

func lintAs[T any](t *testing.T, format string, wantCode int, args ...string) (decoded T) {
	t.Helper()
	code, stdout, stderr := runLint(t, append(args, "--output", format)...)
	if err := json.Unmarshal([]byte(stdout), &decoded); err != nil || code != wantCode {
		t.Fatalf("exit %d, want %d; %v\n%s%s", code, wantCode, err, stdout, stderr)
	}
	return decoded
}

// graveChecks are those with an error or a warning.
func graveChecks(findings []results.Finding) string {
	var checks []string
	for _, f := range findings {
		if f.Severity != results.SeverityInfo {
			checks = append(checks, f.Check)
		}
	}
	slices.Sort(checks)
	return strings.Join(slices.Compact(checks), " ")
}

// The e2e suite runs the same legs on a cluster, which is what confirms these predictions.
func TestLintPredictsTheLegsWhoseDefectIsInTheManifests(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	predicted := map[string]string{
		"exit-before-deregistration": "no-drain-delay",
		"backend-disrupted":          "no-drain-delay",
		"killed-at-deadline":         "grace-too-short",
		"no-endpoints":               "outage-strategy",
		"capacity-collapse":          "replicas-cut",
		"credential-rotated":         "unstable-secret",
		"abrupt":                     "no-drain-delay",
		"unchanged":                  "nothing-rolls",
		"rejected":                   "immutable-field",
		"candidate-drops-drain":      "no-drain-delay",
		"candidate-fixes-drain":      "old-pods-undrained",
		"moment-without-endpoints":   "service-selector-changed",
		"ingress-port-renamed":       "route-broken",
		"override-ignored":           "override-ignored",
		"values-schema-break":        "override-ignored values-refused",
	}
	legs := slices.Concat(
		lintAs[lintOutput](t, "json", exitPass, "builtin:catalogue").Legs,
		lintAs[lintOutput](t, "json", exitFail, "builtin:reference").Legs,
		lintAs[lintOutput](t, "json", exitFail, "builtin:pitfalls").Legs,
	)
	for _, leg := range legs {
		want, isPredicted := predicted[leg.Leg]
		mustBeQuiet := strings.HasSuffix(leg.Leg, "-fixed") || strings.HasPrefix(leg.Leg, "sound")
		if got := graveChecks(leg.Findings); got != want && (isPredicted || mustBeQuiet) {
			t.Errorf("%s: got %q, want %q", leg.Leg, got, want)
		}
		delete(predicted, leg.Leg)
	}
	if len(predicted) > 0 {
		t.Errorf("these legs are gone: %v", predicted)
	}
}

func TestLintTakesAPathThatNeverGoesToTheCandidate(t *testing.T) {
	chart, err := filepath.Abs("../../scenarios/reference/chart")
	if err != nil {
		t.Fatal(err)
	}
	inLintedProject(t, "s.yaml", "from: N\npath: [restart]")
	if got := graveChecks(lintAs[lintOutput](t, "json", exitPass, "s.yaml", "--to", chart).Findings); got != "" {
		t.Errorf("got %q", got)
	}
}

const lintedJob = `
apiVersion: batch/v1
kind: Job
metadata: {name: migrate}
spec:
  template:
    spec:
      containers:
        - {name: job, image: "job:{{ .Values.tag }}", envFrom: [{secretRef: {name: db}}]}
`

func lintedCRD(properties string) string {
	return "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\n" +
		"metadata: {name: carts.example.com}\nspec:\n" +
		"  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {properties: {" + properties + "}}}}]"
}

// inLintedProject works in a folder with two releases. The candidate changes a Job, drops a CRD's field and drops a
// table.
func inLintedProject(t *testing.T, extra ...string) {
	t.Helper()
	t.Chdir(t.TempDir())
	for file := range slices.Chunk(append([]string{
		"old/chart/Chart.yaml", "apiVersion: v2\nname: shop\nversion: 1.0.0",
		"old/chart/values.yaml", "tag: v1",
		"old/chart/templates/job.yaml", lintedJob,
		"old/crds/cart.yaml", lintedCRD("spec: {type: object}"),
		"old/sql/1.sql", "CREATE TABLE a (id int);",
		"new/chart/Chart.yaml", "apiVersion: v2\nname: shop\nversion: 1.1.0",
		"new/chart/values.yaml", "tag: v2\nbanner: \"`|\\e\"",
		"new/chart/templates/job.yaml", lintedJob,
		"new/crds/cart.yaml", lintedCRD(""),
		"new/sql/1.sql", "CREATE TABLE a (id int);",
		"new/sql/2.sql", "DROP TABLE a;",
	}, extra...), 2) {
		if err := os.MkdirAll(filepath.Dir(file[0]), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(file[0], []byte(file[1]), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

func bothCharts(more ...string) []string {
	return append([]string{"--from", "old/chart", "--to", "new/chart"}, more...)
}

const lintedScenario = "from: old/chart\nto: new/chart\n"

func TestLintTakesFoldersFromFlagsOrTheScenario(t *testing.T) {
	inLintedProject(t, "s.yaml", lintedScenario+`lint:
  crds: {from: "${{ chartDir }}/../crds", to: new/crds}
  migrations: {from: old/sql, to: "${{ chartDir }}/../sql", dialect: sqlite}`,
		"steps.yaml", lintedScenario+`before: [{apply: "${{ chartDir }}/../crds"}]`)
	const crds = "crd-field-removed immutable-field removed-without-notice"
	const all = "crd-field-removed immutable-field migration-destructive removed-without-notice"
	for _, c := range []struct {
		want string
		args []string
	}{
		{all, []string{"s.yaml"}},
		{all, bothCharts("--from-crds", "old/crds", "--to-crds", "new/crds", "--from-migrations", "old/sql",
			"--to-migrations", "new/sql")},
		{crds, []string{"steps.yaml"}},
	} {
		if got := graveChecks(lintAs[lintOutput](t, "json", exitFail, c.args...).Findings); got != c.want {
			t.Errorf("%v: got %q", c.args, got)
		}
	}
}

func TestLintFormats(t *testing.T) {
	inLintedProject(t, "s.yaml", lintedScenario+"lint: {waivers: [{check: immutable-field, reason: deleted by hand}]}")
	for format, parts := range map[string][]string{
		"text": {"FAIL  shop 1.0.0 → 1.1.0   1 error",
			"immutable-field   Job/migrate spec.template.spec.containers[0].image", "Fix: Make the Job a hook",
			`changed  tag   "v1" → "v2"`},
		"markdown": {"## FAIL: shop 1.0.0 → 1.1.0", "### Changed defaults\n\n- `tag`: `\"v1\"` → `\"v2\"`",
			"### New values\n\n- `banner`: `` \"`|\\u001b\" ``"},
	} {
		code, stdout, _ := runLint(t, bothCharts("--output", format)...)
		for _, part := range parts {
			if code != exitFail || !strings.Contains(stdout, part) || strings.Contains(stdout, "\x1b") {
				t.Errorf("exit %d, and %s lacks %q:\n%s", code, format, part, stdout)
			}
		}
	}
	f := lintAs[lintOutput](t, "json", exitPass, "s.yaml").Findings[0]
	if f.Waived != "deleted by hand" || f.Source != "lint" || f.Severity != results.SeverityError {
		t.Errorf("got %+v", f)
	}
	log := lintAs[struct {
		Version string
		Runs    []struct {
			Results []struct {
				RuleID, Level string
				Locations     []struct {
					PhysicalLocation struct{ ArtifactLocation struct{ URI string } }
				}
				Suppressions []struct{ Justification string }
			}
		}
	}](t, "sarif", exitPass, "s.yaml")
	const want = "2.1.0 {immutable-field error [{{{new/chart/templates/job.yaml}}}] [{deleted by hand}]} note"
	if got := fmt.Sprintf("%s %v %s", log.Version, log.Runs[0].Results[0], log.Runs[0].Results[1].Level); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestLintReadsTheClusterOfAKubeconfig(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch r.Method + " " + r.URL.Path {
		case "GET /version":
			fmt.Fprint(w, `{"gitVersion": "v1.24.3-eks-1"}`)
		case "GET /api/v1/namespaces/live/secrets/db":
			fmt.Fprint(w, `{"apiVersion": "v1", "kind": "Secret"}`)
		case "GET /api/v1/namespaces/empty/secrets/db":
			http.NotFound(w, r)
		default:
			t.Errorf("lint asked for %s %s", r.Method, r.URL)
		}
	}))
	defer server.Close()
	inLintedProject(t, "new/chart/templates/old-api.yaml",
		"{apiVersion: batch/v1beta1, kind: CronJob, metadata: {name: tidy}}",
		"kubeconfig", "{current-context: c, contexts: [{name: c, context: {cluster: c, namespace: live}}], "+
			"clusters: [{name: c, cluster: {server: '"+server.URL+"'}}]}")
	args := bothCharts("--set", "tag=v1", "--kubeconfig", "kubeconfig")
	lintAs[lintOutput](t, "json", exitPass, args...)
	got := graveChecks(lintAs[lintOutput](t, "json", exitFail,
		append(args, "-n", "empty", "--kubernetes", "1.25")...).Findings)
	if got != "api-removed missing-reference" {
		t.Errorf("got %q", got)
	}
	server.Close()
	if code, _, stderr := runLint(t, args...); code != exitInconclusive {
		t.Errorf("exit %d with no cluster: %s", code, stderr)
	}
}

func TestLintRefusesBadInput(t *testing.T) {
	inLintedProject(t, "empty", "",
		"typo.yaml", lintedScenario+"lint: {waivers: [{check: imutable-field, reason: r}]}",
		"reason.yaml", lintedScenario+"lint: {waivers: [{check: immutable-field}]}",
		"leader.yaml", lintedScenario+"lint: {leaderElected: [web]}",
		"since.yaml", lintedScenario+"lint: {deprecations: [{value: a, replacement: none}]}",
		"half.yaml", lintedScenario+"lint: {migrations: {to: new/sql}}")
	for want, args := range map[string][]string{
		`typo.yaml:3: lint.waivers[0].check cannot be "imutable-field"; did you mean "immutable-field"?`: {"typo.yaml"},

		"needs a reason":                          {"reason.yaml"},
		"write Deployment/NAME":                   {"leader.yaml"},
		"needs since":                             {"since.yaml"},
		"for each release":                        {"half.yaml"},
		"no candidate":                            {},
		"is not a version":                        bothCharts("--kubernetes", "new"),
		"go together":                             bothCharts("--to-crds", "new/crds"),
		"no such file":                            bothCharts("--from-migrations", "gone", "--to-migrations", "new/sql"),
		`did you mean "postgres"`:                 bothCharts("--sql-dialect", "postgre"),
		"--kubeconfig: it has no current-context": bothCharts("--kubeconfig", "empty"),
	} {
		code, stdout, stderr := runLint(t, args...)
		if code != exitBadInput || stdout != "" || !strings.Contains(stderr, want) {
			t.Errorf("%v: exit %d, %q; want %q", args, code, stderr, want)
		}
	}
}
