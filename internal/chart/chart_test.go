package chart

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/midflight-dev/midflight/internal/helmvalues"
	"github.com/midflight-dev/midflight/internal/kube/kubetest"
)

func TestDigestSurvivesPackaging(t *testing.T) {
	dir := kubetest.WriteFiles(t, t.TempDir(), files{
		"Chart.yaml": "# hello\nversion: 1.0.0\nname: app\napiVersion: v2\n" +
			"dependencies: [{name: db, version: 1.0.0, alias: store}]",
		"Chart.lock":       "digest: sha256:00\ngenerated: 2020-01-01T01:00:00+01:00",
		".helmignore":      "*.bak",
		"notes.bak":        "ignored",
		"values.yaml":      "\xef\xbb\xbfstore: {size: 2}",
		"templates/a.yaml": "",
	})
	subchart := files{"Chart.yaml": "apiVersion: v2\nname: db\nversion: 1.0.0", "values.yaml": "{size: 1, port: 5432}"}
	packageChart(t, kubetest.WriteFiles(t, t.TempDir(), subchart), filepath.Join(dir, "charts"))
	r := &Resolver{}
	c := resolve(t, r, dir, nil)
	kubetest.WantText(t, resolve(t, r, packageChart(t, dir, t.TempDir()), nil).Info.Digest, c.Info.Digest)
	kubetest.WantText(t, c.Defaults(), "map[store:map[global:map[] port:5432 size:2]]")
	if held := c.Files(); held["notes.bak"] != nil || !strings.HasPrefix(string(held["Chart.yaml"]), "# hello") {
		t.Errorf("files: %q", held)
	}

	seen := map[string]bool{c.Info.Digest: true}
	changed := func(what string) {
		digest := resolve(t, r, dir, nil).Info.Digest
		if seen[digest] {
			t.Errorf("the digest ignores %s", what)
		}
		seen[digest] = true
	}
	for _, name := range []string{"values.yaml", "templates/a.yaml", "values.schema.json", "crds/a.yaml"} {
		kubetest.WriteFiles(t, dir, files{name: "{}"})
		changed(name)
	}
	subchart["values.yaml"] = "size: 3"
	packageChart(t, kubetest.WriteFiles(t, t.TempDir(), subchart), filepath.Join(dir, "charts"))
	changed("a subchart")
}

func TestRender(t *testing.T) {
	c := localChart(t, "1.0.0", files{
		"Chart.yaml":             "apiVersion: v2\nname: app\nversion: 1.0.0\nkubeVersion: '>=1.24.0-0'",
		"values.yaml":            "size: 1",
		"values.schema.json":     `{"properties": {"size": {"type": "integer"}}}`,
		"crds/widgets.yaml":      kubetest.WidgetCRD,
		"templates/NOTES.txt":    "hello",
		"templates/_helpers.tpl": "not yaml: [",
		"templates/off.yaml":     "# nothing",
		"templates/hook.yaml":    kubetest.HookJob("migrate", "pre-upgrade"),
		"templates/facts.yaml": `{apiVersion: v1, kind: ConfigMap, metadata: {name: ` +
			`"{{ .Release.Name }} {{ .Release.Namespace }} ` +
			`{{ .Release.IsUpgrade }} {{ .Values.size }} {{ .Capabilities.KubeVersion.Minor }} ` +
			`{{ .Capabilities.APIVersions.Has "policy/v1/PodDisruptionBudget" }} ` +
			`{{ .Capabilities.APIVersions.Has "policy/v1beta1" }}"}}`,
	})
	objects, err := c.Render("web", "shop", "v1.32.1", helmvalues.Values{"size": 2}, true)
	kubetest.Must(t, err)
	var got []string
	for _, object := range objects {
		got = append(got, fmt.Sprint(object.Source, "=", object.GetName(), object.GetAnnotations()))
	}
	kubetest.WantText(t, got, "[crds/widgets.yaml=widgets.example.testmap[] "+
		"templates/facts.yaml=web shop true 2 32 true falsemap[] "+
		"templates/hook.yaml=migratemap[helm.sh/hook:pre-upgrade]]")

	objects, err = c.Render("web", "shop", "1.24", nil, false)
	kubetest.Must(t, err)
	kubetest.WantText(t, objects[1].GetName(), "web shop false 1 24 true true")
	_, err = c.Render("web", "shop", "", nil, false)
	kubetest.Must(t, err)
	_, err = c.Render("web", "shop", "1.23.0", nil, false)
	kubetest.WantError(t, err, "requires Kubernetes >=1.24.0-0")
	_, err = c.Render("web", "shop", "", helmvalues.Values{"size": "big"}, false)
	kubetest.WantError(t, err, "size")
}
