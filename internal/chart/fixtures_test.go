package chart

import (
	"fmt"
	"maps"
	"path/filepath"
	"strings"
	"testing"

	"helm.sh/helm/v3/pkg/action"

	"github.com/midflight-dev/midflight/internal/kube/kubetest"
)

type files = map[string]string

// writeChart writes a chart named app. Its version is "VERSION" or "VERSION APPVERSION".
func writeChart(t *testing.T, dir, version string, extra files) string {
	t.Helper()
	version, appVersion, _ := strings.Cut(version, " ")
	contents := files{
		"Chart.yaml": fmt.Sprintf("# a comment\nversion: %q\nname: app\napiVersion: v2\nappVersion: %q\n", version,
			appVersion),
	}
	maps.Copy(contents, extra)
	return kubetest.WriteFiles(t, dir, contents)
}

func packageChart(t *testing.T, chartDir, into string) string {
	t.Helper()
	pack := action.NewPackage()
	pack.Destination = into
	archive, err := pack.Run(chartDir, nil)
	kubetest.Must(t, err)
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
	kubetest.Must(t, err)
	return c
}

func localChart(t *testing.T, version string, extra files) *Chart {
	t.Helper()
	return resolve(t, &Resolver{}, writeChart(t, filepath.Join(t.TempDir(), "app"), version, extra), nil)
}
