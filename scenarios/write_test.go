package scenarios

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/midflight-dev/midflight/internal/redact"
)

// meaning is a leg without what only says where its settings were written.
func meaning(l *Leg) Leg {
	leg := *l
	leg.source, leg.written, leg.thereAndBack = source{}, written{}, false
	leg.overrides = slices.DeleteFunc(slices.Clone(leg.overrides), func(layer Layer) bool {
		return len(layer.Values)+len(layer.Set) == 0
	})
	leg.surprises, leg.unread, leg.Helm.choice = nil, nil, ""
	return leg
}

func TestEveryShippedLegIsWrittenAsItWasLoaded(t *testing.T) {
	everyFlag := Flags{
		Release: "r", Namespace: "n", Targets: []string{"api:80/x"}, Rate: 12.5, PlatformHeader: "X-Who",
		Set: []string{"a=1"}, Images: []string{"shop:dev"},
		NodeImage: "node:1", Nodes: 3, Soak: time.Second, Timeout: time.Hour, Faults: []string{"kill-pod@half-rolled"},
		Rollback: true,
	}
	for name := range builtins {
		plain, err := Load(builtinPrefix+name, Flags{})
		if err != nil {
			t.Fatal(err)
		}
		everyFlag.Legs = []string{plain[0].Name}
		flagged, err := Load(builtinPrefix+name, everyFlag)
		if err != nil {
			t.Fatal(err)
		}
		for _, leg := range append(plain, flagged...) {
			text, err := leg.Saved(&redact.Secrets{})
			if err != nil {
				t.Fatal(err)
			}
			again, err := Replay{}.Load(write(t, t.TempDir(), "scenario.yaml", string(text)), nil, nil)
			if err != nil || !reflect.DeepEqual(meaning(again), meaning(leg)) ||
				!strings.Contains(string(text), "dir: builtin:"+name) {
				t.Errorf("%s/%s came back changed: %v\n%s", name, leg.Name, err, text)
			}
		}
	}
}

