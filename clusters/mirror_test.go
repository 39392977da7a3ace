package clusters

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"strconv"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/types"
)

// startLocalMirror runs a node's mirror on this machine, with no midflight behind it, as on a kept cluster.
func startLocalMirror(t *testing.T, images []archivedImage) (address, token string) {
	folder := t.TempDir()
	files, err := mirrorFiles(images)
	must(t, err)
	unpack := exec.Command("tar", "-xC", folder)
	unpack.Stdin = files
	must(t, unpack.Run())
	hostsFile := filepath.Join(folder, "hosts.toml")
	printed, err := output(t.Context(), exec.Command("perl", "-e", mirrorProgram, folder, hostsFile))
	must(t, err)
	pid, err := strconv.Atoi(printed)
	must(t, err)
	t.Cleanup(func() { must(t, syscall.Kill(pid, syscall.SIGKILL)) })
	hosts, err := os.ReadFile(hostsFile)
	must(t, err)
	found := regexp.MustCompile(`(?s)"(http://127\.0\.0\.1:\d+)".*Token = "(\w+)"`).FindStringSubmatch(string(hosts))
	return found[1], found[2]
}

func TestTheMirrorAnswersForLoadedImagesByItself(t *testing.T) {
	manifest, err := jsonBlob(types.OCIManifestSchema1, "any JSON")
	must(t, err)
	image := archivedImage{refs: []string{"app", "registry.test:5000/team/app:1"}, manifests: []blob{manifest}}
	address, token := startLocalMirror(t, []archivedImage{image})
	for _, test := range []struct {
		path, token string
		served      bool
	}{
		{"library/app/manifests/latest?ns=docker.io", token, true},
		{"library/app/manifests/" + manifest.Digest.String() + "?ns=docker.io", token, true},
		{"team/app/manifests/1?ns=registry.test%3A5000", token, true},
		{"library/app/manifests/2?ns=docker.io", token, false},
		{"library/app/manifests/latest?ns=other.test", token, false},
		{"library/app/manifests/latest?ns=docker.io", "wrong", false},
	} {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, address+"/v2/"+test.path, nil)
		must(t, err)
		request.Header.Set("X-Midflight-Token", test.token)
		response, err := http.DefaultClient.Do(request)
		must(t, err)
		body, err := io.ReadAll(response.Body)
		response.Body.Close()
		must(t, err)
		got, want := fmt.Sprint(response.StatusCode, " ", string(body)), "404 "
		if test.served {
			want = "200 " + string(manifest.content)
		}
		if got != want {
			t.Errorf("%+v: got %s", test, got)
		}
	}
}

func TestALoginIsUsedOnlyToPullFromItsRegistry(t *testing.T) {
	var strangerCalls atomic.Int32
	stranger := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { strangerCalls.Add(1) }))
	defer stranger.Close()
	private := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch _, password, _ := r.BasicAuth(); {
		case password != "from-the-helper":
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
		case r.URL.Path == "/v2/app/manifests/limited":
			w.WriteHeader(http.StatusTooManyRequests)
		}
	}))
	defer private.Close()
	host, folder := private.Listener.Addr().String(), t.TempDir()
	helper := "#!/bin/sh\necho '{\"Username\": \"dev\", \"Secret\": \"from-the-helper\"}'\n"
	must(t, os.WriteFile(filepath.Join(folder, "docker-credential-test"), []byte(helper), 0o755))
	config := fmt.Appendf(nil, `{"credHelpers": {%q: "test"}}`, host)
	must(t, os.WriteFile(filepath.Join(folder, "config.json"), config, 0o600))
	t.Setenv("DOCKER_CONFIG", folder)
	t.Setenv("PATH", folder)

	var users logins
	for request, want := range map[registryRequest]int{
		{"GET", host, "app/manifests/1"}:                              200,
		{"HEAD", host, "team/app/blobs/sha256:0a"}:                    200,
		{"GET", host, "app/manifests/limited"}:                        429,
		{"DELETE", host, "app/manifests/1"}:                           404,
		{"GET", host, "_catalog"}:                                     404,
		{"GET", host, "app/tags/list"}:                                404,
		{"GET", host, "../app/manifests/1"}:                           404,
		{"GET", stranger.Listener.Addr().String(), "app/manifests/1"}: 404,
	} {
		response := users.send(t.Context(), request)
		response.Body.Close()
		if response.StatusCode != want {
			t.Errorf("%v: got %d, want %d", request, response.StatusCode, want)
		}
	}
	if strangerCalls.Load() > 0 {
		t.Error("a registry with no login was called")
	}
}

func TestWithNoLoginTheMirrorSaysNotFoundOnlyIfTheRegistryIsWell(t *testing.T) {
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	registry := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if status, err := strconv.Atoi(path.Base(r.URL.Path)); err == nil {
			w.WriteHeader(status)
		}
	}))
	statusFor := func(tag int) int {
		request := registryRequest{http.MethodHead, registry.Listener.Addr().String(), fmt.Sprint("app/manifests/", tag)}
		response := new(logins).send(t.Context(), request)
		response.Body.Close()
		return response.StatusCode
	}
	for _, status := range []int{http.StatusNotFound, http.StatusTooManyRequests, http.StatusUnauthorized} {
		if got := statusFor(status); got != status {
			t.Errorf("the registry said %d, and the mirror %d", status, got)
		}
	}
	registry.Close()
	if got := statusFor(http.StatusNotFound); got != http.StatusBadGateway {
		t.Errorf("with the registry down, the mirror said %d", got)
	}
}
