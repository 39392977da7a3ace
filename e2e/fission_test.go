package e2e

import (
	"flag"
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
				if leg.Gate || outcome.Result.Verdict == results.Inconclusive {
					wantVerdict(t, outcome, results.Pass)
				}
			})
		})
	}
}
