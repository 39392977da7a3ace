package scenarios

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"reflect"
	"slices"
	"strings"
	"testing"

	helmflags "helm.sh/helm/v3/pkg/cli/values"
)

// scalars are ways to write one value, on which readers of YAML disagree.
var scalars = strings.Split(strings.TrimSpace(`
2.50 | 1.10 | 0.10 | 1.0 | 1. | .5 | -0 | +1 | 007 | 010 | 089 | 0o17 | 0x1F | 0b11 | 1_000 | 1e3 | 1E-7 | 1e400 | 1:20
1000000 | 12345678901234567890 | 9007199254740993 | 123456789012345678901234567890 | .inf | -.Inf | .nan | 1.2.3
y | Y | n | yes | No | ON | off | oN | True | TRUE | tRUE | ~ | null | Null | NULL | nULL | '' | "" | = | <<
2024-01-02 | 2024-01-02T03:04:05Z | 2024-1-2 3:04:05 | 'yes' | "1.10" | 'it''s'
"a\tb\u00e9\x85" | " a " | "a\n\n b \n"
!!binary cGx1bXM= | !!binary /w== | !!binary %% | !!str 1.10 | !!str yes | !!float 1 | !!int "7" | !!int a | !!bool yes
!!null "" | !!timestamp 2024-01-02 | !mine text | !mine 1 | [] | {} | [a, {b: }, ~] | {a, b} | a#b | é😀 | {{ a }}
`), "\n")

var documents = []string{
	"a:\n",
	"a: |\n  one\n    two\n\n",
	"a: |+\n  one\n\n\nb: 1\n",
	"a: >-\n  one\n  two\n\n    three\n",
	"a: |2\n    indented\n  less\n",
	"a: one\n  two\n\n  three\n",
	"a: 1\na: 2\n",
	"a: {x: 1}\na: {z: 2}\n",
	"a: {on: 1, yes: 2}\n",
	"a: &a {x: 1, z: 2}\nb:\n  x: 3\n  <<: *a\n",
	"a: &a {x: 1, z: 2}\nb:\n  <<: *a\n  x: 3\n",
	"a: &a {x: 1}\nb: &b {x: 2, z: 2}\nc: {<<: [*a, *b]}\n",
	"a: &a {x: 1}\nb: &b {x: 2}\nc:\n  <<: *a\n  <<: *b\n",
	"a: {'<<': {x: 1}}\n",
	"a: {<<: 1}\n",
	"a: &a key\n*a : 1\n",
	"values: {values: {on: 1.10}}\nlegs: [{with: no}]\n",
}

func allWritings() []string {
	all := slices.Clone(documents)
	for _, line := range scalars {
		for scalar := range strings.SplitSeq(line, " | ") {
			all = append(all, "a: "+scalar+"\n", "? "+scalar+"\n: a\n")
		}
	}
	return all
}

func helmReads(path string) (Values, error) {
	return (&helmflags.Options{ValueFiles: []string{path}}).MergeValues(nil)
}

func indent(text string, spaces int) string {
	var out strings.Builder
	for line := range strings.Lines(text) {
		out.WriteString(strings.Repeat(" ", spaces) + line)
	}
	return out.String()
}

func TestValuesAreWhatHelmReadsWhereverTheyAreWritten(t *testing.T) {
	dir := t.TempDir()
	for _, text := range allWritings() {
		path := write(t, dir, "v.yaml", text)
		want, refused := helmReads(path)
		inLeg := func(leg *Leg) Values { return leg.Values }
		for place, c := range map[string]struct {
			scenario string
			flags    Flags
			values   func(*Leg) Values
		}{
			"--values":    {"", Flags{Values: []string{path}}, func(leg *Leg) Values { return leg.overrides[0].Values }},
			"valuesFiles": {"valuesFiles: v.yaml", Flags{}, func(leg *Leg) Values { return leg.files[0].Values }},
			"values":      {"values:\n" + indent(text, 2), Flags{}, inLeg},
			"a leg":       {"legs:\n- name: a\n  values:\n" + indent(text, 4), Flags{}, inLeg},
			"a matrix":    {"matrix:\n  values:\n    on:\n" + indent(text, 6), Flags{}, inLeg},
			"an alias":    {"from:\n  values: &all\n" + indent(text, 4) + "values: *all", Flags{}, inLeg},
		} {
			legs, err := Load(write(t, dir, "s.yaml", minimal+c.scenario), c.flags)
			if (err != nil) != (refused != nil) {
				t.Errorf("%q in %s: the error is %v, and Helm's is %v", text, place, err, refused)
			} else if err == nil && !reflect.DeepEqual(c.values(legs[0]), want) {
				t.Errorf("%q in %s: got %#v, and Helm reads %#v", text, place, c.values(legs[0]), want)
			}
		}
	}
}

