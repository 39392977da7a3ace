package clusters

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/midflight-dev/midflight/results"
)

func TestAttach(t *testing.T) {
	fakeDocker(t, "")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, map[string]string{
			"/version":      `{"gitVersion": "v1.33.1"}`,
			"/api/v1/nodes": `{"items": [{"spec": {"providerID": "kind://docker/elsewhere/elsewhere-control-plane"}}]}`,
		}[r.URL.Path])
	}))
	defer server.Close()
	dir := t.TempDir()
	kubeconfig, empty := filepath.Join(dir, "config"), filepath.Join(dir, "empty")
	must(t, os.WriteFile(empty, nil, 0o600))
	must(t, os.WriteFile(kubeconfig, fmt.Appendf(nil, `{"apiVersion": "v1", "kind": "Config", "current-context": "staging",
		"contexts": [{"name": "staging", "context": {"cluster": "c"}}],
		"clusters": [{"name": "c", "cluster": {"server": %q}}]}`, server.URL), 0o600))

	t.Setenv("KUBECONFIG", kubeconfig) // a fallback would succeed
	for path, text := range map[string]string{
		"": "no default is assumed", empty: "no current-context", filepath.Join(dir, "absent"): "no such file",
	} {
		_, err := Attach(t.Context(), path)
		wantError(t, err, text)
	}

	c, err := Attach(t.Context(), kubeconfig)
	must(t, err)
	if want := (results.Cluster{Name: "staging", Kubernetes: "v1.33.1", Nodes: 1, Attached: true}); c.Info() != want {
		t.Errorf("got %+v", c.Info())
	}
	_, traceErr := c.Trace(t.Context(), func(Connection) {})
	_, execErr := c.Exec(t.Context(), "elsewhere-control-plane", "true")
	for _, err := range []error{traceErr, execErr, c.LoadImage(t.Context(), "app:1")} {
		if !errors.Is(err, ErrNoNodeAccess) {
			t.Errorf("got %v, want ErrNoNodeAccess", err)
		}
	}
	must(t, c.Delete())
	if !exists(kubeconfig) {
		t.Error("Delete removed the kubeconfig")
	}
}
