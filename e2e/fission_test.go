package e2e

import (
	"flag"
	"slices"
	"strings"
	"testing"

	"github.com/midflight-dev/midflight/harness"
	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/scenarios"
)

var fissionFlags scenarios.Flags

func init() {
	collect := func(into *[]string) func(string) error {
		return func(value string) error { *into = append(*into, value); return nil }
	}
	flag.Func("var", "set a variable of the Fission scenario, as NAME=VALUE", collect(&fissionFlags.Vars))
	flag.Func("with", "turn on an option of the Fission scenario", collect(&fissionFlags.With))
}

// knownFailure is a defect of Fission's. Its leg must show it, so that the entry cannot outlive the defect.
type knownFailure struct {
	// sign is a cause of the candidate's failed requests, or a check that gives an error.
	sign   string
	reason string
}

// knownOnMain is by leg. Every other leg must pass.
var knownOnMain = map[string][]knownFailure{
	"keep-alive-race": {{
		"keep-alive-not-drained",
		"the router closes idle connections as it shuts down. The scenario's budget allows for it too",
	}},
	"storm": {{
		"backend-disrupted",
		"v1.27.0's router turns to the executor after one slow dial, and main's roll leaves no executor for a time",
	}},
	"rollback": {{"survivor-lost", "v1.27.0's executor, once it is back, deletes the pods that it finds"}},
	"control-plane": {
		{"credential-rotated", "each upgrade makes a new CA for the webhook"},
		{"default-rolls-pods", "an Environment that was stored with no terminationGracePeriod now gets 90"},
	},
}

// knownFailuresOf tells the published v1.27.0 from main, which carries the same version, by how it was asked for.
func knownFailuresOf(leg string, result results.Result) []knownFailure {
	candidate := result.Releases[len(result.Releases)-1]
	if candidate.Ref == "latest" && candidate.AppVersion == "v1.27.0" && leg != "keep-alive-race" {
		return []knownFailure{{"survivor-lost", "v1.27.0's executor deletes the pods that it finds"}}
	}
	return knownOnMain[leg]
}

func (k knownFailure) showsIn(result results.Result) bool {
	isCause := slices.ContainsFunc(result.Incidents, func(in results.Incident) bool {
		return string(in.Cause) == k.sign && in.Origin == results.OriginCandidate
	})
	isError := slices.ContainsFunc(result.Findings, func(f results.Finding) bool {
		return f.Check == k.sign && f.Severity == results.SeverityError
	})
	return result.Verdict == results.Fail && (isCause || isError)
}

func TestAKnownFailureShowsOnlyAsTheCandidatesDefect(t *testing.T) {
	incident := func(verdict results.Verdict, cause results.Cause, origin results.Origin) results.Result {
		return results.Result{Verdict: verdict, Incidents: []results.Incident{{Cause: cause, Origin: origin}}}
	}
	finding := func(severity results.Severity) results.Result {
		return results.Result{Verdict: results.Fail, Findings: []results.Finding{{Check: "known", Severity: severity}}}
	}
	for name, c := range map[string]struct {
		result results.Result
		want   bool
	}{
		"its cause":     {incident(results.Fail, "known", results.OriginCandidate), true},
		"its error":     {finding(results.SeverityError), true},
		"a warning":     {finding(results.SeverityWarning), false},
		"another cause": {incident(results.Fail, "new", results.OriginCandidate), false},
		"inherited":     {incident(results.Fail, "known", results.OriginInherited), false},
		"a pass":        {incident(results.Pass, "known", results.OriginCandidate), false},
	} {
		if got := (knownFailure{sign: "known"}).showsIn(c.result); got != c.want {
			t.Errorf("%s: got %t, want %t", name, got, c.want)
		}
	}
}

// TestFission is Fission's release gate. It needs Fission's charts and images, so it runs only when -run names it,
// and then it fails if it cannot run.
func TestFission(t *testing.T) {
	if !strings.Contains(flag.Lookup("test.run").Value.String(), "Fission") {
		t.Skip("select it with -run Fission")
	}
	legs, err := scenarios.Load("builtin:fission", fissionFlags)
	if err != nil {
		t.Fatal(err)
	}
	for _, leg := range legs {
		t.Run(leg.Name, func(t *testing.T) {
			// Its CRDs and webhooks are cluster-wide, so each leg has a cluster of its own.
			testUpgrade(t, leg, false, func(t *testing.T, outcome *harness.Outcome) {
				known := knownFailuresOf(leg.Name, outcome.Result)
				if len(known) == 0 {
					wantVerdict(t, outcome, results.Pass)
				}
				for _, failure := range known {
					if !failure.showsIn(outcome.Result) {
						t.Errorf("the verdict is %s, with no %s. If that is mended, remove its known failure: %s",
							outcome.Result.Verdict, failure.sign, failure.reason)
					}
				}
			})
		})
	}
}
