package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/midflight-dev/midflight/harness"
	"github.com/midflight-dev/midflight/internal/marker"
	"github.com/midflight-dev/midflight/internal/report"
	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/scenarios"
)

func TestNoSecretLeavesARun(t *testing.T) {
	t.Setenv("MIDFLIGHT_TEST_PIN", "MARKER-env")
	manifests := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "{apiVersion: v1, kind: Secret, metadata: {name: outside}, stringData: {SAY_OUTSIDE: MARKER-outside}}")
	}))
	defer manifests.Close()
	legs, err := scenarios.Load("testdata/secrets/secrets.yaml",
		scenarios.Flags{Vars: []string{"manifests=" + manifests.URL}})
	if err != nil {
		t.Fatal(err)
	}
	var mu sync.Mutex
	var terminal strings.Builder
	outcome := harness.TestLeg(t, legs[0], harness.Options{
		Out: runDir(t), Cluster: borrow(t.Context(), t, legs[0]),
		Progress: func(line string) {
			mu.Lock()
			defer mu.Unlock()
			terminal.WriteString(line + "\n")
		},
	})
	wantVerdict(t, outcome, results.Fail)
	must(t, report.Timeline(&terminal, outcome.Judgement))
	must(t, report.Terminal(&terminal, outcome.Judgement, report.Style{}))
	if found := marker.Find([]byte(terminal.String())); found != "" {
		t.Errorf("the terminal shows a secret: %q", found)
	}
	if err := marker.CheckFolder(outcome.Path); err != nil {
		t.Error(err)
	}

	// Without these, a run that had recorded nothing would pass.
	for _, want := range []string{"install vault 1.0.0", "pod vault-", `[redacted] [redacted] "[redacted]"`} {
		if !strings.Contains(terminal.String(), want) {
			t.Errorf("the terminal lacks %q:\n%s", want, &terminal)
		}
	}
	logs, err := filepath.Glob(filepath.Join(outcome.Path, "logs", "*"))
	if err != nil || len(logs) != 2 {
		t.Fatalf("the logs are %q: %v", logs, err)
	}
	for _, path := range logs {
		text, err := os.ReadFile(path)
		if err != nil || !strings.Contains(string(text), "Authorization: Bearer [redacted]") {
			t.Errorf("%v:\n%s", err, text)
		}
	}
}
