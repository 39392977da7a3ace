package judge

import (
	"testing"

	"github.com/midflight-dev/midflight/internal/judge/cause"
	"github.com/midflight-dev/midflight/results"
)

func (f *fixture) allowCause(name results.Cause, count int64) {
	f.run.Streams[0].Budget.Causes = map[results.Cause]results.Allowance{name: {Count: count}}
}

func TestABudgetByCauseAllowsNothingElse(t *testing.T) {
	race := broke(results.EOF, results.Awaiting, 0.001)
	allowsTwoRaces := func() *fixture {
		f := soundRun()
		f.allowCause(cause.KeepAliveNotDrained, 2)
		return f
	}
	testVerdicts(t, allowsTwoRaces, map[string]verdictCase{
		"at it":         {func(f *fixture) { f.change(12.8, 13, race) }, pass, ""},
		"another cause": {func(f *fixture) { f.change(12.9, 13, refused) }, fail, "1 transport failure"},
		"over it, though its class has room": {func(f *fixture) {
			f.change(12.7, 13, race)
			f.run.Streams[0].Budget.Transport.Count = 9
		}, fail, "3 keep-alive-not-drained failures in 220 requests, over the budget of 2"},
	})
}

func TestAnOutageFailsThoughNoRequestMetIt(t *testing.T) {
	withOutage := func() *fixture {
		f := soundRun()
		f.endpoints(20, "web")
		f.endpoints(20.7, "web", "new")
		return f
	}
	allow := func(count int64) func(*fixture) {
		return func(f *fixture) { f.run.Streams[0].Budget.Transport.Count = count }
	}
	testVerdicts(t, withOutage, map[string]verdictCase{
		"with no budget":       {func(*fixture) {}, fail, "outage: Service/web: It had no endpoint for 700 ms"},
		"over the budget":      {allow(6), fail, "outage"},
		"within the budget":    {allow(7), pass, ""},
		"within its cause's":   {func(f *fixture) { f.allowCause(cause.NoEndpoints, 7) }, pass, ""},
		"in the first edition": {func(f *fixture) { f.run.Rules.Edition = 0 }, pass, ""},
		"after a kill":         {func(f *fixture) { f.kill(19.5) }, pass, ""},
		"under a fault that cannot cause it": {func(f *fixture) {
			f.fault("stall-kube-proxy", 19, 22)
		}, fail, "outage"},
		"with a pod that drains": {func(f *fixture) {
			f.without(func(e results.Event) bool { return e.At == at(20) })
			f.add(20, results.Event{Endpoints: &results.Endpoints{Service: "ns/web", Draining: []string{"old"}}})
		}, pass, ""},
	})
}

func TestOnlyALastingSlowdownFails(t *testing.T) {
	hangs := func(f *fixture) { f.change(13, 99, took(3)) }
	testVerdicts(t, soundRun, map[string]verdictCase{
		"every request": {hangs, fail, "latency-regression: Stream/web: After 1.1.0 had converged, 150 of 150"},
		"one in ten": {func(f *fixture) {
			f.change(13, 99, func(s *results.Sample) { s.Latency += at(float64(s.Seq % 10 / 9 * 3)) })
		}, fail, "15 of 150"},
		"until the restart": {
			func(f *fixture) { f.restart(newPod); f.change(13, 33, took(3)) }, fail, "latency-regression",
		},
		"one pause":            {func(f *fixture) { f.change(24, 28, took(3)) }, pass, ""},
		"a slow start":         {func(f *fixture) { f.change(13, 21, took(3)) }, pass, ""},
		"as in the baseline":   {func(f *fixture) { f.change(0, 99, took(1.5)) }, pass, ""},
		"in the first edition": {func(f *fixture) { hangs(f); f.run.Rules.Edition = 0 }, pass, ""},
		"with stalls allowed": {func(f *fixture) {
			hangs(f)
			f.run.Streams[0].Budget.Stalls = &results.Allowance{Ratio: 1}
		}, pass, ""},
	})
}

func TestAFaultWhoseVictimServedNothingIsNotTested(t *testing.T) {
	for victim, untested := range map[string]int{"new": 0, "idle": 1, "db-new": 0, "worker-new": 1} {
		f := soundRun()
		f.withBackend()
		f.rollWorker()
		f.add(12, results.Event{Pod: new(pod("web", "idle", "10.0.0.7"))})
		f.fault("freeze-pod", 26, 27, victim)
		if got := f.judge(t).NotTested; len(got) != untested {
			t.Errorf("with %s frozen, %+v is not tested", victim, got)
		}
	}
}