func TestAValuesFileAsPeopleSaveIt(t *testing.T) {
	const clean = "tag: 1.10\nratio: 2.50\n"
	for name, text := range map[string]string{
		"CRLF":              strings.ReplaceAll(clean, "\n", "\r\n"),
		"a byte-order mark": "\ufeff" + clean,
		"markers":           "# note\n---\n" + clean + "---\n",
		"two documents":     clean + "---\ntag: 2\n",
		"a broken second":   clean + "---\ntag: [\n",
	} {
		layer, err := readValues(write(t, t.TempDir(), "my values.yaml", text), 3)
		if want := (Values{"tag": 1.1, "ratio": 2.5}); err != nil || !reflect.DeepEqual(layer.Values, want) {
			t.Errorf("%s: got %v, %v", name, layer.Values, err)
		}
	}
}

func TestSurprises(t *testing.T) {
	t.Setenv(HelmVariable, "3")
	dir := t.TempDir()
	write(t, dir, "v.yaml", "image: {tag: 1.10}\nfine: [1.5, '1.10', 8080, true]\nmode: off\npin: 0123456\n"+
		"a: &a {x: 1}\nb: {x: 2, <<: *a}\nc: {<<: *a, x: 2}\nfine: 1\n---\nmore: 1\n")
	legs, err := Load(write(t, dir, "s.yaml", minimal+"valuesFiles: v.yaml\nvalues: {flags: {on: 1}}"), Flags{})
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, s := range legs[0].Surprises() {
		got = append(got, fmt.Sprintf("%s:%d %s: %s", s.File, s.Line, s.Key, s.Message))
	}
	want := []string{
		"s.yaml:4 flags.on: As a key, Helm reads on as true.",
		"v.yaml:1 image.tag: Helm reads 1.10 as 1.1.",
		"v.yaml:3 mode: Helm reads off as false.",
		"v.yaml:4 pin: Helm reads it as a number, which a template prints with other digits.",
		"v.yaml:6 b.x: Helm lets << replace the key, because << comes after it.",
		"v.yaml:8 fine: The key is set twice, and Helm keeps only the last.",
		"v.yaml:10 : Helm 3 reads only the first document of a values file, and so ignores this one.",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got:\n%s", strings.Join(got, "\n"))
	}
}

func TestAliasesCannotMakeAFileLarge(t *testing.T) {
	bomb := "a: &a " + strings.Repeat("7", 1<<20) + "x\nb: [" + strings.Repeat("*a, ", 2000) + "]\n"
	dir := t.TempDir()
	write(t, dir, "v.yaml", bomb)
	write(t, dir, "loop.yaml", "a: &a [*a]")
	for scenario, want := range map[string]string{
		"valuesFiles: v.yaml":         "over the limit of 4 MiB",
		"values:\n" + indent(bomb, 2): "over the limit of 4 MiB",
		"valuesFiles: loop.yaml":      "nested more than 64 deep",
	} {
		_, err := Load(write(t, dir, "s.yaml", minimal+scenario), Flags{})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.30q: got %.200v", scenario, err)
		}
	}
}

func TestHelm4MergesEveryDocumentOfAFileOrAURL(t *testing.T) {
	const text = "a: {b: 1, c: 1}\n---\na: {c: 2}\n"
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, text) }))
	defer server.Close()
	for _, source := range []string{write(t, t.TempDir(), "v.yaml", text), server.URL + "/v.yaml"} {
		layer, err := readValues(source, 4)
		if want := (Values{"a": Values{"b": 1.0, "c": 2.0}}); err != nil || !reflect.DeepEqual(layer.Values, want) {
			t.Errorf("%s: got %v, %v", source, layer.Values, err)
		}
	}
}
