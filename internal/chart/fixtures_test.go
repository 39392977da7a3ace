package chart

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"helm.sh/helm/v3/pkg/action"
)

type files = map[string]string

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error, want one with %q", parts)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("error %q lacks %q", err, part)
		}
	}
}

func wantText(t *testing.T, got any, want string) {
	t.Helper()
	if text := fmt.Sprint(got); text != want {
		t.Errorf("got  %s\nwant %s", text, want)
	}
}

func writeFiles(t *testing.T, dir string, contents files) string {
	t.Helper()
	for name, text := range contents {
		path := filepath.Join(dir, name)
		check(t, os.MkdirAll(filepath.Dir(path), 0o755))
		check(t, os.WriteFile(path, []byte(text), 0o644))
	}
	return dir
}

// writeChart writes a chart named app. Its version is "VERSION" or "VERSION APPVERSION".
func writeChart(t *testing.T, dir, version string, extra files) string {
	t.Helper()
	version, appVersion, _ := strings.Cut(version, " ")
	contents := files{
		"Chart.yaml": fmt.Sprintf("# a comment\nversion: %q\nname: app\napiVersion: v2\nappVersion: %q\n", version,
			appVersion),
	}
	maps.Copy(contents, extra)
	return writeFiles(t, dir, contents)
}

func packageChart(t *testing.T, chartDir, into string) string {
	t.Helper()
	pack := action.NewPackage()
	pack.Destination = into
	archive, err := pack.Run(chartDir, nil)
	check(t, err)
	return archive
}

func packageVersions(t *testing.T, versions ...string) string {
	t.Helper()
	dir := t.TempDir()
	for _, version := range versions {
		packageChart(t, writeChart(t, t.TempDir(), version, nil), dir)
	}
	return dir
}

func resolve(t *testing.T, r *Resolver, ref string, candidate *Chart) *Chart {
	t.Helper()
	c, err := r.Resolve(t.Context(), ref, candidate)
	check(t, err)
	return c
}

func localChart(t *testing.T, version string, extra files) *Chart {
	t.Helper()
	return resolve(t, &Resolver{}, writeChart(t, filepath.Join(t.TempDir(), "app"), version, extra), nil)
}

// privateHome keeps the user's Helm and Docker settings out, and fails the test if anything is written there.
func privateHome(t *testing.T) {
	t.Helper()
	home := t.TempDir()
	for _, name := range []string{"HOME", "HELM_CONFIG_HOME", "HELM_CACHE_HOME", "DOCKER_CONFIG"} {
		t.Setenv(name, home)
	}
	t.Setenv("HELM_REPOSITORY_CONFIG", "")
	t.Setenv("HELM_REGISTRY_CONFIG", "")
	t.Cleanup(func() {
		if written, _ := os.ReadDir(home); len(written) > 0 {
			t.Errorf("wrote %v to the user's home", written)
		}
	})
}
