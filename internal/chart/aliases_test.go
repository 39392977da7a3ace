package chart

import (
	"strings"
	"testing"

	"github.com/midflight-dev/midflight/internal/kube/apply"
	"github.com/midflight-dev/midflight/internal/kube/kubetest"
)

func TestAliasesCannotMakeAChartOrAManifestLarge(t *testing.T) {
	// This expands to 5 MiB, which is over the limit and still harmless if the limit is not held.
	large := "a: &a " + strings.Repeat("x", 1<<20) + "\nb: [*a, *a, *a, *a, *a]\n"
	const limit = "over the limit of 4 MiB"
	for _, content := range []files{
		{"values.yaml": large},
		{"charts/db/Chart.yaml": "{apiVersion: v2, name: db, version: 1.0.0}", "charts/db/values.yaml": large},
	} {
		dir := writeChart(t, t.TempDir(), "1.0.0", content)
		_, err := (&Resolver{}).Resolve(t.Context(), dir, nil)
		kubetest.WantError(t, err, limit)
	}
	_, err := apply.ParseManifests("m.yaml", []byte("apiVersion: v1\nkind: ConfigMap\n"+large))
	kubetest.WantError(t, err, limit)

	small := writeChart(t, t.TempDir(), "1.0.0", files{"values.yaml": "a: &a x\nb: *a"})
	if _, err := (&Resolver{}).Resolve(t.Context(), small, nil); err != nil {
		t.Errorf("a small alias was refused: %v", err)
	}
}
