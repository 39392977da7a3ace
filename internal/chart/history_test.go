package chart

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"

	"github.com/midflight-dev/midflight/internal/kube/kubetest"
)

func historyOf(t *testing.T, resolver Resolver, from, to string) History {
	t.Helper()
	candidate, err := resolver.Resolve(t.Context(), to, nil)
	kubetest.Must(t, err)
	old, err := resolver.Resolve(t.Context(), from, candidate)
	kubetest.Must(t, err)
	history, err := resolver.History(t.Context(), old, candidate)
	kubetest.Must(t, err)
	return history
}

func TestHistoryOfAnIndex(t *testing.T) {
	served, index := t.TempDir(), "apiVersion: v1\nentries:\n  app:\n"
	publish := func(version, folder, values string) {
		loaded, err := loader.Load(writeChart(t, t.TempDir(), version, files{"values.yaml": values}))
		kubetest.Must(t, err)
		path, err := chartutil.Save(loaded, filepath.Join(served, folder))
		kubetest.Must(t, err)
		archive, err := os.ReadFile(path)
		kubetest.Must(t, err)
		index += fmt.Sprintf("  - {name: app, version: %s, digest: '%x', urls: [%s/%s]}\n", version, sha256.Sum256(archive),
			folder, filepath.Base(path))
	}
	publish("1.0.0", "a", "a: 1")
	publish("1.0.0", "mirror", "a: 1")
	publish("1.1.0", "a", "a: 1")
	publish("1.1.0", "b", "a: 2")
	publish("1.2.0", "a", "a: 1")
	publish("1.2.0", "a", "a: overwritten")
	publish("1.3.0", "a", "a: 1")
	publish("1.4.0", "a", "a: 1")
	kubetest.WriteFiles(t, served, files{"index.yaml": index})
	server := httptest.NewServer(http.FileServer(http.Dir(served)))
	defer server.Close()

	for values, want := range map[string]string{"a: 1": "1.2.0 1.1.0", "a: changed": "1.4.0 1.2.0 1.1.0"} {
		history := historyOf(t, Resolver{}, server.URL+"/app@1.3.0",
			writeChart(t, t.TempDir(), "1.4.0", files{"values.yaml": values}))
		var reused []string
		for _, reuse := range history.Reused {
			reused = append(reused, reuse.Version)
		}
		kubetest.WantText(t, strings.Join(reused, " "), want)
		kubetest.WantText(t, history.Unread, "[]")
	}
}

func TestHistoryIgnoresTheNeighboursOfAChartNamedByPath(t *testing.T) {
	dir := t.TempDir()
	writeChart(t, filepath.Join(dir, "old"), "1.0.0", nil)
	writeChart(t, filepath.Join(dir, "new"), "1.1.0", nil)
	writeChart(t, filepath.Join(dir, "a"), "0.9.0", files{"values.yaml": "a: 1"})
	writeChart(t, filepath.Join(dir, "b"), "0.9.0", files{"values.yaml": "a: 2"})
	kubetest.WantText(t, len(historyOf(t, Resolver{Dir: dir}, "old", "new").Reused), "0")
	kubetest.WantText(t, len(historyOf(t, Resolver{Dir: dir}, "N-1", "new").Reused), "1")
}
