package judge

import (
	"slices"
	"testing"

	"github.com/midflight-dev/midflight/results"
)

// untraced leaves the run as a cluster with no conntrack would have recorded it.
func (f *fixture) untraced() {
	f.without(func(e results.Event) bool { return e.Link != nil || e.Access != nil })
	f.change(0, 99, on(""))
}

func TestAnUntracedFailureIsAFaultsOnlyByAKnownPath(t *testing.T) {
	freeze := func(f *fixture) { f.fault("freeze-pod", 26, 27, "db-new") }
	frozenAnd := func(edit func(*results.Sample)) func(*fixture) {
		return func(f *fixture) { freeze(f); f.change(26, 27, edit) }
	}
	for name, c := range map[string]struct {
		edit func(*fixture)
		want results.Cause
	}{
		"a frozen bystander": {freeze, results.Unknown},
		"a killed bystander": {func(f *fixture) {
			f.fault("kill-pod", 26, 26, "db-new")
			dead := exited(pod("db", "db-new", "10.0.1.2"), 137)
			f.add(26.5, results.Event{Pod: new(dead)})
			dead.Ready = true
			f.add(28, results.Event{Pod: &dead})
		}, results.Unknown},
		"a deleted bystander": {func(f *fixture) {
			f.fault("delete-pod", 26, 26, "db-new")
			f.remove(pod("db", "db-new", "10.0.1.2"), 26, 27, 0)
		}, results.Unknown},
		"a pod of the front workload that the Service never chose": {func(f *fixture) {
			standby := pod("web", "standby", "10.0.0.3")
			f.add(12, results.Event{Pod: &standby})
			f.fault("freeze-pod", 26, 27, "standby")
			f.change(26, 27, refused)
		}, results.Unknown},
		"a pod of the Service": {func(f *fixture) {
			f.fault("freeze-pod", 26, 27, "new")
			f.change(26, 27, refused)
		}, results.InjectedFault},
		"a pod that the front was seen to call": {func(f *fixture) {
			freeze(f)
			f.add(13, results.Event{Link: &results.Link{From: newPod.IP, To: "10.0.1.2"}})
		}, results.InjectedFault},
		"a workload that has answered the stream": {func(f *fixture) {
			freeze(f)
			f.change(3, 4, func(s *results.Sample) { s.Identity = "db-old" })
		}, results.InjectedFault},
		"an address that the error gives": {
			frozenAnd(func(s *results.Sample) { s.Failure.Detail = "dial tcp 10.0.1.2:5432" }), results.InjectedFault,
		},
		"a longer address": {
			frozenAnd(func(s *results.Sample) { s.Failure.Detail = "dial tcp 10.0.1.23:5432" }), results.Unknown,
		},
		"a component that the error gives": {
			frozenAnd(func(s *results.Sample) { s.Failure.Component = "DB" }), results.InjectedFault,
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := soundRun()
			f.withBackend()
			f.untraced()
			f.change(26.1, 27, answered(504))
			c.edit(f)
			f.change(26, 26.1, func(s *results.Sample) {
				s.Class, s.Status, s.Failure = results.OK, 200, results.Failure{}
			})
			got := f.judge(t)
			injected := c.want == results.InjectedFault
			if len(got.Incidents) != 1 || got.Incidents[0].Cause != c.want || (got.Verdict == results.Pass) != injected {
				t.Fatalf("got %s %q with %+v, want %s", got.Verdict, got.Reasons, got.Incidents, c.want)
			}
			if !injected && !says(got.Incidents[0].Evidence, "nothing shows that this stream passes through") {
				t.Errorf("the evidence leaves the fault out: %q", got.Incidents[0].Evidence)
			}
		})
	}
}

func TestOnlyAFaultOnThePathExcusesAStall(t *testing.T) {
	for _, c := range []struct {
		kind   string
		victim []string
		want   results.Verdict
	}{
		{"freeze-pod", []string{"new"}, results.Pass},
		{"dns-outage", nil, results.Pass},
		{"freeze-pod", []string{"db-new"}, results.Fail},
		{"interrupt-helm", nil, results.Fail},
	} {
		f := soundRun()
		f.withBackend()
		f.without(func(e results.Event) bool { return e.Link != nil })
		f.run.Streams[0].Budget.Stalls = &results.Allowance{}
		f.fault(c.kind, 26, 27, c.victim...)
		f.change(26, 27, took(1.5))
		if got := f.judge(t); got.Verdict != c.want || got.Streams[0].Stalls != 10 {
			t.Errorf("%s on %v: got %s %q, want %s", c.kind, c.victim, got.Verdict, got.Reasons, c.want)
		}
	}
}

func TestTheSoaksRatioLeavesOutInjectedFailures(t *testing.T) {
	f := soaking()
	f.run.Streams[0].Budget.Transport.Ratio = 0.1
	f.fault("freeze-pod", 19, 22, "new")
	f.change(19, 22, refused)
	if got := f.judge(t); got.Verdict != results.Pass || got.Faults[0].Failures != 30 {
		t.Errorf("got %s %q with %+v", got.Verdict, got.Reasons, got.Faults)
	}
	f.change(28, 28.3, refused)
	want := "web: 3 transport failures in the 2 s of the soak from +18.0s, " +
		"which held 20 requests, over the budget of 10%"
	if got := f.judge(t); !slices.Equal(got.Reasons, []string{want}) {
		t.Errorf("got %s %q, want %q", got.Verdict, got.Reasons, want)
	}
}
