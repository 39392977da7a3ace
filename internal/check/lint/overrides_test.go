package lint

import (
	"fmt"
	"strings"
	"testing"

	"github.com/midflight-dev/midflight/scenarios"
)

// settings is a release with a ConfigMap, some defaults, and none of the sound chart's objects.
func settings(defaults, data string) side {
	return side{
		more:  "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings}\ndata:\n  " + data,
		files: files{"values.yaml": defaults, "templates/web.yaml": ""},
	}
}

func rendering(defaults, template string) side {
	return side{more: template, files: files{"values.yaml": defaults, "templates/web.yaml": ""}}
}

func (u upgrade) setting(values ...string) upgrade {
	u.from.set, u.to.set = values, values
	return u
}

func typedService(defaults, serviceType string) side {
	return rendering(defaults, "apiVersion: v1\nkind: Service\nmetadata: {name: web}\nspec:\n  type: "+serviceType)
}

var (
	oldType   = typedService("service: {type: LoadBalancer}", "{{ .Values.service.type }}")
	movedType = pair(oldType, typedService("service: {spec: {type: LoadBalancer}}", "{{ .Values.service.spec.type }}"))
	strict    = side{files: files{"values.schema.json": `{"additionalProperties": false}`}}
)

var overrideExamples = []example{
	{overrideIgnored, fails, "reads service.type and the candidate ignores it, which changes Service/web spec.type",
		movedType.setting("service.type=ClusterIP"), movedType.setting("service.type=LoadBalancer")},
	{overrideIgnored, warns, "service.type",
		pair(oldType, side{more: movedType.to.more, files: movedType.to.files, set: []string{"service.type=NodePort"}}),
		pair(side{more: oldType.more, files: oldType.files, set: []string{"service.type=NodePort"}}, movedType.to)},
	{valuesRefused, fails, "'size' not allowed", to(strict).setting("size=1"), to(strict)},
	{notChecked, warns, "nothing was compared",
		to(side{files: strict.files, more: "# {{ .Values.size.max }}"}).setting("size=1"), to(strict).setting("size=1")},
}

func ignoredValues(t testing.TB, in Input) string {
	t.Helper()
	found, err := Compare(t.Context(), in)
	must(t, err)
	var names []string
	for _, f := range found.Findings {
		if strings.Contains(fmt.Sprint(f), "hunter") {
			t.Errorf("a value is shown: %v", f)
		}
		if f.Check == string(overrideIgnored) {
			names = append(names, f.Field)
		}
	}
	return strings.Join(names, " ")
}

