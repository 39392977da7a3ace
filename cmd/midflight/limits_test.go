package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/midflight-dev/midflight/scenarios"
	"github.com/midflight-dev/midflight/traffic"
)

// A scenario is checked first, for the line of its fault, by a package that cannot import traffic.
func TestAScenarioHasTheGeneratorsLimits(t *testing.T) {
	ofScenarios := [...]int{scenarios.HighestRate, scenarios.MostConnections, scenarios.LargestBodies}
	ofTraffic := [...]int{traffic.HighestRate, traffic.MostConnections, traffic.LargestRequests}
	if ofScenarios != ofTraffic {
		t.Errorf("scenarios has %v, and traffic %v", ofScenarios, ofTraffic)
	}
}

func TestALoadPastALimitExitsTwoWithNothingSentOrWritten(t *testing.T) {
	t.Setenv("PATH", "") // with no engine, reaching for a cluster would exit 3
	server, dir := startSpoiler(t, 1), t.TempDir()
	chart, err := filepath.Abs(referenceChart)
	if err != nil {
		t.Fatal(err)
	}
	write := func(name, text string) string {
		path := filepath.Join(dir, name)
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	write("body", strings.Repeat("a", 4<<20))
	write("some", strings.Repeat("POST http://shop/\n@body\n", 9))
	many := write("many", strings.Repeat("POST http://shop/\n@body\n", 100))
	load := func(more ...string) []string {
		return append([]string{"load", server.URL, "--duration", "10s"}, more...)
	}
	run := func(name, stream string, count int) []string {
		streams := listOf("streams", "{name: s#, target: web:80/, "+stream+"}", count)
		return []string{"run", write(name+".yaml", fmt.Sprintf("from: %s\nto: %[1]s\n%s", chart, streams))}
	}
	for _, test := range []struct {
		args []string
		want string
	}{
		{load("--rate", "100001"), "100000 a second"},
		{load("--rate", "NaN"), "100000 a second"},
		{load("--rate", "-1", "--", os.Args[0]), "100000 a second"},
		{load("--connections", "10001"), "0 to 10000"},
		{load("--connections", "-1"), "0 to 10000"},
		{load("--rate", "1", "--hold", "3h"), "limit of 10000"},
		{load("--targets", many), "limit of 64 MiB"},
		{run("held", "rate: 5000, hold: 1m", 1), "limit of 10000"},
		{run("targets", "vegetaTargets: many", 1), "limit of 64 MiB"},
		{run("together", "vegetaTargets: some", 2), "limit of 64 MiB"},
		{run("bodies", "bodyFile: body", 100), "bodies are over the limit of 64 MiB"},
	} {
		out := filepath.Join(t.TempDir(), "run")
		args := append([]string{test.args[0], "--out", out}, test.args[1:]...)
		code, _, stderr := midflight(t.Context(), args...)
		_, absent := os.Stat(out)
		if code != exitBadInput || !strings.Contains(stderr, test.want) || absent == nil {
			t.Errorf("%q: exit %d, want 2, no directory and %q:\n%s", test.args, code, test.want, stderr)
		}
	}
	if sent := server.Tally().Requests; sent > 0 {
		t.Errorf("%d requests were sent", sent)
	}
}
