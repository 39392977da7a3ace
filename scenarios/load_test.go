package scenarios

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
)

const minimal = "to: ./chart\ntargets: [web:80/]\n"

func write(t *testing.T, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func load(t *testing.T, text string, flags Flags) []*Leg {
	t.Helper()
	legs, err := Load(write(t, t.TempDir(), "s.yaml", text), flags)
	if err != nil {
		t.Fatal(err)
	}
	return legs
}

func TestBadInputNamesFileLineAndCause(t *testing.T) {
	for _, c := range []struct{ text, want string }{
		{minimal + "timming: {}", `s.yaml:3: unknown key "timming"; did you mean "timing"?`},
		{minimal + "leg: []", `s.yaml:3: unknown key "leg"; did you mean "legs"?`},
		{minimal + "timing:\n  setle: 1s", `s.yaml:4: unknown key "setle" in timing; did you mean "settle"?`},
		{minimal + "timing:\n  settle: 5", `s.yaml:4: timing.settle: "5" is not a duration; write it like 500ms`},
		{minimal + "timing:\n  settle: 0s", `s.yaml:4: the settle period must last 1s or more`},
		{minimal + "timing:\n\tsettle: 5s", `s.yaml:4: this line is indented with a tab`},
		{minimal + "to: ./other", `s.yaml:3: "to" is already set on line 1`},
		{minimal + "---\nto: x", `s.yaml:4: a scenario is one YAML document`},
		{minimal + "helm: {reuse: resue}", `s.yaml:3: helm.reuse cannot be "resue"; did you mean "reuse"?`},
		{minimal + "budget: {transport: 1.0}", `s.yaml:3: budget.transport: "1.0" is not a budget`},
		{minimal + "budget: {transport: -1}", `"-1" is not a budget`},
		{minimal + "rate: 1e9", `over the limit of 100000`},
		{minimal + "rate: .nan", `s.yaml:3: rate: ".nan" is not a number above 0`},
		{minimal + "valuesFiles: [absent.yaml]", `s.yaml:3: open `},
		{minimal + "release: ${{ nane }}\nvars: {name: x}", `s.yaml:3: unknown variable "nane"; did you mean "name"?`},
		{minimal + "release: ${{ version }}", `s.yaml:3: "version" belongs to a release`},
		{minimal + "vars: {a: '${{ b }}', b: '${{ a }}'}", `refers to itself`},
		{minimal + "release: ${{ env.MIDFLIGHT_UNSET }}", `MIDFLIGHT_UNSET is not set`},
		{minimal + "before:\n  - {apply: a, run: b}", `s.yaml:4: a step takes exactly one of`},
		{minimal + "legs:\n  - name: a\n  - name: a", `s.yaml:5: there are two legs named "a"`},
		{minimal + "legs:\n  - name: a\n    gaet: false", `s.yaml:5: unknown key "gaet"; did you mean "gate"?`},
		{
			minimal + "metrics:\n  - {name: m, class: transport, streams: [web/frsh]}",
			`s.yaml:4: metrics[0].streams[0] cannot be "web/frsh"; did you mean "web/fresh"?`,
		},
		{minimal + "attribution:\n  - {component: x}", `s.yaml:4: a rule needs a header, a status or a body`},
		{minimal + "path: [rollback]", `s.yaml:3: a rollback needs a hop before it`},
		{minimal + "path:\n  - upgrade\n  - configure", `s.yaml:5: configure needs values`},
		{minimal + "path:\n  - hold: {old: [web]}", `s.yaml:4: a hold needs for:`},
		{
			minimal + "faults:\n  - kil-pod@half-rolled",
			`s.yaml:4: a fault's kind cannot be "kil-pod"; did you mean "kill-pod"?`,
		},
		{minimal + "faults:\n  - kill-pod", `s.yaml:4: a fault needs an event`},
		{minimal + "faults:\n  - interrupt-helm@helm-returned", `s.yaml:4: once Helm has returned`},
		{minimal + "cluster: {nodes: 1}\nfaults:\n  - stop-node@half-rolled", `s.yaml:5: stop-node needs a worker node`},
		{"to: ./chart\ntargets: [web]", `s.yaml:2: targets[0]: "web" is not a target`},
		{"to: ./chart\nstreams:\n  target: web:80", `s.yaml:3: streams needs a list`},
		{"to: ./chart\nstreams:\n  - target: web:80\n    connections: 0", `s.yaml:4: connections must be 1 or more`},
		{
			"to: ./chart\nstreams:\n  - target: web:80\n    expect: {body: {matches: '('}}",
			`s.yaml:4: streams[0].expect.body.matches: error parsing regexp`,
		},
		{"to: ./chart\nstreams:\n  - target: web:80\n  - target: web:81", `s.yaml:4: there are two streams named "web"`},
		{
			"to: ./chart\nstreams:\n  - target: web:80\n    headers: {A: \"x\\ny\"}",
			`s.yaml:4: the value of header A has a line break`,
		},
		{"to: ./chart", `no load to send`},
		{"", `no candidate chart`},
		{"- a", `s.yaml:1: expected keys and values, found a list`},
		{minimal + "values: " + strings.Repeat("{a: ", 100) + strings.Repeat("}", 100), `nested more than 64 deep`},
		{minimal + "values:\n  a: &a [1,1,1,1,1,1,1,1]\n  b: &b [*a,*a,*a,*a,*a,*a,*a,*a]\n  c: &c " +
			"[*b,*b,*b,*b,*b,*b,*b,*b]\n  d: &d [*c,*c,*c,*c,*c,*c,*c,*c]\n" +
			"  e: &e [*d,*d,*d,*d,*d,*d,*d,*d]\n  f: &f [*e,*e,*e,*e,*e,*e,*e,*e]\n", `over the limit of 200000 values`},
		{minimal + "#" + strings.Repeat("x", largestFile), `over the limit of 4 MiB`},
	} {
		_, err := Load(write(t, t.TempDir(), "s.yaml", c.text), Flags{})
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.100q\n got: %v\nwant: %s", c.text, err, c.want)
		}
	}
}