func TestAWrittenScenarioMovesWithItsProjectAndHoldsNoFlagsCredential(t *testing.T) {
	project := filepath.Join(t.TempDir(), "project")
	for _, folder := range []string{"ci", "found", "old"} {
		if err := os.MkdirAll(filepath.Join(project, folder), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	t.Chdir(project)
	legs, err := Load(write(t, "ci", "s.yaml", minimal+"values: {token: committed}"),
		Flags{From: "old", Set: []string{"db.password=hunter22"}})
	if err != nil {
		t.Fatal(err)
	}
	variables, err := legs[0].WriteFile("found/f.yaml", "")
	if text, _ := os.ReadFile("found/f.yaml"); err != nil || len(variables) != 1 ||
		strings.Contains(string(text), "hunter22") {
		t.Fatalf("%v, with %q:\n%s", err, variables, text)
	}
	if _, err := legs[0].WriteFile("found/f.yaml", ""); !errors.Is(err, fs.ErrExist) {
		t.Errorf("writing it again gave %v", err)
	}
	moved := project + "-moved"
	if err := os.Rename(project, moved); err != nil {
		t.Fatal(err)
	}
	t.Setenv(variables[0], "hunter22")
	again, err := Load(filepath.Join(moved, "found/f.yaml"), Flags{})
	if err != nil {
		t.Fatal(err)
	}
	from := again[0].Refs()[0]
	if filepath.Join(from.Dir, from.Chart) != filepath.Join(moved, "old") ||
		again[0].overrides[0].Set[0] != "db.password=hunter22" || again[0].Values["token"] != "committed" {
		t.Errorf("it loads as %+v", again[0])
	}
}

func TestASuppliedValueGoesOnlyWhereItsMaskWas(t *testing.T) {
	path := write(t, t.TempDir(), "s.yaml", "targets: [web:80/]\nto: {chart: ./c, values: {token: '[redacted]', "+
		"tokenTTL: '[redacted]'}, set: ['db.password=[redacted]']}")
	leg, err := Replay{Set: []string{`token=007,tokenTTL=60,db.password=a\,b`}}.Load(path, nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	if !reflect.DeepEqual(leg.To.Values, Values{"token": "007", "tokenTTL": 60.0}) ||
		leg.To.Set[0] != `db.password=a\,b` || len(meaning(leg).overrides) > 0 {
		t.Errorf("got %+v", leg)
	}
}

func TestPinning(t *testing.T) {
	for ref, want := range map[string]string{
		"N-1": "1.4.2", "latest": "1.4.2", "^1.2": "1.4.2", "N": "N", "repo/shop": "repo/shop@1.4.2",
		"repo/shop@N-2":                      "repo/shop@1.4.2",
		"https://u:p@example.com/shop":       "https://u:p@example.com/shop@1.4.2",
		"https://example.com/shop.tgz?sig=a": "https://example.com/shop.tgz?sig=a",
		"oci://example.com:5000/shop":        "oci://example.com:5000/shop@1.4.2",
		"oci://example.com/shop@sha256:ab":   "oci://example.com/shop@sha256:ab",
		"reference/chart":                    "reference/chart", "reference": "reference@1.4.2",
	} {
		if got := pinned(Ref{Chart: ref, Dir: "."}, "1.4.2"); got != want {
			t.Errorf("%s is pinned as %s, want %s", ref, got, want)
		}
	}
}

func TestASavedLegHoldsNoTextOfTheUsersAndIsReadAgainFromItsSource(t *testing.T) {
	t.Setenv("TOKEN", "MARKER")
	const scenario = minimal + `vars: {word: MARKER, size: 3}
charts: https://MARKER@example.com/charts
values: {colour: MARKER, list: [MARKER, 1.5], MARKER: MARKER}
from: {set: "a=MARKER,b=2"}
images: [{name: shop, go: ./app, env: {MODE: MARKER}}]
streams: [{name: api, target: "api:80/?a=MARKER", body: MARKER,
  headers: {A: "MARKER ${{ env.TOKEN }}"}, expect: {body: MARKER}}]
before:
  - run: [tool, MARKER, "${{ word }}"]
  - patch: {object: deployment/web, with: {env: [{name: MODE, value: MARKER}]}}
  - apply: https://example.com/a.yaml?MARKER
options: {more: {values: {extra: MARKER}}}
matrix: {from: [N-1, N-2], values: {small: {note: MARKER}}}
`
	dir := t.TempDir()
	legs, err := Load(write(t, dir, "s.yaml", scenario),
		Flags{With: []string{"more"}, From: "N-3", Vars: []string{"size=4"}})
	if err != nil {
		t.Fatal(err)
	}
	leg := legs[0]
	// A replay is saved like any run, so it can be replayed in turn.
	var saved string
	for range 2 {
		text, err := leg.Saved(&redact.Secrets{})
		if err != nil || strings.Contains(string(text), "MARKER") {
			t.Fatalf("%v:\n%s", err, text)
		}
		saved = write(t, t.TempDir(), "scenario.yaml", string(text))
		leg, err = (Replay{}).Load(saved, nil, nil)
		if err != nil {
			t.Fatalf("%v:\n%s", err, text)
		}
		leg.From.dir = legs[0].From.dir
		if !reflect.DeepEqual(meaning(leg), meaning(legs[0])) {
			t.Fatalf("it came back as %+v from:\n%s", leg, text)
		}
	}
	moved := write(t, t.TempDir(), "moved.yaml", "# A comment changes nothing.\n"+scenario)
	write(t, dir, "s.yaml", strings.Replace(scenario, "[tool, MARKER", "[tool, other", 1))
	if _, err := (Replay{}).Load(saved, nil, nil); err == nil || !strings.Contains(err.Error(), "has changed in") {
		t.Errorf("with another command in the source, the error is %v", err)
	}
	if _, err := (Replay{Scenario: moved}).Load(saved, nil, nil); err != nil {
		t.Error(err)
	}
}
