package state

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/midflight-dev/midflight/internal/kube/apply"
)

// life is one object, seeded under the old release, and a clock that moves a second with each thing that happens.
type life struct {
	*subject
	t       *testing.T
	now     time.Duration
	current *unstructured.Unstructured
	point   Checkpoint
	found   []string
}

func (l *life) parse(spec string) *unstructured.Unstructured {
	objects, err := apply.ParseManifests("test",
		[]byte("apiVersion: v1\nkind: Shelf\nmetadata: {name: a, uid: one}\nspec: "+spec))
	if err != nil {
		l.t.Fatal(err)
	}
	return objects[0]
}

func seeded(t *testing.T, spec string) *life {
	l := &life{t: t, subject: &subject{kind: "Shelf", name: "a", moment: "old"}}
	l.manifest = l.parse(spec)
	l.write("midflight", spec)
	l.point.First = true
	l.inspect(sighting{recreated: fieldsOf(l.manifest)})
	l.point = Checkpoint{Release: "2.0", RollBegan: l.now}
	return l
}

func (l *life) write(manager, spec string) {
	l.now += time.Second
	l.current = l.parse(spec)
	l.current.SetGeneration(int64(l.now.Seconds()))
	l.current.SetResourceVersion(l.now.String())
	l.current.SetManagedFields([]metav1.ManagedFieldsEntry{{Manager: manager,
		Operation: metav1.ManagedFieldsOperationUpdate, Time: new(metav1.Unix(int64(l.now.Seconds()), 0))}})
	l.history.see(l.now, l.current)
}

// readsAs is a change of schema: the same stored version now decodes differently.
func (l *life) readsAs(spec string) {
	l.current = l.current.DeepCopy()
	l.current.Object["spec"] = l.parse(spec).Object["spec"]
	l.history.see(l.now, l.current)
}

func (l *life) settle() { l.now += time.Second; l.point.Settled = l.now }

func (l *life) inspect(now sighting) {
	l.now += time.Second
	now.at, now.object = l.now, l.current
	for _, f := range l.judge(l.point, now) {
		l.found = append(l.found, fmt.Sprintf("%s %s %s: %s", f.Severity, f.Check, f.Field, f.Message))
	}
}

func (l *life) check() { l.settle(); l.inspect(sighting{}) }

