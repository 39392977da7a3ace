package chart

import (
	"io"
	"log"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	ociserver "github.com/google/go-containerregistry/pkg/registry"
	helmregistry "helm.sh/helm/v3/pkg/registry"
	"helm.sh/helm/v3/pkg/repo"

	"github.com/midflight-dev/midflight/internal/kube/kubetest"
)

// publish returns a folder, a repository and a registry that each hold the versions.
func publish(t *testing.T, versions ...string) map[string]string {
	t.Helper()
	dir := packageVersions(t, versions...)
	writeIndex(t, dir, "", func(*repo.ChartVersion) {})
	host := serve(t, ociserver.New(ociserver.Logger(log.New(io.Discard, "", 0)))).Listener.Addr().String()
	pusher, err := helmregistry.NewClient(helmregistry.ClientOptPlainHTTP())
	kubetest.Must(t, err)
	for _, version := range versions {
		archive, err := os.ReadFile(filepath.Join(dir, "app-"+version+".tgz"))
		kubetest.Must(t, err)
		_, err = pusher.Push(archive, host+"/team/app:"+version)
		kubetest.Must(t, err)
	}
	return map[string]string{
		"folder":     dir,
		"repository": serve(t, http.FileServer(http.Dir(dir))).URL + "/app",
		"registry":   "oci://" + host + "/team/app",
	}
}

func TestAnOpenVersionIsNeverTheCandidate(t *testing.T) {
	kubetest.PrivateHome(t)
	for name, source := range publish(t, "1.0.0", "1.1.0", "1.2.0") {
		t.Run(name, func(t *testing.T) {
			r := &Resolver{}
			published, unpacked := resolve(t, r, source+"@latest", nil), localChart(t, "1.2.0", nil)
			kubetest.WantText(t, published.Info.Version, "1.2.0")
			for _, version := range []string{"latest", "*", "^1.0", ">=1.1"} {
				kubetest.WantText(t, resolve(t, r, version, published).Info.Version, "1.1.0")
				kubetest.WantText(t, resolve(t, r, source+"@"+version, unpacked).Info.Version, "1.1.0")
			}
			kubetest.WantText(t, resolve(t, r, source, unpacked).Info.Version, "1.1.0")
			_, err := r.Resolve(t.Context(), "~1.2", published)
			kubetest.WantError(t, err, "no version ~1.2 other than the candidate", "write N")

			// An exact version means what it says, and other content under the same number is another chart.
			kubetest.WantText(t, resolve(t, r, "1.2.0", published).Info.Digest, published.Info.Digest)
			edited := localChart(t, "1.2.0", files{"values.yaml": "new: true"})
			kubetest.WantText(t, resolve(t, r, source+"@latest", edited).Info.Digest, published.Info.Digest)
		})
	}
}

func TestLatestBesideALocalCandidate(t *testing.T) {
	root := t.TempDir()
	r := &Resolver{Dir: root}
	packageChart(t, writeChart(t, filepath.Join(root, "next"), "1.2.0", nil), root)
	candidate := resolve(t, r, "next", nil)
	_, err := r.Resolve(t.Context(), "latest", candidate)
	kubetest.WantError(t, err, "no stable version other than the candidate")

	writeChart(t, filepath.Join(root, "older"), "1.1.0", nil)
	kubetest.WantText(t, resolve(t, r, "latest", candidate).Info.Version, "1.1.0")
	released := writeChart(t, filepath.Join(root, "released"), "1.2.0", files{"values.yaml": "old: true"})
	kubetest.WantText(t, resolve(t, r, "latest", candidate).Dir, released)
	kubetest.WantText(t, resolve(t, r, "N-1", candidate).Dir, released)
}
