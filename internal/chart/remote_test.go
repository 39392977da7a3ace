package chart

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	ociserver "github.com/google/go-containerregistry/pkg/registry"
	helmregistry "helm.sh/helm/v3/pkg/registry"
	"helm.sh/helm/v3/pkg/repo"

	"github.com/midflight-dev/midflight/internal/download"
	"github.com/midflight-dev/midflight/internal/kube/kubetest"
)

func serve(t *testing.T, handler http.Handler) *httptest.Server {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server
}

func withPassword(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != "ada" || password != "hunter2" {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func writeIndex(t *testing.T, dir, baseURL string, edit func(*repo.ChartVersion)) {
	t.Helper()
	index, err := repo.IndexDirectory(dir, baseURL)
	kubetest.Must(t, err)
	for _, listed := range index.Entries["app"] {
		edit(listed)
	}
	kubetest.Must(t, index.WriteFile(filepath.Join(dir, "index.yaml"), 0o644))
}

func TestHelmRepository(t *testing.T) {
	kubetest.PrivateHome(t)
	dir := packageVersions(t, "1.0.0", "1.8.0", "1.9.1", "1.10.0", "2.0.0-rc.1")
	writeIndex(t, dir, "", func(listed *repo.ChartVersion) {
		listed.Created = time.Unix(1e9, 0)
		switch listed.Version {
		case "1.9.1":
			listed.Created = listed.Created.Add(time.Hour)
		case "1.0.0":
			listed.Digest = strings.Repeat("0", 64)
		}
	})
	server := serve(t, withPassword(http.StripPrefix("/charts", http.FileServer(http.Dir(dir)))))
	base := strings.Replace(server.URL, "://", "://ada:hunter2@", 1) + "/charts"
	var warned []string
	r := &Resolver{Warn: func(text string) { warned = append(warned, text) }}

	candidate := resolve(t, r, base+"/app@latest", nil)
	kubetest.WantText(t, candidate.Info.Ref, server.URL+"/charts/app@latest")
	kubetest.WantText(t, candidate.Info.Source, server.URL+"/charts/app")
	kubetest.WantText(t, warned, "[latest is app 1.10.0, the highest stable version in "+candidate.Info.Source+
		" the last published version of app is 1.9.1, but latest takes the highest, 1.10.0]")
	kubetest.WantText(t, resolve(t, r, "N-1", candidate).Info.Version, "1.9.1")
	kubetest.WantText(t, resolve(t, r, base+"/app-1.8.0.tgz?token=hunter2", nil).Info.Source,
		server.URL+"/charts/app-1.8.0.tgz")

	t.Setenv("HELM_REPOSITORY_CONFIG", filepath.Join(kubetest.WriteFiles(t, t.TempDir(), files{
		"r.yaml": fmt.Sprintf("repositories: [{name: team, url: '%s/charts/', username: ada, password: hunter2}]",
			server.URL),
	}), "r.yaml"))
	kubetest.WantText(t, resolve(t, r, "team/app@N-2", candidate).Info.Version, "1.8.0")

	for ref, want := range map[string]string{
		base + "/app@1.0.0":                    "but the index says 0000",
		base + "/app@3.0.0":                    "2.0.0-rc.1, 1.10.0, 1.9.1, 1.8.0, 1.0.0",
		base + "/ap":                           "its charts: app",
		base + "/gone.tgz?token=hunter2":       "404",
		server.URL + "/charts/app":             "401",
		"http://ada:hunter2/x@127.0.0.1:1/app": "malformed",
	} {
		_, err := r.Resolve(t.Context(), ref, nil)
		kubetest.WantError(t, err, want)
		if strings.Contains(err.Error(), "hunter2") {
			t.Errorf("error %q shows the password", err)
		}
	}
}

func TestRepositoryPasswordStaysWithItsHost(t *testing.T) {
	dir := packageVersions(t, "1.0.0", "1.1.0")
	archives := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" {
			t.Errorf("%s got the repository's password", r.URL)
		}
		http.FileServer(http.Dir(dir)).ServeHTTP(w, r)
	}))
	writeIndex(t, dir, archives.URL, func(listed *repo.ChartVersion) {
		if listed.Version == "1.1.0" {
			listed.URLs = []string{"moved"}
		}
	})
	mux := http.NewServeMux()
	mux.Handle("/index.yaml", http.FileServer(http.Dir(dir)))
	mux.Handle("/moved", http.RedirectHandler(archives.URL+"/app-1.1.0.tgz", http.StatusFound))
	r := &Resolver{Charts: strings.Replace(serve(t, withPassword(mux)).URL, "://", "://ada:hunter2@", 1) + "/app"}
	for _, version := range []string{"1.0.0", "1.1.0"} {
		kubetest.WantText(t, resolve(t, r, version, nil).Info.Version, version)
	}
}

