package helm3

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/midflight-dev/midflight/internal/chart"
	"github.com/midflight-dev/midflight/internal/kube/apply"
	"github.com/midflight-dev/midflight/internal/kube/kubetest"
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

func newObjects(t *testing.T, server *kubetest.Server) *apply.Objects {
	objects, err := apply.NewObjects(server.Config(), "shop")
	check(t, err)
	return objects
}

func applyAll(ctx context.Context, objects *apply.Objects, documents ...string) error {
	parsed, err := apply.ParseManifests("test", []byte(strings.Join(documents, "---\n")))
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	return objects.Apply(ctx, parsed)
}

func localChart(t *testing.T, version string, extra files) *chart.Chart {
	t.Helper()
	dir := writeFiles(t, t.TempDir(), files{"Chart.yaml": "apiVersion: v2\nname: app\nversion: " + version})
	loaded, err := (&chart.Resolver{}).Resolve(t.Context(), writeFiles(t, dir, extra), nil)
	check(t, err)
	return loaded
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