func TestBadFlagsDoNotPointAtTheFile(t *testing.T) {
	path := write(t, t.TempDir(), "s.yaml",
		minimal+"namespace: fine\nvars: {tag: x}\noptions: {drain: {}}\nlegs: [{name: n-1}]")
	for want, flags := range map[string]Flags{
		`"Not_Fine" is not a namespace; use lower-case letters, digits and dashes`:         {Namespace: "Not_Fine"},
		`--target: "web" is not a target; write SERVICE:PORT/PATH, such as web:80/healthz`: {Targets: []string{"web"}},
		`"a b" is not a header name`:                                      {PlatformHeader: "a b"},
		path + `: there is no option "drian"; did you mean "drain"?`:      {With: []string{"drian"}},
		path + `: there is no leg "n1"; did you mean "n-1"?`:              {Legs: []string{"n1"}},
		path + `: --var: there is no variable "tga"; did you mean "tag"?`: {Vars: []string{"tga=1"}},
	} {
		if _, err := Load(path, flags); err == nil || err.Error() != want {
			t.Errorf(" got: %v\nwant: %s", err, want)
		}
	}
}

func TestFlagsAloneGiveTwoStreamsForEachTarget(t *testing.T) {
	legs, err := Load("",
		Flags{To: "./chart", Targets: []string{"web:80/a?x=1", "web:80/b", "api.other:http"}, PlatformHeader: "X-By"})
	if err != nil {
		t.Fatal(err)
	}
	var names []string
	defaults := Budget{StallOver: time.Second}
	for _, stream := range legs[0].Streams {
		names = append(names, stream.Name)
		if stream.Fresh != (stream.Connections == 0) || !reflect.DeepEqual(*stream.Budget, defaults) {
			t.Errorf("stream %+v", stream)
		}
	}
	want := []string{
		"web:80/a/keep-alive", "web:80/a/fresh", "web:80/b/keep-alive", "web:80/b/fresh", "api/keep-alive", "api/fresh",
	}
	if !reflect.DeepEqual(names, want) || legs[0].From.Chart != "N-1" || legs[0].Attribution[0].Header != "X-By" {
		t.Errorf("got the streams %q in %+v", names, legs[0])
	}
	if got := legs[0].Streams[4].Target; got != (Target{"api", "other", "http", "/"}) {
		t.Errorf("got the target %+v", got)
	}
}

