package lint

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/midflight-dev/midflight/internal/chart"
	"github.com/midflight-dev/midflight/internal/helmvalues"
	"github.com/midflight-dev/midflight/internal/redact"
	"github.com/midflight-dev/midflight/internal/report"
	"github.com/midflight-dev/midflight/results"
)

// sound has nothing that lint would remark on.
const sound = `
apiVersion: v1
kind: Service
metadata: {name: web}
spec:
  selector: {app: web}
  ports: [{port: 80}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 2
  minReadySeconds: 5
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web, tier: front}}
    spec:
      terminationGracePeriodSeconds: 30
      containers:
        - name: app
          image: "web:{{ .Chart.Version }}"
          readinessProbe: {tcpSocket: {port: 80}}
          lifecycle: {preStop: {sleep: {seconds: 5}}}
`

type files = map[string]string

// side is a release: the sound chart with changes.
type side struct {
	version string
	// edits are pairs of old and new text in the sound template, and more is a second template.
	edits []string
	more  string
	files files
	set   []string
	sql   files
}

func edit(pairs ...string) side { return side{edits: pairs} }
func more(template string) side { return side{more: template} }

func (s side) and(other side) side {
	s.edits, s.more = slices.Concat(s.edits, other.edits), s.more+"\n---\n"+other.more
	return s
}

func inSpec(line string) side { return edit("  minReadySeconds:", "  "+line+"\n  minReadySeconds:") }
func inPod(line string) side  { return edit("      containers:", "      "+line+"\n      containers:") }
func inContainer(line string) side {
	return edit("          image:", "          "+line+"\n          image:")
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t testing.TB, contents files) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range contents {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644))
	}
	return dir
}

// charts holds each chart that a test has loaded, since most examples share one of their two.
var charts = map[string]*chart.Chart{}

func load(t testing.TB, contents files) *chart.Chart {
	t.Helper()
	key := fmt.Sprintf("%q", contents)
	if charts[key] == nil {
		resolved, err := (&chart.Resolver{}).Resolve(t.Context(), write(t, contents), nil)
		must(t, err)
		charts[key] = resolved
	}
	return charts[key]
}

func (s side) release(t testing.TB, version string) Release {
	t.Helper()
	template := sound
	for pair := range slices.Chunk(s.edits, 2) {
		if !strings.Contains(template, pair[0]) {
			t.Fatalf("the template has no %q", pair[0])
		}
		template = strings.Replace(template, pair[0], pair[1], 1)
	}
	contents := files{"Chart.yaml": "apiVersion: v2\nname: app\nversion: " + cmp.Or(s.version, version),
		"templates/web.yaml": template, "templates/more.yaml": s.more}
	maps.Copy(contents, s.files)
	r := Release{Chart: load(t, contents), Values: helmvalues.Values{}}
	must(t, helmvalues.Assignments{Set: s.set}.ApplyTo(r.Values))
	if s.sql != nil {
		r.Migrations = write(t, s.sql)
	}
	return r
}

// upgrade goes from 1.0.0 to 1.1.0, unless a side has a version.
type upgrade struct {
	from, to side
	with     func(*Input)
}

func to(s side) upgrade           { return upgrade{to: s} }
func both(s side) upgrade         { return upgrade{from: s, to: s} }
func pair(old, next side) upgrade { return upgrade{from: old, to: next} }

func (u upgrade) given(with func(*Input)) upgrade {
	u.with = with
	return u
}

func (u upgrade) input(t testing.TB) Input {
	t.Helper()
	in := Input{Name: "app", Namespace: "shop", From: u.from.release(t, "1.0.0"), To: u.to.release(t, "1.1.0"),
		Secrets: &redact.Secrets{}}
	if u.with != nil {
		u.with(&in)
	}
	return in
}

func (u upgrade) lint(t *testing.T) report.Lint {
	t.Helper()
	found, err := Compare(t.Context(), u.input(t))
	must(t, err)
	return found
}

// example is an upgrade that a check must report, and one as near to it as can be that it must pass.
type example struct {
	check    check
	severity results.Severity
	// says is part of the finding's object, field or message.
	says      string
	bad, good upgrade
}

func (e example) run(t *testing.T) {
	isExpected := func(f results.Finding) bool {
		hasFix := f.Fix != "" || f.Severity == notes || e.check == notChecked
		says := strings.Contains(f.Object+" "+f.Field+" "+f.Message, e.says)
		return f.Check == string(e.check) && f.Severity == e.severity && says && hasFix
	}
	if all := e.bad.lint(t).Findings; !slices.ContainsFunc(all, isExpected) {
		t.Errorf("the bad upgrade has no such %s: %+v", e.severity, all)
	}
	for _, f := range e.good.lint(t).Findings {
		if f.Check == string(e.check) && (e.check != supportWindow || strings.Contains(f.Message, "only measured")) {
			t.Errorf("the good upgrade is reported: %+v", f)
		}
	}
}
