package e2e

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/midflight-dev/midflight/harness"
	"github.com/midflight-dev/midflight/internal/judge"
	"github.com/midflight-dev/midflight/internal/judge/cause"
	"github.com/midflight-dev/midflight/internal/judge/timeline"
	"github.com/midflight-dev/midflight/results"
)

// servedBy lists the versions that answered in each phase, by the header in which the app names its pod.
func servedBy(t *testing.T, outcome *harness.Outcome) []string {
	versions := map[string]string{}
	for _, pod := range outcome.Timeline.Pods {
		_, versions[pod.Name], _ = strings.Cut(pod.Containers[0].Image, ":")
	}
	phases := outcome.Timeline.Phases
	seen := make([][]string, len(phases))
	if err := outcome.Dir.Samples(func(s *results.Sample) {
		at := slices.IndexFunc(phases, func(phase timeline.PhaseSpan) bool { return s.Due < phase.To })
		if version := versions[s.Identity]; !slices.Contains(seen[at], version) {
			seen[at] = append(seen[at], version)
		}
	}); err != nil {
		t.Fatal(err)
	}
	var out []string
	for i, phase := range phases {
		if phase.Skew != nil {
			slices.Sort(seen[i])
		}
		out = append(out, phase.Name+" "+strings.Join(seen[i], ">"))
	}
	return out
}

func travels(want ...string) func(*testing.T, *harness.Outcome) {
	return func(t *testing.T, outcome *harness.Outcome) {
		passes(t, outcome)
		if got := servedBy(t, outcome); len(got) < len(want) || !slices.Equal(got[:len(want)], want) {
			t.Errorf("the phases were served by %q, want %q", got, want)
		}
	}
}

func TestPaths(t *testing.T) {
	expected := map[string]expectation{
		"rollback": {
			quick: true, check: travels("baseline 1.1.0", "upgrade 1.1.0>1.2.0", "rollback 1.2.0>1.1.0", "upgrade 1.1.0>1.2.0"),
		},
		"chain": {check: travels("baseline 1.0.0", "upgrade 1.0.0>1.1.0", "upgrade 1.1.0>1.2.0")},
		"restart": {check: func(t *testing.T, outcome *harness.Outcome) {
			wantVerdict(t, outcome, results.Fail)
			for _, incident := range outcome.Result.Incidents {
				if incident.Phase != results.PhaseRestart || incident.Release != "1.2.0" {
					t.Errorf("want failures only in the restart, laid to the candidate: %+v", incident)
				}
			}
		}},
		"mixed-skew": {quick: true, check: func(t *testing.T, outcome *harness.Outcome) {
			passes(t, outcome)
			wantFinding(t, outcome, "skew-held", "Release/", "both Ready")
			if got := servedBy(t, outcome); !slices.Contains(got, "skew 1.1.0>1.2.0") {
				t.Errorf("the phases were served by %q", got)
			}
		}},
		"old-backend": {check: func(t *testing.T, outcome *harness.Outcome) {
			wantFinding(t, outcome, "skew-held", "Release/", "web had only old pods")
			diagnosis{results.Unattributed, cause.VersionSkew, proxy, next, results.ByConntrack,
				"one release before"}.check(t, outcome)
			if skew := outcome.Result.Streams[0].Phases[2]; skew.Name != results.PhaseSkew || skew.OK > 0 {
				t.Errorf("want every request of the skew to fail: %+v", skew)
			}
		}},
		"old-front": {check: func(t *testing.T, outcome *harness.Outcome) {
			passes(t, outcome)
			wantFinding(t, outcome, "skew-held", "Release/", "proxy had only old pods")
		}},
		"settings": {check: func(t *testing.T, outcome *harness.Outcome) {
			wantVerdict(t, outcome, results.Pass)
			on, last := outcome.Result.Streams[0].Phases[1], outcome.Result.Incidents[len(outcome.Result.Incidents)-1]
			if on.Name != results.PhaseConfigure || on.Unattributed == 0 || last.End > outcome.Timeline.Rolls[1].To.Seconds() {
				t.Errorf("want failures while the setting is on, and none after: %+v, %+v", on, last)
			}
		}},
		"stale-lock": {check: passes},
	}
	testLegs(t, "builtin:chaos", func(leg string) expectation {
		if _, isFault := faultLegs[leg]; isFault {
			return expectation{elsewhere: true}
		}
		return expected[leg]
	})
}

// survived is a fault that was confirmed, is blamed for every failure, and was recovered from.
func survived(failsRequests bool, more ...func(*testing.T, *harness.Outcome)) func(*testing.T, *harness.Outcome) {
	return func(t *testing.T, outcome *harness.Outcome) {
		wantVerdict(t, outcome, results.Pass)
		fault := outcome.Result.Faults[0]
		if !fault.Confirmed || fault.RecoverySeconds == nil || (failsRequests && fault.Failures == 0) {
			t.Errorf("the fault came to %+v", fault)
		}
		for _, check := range more {
			check(t, outcome)
		}
	}
}

