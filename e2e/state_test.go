package e2e

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/midflight-dev/midflight/harness"
	"github.com/midflight-dev/midflight/internal/judge/cause"
	"github.com/midflight-dev/midflight/results"
)

// findsField is a run that fails with a finding on one field.
func findsField(name, object, field, inMessage string, more ...check) check {
	return finds(name, object, inMessage, append(more, func(t *testing.T, outcome *harness.Outcome) {
		if !slices.ContainsFunc(outcome.Result.Findings, func(f results.Finding) bool {
			return f.Check == name && strings.HasPrefix(f.Field, field)
		}) {
			t.Errorf("no %s finding is on %s: %+v", name, field, outcome.Result.Findings)
		}
	})...)
}

func also(name, object, inMessage string) check {
	return func(t *testing.T, outcome *harness.Outcome) { wantFinding(t, outcome, name, object, inMessage) }
}

func probeFails(cause results.Cause) check {
	return func(t *testing.T, outcome *harness.Outcome) {
		if main := mainIncident(outcome.Result); main.Stream != results.APIWrite || main.Class != results.Platform ||
			main.Cause != cause {
			t.Errorf("the main incident is %+v, want API writes that fail by %s", main, cause)
		}
	}
}

var stateDefects = map[string]check{
	"webhook-gap":      breaks("api-write: ", probeFails(cause.NoEndpoints)),
	"rotated-ca":       breaks("api-write: ", probeFails(cause.CredentialRotated)),
	"cold-gap":         breaks("no new work came to serve"),
	"write-lost":       finds("write-lost", "Probe/", "1 write"),
	"write-duplicated": finds("write-duplicated", "Probe/", "1 write"),

	"crd-deleted": finds("object-deleted", "CustomResourceDefinition/shelves.", "",
		also("object-deleted", "Shelf/books-old", ""), also("crd-removed", "", "")),
	"claim-deleted":    finds("object-deleted", "PersistentVolumeClaim/data", ""),
	"object-recreated": finds("object-recreated", "Shelf/books-old", ""),
	"field-pruned": findsField("field-pruned", "Shelf/books-old", "spec.label", `"novels"`,
		also("crd-field-removed", "", "")),
	"field-changed": findsField("field-changed", "Shelf/books-old", "spec.label",
		`"NOVELS", by field manager shelf-controller-1.2.0`),
	"default-missing": findsField("default-missing", "Shelf/books-old", "spec.tier", `"standard"`),
	"condition-unmet": finds("condition-unmet", "Shelf/books-old",
		"it has no tier", also("object-rejected", "Shelf/books-old", "needs a tier")),
	"default-rolls-pods": findsField("default-rolls-pods", "Shelf/books-old", "spec.grace",
		"terminationGracePeriodSeconds", also("explicit-value-kept", "Shelf/no-grace", "0"),
		also("crd-default-changed", "", "")),
	"default-unstable":      findsField("default-unstable", "Shelf/books-old", "spec.tags", "a second"),
	"latent-field":          findsField("latent-field", "Shelf/books-old", "spec.discount", "its feature is off"),
	"latent-after-rollback": findsField("latent-field", "Shelf/noted", "spec.note", "come back to life"),
	"field-dropped": findsField("field-dropped", "Shelf/noted", "spec.note", "shelf-controller-1.1.0 (Update)",
		also("field-flapped", "Shelf/books-old", "then settled")),
	"field-flapping": findsField("field-flapping", "Shelf/books-old", "spec.tier",
		"shelf-controller-1.1.0 (Update)"),

	"chain": passes,

	"postgres-drop":   findsField("schema-not-additive", "Database/orders", "customers.phone", "is gone."),
	"postgres-retype": findsField("schema-not-additive", "Database/orders", "customers.phone", "from text to bigint"),
	"postgres-edited": findsField("schema-drift", "Database/orders", "customers.name",
		"character varying(80) NOT NULL in a fresh install"),
	"sqlite-rename": findsField("schema-not-additive", "Database/orders", "customers.phone", "renamed to mobile"),
	"sqlite-edited": findsField("schema-drift", "Database/orders", "customers.name",
		"VARCHAR(80) NOT NULL in a fresh install"),
}

func operatorVariable(t *testing.T) string {
	operator, err := filepath.Abs("../scenarios/reference/operator")
	must(t, err)
	return "operator=" + operator
}

// TestState has no quick leg, because its operator takes minutes to compile.
func TestState(t *testing.T) {
	twins := withTwins(stateDefects)
	testLegs(t, "builtin:state", func(leg string) expectation {
		expected := twins(leg)
		if check := expected.check; check != nil {
			expected.check = func(t *testing.T, outcome *harness.Outcome) {
				check(t, outcome)
				if outcome.Result.Streams[0].Failed() > 0 {
					t.Error("warm traffic failed too, so the leg does not show what it hides")
				}
			}
		}
		return expected
	}, operatorVariable(t))
}
