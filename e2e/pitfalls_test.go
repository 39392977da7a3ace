package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/midflight-dev/midflight/harness"
	"github.com/midflight-dev/midflight/internal/judge/cause"
	"github.com/midflight-dev/midflight/internal/judge/timeline"
	"github.com/midflight-dev/midflight/results"
)

func TestPitfalls(t *testing.T) {
	expected := map[string]check{
		"candidate-drops-drain": failsOnlyInTheRestart(web),
		"candidate-fixes-drain": passesWithInheritedFailures,
		"target-not-rolled":     failsOnlyInTheRestart(proxy),
		"no-op":                 passesByItsRestart,
		"everything-hangs":      finds(cause.LatencyRegression, "Stream/web", ""),
		"hook-pod-in-service":   failsRequests(results.Transport, results.PhaseUpgrade),
		"sidecar-exits-first":   failsRequests(results.Unattributed, results.PhaseRestart),

		"moment-without-endpoints": finds("outage", "Service/web", "no endpoint"),
		"service-port-renumbered":  failsRequests(results.Transport, results.PhaseUpgrade),
		"ingress-port-renamed":     finds("route-broken", "Ingress/web", "no port http", losesNoRequest),
		"override-ignored":         finds("override-ignored", "Values/shop", "service.type", losesNoRequest),
		"values-schema-break":      finds("upgrade-rejected", "Release/", "serviceType"),

		"target-not-rolled-fixed":    passes,
		"hook-pod-in-service-fixed":  passes,
		"sidecar-exits-first-fixed":  passes,
		"ingress-port-renamed-fixed": passes,
		"override-ignored-fixed":     passes,
	}
	testLegs(t, "builtin:pitfalls", func(leg string) expectation {
		return expectation{quick: leg == "values-schema-break", check: expected[leg]}
	})
}

// failsOnlyInTheRestart is a run whose upgrade loses nothing, and whose restart shows a workload's pods leaving early.
func failsOnlyInTheRestart(workload string) check {
	return func(t *testing.T, outcome *harness.Outcome) {
		wantVerdict(t, outcome, results.Fail)
		pods := strings.TrimPrefix(workload, "Deployment/") + "-"
		if !slices.ContainsFunc(outcome.Result.Incidents, func(incident results.Incident) bool {
			return incident.Cause == cause.ExitBeforeDeregistration && strings.HasPrefix(incident.Pod, pods)
		}) {
			t.Errorf("no pod of %s left before its routes: %+v", workload, outcome.Result.Incidents)
		}
		for _, incident := range outcome.Result.Incidents {
			if incident.Phase != results.PhaseRestart || incident.Origin != results.OriginCandidate {
				t.Errorf("an incident is not the candidate's restart's: %+v", incident)
			}
		}
	}
}

// failsRequests is a run that lays failures of a class, in a phase, to the candidate.
func failsRequests(class results.Class, phase string) check {
	return func(t *testing.T, outcome *harness.Outcome) {
		wantVerdict(t, outcome, results.Fail)
		if !slices.ContainsFunc(outcome.Result.Incidents, func(incident results.Incident) bool {
			return incident.Class == class && incident.Phase == phase && incident.Origin == results.OriginCandidate
		}) {
			t.Errorf("the candidate has no %s failure in the %s: %+v", class, phase, outcome.Result.Incidents)
		}
	}
}

func passesWithInheritedFailures(t *testing.T, outcome *harness.Outcome) {
	wantVerdict(t, outcome, results.Pass)
	if len(outcome.Result.Incidents) == 0 {
		t.Error("the old pods lost no request")
	}
	for _, incident := range outcome.Result.Incidents {
		if incident.Origin != results.OriginInherited || incident.FixedIn != "1.2.0" || incident.Fix != "" {
			t.Errorf("an incident is not inherited and fixed, with no advice: %+v", incident)
		}
	}
}

func passesByItsRestart(t *testing.T, outcome *harness.Outcome) {
	passes(t, outcome)
	if !slices.ContainsFunc(outcome.Timeline.Pods, func(pod *timeline.PodLife) bool {
		return pod.Owner == web && pod.Removed < outcome.Timeline.LoadEnd
	}) {
		t.Error("no pod was replaced under load")
	}
}
