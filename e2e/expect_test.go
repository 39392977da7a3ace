package e2e

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/midflight-dev/midflight/harness"
	"github.com/midflight-dev/midflight/results"
)

// accounted checks each stream's count against the clock, which the ledger itself knows nothing of.
func accounted(t *testing.T, outcome *harness.Outcome) {
	if len(outcome.Timeline.Phases) == 0 {
		wantVerdict(t, outcome, results.Inconclusive) // the load never started
		return
	}
	lasted := outcome.Timeline.LoadEnd - outcome.Timeline.Phases[0].From
	for i, stream := range outcome.Result.Streams {
		pace := outcome.Dir.Run.Streams[i].Pace()
		if math.Abs(float64(stream.Scheduled)-pace.Count(lasted)) > pace.Fastest()/2+1 {
			t.Errorf("%s: %d requests were recorded in %s at %s", stream.Name, stream.Scheduled, lasted, pace)
		}
	}
}

func wantVerdict(t *testing.T, outcome *harness.Outcome, want results.Verdict) {
	t.Helper()
	if outcome.Result.Verdict != want {
		t.Errorf("the verdict is %s, want %s: %q", outcome.Result.Verdict, want, outcome.Result.Reasons)
	}
}

func passes(t *testing.T, outcome *harness.Outcome) {
	t.Helper()
	wantVerdict(t, outcome, results.Pass)
	losesNoRequest(t, outcome)
}

func losesNoRequest(t *testing.T, outcome *harness.Outcome) {
	t.Helper()
	if len(outcome.Result.Incidents) > 0 {
		t.Errorf("requests failed: %+v", outcome.Result.Incidents)
	}
}

func wantFinding(t *testing.T, outcome *harness.Outcome, check, object, inMessage string) {
	t.Helper()
	if !slices.ContainsFunc(outcome.Result.Findings, func(f results.Finding) bool {
		return f.Check == check && strings.HasPrefix(f.Object, object) && strings.Contains(f.Message, inMessage)
	}) {
		t.Errorf("no %s finding on %s says %q: %+v", check, object, inMessage, outcome.Result.Findings)
	}
}

// mainIncident is the largest incident of the cause that failed the most requests. A restart counts only if
// nothing else failed, because it repeats a defect of both releases on the candidate's pods.
func mainIncident(result results.Result) (main results.Incident) {
	incidents := slices.DeleteFunc(slices.Clone(result.Incidents), func(incident results.Incident) bool {
		return incident.Phase == results.PhaseRestart
	})
	if len(incidents) == 0 {
		incidents = result.Incidents
	}
	byCause := map[results.Cause]int64{}
	for _, incident := range incidents {
		byCause[incident.Cause] += incident.Count
	}
	for _, incident := range incidents {
		if byCause[incident.Cause] > byCause[main.Cause] || (incident.Cause == main.Cause && incident.Count > main.Count) {
			main = incident
		}
	}
	return main
}

// diagnosis is what a planted defect must be reported as.
type diagnosis struct {
	class results.Class
	cause results.Cause
	// workload and release say which pod must be named, and link how it must be tied to the requests.
	workload string
	release  int
	link     string
	// inFix is part of the fix that the defect's twin applies.
	inFix string
}

const anyRelease = -1

func (want diagnosis) check(t *testing.T, outcome *harness.Outcome) {
	t.Helper()
	wantVerdict(t, outcome, results.Fail)
	got := mainIncident(outcome.Result)
	if got.Class != want.class || got.Cause != want.cause || got.Link != want.link {
		t.Fatalf("the main incident is %s, %s, linked by %q; want %s, %s, linked by %q", got.Class, got.Cause, got.Link,
			want.class, want.cause, want.link)
	}
	if !strings.Contains(got.Fix, want.inFix) {
		t.Errorf("the fix %q does not say %q", got.Fix, want.inFix)
	}
	stream := outcome.Dir.Run.Streams[0]
	speaksHTTP := stream.Protocol != results.ProtocolTCP && stream.Probe != results.CommandProbe
	if len(got.Logs) == 0 || (speaksHTTP && len(got.RequestIDs) == 0) {
		t.Errorf("the incident has the logs %q and the request IDs %q", got.Logs, got.RequestIDs)
	}
	for _, pod := range outcome.Timeline.Pods {
		if pod.UID != got.PodUID {
			continue
		}
		// The image says which release the pod is of, without trusting the verdict's own idea of that.
		image := pod.Containers[0].Image
		if pod.Owner != want.workload ||
			(want.release != anyRelease && !strings.HasSuffix(image, ":"+outcome.Result.Releases[want.release].AppVersion)) {
			t.Errorf("it names pod %s of %s, running %s; want one of %s from release %d", pod.Name, pod.Owner, image,
				want.workload, want.release)
		}
		return
	}
	t.Errorf("it names the pod %q, which the run never saw", got.Pod)
}
