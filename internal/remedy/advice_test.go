package remedy

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/midflight-dev/midflight/internal/patch"
	"github.com/midflight-dev/midflight/internal/plan"
	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/scenarios"
)

const deployment = `apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  annotations: {nonce: {{ randAlpha 8 }}}
spec:
  template:
    spec:
      containers:
        - name: app
          image: web:1
          env:
            - name: KEPT
              value: "1"
          # more
          readinessProbe: {tcpSocket: {port: 80}, periodSeconds: 1}`

const sleeps = `{"spec":{"template":{"spec":{"containers":[` +
	`{"name":"app","lifecycle":{"preStop":{"sleep":{"seconds":4}}}}]}}}}`

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func with(lines string) string { return strings.Replace(deployment, "          # more\n", lines, 1) }

// writeChart puts it below the root of a git repository, as most are.
func writeChart(t *testing.T, template, values string) string {
	root := t.TempDir()
	must(t, exec.Command("git", "init", "--quiet", root).Run())
	dir := filepath.Join(root, "chart")
	must(t, os.MkdirAll(filepath.Join(dir, "templates"), 0o755))
	for name, text := range map[string]string{
		"Chart.yaml": "{apiVersion: v2, name: shop, version: 1.0.0}", "values.yaml": values, "templates/web.yaml": template,
	} {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	return dir
}

func planOf(t *testing.T, old, candidate string, values ...string) *plan.Plan {
	legs, err := scenarios.Load("", scenarios.Flags{
		From: old, To: candidate, Values: values, NoLoad: true, Helm: scenarios.Helm{Version: "4"},
	})
	must(t, err)
	p, err := plan.Resolve(t.Context(), legs[0], nil)
	must(t, err)
	return p
}

func specOf(p *plan.Plan, stop int) patch.Leaves {
	leaves := patch.LeavesOf(p.Stops[stop].Rendered[0].Unstructured)
	delete(leaves, "metadata.annotations.nonce")
	return leaves
}

// applied returns the plan for a chart to which a user has applied the advice.
func applied(t *testing.T, chart string, advice Advice) *plan.Plan {
	report := Report{Advice: advice, Dir: t.TempDir()}
	must(t, report.Save())
	var values []string
	if advice.Files[ValuesFile] != nil {
		values = []string{filepath.Join(report.Dir, ValuesFile)}
	}
	if advice.Files[DiffFile] != nil {
		said, err := exec.Command("git", "-C", chart, "apply", filepath.Join(report.Dir, DiffFile)).CombinedOutput()
		if err != nil {
			t.Fatalf("%v: %s\n%s", err, said, advice.Files[DiffFile])
		}
	}
	return planOf(t, chart, chart, values...)
}

func TestAPatchComesInTheUsersTerms(t *testing.T) {
	const delays = `{"spec":{"template":{"spec":{"containers":[` +
		`{"name":"app","readinessProbe":{"initialDelaySeconds":7}}]}}}}`
	const ifSet = "          {{- with .Values.%s }}\n          lifecycle: %s\n          {{- end }}\n"
	for name, test := range map[string]struct{ template, values, patch, file, holds string }{
		"a number": {
			with(fmt.Sprintf(ifSet, "preStopWait", "{preStop: {sleep: {seconds: {{ . }}}}}")), "preStopWait: 0",
			sleeps, ValuesFile, "preStopWait: 4",
		},
		"a block that values.yaml lacks": {
			with(fmt.Sprintf(ifSet, "lifecycleHooks", "{{ toJson . }}")), "", sleeps, ValuesFile, "lifecycleHooks:",
		},
		"a value that does something else": {
			with("          workingDir: /{{ .Values.preStop }}\n"), "preStop: 0", sleeps, DiffFile, "+          lifecycle:",
		},
		"Windows' line breaks": {strings.ReplaceAll(deployment, "\n", "\r\n"), "", sleeps, DiffFile, "lifecycle:\r\n"},
		"a shorter sleep": {with("          lifecycle: {preStop: {sleep: {seconds: 1}}}\n"), "",
			sleeps, DiffFile, "seconds: 4"},
		"a mapping in braces":   {deployment, "", delays, DiffFile, "{initialDelaySeconds: 7, tcpSocket"},
		"a hook that does work": {with("          lifecycle: {preStop: {exec: {command: [flush]}}}\n"), "", sleeps, "", ""},
		"a longer sleep":        {with("          lifecycle: {preStop: {sleep: {seconds: 9}}}\n"), "", sleeps, "", ""},
		"a template with no YAML": {
			`{{ .Values.all | fromYaml | toJson }}`,
			"all: " + strconv.Quote(strings.Replace(deployment, "{{ randAlpha 8 }}", "a", 1)),
			sleeps, ManifestsFile, "kind: Deployment",
		},
	} {
		t.Run(name, func(t *testing.T) {
			chart := writeChart(t, test.template, test.values)
			p := planOf(t, chart, chart)
			fixes := []results.Fix{{
				Object: &results.ObjectRef{Kind: "Deployment", Name: "web"}, Patch: []byte(test.patch), AppliesTo: results.NewSide,
			}}
			advice, err := Advise(p, fixes)
			must(t, err)
			if advice.Patches[0].File != test.file || !strings.Contains(string(advice.Files[test.file]), test.holds) {
				t.Fatalf("got %q in %q", advice.Files, advice.Patches[0].File)
			}
			patched, err := p.WithPatches(fixes)
			must(t, err)
			left := specOf(patched, 1).Differences(specOf(applied(t, chart, advice), 1))
			if (len(left) > 0) != (test.file == ManifestsFile) || len(specOf(patched, 0).Differences(specOf(p, 0))) > 0 {
				t.Errorf("applied by hand it differs at %q, or the old release was patched", left)
			}
		})
	}
}

func TestRevertsGiveTheCandidateTheOldFieldsAndKeepItsImage(t *testing.T) {
	old := writeChart(t, with("            - {name: GONE, value: a}\n"+
		"          lifecycle: {preStop: {sleep: {seconds: 3}}}\n"), "")
	candidate := writeChart(t, strings.NewReplacer("web:1", "web:2", `"1"`, `"2"`, "periodSeconds", "timeoutSeconds").
		Replace(with("            - name: ADDED\n              value: b\n          args: [x]\n")), "")
	p := planOf(t, old, candidate)
	reverts := Reverts(p)
	patched, err := p.WithPatches(reverts)
	must(t, err)
	advice, err := Advise(p, reverts)
	must(t, err)
	for name, after := range map[string]*plan.Plan{"patched": patched, "by hand": applied(t, candidate, advice)} {
		left := specOf(p, 0).Differences(specOf(after, 1))
		if len(reverts) != 6 || strings.Join(left, " ") != "spec.template.spec.containers[app].image" {
			t.Errorf("%s with %d reverts, it differs from the old release at %q:\n%s", name, len(reverts), left, advice.Files)
		}
	}
}

func TestAContainerInAPartialIsEditedThere(t *testing.T) {
	const partial = "{{- define \"helper\" -}}\n- name: helper\n  image: helper:1\n{{- end }}\n"
	chart := writeChart(t, deployment+"\n        {{- include \"helper\" . | nindent 8 }}\n", "")
	must(t, os.WriteFile(filepath.Join(chart, "templates", "_helpers.tpl"), []byte(partial), 0o600))
	p := planOf(t, chart, chart)
	fixes := []results.Fix{{
		Object: &results.ObjectRef{Kind: "Deployment", Name: "web"}, AppliesTo: results.NewSide,
		Patch: []byte(strings.Replace(sleeps, "app", "helper", 1)),
	}}
	advice, err := Advise(p, fixes)
	must(t, err)
	patched, err := p.WithPatches(fixes)
	must(t, err)
	left := specOf(patched, 1).Differences(specOf(applied(t, chart, advice), 1))
	if len(left) > 0 || !strings.Contains(string(advice.Files[DiffFile]), "+++ b/templates/_helpers.tpl") {
		t.Errorf("applied by hand it differs at %q:\n%s", left, advice.Files)
	}
}

func TestAValueOfTheUsersOwnThatMustGoIsNamed(t *testing.T) {
	chart := writeChart(t, with("            {{- range $name, $value := .Values.env }}\n"+
		"            - {name: {{ $name }}, value: {{ quote $value }}}\n            {{- end }}\n"), "env: {WORK: a}")
	values := filepath.Join(t.TempDir(), "values.yaml")
	must(t, os.WriteFile(values, []byte("env: {BROKEN: a}"), 0o600))
	const drops = `{"spec":{"template":{"spec":{"containers":[` +
		`{"name":"app","env":[{"name":"BROKEN","$patch":"delete"}]}]}}}}`
	advice, err := Advise(planOf(t, chart, chart, values), []results.Fix{{
		Object: &results.ObjectRef{Kind: "Deployment", Name: "web"}, Patch: []byte(drops), AppliesTo: results.NewSide,
	}})
	must(t, err)
	if got := advice.Patches[0].Unset; got != "env.BROKEN" {
		t.Errorf("it would unset %q, and gives %s", got, advice.Files)
	}
}
