package apply

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/midflight-dev/midflight/internal/kube/kubetest"
)

func namesOf(objects []*unstructured.Unstructured) (names []string) {
	for _, object := range objects {
		names = append(names, object.GetName())
	}
	return names
}

func TestParseManifests(t *testing.T) {
	const inJSON = `{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "j"}}`
	for text, want := range map[string]string{
		"\xef\xbb\xbf---\r\n# only a comment\r\n---\r\napiVersion: v1\r\nkind: Pod\r\n" +
			"metadata: {name: a}\r\n---\r\n---\r\n" + kubetest.ConfigMap("b"): "[a b]",

		"apiVersion: v1\nkind: List\nitems: [" + inJSON + "]":           "[j]",
		"apiVersion: v1\nkind: PodList\nitems: [{metadata: {name: p}}]": "[p]",
		"apiVersion: v1\nkind: List":                                    "[]",
		"apiVersion: a.test/v1\nkind: AllowList\nmetadata: {name: l}":   "[l]",
		inJSON + "\n" + inJSON:                                          "[j j]",
		inJSON + "\n---\n" + kubetest.ConfigMap("b"):                    "[j b]",
	} {
		objects, err := ParseManifests("in.yaml", []byte(text))
		kubetest.Must(t, err)
		kubetest.WantText(t, namesOf(objects), want)
	}
	for text, want := range map[string]string{
		"a: [": "yaml", "words": "not a Kubernetes object", "a: b": "no kind", "kind: Pod": "no apiVersion",
	} {
		_, err := ParseManifests("in.yaml", []byte(kubetest.ConfigMap("a")+"---\n"+text))
		kubetest.WantError(t, err, "in.yaml, document 2", want)
	}
	_, err := ParseManifests("in.json", []byte(inJSON+inJSON+`{"kind": `))
	kubetest.WantError(t, err, "in.json, document 3")
}

func tarball(t *testing.T, top string, contents map[string]string) string {
	var packed bytes.Buffer
	zipped := gzip.NewWriter(&packed)
	archive := tar.NewWriter(zipped)
	kubetest.Must(t,
		archive.WriteHeader(&tar.Header{Typeflag: tar.TypeXGlobalHeader, PAXRecords: map[string]string{"comment": "commit"}}))
	for name, text := range contents {
		kubetest.Must(t, archive.WriteHeader(&tar.Header{Name: top + name, Size: int64(len(text))}))
		_, err := archive.Write([]byte(text))
		kubetest.Must(t, err)
	}
	kubetest.Must(t, archive.Close())
	kubetest.Must(t, zipped.Close())
	return packed.String()
}

func TestReadManifests(t *testing.T) {
	tree := map[string]string{
		"crds/v1/2.yml":              kubetest.ConfigMap("b"),
		"crds/v1/1.yaml":             kubetest.ConfigMap("a"),
		"crds/v1/kustomization.yaml": "resources: []",
		"crds/v1/README.md":          "words",
		"crds/v1/sub/3.yaml":         kubetest.ConfigMap("c"),
		"bad/x.yaml":                 "a: b",
		"empty/x.yaml":               "",
	}
	dir := kubetest.WriteFiles(t, t.TempDir(), tree)
	kubetest.WriteFiles(
		t,
		dir,
		map[string]string{
			"src.tar.gz": tarball(t, "project-1.0/", tree),
			"flat.tgz":   tarball(t, "./", tree),
			"junk.tgz":   "not gzip at all",
		},
	)
	server := httptest.NewServer(http.FileServer(http.Dir(dir)))
	defer server.Close()
	url := server.URL
	for source, want := range map[string]string{
		filepath.Join(dir, "crds/v1"):       "[a b]",
		filepath.Join(dir, "crds/v1/2.yml"): "[b]",
		url + "/crds/v1/1.yaml":             "[a]",
		dir + "/src.tar.gz//crds/v1":        "[a b]",
		dir + "/flat.tgz//crds/v1/":         "[a b]",
		url + "/src.tar.gz//crds/v1":        "[a b]",
		url + "/src.tar.gz//crds/v1?t=1":    "[a b]",
		url + "/src.tar.gz?t=1//crds/v1":    "[a b]",
		url + "/src.tar.gz//crds/v1/2.yml":  "[b]",
	} {
		objects, err := ReadManifests(t.Context(), source)
		kubetest.Must(t, err)
		kubetest.WantText(t, namesOf(objects), want)
	}
	for source, want := range map[string]string{
		dir + "/empty":            "holds no Kubernetes object",
		dir + "/src.tar.gz//gone": "holds no Kubernetes object",
		dir + "/src.tar.gz//bad":  "src.tar.gz//bad/x.yaml, document 1",
		dir + "/junk.tgz//crds":   "junk.tgz: gzip",
		dir + "/gone":             "no such file",
		url + "/gone.yaml":        "404",
	} {
		_, err := ReadManifests(t.Context(), source)
		kubetest.WantError(t, err, want)
	}
}