func TestLegsAndOptionsOverlayTheScenario(t *testing.T) {
	legs := load(t, `
to: ./chart
targets: [web:80/]
from: {chart: N-1, set: a=1}
values: {list: [1, 2], keep: true, images: [x]}
legs:
  - name: one
  - name: two
    gate: no
    from: N-2
    targets: [api:80/]
    values: {list: [3], images: [z]}
options:
  more:
    from: {set: [b=2]}
`, Flags{With: []string{"more"}})
	one, two := legs[0], legs[1]
	if !one.Gate || one.From.Chart != "N-1" || len(one.Values["list"].([]any)) != 2 ||
		one.Streams[0].Name != "web/keep-alive" {
		t.Errorf("the second leg leaked into the first: %+v", one)
	}
	wantValues := Values{"list": []any{3.0}, "keep": true, "images": []any{"z"}}
	if two.Gate || two.From.Chart != "N-2" || !reflect.DeepEqual(two.From.Set, []string{"a=1", "b=2"}) ||
		!reflect.DeepEqual(two.Values, wantValues) || len(two.Streams) != 2 {
		t.Errorf("got %+v", two)
	}
}

func TestVariablesStayText(t *testing.T) {
	t.Setenv("MIDFLIGHT_TOKEN", "a: b, ${{ c }}")
	leg := load(t, minimal+"vars: {x: plain}\nvalues:\n  a: ${{ x }}\n  b: ${{ env.MIDFLIGHT_TOKEN }}\n  c: ${HOME}",
		Flags{Vars: []string{"x=yes"}})[0]
	if want := (Values{"a": "yes", "b": "a: b, ${{ c }}", "c": "${HOME}"}); !reflect.DeepEqual(leg.Values, want) {
		t.Errorf("got %#v", leg.Values)
	}
	if got := leg.FromEnvironment(); len(got) != 1 {
		t.Errorf("the environment gave %q", got)
	}
}

func TestAllowance(t *testing.T) {
	for text, want := range map[string]Allowance{
		"0": {}, "3": {Count: 3}, "0.1%": {Ratio: 0.001}, "0.7%": {Ratio: 0.007}, "0.25": {Ratio: 0.25}, "100%": {Ratio: 1},
	} {
		var got Allowance
		if err := got.UnmarshalText([]byte(text)); err != nil || got != want {
			t.Errorf("%s: got %+v, %v", text, got, err)
		}
	}
}

func FuzzScenario(f *testing.F) {
	f.Add([]byte(minimal))
	for _, file := range builtins {
		text, err := shipped.ReadFile(file)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		if strings.Contains(string(text), "File") {
			t.Skip("it could name any file on this machine")
		}
		legs, err := parse("fuzz.yaml", text, Flags{})
		if err != nil && !strings.HasPrefix(err.Error(), "fuzz.yaml") {
			t.Errorf("the error does not name the file: %v", err)
		}
		for _, leg := range legs {
			if plan, err := leg.Plan(make([]Chart, len(leg.Refs())), "ns"); err == nil &&
				!slices.ContainsFunc(plan.Steps, func(s Step) bool { return s.Kind == Drain }) {
				t.Errorf("the plan never drains: %+v", plan.Steps)
			}
		}
	})
}