func TestRules(t *testing.T) {
	const stored = "{size: 3, ports: [{name: a, port: 1}, {name: b, port: 2}], password: hunter22}"
	with := func(more string) string { return strings.Replace(stored, "size: 3", more, 1) }
	off := []Gate{{"Shelf", "spec.size"}}
	for name, c := range map[string]struct {
		happens func(*life)
		want    []string
	}{
		"nothing": {func(l *life) { l.check() }, nil},
		"reordered": {func(l *life) {
			l.write("c", "{size: 3, ports: [{name: b, port: 2}, {name: a, port: 1}], password: hunter22, empty: {}}")
			l.check()
		}, nil},
		"filled in": {func(l *life) { l.write("c", with("size: 3, tier: x")); l.check() }, nil},
		"deleted":   {func(l *life) { l.current = nil; l.check(); l.check() }, []string{"error object-deleted"}},
		"remade": {func(l *life) { l.current = l.current.DeepCopy(); l.current.SetUID("two"); l.check() },
			[]string{"error object-recreated"}},
		"changed": {func(l *life) { l.write("c", with("size: 4")); l.check() },
			[]string{"error field-changed spec.size: It was 3, and under 2.0 is 4, by field manager c (Update)"}},
		"a credential is not shown": {func(l *life) {
			l.write("c",
				strings.Replace(stored, "hunter22", "hunter23", 1))
			l.check()
		},
			[]string{"error field-changed spec.password: It was [redacted], and under 2.0 is [redacted]"}},
		"pruned": {func(l *life) { l.readsAs(with("size: null")); l.check(); l.check() },
			[]string{"error field-pruned spec.size"}},
		"dropped": {func(l *life) { l.write("old", with("size: null")); l.check() },
			[]string{"error field-dropped spec.size: It was 3, and was dropped by field manager old"}},
		"pruned by the next write": {func(l *life) {
			l.write("c", with("size: null"))
			l.inspect(sighting{recreated: fieldsOf(l.current)})
		}, []string{"error field-pruned spec.size"}},
		"flapping in the skew": {func(l *life) { l.write("old", with("size: null")); l.write("new", stored); l.check() },
			[]string{"info field-flapped spec.size"}},
		"flapping after it": {func(l *life) {
			l.settle()
			l.write("old", with("size: null"))
			l.write("new", stored)
			l.inspect(sighting{})
		}, []string{"error field-flapping spec.size: It is still going back and forth after the rollout, " +
			"between field manager new (Update) and field manager old"}},
		"latent": {func(l *life) { l.point.Off = off; l.check() },
			[]string{"error latent-field spec.size: It still holds 3"}},
		"cleared when off": {func(l *life) {
			l.point.Off = off
			l.write("c", with("size: null"))
			l.check()
			l.point.Off = nil
			l.check()
		}, nil},
		"back to life": {func(l *life) {
			l.point.Off = off
			l.readsAs(with("size: null"))
			l.check()
			l.point.Off = nil
			l.readsAs(stored)
			l.check()
		}, []string{"error latent-field spec.size: It was hidden"}},
		"a default on read, and its going": {func(l *life) {
			l.readsAs(with("size: 3, grace: 90"))
			l.check()
			l.readsAs(stored)
			l.check()
		},
			[]string{"warning default-appeared spec.grace: It was stored without this field, and under 2.0 reads 90"}},
		"a default that reaches pods": {func(l *life) {
			l.previous.templates = map[string]string{"spec.seconds=0": "0"}
			l.readsAs(with("size: 3, grace: 90"))
			l.inspect(sighting{templates: map[string]string{"spec.seconds=90": "90"}})
		}, []string{"warning default-appeared",
			"error default-rolls-pods spec.grace: Its new default of 90 reached spec.seconds"}},
		"a default that is missing": {func(l *life) {
			l.inspect(sighting{recreated: fieldsOf(l.parse(with("size: 3, tier: x")))})
		}, []string{"error default-missing spec.tier"}},
		"but not after a rollback": {func(l *life) {
			l.point.Rollback = true
			l.inspect(sighting{recreated: fieldsOf(l.parse(with("size: 3, tier: x")))})
		}, nil},
		"a default that is a credential": {func(l *life) {
			l.inspect(sighting{recreated: fields{"spec.adminToken": `"p\u0026ss"`}})
		},
			[]string{"error default-missing spec.adminToken: The same manifest gets [redacted]"}},
		"a second pass": {func(l *life) {
			l.inspect(sighting{passes: [2]fields{{"spec.path": `"/"`},
				{"spec.path": `"//"`}}})
		}, []string{"error default-unstable spec.path"}},
		"refused update": {func(l *life) { l.inspect(sighting{refusal: "no"}) }, []string{"error object-rejected"}},
		"no condition":   {func(l *life) { l.inspect(sighting{unmet: "no"}) }, []string{"error condition-unmet"}},
	} {
		l := seeded(t, stored)
		c.happens(l)
		if !slices.EqualFunc(l.found, c.want, strings.HasPrefix) {
			t.Errorf("%s: got %q, want %q", name, l.found, c.want)
		}
	}
}

func TestAConditionMustBeOfThePresentGeneration(t *testing.T) {
	for status, want := range map[string]string{
		`[{type: Ready, status: "True"}]`:                        "",
		`[{type: Ready, status: "True", observedGeneration: 2}]`: "",
		`[{type: Ready, status: "True", observedGeneration: 1}]`: "Ready is of generation 1, and the object of 2",
		`[{type: Ready, status: "False", reason: Stuck}]`:        "Ready is False (Stuck)",
		`[{type: Other, status: "True"}]`:                        "it has no condition Ready",
	} {
		object := (&life{t: t}).parse("{}\nstatus: {conditions: " + status + "}")
		object.SetGeneration(2)
		if unmetCondition(object, "Ready") != want {
			t.Errorf("%s: got %q, want %q", status, unmetCondition(object, "Ready"), want)
		}
	}
}
