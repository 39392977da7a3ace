package plan

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"testing"

	"github.com/midflight-dev/midflight/scenarios"
)

func resolveCandidate(t *testing.T, flags scenarios.Flags, files map[string]string) (*Plan, error) {
	t.Helper()
	dir := t.TempDir()
	all := map[string]string{
		"old/Chart.yaml": "{apiVersion: v2, name: shop, version: 1.0.0}",
		"new/Chart.yaml": "{apiVersion: v2, name: shop, version: 2.0.0}",
	}
	maps.Copy(all, files)
	for name, text := range all {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	flags.From, flags.To, flags.NoLoad = filepath.Join(dir, "old"), filepath.Join(dir, "new"), true
	legs, err := scenarios.Load("", flags)
	if err != nil {
		t.Fatal(err)
	}
	return Resolve(t.Context(), legs[0], nil)
}

func TestValuesThatOnlyTheCandidateRefusesAreNoBadInput(t *testing.T) {
	const schema = `{"properties": {"size": {"type": "object"}}}`
	for _, c := range []struct {
		file, text string
		isBadInput bool
	}{
		{"new/values.schema.json", schema, false},
		{"new/templates/a.yaml", `{{ required "give a colour" .Values.colour }}`, false},
		{"new/templates/a.yaml", `{{ with .Values.size }}{{ .width }}{{ end }}`, false},
		{"new/templates/a.yaml", `{{ if }}`, true},
		{"old/values.schema.json", schema, true},
	} {
		_, err := resolveCandidate(t, scenarios.Flags{Set: []string{"size=large"}}, map[string]string{c.file: c.text})
		if (err != nil) != c.isBadInput {
			t.Errorf("%s with %s: %v", c.file, c.text, err)
		}
	}
}

func TestAChartIsRenderedForTheClustersVersion(t *testing.T) {
	capped := map[string]string{"new/Chart.yaml": "{apiVersion: v2, name: shop, version: 2.0.0, kubeVersion: <1.32.0}"}
	for _, c := range []struct {
		flags scenarios.Flags
		suits bool
	}{
		{scenarios.Flags{NodeImage: "kindest/node:v1.31.4@sha256:abc"}, true},
		{scenarios.Flags{Kubernetes: "1.31.4"}, true},
		{scenarios.Flags{NodeImage: "kindest/node:v1.33.1"}, false},
	} {
		if _, err := resolveCandidate(t, c.flags, capped); (err == nil) != c.suits {
			t.Errorf("%+v: %v", c.flags, err)
		}
	}
}

func TestAChartThatInsistsOnAnAPIIsStillRenderedAndLinted(t *testing.T) {
	const template = `{{ if not (.Capabilities.APIVersions.Has "monitoring.coreos.com/v1") }}{{ fail "no" }}{{ end }}
{apiVersion: v1, kind: Service, metadata: {name: web{{ .Capabilities.APIVersions.Has "route.openshift.io/v1" }}}}`
	files := map[string]string{"old/templates/a.yaml": template, "new/templates/a.yaml": template}
	p, err := resolveCandidate(t, scenarios.Flags{}, files)
	if err != nil || len(p.Stops[1].Rendered) != 1 || p.Stops[1].Rendered[0].GetName() != "webfalse" {
		t.Fatalf("%v, with %+v", err, p)
	}
	if _, err := p.Lint(t.Context(), nil); err != nil {
		t.Error(err)
	}
}
