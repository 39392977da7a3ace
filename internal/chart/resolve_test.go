package chart

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/midflight-dev/midflight/internal/kube/kubetest"
)

func TestVersionRules(t *testing.T) {
	charts := packageVersions(t, "1.2.0", "1.7.3", "v1.8.0", "1.9.2", "1.9.10", "1.9.11-rc.1", "1.10.0", "1.10.1+b7",
		"1.11.0-rc.1", "2.0.0", "2.1.0-rc.1")
	changed := files{"values.yaml": "new: true"}
	for _, test := range []struct {
		name, candidate, ref, want, warning string
		extra                               files
	}{
		{name: "newest stable patch", candidate: "1.10.2", ref: "N-1", want: "1.9.10"},
		{name: "leading v", candidate: "v1.10.2", ref: "N-2", want: "v1.8.0"},
		{name: "gap", candidate: "1.7.4", ref: "N-1", want: "1.2.0"},
		{name: "major boundary, past a line of only an rc", candidate: "2.0.0", ref: "N-1", want: "1.10.1+b7"},
		{name: "rc candidate", candidate: "1.10.0-rc.1", ref: "N-1", want: "1.9.10"},
		{name: "changed rc", candidate: "2.1.0-rc.1", extra: changed, ref: "N-2", want: "1.10.1+b7"},
		{name: "reused number", candidate: "2.0.0", extra: changed, ref: "N-1", want: "2.0.0",
			warning: "still carries version 2.0.0"},
		{name: "reused number, N-2", candidate: "2.0.0", extra: changed, ref: "N-2", want: "1.10.1+b7",
			warning: "still carries"},
		{name: "reused number, later patch", candidate: "1.9.2", extra: changed, ref: "N-1", want: "1.9.10",
			warning: "still carries"},
		{name: "candidate", candidate: "3.0.0", ref: "N", want: "3.0.0"},
		{name: "v added", candidate: "3.0.0", ref: "v1.7.3", want: "1.7.3"},
		{name: "v dropped", candidate: "3.0.0", ref: "1.8.0", want: "v1.8.0"},
		{name: "build dropped", candidate: "3.0.0", ref: "1.10.1", want: "1.10.1+b7"},
		{name: "exact rc", candidate: "3.0.0", ref: "1.11.0-rc.1", want: "1.11.0-rc.1"},
		{name: "line", candidate: "3.0.0", ref: "1.9", want: "1.9.10"},
		{name: "constraint", candidate: "3.0.0", ref: ">=1.0, <1.9", want: "v1.8.0"},
		{name: "latest", candidate: "3.0.0", ref: "latest", want: "2.0.0", warning: "latest is app 2.0.0"},
		{name: "star", candidate: "3.0.0", ref: "*", want: "2.0.0", warning: "latest is app 2.0.0"},
	} {
		t.Run(test.name, func(t *testing.T) {
			var warned string
			r := &Resolver{Charts: charts, Warn: func(text string) { warned += text }}
			got := resolve(t, r, test.ref, localChart(t, test.candidate, test.extra))
			kubetest.WantText(t, got.Info.Version, test.want)
			kubetest.WantText(t, got.Info.Ref, test.ref)
			if !strings.Contains(warned, test.warning) || (warned == "") != (test.warning == "") {
				t.Errorf("warned %q, want %q", warned, test.warning)
			}
		})
	}
}

func TestLinesByAppVersion(t *testing.T) {
	r := &Resolver{ByAppVersion: true, Charts: packageVersions(t, "4.0.0 v1.3.0", "5.0.0 v1.4.1", "5.10.0 v1.4.1",
		"6.0.0 v1.4.0", "6.1.0 nightly", "6.2.0 v1.4.2-rc.1", "7.0.0 v1.5.0")}
	candidate := localChart(t, "7.1.0 v1.5.0", nil)
	kubetest.WantText(t, resolve(t, r, "N-1", candidate).Info.Version, "5.10.0")
	kubetest.WantText(t, resolve(t, r, "N-2", candidate).Info.Version, "4.0.0")
	kubetest.WantText(t, resolve(t, r, "N-1", localChart(t, "7.0.0 v1.5.0", files{"x": "y"})).Info.Version, "7.0.0")
	_, err := r.Resolve(t.Context(), "N-1", localChart(t, "8.0.0 main", nil))
	kubetest.WantError(t, err, `appVersion "main"`)
}