func TestIgnoredValues(t *testing.T) {
	const (
		readsA = `a: "{{ .Values.a }}"`
		extra  = "\n---\napiVersion: v1\nkind: Service\nmetadata: {name: extra}\nspec: {ports: [{port: 1}], " +
			"type: NodePort}\n"
		random  = "\n  r: x{{ randAlpha 9 }}\n  t: x{{ now.UnixNano }}x"
		file    = "f: |\n    salt = {{ randAlpha 9 }}\n    level = "
		secrets = "apiVersion: v1\nkind: Secret\nmetadata: {name: db}\ndata:\n  key: "
		hashed  = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: c\n  annotations:\n" +
			"    sum: '{{ toJson .Values | sha256sum }}'\ndata:\n  "
		pod = "apiVersion: v1\nkind: Pod\nmetadata: {name: p}\nspec:\n  containers:\n  - name: app\n    "
	)
	moves := func(old, next string) upgrade { return pair(settings("a: 1", old), settings("b: 1", next)) }
	switched := func(defaults, key string) side {
		return settings(defaults, "k: v\n{{ if .Values."+key+" }}"+extra+"{{ end }}")
	}
	featureOffLater := both(settings("", "k: v\n  {{ if .Values.b }}"+readsA+"{{ end }}")).setting("a=2")
	featureOffLater.from.set = []string{"a=2,b=true"}
	for name, c := range map[string]struct {
		upgrade upgrade
		want    string
	}{
		"a default that is still listed": {pair(settings("a: 1", readsA), settings("a: 1", "a: '1'")).setting("a=2"), "a"},
		"a value that pins the default":  {pair(settings("a: 1", readsA), settings("", "a: '3'")).setting("a=1"), "a"},
		"a required value":               {moves(`a: {{ required "" .Values.c }}`, "a: z").setting("c=p"), "c"},
		"beside random output":           {moves(readsA+random, "a: '1'"+random).setting("a=2", "c=3"), "a"},
		"in a file with a random line":   {moves(file+"{{ .Values.a }}", file+"1").setting("a=2"), "a"},
		"a switch that was off":          {pair(switched("a: true", "a"), switched("b: true", "b")).setting("a=false"), "a"},
		"a switch that was on":           {pair(switched("a: false", "a"), switched("b: false", "b")).setting("a=true"), "a"},
		"a null":                         {moves(readsA, `a: "{{ .Values.b }}"`).setting("a=null"), "a"},
		"read only by a checksum": {
			pair(rendering("", hashed+readsA), rendering("", hashed+"a: '1'")).setting("a=2"), "a"},
		"a key in a list": {
			moves(`a: "{{ range .Values.l }}{{ .x }} {{ .z }}{{ end }}"`, `a: "{{ range .Values.l }}{{ .z }}{{ end }}"`).
				setting("l[0].x=p,l[0].z=q"), "l[0].x"},
		"a password that is now random": {
			pair(rendering("", secrets+"{{ b64enc .Values.a }}"), rendering("", secrets+"{{ randAlpha 9 | b64enc }}")).
				setting("a=hunter two"), "a"},
		"a repository beside a tag": {
			moves(`i: "{{ .Values.a }}:{{ .Values.tag }}"`, `i: "web:{{ .Values.tag }}"`).setting("a=mine,tag=v2"), "a"},
		"under a new switch": {
			pair(settings("a: 1", readsA), rendering("", "{{ if .Values.b }}\n"+settings("", "a: '1'").more+"\n{{ end }}")).
				setting("a=2,b=true"), "a"},

		"both keys alike":       {movedType.setting("service.type=NodePort,service.spec.type=NodePort"), ""},
		"both keys, different":  {movedType.setting("service.type=NodePort,service.spec.type=ClusterIP"), ""},
		"both switches":         {pair(switched("", "a"), switched("", "b")).setting("a=true,b=false"), ""},
		"Kubernetes' default":   {pair(oldType, typedService("", "")).setting("service.type=ClusterIP"), ""},
		"read by neither":       {moves("k: v"+random, "k: w"+random).setting("a=2"), ""},
		"a feature that's gone": {pair(switched("a: true", "a"), settings("", "k: w")).setting("a=false"), ""},
		"a feature that's always on": {
			pair(switched("", "a"), settings("", "k: v"+strings.Replace(extra, "port: 1", "port: 2", 1))).
				setting("a=true"), ""},
		"read, and used otherwise": {moves(readsA, `z: "{{ mul .Values.a 60 }}s"`).setting("a=2"), ""},
		"only the checksum differs": {
			pair(rendering("", hashed+readsA), rendering("z: 1", hashed+"a: '2'")).setting("a=2"), ""},
		"the new repository": {
			moves(`i: "{{ .Values.a }}:{{ .Chart.Version }}"`, `i: "mine:{{ .Chart.Version }}"`).setting("a=mine"), ""},
		"a flag that became a variable": {
			pair(rendering("", pod+"args: [--log-level={{ .Values.logLevel }}]"),
				rendering("", pod+"env: [{name: LOG_LEVEL, value: debug}]")).setting("logLevel=debug"), ""},
		"a renamed object": {
			pair(settings("", readsA), rendering("", strings.Replace(settings("", "a: '2'").more, "settings", "s", 1))).
				setting("a=2"), ""},
		"read on install only": {
			both(settings("", "k: v\n  {{ if .Release.IsInstall }}"+readsA+"{{ end }}")).setting("a=2"), ""},
		"of a feature that only the old release has on": {featureOffLater, ""},
	} {
		if got := ignoredValues(t, c.upgrade.input(t)); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

// manyValues is an upgrade with a number of values under env, which the candidate reads from a key, and one that moves.
func manyValues(count int, key string) upgrade {
	values := []string{"a=2"}
	for i := range count {
		values = append(values, fmt.Sprintf("env.k%d=v%d", i, i))
	}
	lists := func(key string) string {
		return "\n  {{- range $k, $v := .Values." + key + " }}\n  {{ $k }}: {{ $v }}{{ end }}"
	}
	old, next := settings("", `a: "{{ .Values.a }}"`+lists("env")), settings("", "a: '1'"+lists(key))
	return pair(old, next).setting(values...)
}

func TestALargeKeyThatMovesIsReportedOnce(t *testing.T) {
	for key, want := range map[string]string{"env": "a", "variables": "a env"} {
		if got := ignoredValues(t, manyValues(20, key).input(t)); got != want {
			t.Errorf("with %s: got %q, want %q", key, got, want)
		}
	}
}

func TestAWaiverCoversAnIgnoredValue(t *testing.T) {
	waiver := scenarios.Waiver{Check: "override-ignored", Field: "service.type", Reason: "meant"}
	if found := movedType.setting("service.type=NodePort").given(waives(waiver)).lint(t); found.Failed() {
		t.Errorf("got %+v", found.Findings)
	}
}

func BenchmarkOneIgnoredValueAmong500(b *testing.B) {
	in := manyValues(500, "env").input(b)
	for b.Loop() {
		if got := ignoredValues(b, in); got != "a" {
			b.Fatalf("got %q", got)
		}
	}
}
