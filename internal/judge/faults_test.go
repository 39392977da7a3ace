package judge

import (
	"slices"
	"testing"
	"time"

	"github.com/midflight-dev/midflight/internal/judge/cause"
	"github.com/midflight-dev/midflight/results"
)

func (f *fixture) fault(kind string, from, to float64, pods ...string) {
	f.run.Faults = []results.PlannedFault{
		{Kind: kind, At: "half-rolled", Hop: 1, Failures: results.Allowance{Ratio: 1}, Recovery: 5 * time.Second},
	}
	f.add(from, results.Event{Fault: &results.Fault{State: results.FaultConfirmed, Pods: pods}})
	f.add(to, results.Event{Fault: &results.Fault{State: results.FaultLifted}})
}

func (f *fixture) kill(at float64) {
	f.fault("kill-pod", at, at, "new")
	dead := exited(newPod, 137)
	f.add(at+0.5, results.Event{Pod: new(dead)})
	dead.Ready = true
	f.add(at+2, results.Event{Pod: &dead})
}

func TestFaults(t *testing.T) {
	const injected = results.InjectedFault
	timedOut := broke(results.Timeout, results.Awaiting, 2)
	for name, c := range map[string]struct {
		edit    func(*fixture)
		verdict results.Verdict
		causes  []results.Cause
		reason  string
	}{
		"a kill": {func(f *fixture) {
			f.kill(20)
			f.change(20, 21, refused)
		}, results.Pass, []results.Cause{injected}, ""},
		"over its budget": {func(f *fixture) {
			f.kill(20)
			f.change(20, 21, refused)
			f.run.Faults[0].Failures = results.Allowance{Count: 9}
		}, results.Fail, []results.Cause{injected}, "kill-pod@half-rolled: it failed 10 requests, over its budget of 9"},
		"slow to recover": {func(f *fixture) {
			f.kill(20)
			f.change(20, 27, refused)
		}, results.Fail, []results.Cause{injected}, "recovery took 6.9 s"},
		"no recovery": {func(f *fixture) {
			f.kill(20)
			f.change(20, 99, answered(503))
		}, results.Fail, []results.Cause{injected}, "no recovery within"},
		"a second crash is the chart's": {func(f *fixture) {
			f.kill(20)
			again := exited(newPod, 1)
			again.Containers[0].Exit.ContainerID = "second"
			f.add(23, results.Event{Pod: &again})
		}, results.Fail, nil, "code 1"},
		"another pod's bad exit meanwhile": {func(f *fixture) {
			f.fault("freeze-pod", 12.1, 14, "new")
			f.change(12.2, 13, refused)
			f.change(13, 14, timedOut)
		}, results.Fail, []results.Cause{cause.ExitBeforeDeregistration, injected}, "8 transport failures"},
		"the victim's own errors meanwhile": {func(f *fixture) {
			f.fault("packet-loss", 14, 18, "new")
			f.change(13, 99, answered(404))
		}, results.Fail, []results.Cause{cause.NewVersionBroken}, "unattributed"},
		"a failure long after": {func(f *fixture) {
			f.kill(18)
			f.change(28, 28.1, refused)
		}, results.Fail, []results.Cause{results.Unknown}, "1 transport"},
		"a victim behind the front": {func(f *fixture) {
			f.withBackend()
			f.fault("freeze-pod", 26, 27, "db-new")
			f.change(26, 27, answered(504))
		}, results.Pass, []results.Cause{injected}, ""},
		"a victim on no path": {func(f *fixture) {
			f.withBackend()
			f.without(func(e results.Event) bool { return e.Link != nil })
			f.fault("freeze-pod", 26, 27, "db-new")
			f.change(26, 27, answered(504))
		}, results.Fail, []results.Cause{results.Unknown}, "unattributed"},
		"stale routes": {func(f *fixture) {
			f.fault("stall-kube-proxy", 11, 20)
			f.change(15.5, 20, refused, on(oldPod.IP))
		}, results.Pass, []results.Cause{injected}, ""},
		"no DNS": {func(f *fixture) {
			f.fault("dns-outage", 20, 22)
			f.change(20, 22, answered(502))
		}, results.Pass, []results.Cause{injected}, ""},
		"no DNS, and a bad exit": {func(f *fixture) {
			f.fault("dns-outage", 11, 14)
			f.change(12.2, 13, refused)
		}, results.Fail, []results.Cause{cause.ExitBeforeDeregistration}, "transport"},
		"no DNS, and a slow start": {func(f *fixture) {
			f.fault("dns-outage", 11, 16)
			f.change(13, 15, answered(503))
		}, results.Fail, []results.Cause{cause.ReadyTooEarly}, "unattributed"},
		"never fired": {func(f *fixture) {
			f.kill(20)
			f.without(func(e results.Event) bool { return e.Fault != nil || (e.Pod != nil && e.At > at(20)) })
		}, results.Inconclusive, nil, "half-rolled never came"},
	} {
		t.Run(name, func(t *testing.T) {
			f := soundRun()
			c.edit(f)
			got := f.judge(t)
			var causes []results.Cause
			for _, incident := range got.Incidents {
				causes = append(causes, incident.Cause)
			}
			if got.Verdict != c.verdict || !slices.Equal(slices.Compact(causes), c.causes) || !says(got.Reasons, c.reason) {
				t.Errorf(
					"got %s %q with %v; want %s, saying %q, with %v",
					got.Verdict,
					got.Reasons,
					causes,
					c.verdict,
					c.reason,
					c.causes,
				)
			}
		})
	}
}

