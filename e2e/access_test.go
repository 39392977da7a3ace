package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/midflight-dev/midflight/harness"
	"github.com/midflight-dev/midflight/internal/judge/cause"
	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/scenarios"
)

const accessScenario = "testdata/access/access.yaml"

// dialed wants the load to have gone to the Service's name, and each request that was served to be tied to a pod.
func dialed(t *testing.T, outcome *harness.Outcome, via, port string) {
	t.Helper()
	access := outcome.Result.Access[0]
	if want := "web." + outcome.Result.Cluster.Namespace + ".svc.cluster.local.:" + port; access.Address != want ||
		access.Via != via || !access.Traced {
		t.Errorf("the load went by %+v, want %s at %s", access, via, want)
	}
	var podIPs []string
	for _, pod := range outcome.Timeline.Pods {
		podIPs = append(podIPs, pod.IP)
	}
	served, tied := 0, 0
	must(t, outcome.Dir.Samples(func(s *results.Sample) {
		if s.Class == results.OK {
			served++
		}
		if s.Class == results.OK && s.Backend != "" && slices.Contains(podIPs, s.Backend) {
			tied++
		}
	}))
	// On a starved machine, a conntrack event can come after its sample was written.
	if served == 0 || tied < served*9/10 {
		t.Errorf("%d of %d requests were tied to a pod", tied, served)
	}
}

func passesThrough(route string) func(*testing.T, *harness.Outcome) {
	return func(t *testing.T, outcome *harness.Outcome) {
		passes(t, outcome)
		if access := outcome.Result.Access; len(access) != 1 || access[0].Address != route {
			t.Errorf("the load went by %+v, want %s", access, route)
		}
	}
}

func TestAccess(t *testing.T) {
	expected := map[string]expectation{
		"port-renumbered": {check: func(t *testing.T, outcome *harness.Outcome) {
			wantVerdict(t, outcome, results.Fail)
			dialed(t, outcome, results.ViaClusterIP, "80")
		}},
		"headless": {check: func(t *testing.T, outcome *harness.Outcome) {
			passes(t, outcome)
			dialed(t, outcome, results.ViaHeadless, "8080")
		}},
		"quota":                     {check: passes},
		"probes-with-no-api-server": {check: survived(false)},
		"policy-added": {check: func(t *testing.T, outcome *harness.Outcome) {
			// A node that enforces the policy makes the run inconclusive, and one that does not lets it pass.
			said := fmt.Sprint(outcome.Result.Reasons, outcome.Result.NotTested)
			if outcome.Result.Verdict == results.Fail || !strings.Contains(said, "NetworkPolicy/web") ||
				!strings.Contains(said, `{"role":"client"}`) {
				t.Errorf("the verdict is %s, with %s", outcome.Result.Verdict, said)
			}
		}},
		"ingress": {check: func(t *testing.T, outcome *harness.Outcome) {
			wantVerdict(t, outcome, results.Fail)
			if got := mainIncident(outcome.Result); got.Cause != cause.ExitBeforeDeregistration {
				t.Errorf("the main incident is %+v", got)
			}
		}},
		"ingress-fixed": {check: passesThrough("Ingress/web")},
		"http-route":    {check: passesThrough("HTTPRoute/web")},
		"route-lag":     {elsewhere: true},
	}
	testLegs(t, accessScenario, func(leg string) expectation { return expected[leg] })
}

func TestRouteLag(t *testing.T) {
	notWhenShort(t)
	legs, err := scenarios.Load(accessScenario, scenarios.Flags{Legs: []string{"route-lag"}})
	must(t, err)
	testUpgrade(t, legs[0], false, func(t *testing.T, outcome *harness.Outcome) {
		wantVerdict(t, outcome, results.Fail)
		if got := mainIncident(outcome.Result); got.Cause != cause.ExitBeforeDeregistration {
			t.Errorf("the main incident is %+v", got)
		}
		if lag := outcome.Result.Access[0].RouteLag; lag != 10*time.Second {
			t.Errorf("the run records a lag of %s", lag)
		}
	})
}