func TestDownloadsAreBounded(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	server := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/huge.tgz" {
			w.Header().Set("Content-Length", fmt.Sprint(download.Limit+1))
			return
		}
		cancel()
		<-r.Context().Done()
	}))
	_, err := (&Resolver{}).Resolve(ctx, server.URL+"/huge.tgz", nil)
	kubetest.WantError(t, err, "over the limit")
	if _, err = (&Resolver{}).Resolve(ctx, server.URL+"/app", nil); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want a cancellation", err)
	}
	_, err = download.ReadAtMost(strings.NewReader("12345"), 4)
	kubetest.WantError(t, err, "over the limit")
}

func TestOCIRegistry(t *testing.T) {
	kubetest.PrivateHome(t)
	host := serve(t, withPassword(ociserver.New(ociserver.Logger(log.New(io.Discard, "", 0))))).Listener.Addr().String()
	pusher, err := helmregistry.NewClient(helmregistry.ClientOptPlainHTTP(),
		helmregistry.ClientOptBasicAuth("ada", "hunter2"))
	kubetest.Must(t, err)
	digests := map[string]string{}
	for _, both := range []string{"1.2.0 3.0.0", "v1.3.0 3.1.0", "1.4.0+b7 3.1.0", "1.5.0 3.2.0", "1.6.0-rc.1 3.3.0"} {
		archive, err := os.ReadFile(packageChart(t, writeChart(t, t.TempDir(), both, nil), t.TempDir()))
		kubetest.Must(t, err)
		version := strings.Fields(both)[0]
		pushed, err := pusher.Push(archive, host+"/team/app:"+version)
		kubetest.Must(t, err)
		digests[version] = pushed.Manifest.Digest
	}
	source := "oci://" + host + "/team/app"
	r := &Resolver{}
	_, err = r.Resolve(t.Context(), source, nil)
	kubetest.WantError(t, err, "credential")

	login := kubetest.WriteFiles(t, t.TempDir(), files{
		"config.json": fmt.Sprintf(`{"auths": {%q: {"auth": %q}}}`, host,
			base64.StdEncoding.EncodeToString([]byte("ada:hunter2"))),
	})
	t.Run("docker login", func(t *testing.T) {
		t.Setenv("DOCKER_CONFIG", login)
		kubetest.WantText(t, resolve(t, r, source, nil).Info.Version, "1.5.0")
	})
	t.Setenv("HELM_REGISTRY_CONFIG", filepath.Join(login, "config.json"))
	candidate := resolve(t, r, source+":1.5.0", nil)
	kubetest.WantText(t, candidate.Info.Source, source)
	for ref, want := range map[string]string{
		"N-1": "1.4.0+b7", "N-2": "v1.3.0", source + "@1.3.0": "v1.3.0", source + ":1.3.0": "v1.3.0",
		source + ":1.4.0_b7": "1.4.0+b7", source + ":1.4.0+b7": "1.4.0+b7", source + "@" + digests["1.2.0"]: "1.2.0",
	} {
		kubetest.WantText(t, resolve(t, r, ref, candidate).Info.Version, want)
	}
	kubetest.WantText(t, resolve(t, &Resolver{ByAppVersion: true}, "N-2", candidate).Info.Version, "1.2.0")
	for _, missing := range []string{":9.0.0", "@9.0.0", ":nightly"} {
		_, err = r.Resolve(t.Context(), source+missing, nil)
		kubetest.WantError(t, err, "1.6.0-rc.1, 1.5.0, 1.4.0+b7, v1.3.0, 1.2.0")
	}
}
