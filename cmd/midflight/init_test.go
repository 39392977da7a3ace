package main

import (
	"os"
	"strings"
	"testing"
)

func TestInitWritesAScenarioThatPlansAndReplacesNothing(t *testing.T) {
	chart := os.DirFS(referenceChart)
	dir := t.TempDir()
	if err := os.CopyFS(dir+"/my chart", chart); err != nil {
		t.Fatal(err)
	}
	t.Chdir(dir)
	if os.Mkdir("ci", 0o700) != nil || os.WriteFile("values.yaml", []byte("proxy: {enabled: true}"), 0o600) != nil {
		t.Fatal("the files could not be made")
	}
	args := []string{"init", "my chart", "--from", "N", "--values", "values.yaml", "--write", "ci/upgrade.yaml"}
	if code, _, stderr := midflight(t.Context(), args...); code != exitPass {
		t.Fatalf("it exited %d: %s", code, stderr)
	}
	if code, plan, stderr := midflight(t.Context(), "plan", "ci/upgrade.yaml"); code != exitPass ||
		!strings.Contains(plan, "proxy:80/ready") || !strings.Contains(plan, "web:80/ready") {
		t.Errorf("plan exited %d: %s%s", code, plan, stderr)
	}
	if code, _, stderr := midflight(t.Context(), args...); code != exitBadInput || !strings.Contains(stderr, "exists") {
		t.Errorf("a second time it exited %d: %s", code, stderr)
	}
}
