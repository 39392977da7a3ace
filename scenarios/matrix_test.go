package scenarios

import (
	"slices"
	"strings"
	"testing"
)

const matrixed = minimal + `values: {web: {replicas: 2, image: shop}}
from: {set: [old=true]}
matrix:
  values: {small: {}, ha: {web: {replicas: 5}}}
  kubernetes: [v1.33.1, v1.34.3]
  from: [N-1, N-2]
legs:
  - name: plain
  - {name: once, matrix: null}
`

func TestAMatrixMultipliesEachLeg(t *testing.T) {
	names := func(flags Flags) (names []string) {
		for _, leg := range load(t, matrixed, flags) {
			names = append(names, leg.Name)
		}
		return names
	}
	if all := names(Flags{}); len(all) != 9 || all[0] != "plain_N-1_v1.33.1_small" || all[8] != "once" ||
		!slices.Equal(names(Flags{Legs: []string{"plain"}}), all[:8]) {
		t.Errorf("the legs are %q", all)
	}
	if got := names(Flags{From: "1.0.0", Legs: []string{"plain"}}); len(got) != 4 || got[0] != "plain_v1.33.1_small" {
		t.Errorf("with --from, the legs are %q", got)
	}
	legs := load(t, matrixed, Flags{Legs: []string{"plain_N-2_v1.34.3_ha"}})
	leg, web := legs[0], legs[0].Values["web"].(Values)
	if len(legs) != 1 || leg.From.Chart != "N-2" || len(leg.From.Set) != 1 || leg.Cluster.Kubernetes != "v1.34.3" ||
		web["replicas"] != 5.0 || web["image"] != "shop" {
		t.Errorf("the cell is %+v", leg)
	}
	if got := load(t, minimal+"matrix: {from: ['https://me:hunter22@example.com/shop@1.2']}",
		Flags{})[0].Name; got != "shop-1.2" {
		t.Errorf("a URL is named %q", got)
	}
}

func TestABadMatrixNamesFileAndLine(t *testing.T) {
	for text, want := range map[string]string{
		"matrix: [a]":                                    "s.yaml:3: matrix needs keys and values",
		"matrix:\n  form: a":                             `s.yaml:4: unknown key "form" in matrix; did you mean "from"?`,
		"matrix:\n  from: []":                            "s.yaml:4: matrix.from needs at least one entry",
		"matrix:\n  from: [{chart: a}]":                  "s.yaml:4: matrix.from needs versions",
		"matrix:\n  from: [N-1, N-1]":                    `s.yaml:4: with the matrix, there are two legs named "N-1"`,
		"matrix:\n  kubernetes:\n  - v1.34.3\n  - v1.33": `s.yaml:6: "v1.33" is not a full Kubernetes version`,
		"matrix:\n  values: [a]":                         "s.yaml:4: matrix.values needs keys and values",
		"matrix:\n  values: {../up: {}}":                 "s.yaml:4: values in a matrix need a name",
		"matrix:\n  from: [" + strings.Repeat("a,", 20) + "]\n  kubernetes: [" + strings.Repeat("b,", 20) +
			"]": "s.yaml:4: the matrix makes more than 256 legs",
		"dir: ./absent":        "s.yaml:3: dir: ",
		"overrides: {sett: a}": `s.yaml:3: unknown key "sett" in overrides`,
	} {
		if _, err := Load(write(t, t.TempDir(), "s.yaml", minimal+text), Flags{}); err == nil ||
			!strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}
