package chart

import (
	"crypto/tls"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/midflight-dev/midflight/internal/kube/apply"
	"github.com/midflight-dev/midflight/internal/kube/kubetest"
)

func previewData(t *testing.T, data, existing string) map[string]string {
	t.Helper()
	dir := writeChart(t, t.TempDir(), "1.0.0",
		files{"templates/c.yaml": "apiVersion: v1\nkind: ConfigMap\ndata:\n" + data})
	chart, err := (&Resolver{}).Resolve(t.Context(), dir, nil)
	kubetest.Must(t, err)
	found, err := apply.ParseManifests("existing", []byte(existing))
	kubetest.Must(t, err)
	objects, err := chart.Preview(Preview{Name: "app", Namespace: "shop", Existing: found})
	kubetest.Must(t, err)
	values, _, err := unstructured.NestedStringMap(objects[0].Object, "data")
	kubetest.Must(t, err)
	return values
}

func TestPreviewAnswersLookup(t *testing.T) {
	kubetest.WantText(t, previewData(
		t,
		`
  stored: {{ (lookup "v1" "Secret" "shop" "db").data.url }}
  elsewhere: "{{ len (lookup "v1" "Secret" "other" "db") }}"
  listed: "{{ len (lookup "v1" "Secret" "shop" "").items }}"`,
		"{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {url: a}}",
	), "map[elsewhere:0 listed:1 stored:YQ==]")
}

func TestPreviewMakesSoundCertificatesWithQuickKeys(t *testing.T) {
	data := previewData(t, `
  {{- $ca := genCA "ca" 1 }}{{ $pair := default (genSignedCert "web" nil (list "web") 1 $ca) nil }}
  cert: {{ quote $pair.Cert }}
  key: {{ quote $pair.Key }}
  text: (genCA {{ "(genCA" }}`, "")
	pair, err := tls.X509KeyPair([]byte(data["cert"]), []byte(data["key"]))
	kubetest.Must(t, err)
	kubetest.WantText(t,
		[]any{pair.Leaf.PublicKeyAlgorithm, pair.Leaf.SignatureAlgorithm, pair.Leaf.DNSNames, data["text"]},
		"[ECDSA ECDSA-SHA256 [web] (genCA (genCA]")
}