func stalled(t *testing.T, outcome *harness.Outcome) {
	if outcome.Result.Streams[1].Stalls == 0 {
		t.Error("no request stalled")
	}
}

func podsMade(least int) func(*testing.T, *harness.Outcome) {
	return func(t *testing.T, outcome *harness.Outcome) {
		isBatch := func(pod *timeline.PodLife) bool { return pod.Batch }
		if pods := slices.DeleteFunc(slices.Clone(outcome.Timeline.Pods), isBatch); len(pods) < least {
			t.Errorf("%d pods were made, want %d or more", len(pods), least)
		}
	}
}

func endsOn(version string) func(*testing.T, *harness.Outcome) {
	return func(t *testing.T, outcome *harness.Outcome) {
		for _, pod := range outcome.Timeline.Pods {
			if image := pod.Containers[0].Image; pod.Deleted == judge.Never && !strings.HasSuffix(image, version) {
				t.Errorf("pod %s ends on %s, want %s", pod.Name, image, version)
			}
		}
	}
}

// helmWasKilled wants the first error on record, though the run recovered from it.
func helmWasKilled(t *testing.T, outcome *harness.Outcome) {
	if fault := outcome.Result.Faults[0]; !strings.HasSuffix(fault.HelmError, "killed") || fault.RetryError != "" {
		t.Errorf("the fault came to %+v", fault)
	}
}

func allPodsAreTheCharts(t *testing.T, outcome *harness.Outcome) {
	for _, pod := range outcome.Timeline.Pods {
		if version := outcome.Timeline.VersionOf(pod); version == "" || !strings.HasSuffix(pod.Containers[0].Image, version) {
			t.Errorf("pod %s runs %s, and is labelled %q", pod.Name, pod.Containers[0].Image, version)
		}
	}
}

var faultLegs = map[string]expectation{
	"kill-pod": {quick: true, check: survived(true)},
	"delete-pod": {check: survived(false, passes, podsMade(5), func(t *testing.T, outcome *harness.Outcome) {
		allPodsAreTheCharts(t, outcome)
		if !slices.ContainsFunc(outcome.Dir.Events, func(e results.Event) bool {
			return e.Hook != nil && e.Hook.Name == "migration"
		}) {
			t.Error("the hook was not recorded")
		}
	})},
	"stale-lock-killed": {check: finds("rollout-stuck", "Deployment/web", "crash loop")},
	"freeze-pod":        {check: survived(true)},
	"blackhole-pod":     {check: survived(true)},
	"packet-loss":       {check: survived(false, stalled)},
	"stall-kube-proxy":  {check: survived(true)},
	"dns-outage":        {check: survived(true)},
	"apiserver-outage": {check: survived(false, func(t *testing.T, outcome *harness.Outcome) {
		outage := outcome.Timeline.Faults[0]
		for _, e := range outcome.Dir.Events {
			if e.Pod != nil && e.At > outage.From+2*time.Second && e.At < outage.To {
				t.Errorf("pod %s changed at %s, with no API server", e.Pod.Name, e.At)
			}
		}
	})},
	"interrupt-helm":          {quick: true, check: survived(false, passes, helmWasKilled, endsOn("1.2.0"))},
	"interrupt-helm-rollback": {check: survived(false, passes, helmWasKilled, endsOn("1.1.0"))},
	"drain-node":              {check: survived(false, passes, podsMade(5))},
	"stop-node":               {check: survived(true)},
	"partition-node":          {check: survived(true)},
	"coincidence": {check: func(t *testing.T, outcome *harness.Outcome) {
		wantVerdict(t, outcome, results.Fail)
		for _, want := range []results.Cause{results.InjectedFault, cause.KeepAliveNotDrained} {
			if !slices.ContainsFunc(outcome.Result.Incidents, func(in results.Incident) bool { return in.Cause == want }) {
				t.Errorf("no incident is %s: %+v", want, outcome.Result.Incidents)
			}
		}
	}},
	"never-fired": {check: func(t *testing.T, outcome *harness.Outcome) {
		wantVerdict(t, outcome, results.Inconclusive)
		if fault := outcome.Result.Faults[0]; fault.Confirmed || fault.Evidence != "hook-running never came" {
			t.Errorf("the fault came to %+v", fault)
		}
	}},
}

func TestFaults(t *testing.T) {
	testLegs(t, "builtin:chaos", func(leg string) expectation {
		expected, isFault := faultLegs[leg]
		expected.elsewhere = !isFault
		return expected
	})
}
