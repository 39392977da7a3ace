package lint

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/midflight-dev/midflight/internal/kube/apply"
	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/scenarios"
)

func mustParse(yaml string) *unstructured.Unstructured {
	objects, err := apply.ParseManifests("test", []byte(yaml))
	if err != nil {
		panic(err)
	}
	return objects[0]
}

func waives(waivers ...scenarios.Waiver) func(*Input) {
	return func(in *Input) { in.Settings.Waivers = waivers }
}

var examples = slices.Concat(versionExamples, referenceExamples, refusalExamples, postureExamples, crdExamples,
	valueExamples, migrationExamples, routeExamples, overrideExamples, []example{
		{unusedWaiver, warns, "no-drain-delay",
			to(noPreStop).given(waives(scenarios.Waiver{Check: "no-drain-delay", Object: "Deployment/we", Reason: "r"})),
			to(noPreStop).given(waives(scenarios.Waiver{Check: "no-drain-delay", Object: "Deployment/*", Reason: "r"}))},
	})

func TestExamples(t *testing.T) {
	for _, e := range examples {
		t.Run(string(e.check)+"/"+e.says, e.run)
	}
}

func TestEveryCheckHasAnExampleAndAPageAndCanBeWaived(t *testing.T) {
	page, err := os.ReadFile("../../../docs/lint.md")
	must(t, err)
	for name := range described {
		if !slices.ContainsFunc(examples, func(e example) bool { return e.check == name }) {
			t.Errorf("%s has no example", name)
		}
		if !strings.Contains(string(page), "| `"+string(name)+"` |") {
			t.Errorf("%s is not in docs/lint.md", name)
		}
		if slices.Contains(Waivable(), string(name)) == (name == unusedWaiver) {
			t.Errorf("whether %s can be waived is wrong", name)
		}
	}
}

func TestASoundUpgradeIsOnlyCalledSupported(t *testing.T) {
	found := (upgrade{}).lint(t)
	if len(found.Findings) != 1 || found.Findings[0].Check != string(supportWindow) || !found.Supported {
		t.Errorf("got %+v", found.Findings)
	}
}

func TestAWaiverCoversOnlyWhatItNames(t *testing.T) {
	twoErrors := pair(spec("properties: {a: {type: string}, b: {type: string}}"), spec("properties: {}"))
	for field, failed := range map[string]bool{"v1.spec.a": true, "v1.spec.*": false, "": false} {
		found := twoErrors.given(waives(scenarios.Waiver{Check: "crd-field-removed", Field: field,
			Reason: "never used"})).lint(t)
		if found.Failed() != failed || found.Findings[0].Waived != "never used" {
			t.Errorf("with field %q: %+v", field, found.Findings)
		}
	}
}

func TestARunLowersErrorsUnlessLintGates(t *testing.T) {
	all := []results.Finding{{Check: "immutable-field", Severity: fails}, {Check: "default-changed", Severity: notes}}
	for gate, want := range map[bool]results.Severity{true: fails, false: warns} {
		if got := ForRun(all, gate); len(got) != 1 || got[0].Severity != want {
			t.Errorf("gate %v: %+v", gate, got)
		}
	}
}

func TestSomeErrorsFailARunWithoutTheGate(t *testing.T) {
	for _, name := range []check{routeBroken, overrideIgnored, valuesRefused} {
		got := ForRun([]results.Finding{{Check: string(name), Severity: fails, Waived: "known"}}, false)
		if len(got) != 1 || got[0].Severity != fails || got[0].Waived != "known" {
			t.Errorf("%s: %+v", name, got)
		}
	}
}

func TestNoCredentialIsShown(t *testing.T) {
	leaky := func(n string) side {
		return side{
			edits: inContainer("args: [--key" + n + "=hunter-flag]").edits,
			more: secret(`stringData: {url: "hunter\"<secret>`+n+`"}`).more + "\n# {{ if not .Values.new" + n +
				" }}{{ fail .Values.token }}{{ end }}",
			files: files{"values.yaml": fmt.Sprintf("new%[1]s: true\ndb: {password: hunter-default%[1]s}\ncopy: "+
				"'hunter\"<secret>%[1]s'\nurl: postgres://u:hunter-url%[1]s@db\nblock%[1]s: {apiKey: hunter-new}", n)},
			set: []string{"token=hunter-set"},
		}
	}
	found := pair(leaky("1"), leaky("2")).lint(t)
	encoded, err := json.Marshal(found)
	must(t, err)
	text := string(encoded)
	if strings.Contains(text, "hunter") || !strings.Contains(text, "db.password") ||
		!strings.Contains(text, "would fail") {
		t.Errorf("got %s", text)
	}
}

func TestTheClusterIsOnlyReadAndItsFailuresAreNotTheCharts(t *testing.T) {
	for _, answer := range []error{apierrors.NewForbidden(schema.GroupResource{}, "db", errors.New("no")),
		errors.New("connection refused")} {
		cluster := fake.NewSimpleClientset()
		cluster.PrependReactor("*", "*", func(action clienttesting.Action) (bool, runtime.Object, error) {
			if action.GetVerb() != "get" {
				t.Errorf("lint asked to %s", action.GetVerb())
			}
			return true, nil, answer
		})
		found, err := Compare(t.Context(), to(readsDB).given(func(in *Input) { in.Cluster = cluster }).input(t))
		if apierrors.IsForbidden(answer) && (err != nil || found.Findings[0].Check != string(notChecked)) ||
			!apierrors.IsForbidden(answer) && !errors.Is(err, answer) {
			t.Errorf("on %v: %+v, %v", answer, found.Findings, err)
		}
	}
}

func TestWhatCannotBeReadIsAnError(t *testing.T) {
	for want, u := range map[string]upgrade{
		"needs a size":           to(more(`{{ required "needs a size" .Values.size }}`)),
		"holds a .sql file":      both(side{sql: files{"notes.txt": ""}}),
		"reading the migrations": adds().given(func(in *Input) { in.From.Migrations += "/missing" }),
	} {
		if _, err := Compare(t.Context(), u.input(t)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
