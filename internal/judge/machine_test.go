package judge

import (
	"testing"

	"github.com/midflight-dev/midflight/results"
)

// starve fills the CPUs for a time, of which the cluster's node takes a share.
func (f *fixture) starve(from, to, nodesShare float64) {
	for second := from; second < to; second++ {
		f.add(second, results.Event{Pressure: &results.Pressure{Source: "host", Busy: 1, Stalled: new(0.9)}})
		f.add(second, results.Event{Pressure: &results.Pressure{Source: "node", Busy: nodesShare}})
	}
}

// control runs from 32 s to 42 s.
func (f *fixture) control() {
	f.add(32, results.Event{Step: &results.Step{Kind: results.PhaseControl}})
	f.add(32, results.Event{Phase: &results.Phase{Name: results.PhaseControl, Hop: 1}})
	f.loadUntil(42, newPod.IP)
}

// trailRoutes sends new connections to the old pod after its preStop hook has ended.
func trailRoutes(f *fixture) { f.change(15, 16, refused, on(oldPod.IP)) }

func (f *fixture) failProbe(seconds float64, message string) {
	warning := results.Warning{Namespace: "ns", Object: "Pod/new", Reason: "Unhealthy", Message: message}
	f.add(seconds, results.Event{Warning: &warning})
}

func (f *fixture) dropOut(message string) {
	f.failProbe(20, message)
	f.flap(20)
	f.endpoints(20, "web")
	f.endpoints(21, "web", "new")
	f.change(20.5, 21.5, refused, on(""))
}

// stuckAfter adds a pod that fails a probe, exits and never gets Ready.
func stuckAfter(probeFailure string) func(*fixture) {
	return func(f *fixture) {
		slow := pod("jvm", "slow", "10.0.0.9")
		slow.Ready = false
		f.add(12, results.Event{Pod: &slow})
		warning := results.Warning{Namespace: "ns", Object: "Pod/slow", Reason: "Unhealthy", Message: probeFailure}
		f.add(20, results.Event{Warning: &warning})
		f.add(21, results.Event{Pod: new(exited(slow, 137))})
		f.add(30, results.Event{Finding: &results.Finding{
			Check: results.RolloutStuck, Severity: results.SeverityError, Object: "Deployment/jvm",
		}})
	}
}

func TestOnlyWhatSlownessExplainsIsLaidToBusyNeighbours(t *testing.T) {
	crowded := func() *fixture {
		f := soundRun()
		f.control()
		f.starve(2, 42, 0.2)
		return f
	}
	const machines = "work outside the cluster took 80%"
	testVerdicts(t, crowded, map[string]verdictCase{
		"nothing lost":         {func(*fixture) {}, pass, ""},
		"routes that trail":    {trailRoutes, inconclusive, machines},
		"in the first edition": {func(f *fixture) { trailRoutes(f); f.run.Rules.Edition = 0 }, fail, ""},
		"within their sync period": {func(f *fixture) {
			trailRoutes(f)
			f.add(1, results.Event{Access: &results.Access{RouteLag: at(10)}})
		}, fail, ""},
		"with no preStop hook": {func(f *fixture) {
			trailRoutes(f)
			f.editPod("old", func(p *results.Pod) { p.Containers[0].PreStop = false })
		}, fail, ""},
		"to a Service that keeps unready pods": {func(f *fixture) {
			trailRoutes(f)
			f.changeService(func(s *results.Service) { s.KeepsUnready = true })
		}, fail, ""},
		"a pod that stops at once": {func(f *fixture) { f.change(12.1, 16, refused, on(oldPod.IP)) }, fail, "39 transport"},
		"a preStop sleep whose start was seen late": {func(f *fixture) {
			f.editPod("old", func(p *results.Pod) { p.Containers[0].PreStopSleep = at(3) })
			f.change(13.2, 14, refused, on(oldPod.IP))
		}, inconclusive, machines},
		"a preStop sleep that is too short": {func(f *fixture) {
			f.editPod("old", func(p *results.Pod) { p.Containers[0].PreStopSleep = at(1) })
			f.change(13.2, 14, refused, on(oldPod.IP))
		}, fail, ""},
		"a look-up that timed out": {func(f *fixture) {
			f.change(25, 25.2, broke(results.DNS, results.Dialing, 2), on(""))
		}, inconclusive, machines},
		"a timeout": {func(f *fixture) {
			f.change(25, 25.2, broke(results.Timeout, results.Awaiting, 2))
		}, inconclusive, machines},
		"an error": {func(f *fixture) { f.change(25, 25.2, answered(500)) }, fail, ""},
		"stalls over their budget": {func(f *fixture) {
			f.run.Streams[0].Budget.Stalls = &results.Allowance{}
			f.change(13, 14, took(2))
		}, inconclusive, machines},
		"stalls that end in the control": {func(f *fixture) { f.change(13, 33, took(2)) }, inconclusive, machines},
		"stalls that go on":              {func(f *fixture) { f.change(13, 99, took(2)) }, fail, "latency-regression"},
		"a readiness probe that timed out": {func(f *fixture) {
			f.dropOut("Readiness probe failed: context deadline exceeded")
		}, inconclusive, "outage on Service/web, but"},
		"a readiness probe that said no": {func(f *fixture) {
			f.dropOut("Readiness probe failed: HTTP probe failed with statuscode: 503")
		}, fail, "outage"},
		"a pod that its probe kills as it starts": {stuckAfter("Startup probe failed: refused"), inconclusive, machines},
		"a pod that crashes as it starts":         {stuckAfter("Readiness probe failed: refused"), fail, "rollout-stuck"},
		"a liveness probe that timed out": {func(f *fixture) {
			f.failProbe(24, "Liveness probe failed: context deadline exceeded")
			f.crash(25, "Error")
			f.change(24, 26, refused)
		}, inconclusive, "restarts on Pod/new, but"},
	})
}

func TestTheControlTellsASmallMachineFromTheUpgradesStorm(t *testing.T) {
	trailing := func() *fixture {
		f := soundRun()
		f.control()
		trailRoutes(f)
		return f
	}
	testVerdicts(t, trailing, map[string]verdictCase{
		"never starved":       {func(*fixture) {}, fail, ""},
		"starved throughout":  {func(f *fixture) { f.starve(2, 42, 0.9) }, inconclusive, "in a control with no upgrade"},
		"a storm in the roll": {func(f *fixture) { f.starve(11, 17, 0.9) }, fail, ""},
		"a storm that lasts":  {func(f *fixture) { f.starve(11, 42, 0.9) }, fail, ""},
		"a cluster elsewhere": {func(f *fixture) {
			f.starve(2, 42, 0.2)
			f.without(func(e results.Event) bool { return e.Pressure != nil && e.Pressure.Source == "node" })
		}, fail, ""},
	})
}

func TestAControlIsWantedOnlyIfItCanDecide(t *testing.T) {
	f := soundRun()
	f.starve(2, 32, 0.2)
	if f.judgement(t).WantsControl {
		t.Error("a run that lost nothing wants a control")
	}
	trailRoutes(f)
	if got := f.judgement(t); !got.WantsControl || got.Result.Verdict != inconclusive {
		t.Errorf("got %s, and a control is wanted: %t", got.Result.Verdict, got.WantsControl)
	}
	f.change(25, 25.1, answered(500))
	if f.judgement(t).WantsControl {
		t.Error("a run that has failed anyway wants a control")
	}
}