func TestRecoveryLastsUntilThePodIsReady(t *testing.T) {
	f := soundRun()
	f.kill(20)
	f.change(20, 21, refused)
	got := f.judge(t)
	if fault := got.Faults[0]; !fault.Confirmed || fault.Failures != 10 || *fault.RecoverySeconds != 2 ||
		got.Streams[0].Transport != 10 {
		t.Errorf("got %+v", fault)
	}
}

func TestASkewMustBeProvedAndHasItsOwnBudget(t *testing.T) {
	hold := func(from, to float64, skew results.Skew) *fixture {
		f := soundRun()
		f.withBackend()
		f.add(
			from,
			results.Event{
				Phase: &results.Phase{
					Name:   results.PhaseSkew,
					Hop:    1,
					Skew:   &skew,
					Budget: &results.Budget{Unattributed: results.Allowance{Count: 5}},
				},
			},
		)
		f.add(to, results.Event{Phase: &results.Phase{Name: results.PhaseUpgrade, Hop: 1}})
		return f
	}
	mixed := results.Skew{Mixed: []string{"ns/Deployment/db"}}
	f := hold(13, 19, mixed)
	f.change(14, 14.5, answered(400))
	if got := f.judge(
		t,
	); got.Verdict != results.Pass ||
		got.Findings[0].Message != "For 6 s, db had old pod db-old and new pod db-new both Ready." {
		t.Errorf("got %s %q %+v", got.Verdict, got.Reasons, got.Findings)
	}
	f.change(19, 19.1, answered(400))
	if got := f.judge(t); got.Verdict != results.Fail || !says(got.Reasons, "in hop 1 (upgrade)") {
		t.Errorf("the skew's budget covered a failure outside it: %s %q", got.Verdict, got.Reasons)
	}
	for want, f := range map[string]*fixture{
		"db had 0 old and 1 new":             hold(13, 21, mixed),
		"db did not stay on the old release": hold(13, 19, results.Skew{Old: []string{"ns/Deployment/db"}}),
	} {
		if got := f.judge(t); got.Verdict != results.Inconclusive || !says(got.Reasons, want) {
			t.Errorf("got %s %q, want %q", got.Verdict, got.Reasons, want)
		}
	}
}
