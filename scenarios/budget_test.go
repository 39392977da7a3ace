package scenarios

import (
	"strings"
	"testing"
)

func TestAStreamTakesTheLegsBudgetByCause(t *testing.T) {
	leg := load(t, minimal+"budget: {causes: {keep-alive-not-drained: 2}}", Flags{})[0]
	if got := leg.Streams[0].Budget.Causes["keep-alive-not-drained"]; got.Count != 2 {
		t.Errorf("got %+v", leg.Streams[0].Budget)
	}
}

func TestABudgetNamesOnlyCausesOfTheChart(t *testing.T) {
	for text, want := range map[string]string{
		"budget: {causes: {in-flight-cat: 1}}":                   `did you mean "in-flight-cut"?`,
		"budget: {causes: {unknown: 1}}":                         `s.yaml:3: a cause in budget.causes cannot be "unknown"`,
		"budget: {causes: {late-crash: many}}":                   "is not a budget",
		"path: [{budget: {causes: {injected-fault: 1}}}]":        "path[0].budget.causes",
		"path: [{hold: {for: 1s, budget: {causes: {oops: 1}}}}]": "path[0].hold.budget.causes",
	} {
		_, err := Load(write(t, t.TempDir(), "s.yaml", minimal+text), Flags{})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}
