package release

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/rest"
)

func (s *apiServer) kubeconfig(t *testing.T) string {
	text := fmt.Sprintf("{kind: Config, apiVersion: v1, current-context: c, contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {server: %q}}]}", s.URL)
	return filepath.Join(writeFiles(t, t.TempDir(), files{"kubeconfig": text}), "kubeconfig")
}

func wantStatus(t *testing.T, client *Client, want string) {
	t.Helper()
	status, revision, err := client.Status()
	check(t, err)
	wantText(t, fmt.Sprint(revision, " ", status), want)
}

// awaitedHook returns a channel that gets the context of each request with which Helm watches a Job.
func (s *apiServer) awaitedHook() <-chan context.Context {
	watches := make(chan context.Context, 16)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.intercept = func(_ http.ResponseWriter, r *http.Request) bool {
		if query := r.URL.Query(); strings.HasSuffix(r.URL.Path, "/jobs") && query.Has("watch") && !query.Has("sendInitialEvents") {
			watches <- r.Context()
		}
		return false
	}
	return watches
}

func TestChildUpgradesAsTheParentWould(t *testing.T) {
	const typed = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings}\n" +
		`data: {values: '{{ range .Values.all }}{{ typeOf . }}={{ toJson . }} {{ end }}{{ hasKey .Values "dropped" }}'}`
	chart := localChart(t, "1.1.0", files{
		"values.yaml": "dropped: 1", "templates/settings.yaml": typed, "templates/hook.yaml": hookJob("migrate", "pre-upgrade") + ending("Complete"),
	})
	values := Values{"dropped": nil, "all": []any{json.Number("12345678901234567890"), int64(1), 1e6, "1", nil, []any{}, Values{}, Values{"on": false}}}
	direct, client := installed(t, nil)
	_, err := client.Upgrade(t.Context(), chart, values, Options{})
	check(t, err)

	server, client := installed(t, nil)
	var logged, managers []string
	client.log = func(line string) { logged = append(logged, line) }
	server.mu.Lock()
	server.intercept = func(_ http.ResponseWriter, r *http.Request) bool {
		server.mu.Lock()
		defer server.mu.Unlock()
		if r.Method == http.MethodPatch {
			managers = append(managers, r.URL.Query().Get("fieldManager"))
		}
		return false
	}
	server.mu.Unlock()
	child, err := client.StartUpgrade(t.Context(), server.kubeconfig(t), chart, values, Options{})
	check(t, err)
	hooks, err := child.Wait()
	check(t, err)
	wantText(t, server.settings(), direct.settings().(string))
	wantText(t, outcomes(hooks), "[migrate:Succeeded]")
	wantText(t, managers, "[helm]")
	if len(logged) == 0 {
		t.Error("Helm's progress was not passed on")
	}
	child.Kill()
	_, err = child.Wait()
	check(t, err)
	wantStatus(t, client, "2 deployed")
}

func TestChildKeepsTheClassOfAnError(t *testing.T) {
	for class, hook := range map[error]string{ErrRejected: ending("Failed"), ErrTimedOut: ""} {
		server, client := installed(t, nil)
		options := Options{}
		if hook == "" {
			options.Timeout = time.Second
		}
		child, err := client.StartUpgrade(t.Context(), server.kubeconfig(t), nextChart(t, hookJob("migrate", "pre-upgrade")+hook), nil, options)
		check(t, err)
		hooks, err := child.Wait()
		if !errors.Is(err, class) || errors.Is(err, ErrRejected) == errors.Is(err, ErrTimedOut) || len(hooks) != 1 {
			t.Errorf("got %v and %v, want %v", hooks, err, class)
		}
	}
	_, client := installed(t, nil)
	child, err := client.StartUpgrade(t.Context(), filepath.Join(t.TempDir(), "missing"), nextChart(t, ""), nil, Options{})
	check(t, err)
	_, err = child.Wait()
	wantError(t, err, "read the kubeconfig")
	if errors.Is(err, ErrRejected) {
		t.Error("a missing kubeconfig was laid to the chart")
	}
}

func TestEndingAChild(t *testing.T) {
	for want, status := range map[error]string{ErrKilled: "2 pending-upgrade", context.Canceled: "2 failed"} {
		server, client := installed(t, nil)
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		watches := server.awaitedHook()
		child, err := client.StartUpgrade(ctx, server.kubeconfig(t), nextChart(t, hookJob("migrate", "pre-upgrade")), nil, Options{})
		check(t, err)
		<-watches
		map[error]func(){ErrKilled: child.Kill, context.Canceled: cancel}[want]()
		if _, err := child.Wait(); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
		wantStatus(t, client, status)
		deployed, err := client.LastDeployed()
		check(t, err)
		wantText(t, deployed, "1")
	}
}

func TestChildDiesWithItsParent(t *testing.T) {
	const parentVariable = "MIDFLIGHT_TEST_START_UPGRADE"
	if kubeconfig := os.Getenv(parentVariable); kubeconfig != "" {
		client, err := NewClient(&rest.Config{ContentConfig: rest.ContentConfig{ContentType: "application/json"}}, "web", "shop", nil)
		check(t, err)
		_, err = client.StartUpgrade(t.Context(), kubeconfig, nextChart(t, hookJob("migrate", "pre-upgrade")), nil, Options{Timeout: time.Hour})
		check(t, err)
		_, _ = io.Copy(io.Discard, os.Stdin)
		return
	}
	server, client := installed(t, nil)
	watches := server.awaitedHook()
	parent := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	parent.Env = append(os.Environ(), parentVariable+"="+server.kubeconfig(t), "TMPDIR="+t.TempDir())
	_, err := parent.StdinPipe()
	check(t, err)
	check(t, parent.Start())
	watch := <-watches
	check(t, parent.Process.Kill())
	_ = parent.Wait()
	<-watch.Done() // the child's connection has closed
	wantStatus(t, client, "2 pending-upgrade")
}