func TestFolderOfSourceTrees(t *testing.T) {
	root := t.TempDir()
	at := func(tree string) string { return filepath.Join(root, "trees", tree, "charts", "app") }
	writeChart(t, at("v1.1.0"), "1.1.0", nil)
	writeChart(t, at("v1.2.0"), "1.2.0", nil)
	writeChart(t, at("main"), "1.2.0", files{"values.yaml": "new: true"})
	writeChart(t, filepath.Join(at("v1.1.0"), "examples", "inner"), "1.1.7", nil)
	writeChart(t, filepath.Join(root, ".hidden"), "1.1.8", nil)
	writeChart(t, filepath.Join(root, "a/b/c/d/deep"), "1.1.9", nil)
	kubetest.WriteFiles(
		t,
		root,
		files{
			"junk.tgz":        "junk",
			"bad/Chart.yaml":  "[",
			"odd/Chart.yaml":  "name: odd\nversion: 9.0.0",
			"odd/values.yaml": "[",
		},
	)
	r := &Resolver{Dir: root, Charts: "."}

	candidate := resolve(t, r, "trees/main/charts/app", nil)
	kubetest.WantText(t, candidate.Info.Source, at("main"))
	for ref, tree := range map[string]string{"N-1": "v1.2.0", "N-2": "v1.1.0", "1.2.0": "v1.2.0", "trees@N-2": "v1.1.0"} {
		kubetest.WantText(t, resolve(t, r, ref, candidate).Dir, at(tree))
	}
	kubetest.WantText(t, resolve(t, r, "1.1", nil).Dir, at("v1.1.0"))
	_, err := r.Resolve(t.Context(), "1.2.0", nil)
	kubetest.WantError(t, err, at("main"), at("v1.2.0"), "different content")

	kubetest.WriteFiles(t, root, files{"other/Chart.yaml": "name: other\nversion: 1.1.5"})
	kubetest.WantText(t, resolve(t, r, "N-2", candidate).Dir, at("v1.1.0"))
	_, err = r.Resolve(t.Context(), "1.1.0", nil)
	kubetest.WantError(t, err, "several charts (app, other)")
}

func TestBareVersionLooksBesideTheCandidate(t *testing.T) {
	root := packageVersions(t, "1.0.0", "1.1.0")
	writeChart(t, filepath.Join(root, "next@2"), "1.2.0", nil)
	kubetest.WriteFiles(t, root, files{"app-1.1.1.tgz": "cut short"})
	var warned string
	r := &Resolver{Dir: root, Warn: func(text string) { warned += text }}
	got := resolve(t, r, "N-1", resolve(t, r, "next@2", nil))
	kubetest.WantText(t, got.Info.Source+got.Dir, filepath.Join(root, "app-1.1.0.tgz"))
	if !strings.Contains(warned, "app-1.1.1.tgz") {
		t.Errorf("a damaged release was skipped in silence: %q", warned)
	}
	kubetest.WantText(t, resolve(t, r, "N-1", resolve(t, r, ".@1.1.0", nil)).Info.Version, "1.0.0")

	// The candidate stays itself under another name, and after it has been edited.
	kubetest.Must(t, os.Symlink(filepath.Join(root, "next@2"), filepath.Join(root, "link")))
	candidate := resolve(t, r, "link", nil)
	kubetest.WriteFiles(t, filepath.Join(root, "next@2"), files{"values.yaml": "edited: true"})
	kubetest.WantText(t, resolve(t, r, "N-1", candidate).Info.Version, "1.1.0")
}

func TestBadReferences(t *testing.T) {
	kubetest.PrivateHome(t)
	root := packageVersions(t, "1.0.0", "1.1.0")
	kubetest.WriteFiles(t, root, files{
		"empty/readme":     "",
		"needy/Chart.yaml": "apiVersion: v2\nname: needy\nversion: 1.0.0\ndependencies: [{name: db, version: 1.0.0}]",
	})
	r := &Resolver{Dir: root}
	candidate := resolve(t, r, "app-1.1.0.tgz", nil)
	for ref, want := range map[string]string{
		"":                    "empty",
		"1.0.5":               "its versions: 1.1.0, 1.0.0",
		"N-2":                 "its versions: 1.1.0, 1.0.0",
		"N+1":                 "not a version",
		".@newest":            "not a version",
		"app-1.0.0.tgz@1.1.0": "its versions: 1.0.0",
		"./nowhere":           filepath.Join(root, "nowhere") + " does not exist",
		"charts/app":          `no Helm repository is named "charts"`,
		"empty":               "no Chart.yaml",
		"needy":               "missing in charts/ directory: db",
		"ftp://127.0.0.1/app": "must start with",
	} {
		_, err := r.Resolve(t.Context(), ref, candidate)
		kubetest.WantError(t, err, want)
	}
	for ref, want := range map[string]string{".@N-1": "counts from the candidate", "1.0.0": "SOURCE@VERSION"} {
		_, err := r.Resolve(t.Context(), ref, nil)
		kubetest.WantError(t, err, want)
	}
}
