package judge

import (
	"reflect"
	"testing"
	"time"

	"github.com/midflight-dev/midflight/results"
)

func TestVerdicts(t *testing.T) {
	budget := func(f *fixture) *results.Budget { return &f.run.Streams[0].Budget }
	slow := func(s *results.Sample) { s.Latency = 2 * time.Second }
	survivor := func(f *fixture, app string) {
		f.run.Rules.Survivors = []results.Survivor{{Name: "warm pod", Namespace: "ns", Labels: map[string]string{"app": app}}}
	}
	cache := pod("cache", "cache", "10.0.2.1")
	for name, c := range map[string]struct {
		edit   func(*fixture)
		want   results.Verdict
		reason string
	}{
		"sound": {func(*fixture) {}, pass, ""},
		"one failure": {func(f *fixture) {
			f.change(12, 12.1, refused)
		}, fail, "1 transport failure in 220 requests, over the budget of 0"},
		"at a count": {func(f *fixture) {
			f.change(12, 12.2, refused)
			budget(f).Transport.Count = 2
		}, pass, ""},
		"over a count": {func(f *fixture) {
			f.change(12, 12.3, refused)
			budget(f).Transport.Count = 2
		}, fail, "over the budget of 2"},
		"another class's budget": {func(f *fixture) {
			f.change(12, 12.1, answered(500))
			budget(f).Transport.Count = 9
		}, fail, "1 unattributed"},
		"at a ratio": {func(f *fixture) {
			f.change(12, 13.1, refused)
			budget(f).Transport.Ratio = 0.05
		}, pass, ""},
		"a ratio leaves out the baseline": {func(f *fixture) {
			f.change(12, 13.2, refused)
			budget(f).Transport.Ratio = 0.05
		}, fail, "over the budget of 5%"},
		"stalls that do not gate": {func(f *fixture) { f.change(12, 13, slow) }, pass, ""},
		"stalls that gate": {func(f *fixture) {
			f.change(12, 13, slow)
			budget(f).Stalls = &results.Allowance{}
		}, fail, "10 stalls"},
		"the generator's lag is no stall": {func(f *fixture) {
			f.change(25, 25.1, slow, func(s *results.Sample) { s.Lag = s.Latency })
			budget(f).Stalls = &results.Allowance{}
		}, pass, ""},
		"sockets closed by a pod that leaves": {func(f *fixture) {
			f.change(12, 16, func(s *results.Sample) { s.Status = 1001 })
		}, pass, ""},
		"sockets closed for good": {func(f *fixture) {
			f.change(12, 99, func(s *results.Sample) { s.Status = 1000 })
		}, fail, "sockets-closed"},
		"a failing baseline": {func(f *fixture) {
			f.change(5, 5.1, refused)
			f.change(12, 13, refused)
		}, inconclusive, "baseline was not clean"},
		"a restart in the baseline": {func(f *fixture) {
			f.add(1, results.Event{Pod: &cache})
			f.add(5, results.Event{Pod: new(exited(cache, 1))})
		}, inconclusive, "pod cache restarted"},
		"unsent": {func(f *fixture) {
			f.change(12, 12.1, func(s *results.Sample) { s.Class, s.Failure.Kind = results.Unsent, results.OverCap })
		}, inconclusive, "could not send 1 request (in-flight-cap)"},
		"often late": {func(f *fixture) {
			f.change(20, 22, func(s *results.Sample) { s.Lag, s.Latency = at(0.2), at(0.23) })
		}, inconclusive, "fell behind"},
		"late in the roll": {func(f *fixture) {
			f.change(13, 13.1, func(s *results.Sample) { s.Lag, s.Latency = at(1.2), at(1.23) })
		}, inconclusive, "fell behind by 1.2 s"},
		"lost samples": {func(f *fixture) {
			f.samples = f.samples[:299]
		}, inconclusive, "300 requests were scheduled and 299 were recorded"},
		"few exposed": {func(f *fixture) {
			f.run.Rules.MinExposed = 52
		}, inconclusive, "only 51 requests overlapped"},
		"nothing replaced": {func(f *fixture) {
			f.without(func(e results.Event) bool { return e.Pod != nil && e.Pod.Terminating })
		}, inconclusive, "no-op-upgrade"},
		"only scaled down": {func(f *fixture) {
			f.without(func(e results.Event) bool { return e.Pod != nil && e.Pod.Name == "new" })
		}, inconclusive, "no-op-upgrade"},
		"only a hook's pod went": {func(f *fixture) {
			for _, e := range f.events {
				if e.Pod != nil && e.Pod.Name == "old" {
					e.Pod.Batch = true
				}
			}
		}, inconclusive, "no-op-upgrade"},
		"never converged": {func(f *fixture) {
			f.without(func(e results.Event) bool { return e.Roll != nil && e.Roll.Converged })
		}, inconclusive, "did not finish"},
		"no events": {func(f *fixture) { f.events = nil }, inconclusive, "no load was recorded"},
		"killed":    {func(f *fixture) { f.killed = true }, inconclusive, "cut off"},
		"killed after it had failed": {func(f *fixture) {
			f.killed = true
			f.change(12, 13, refused)
		}, fail, "cut off"},
		"a problem": {func(f *fixture) {
			f.add(20, results.Event{Problem: &results.Problem{Message: "no disk"}})
		}, inconclusive, "no disk"},
		"rejected": {func(f *fixture) {
			f.add(11, results.Event{Finding: &results.Finding{
				Check: "upgrade-rejected", Severity: results.SeverityError, Message: "immutable",
			}})
		}, fail, "immutable"},
		"a survivor": {func(f *fixture) {
			f.add(1, results.Event{Pod: &cache})
			survivor(f, "cache")
		}, pass, ""},
		"a survivor lost": {func(f *fixture) { survivor(f, "web") }, fail, "was deleted at +2.0s"},
		"no survivor found": {func(f *fixture) {
			survivor(f, "typo")
		}, inconclusive, `no pod had the labels of survivor "warm pod"`},
		"a survivor not Ready": {func(f *fixture) {
			unready := cache
			unready.Ready = false
			f.add(1, results.Event{Pod: &cache})
			f.add(20, results.Event{Pod: &unready})
			survivor(f, "cache")
		}, fail, "was not Ready"},
		"a survivor restarted": {func(f *fixture) {
			f.add(1, results.Event{Pod: &cache})
			f.add(20, results.Event{Pod: new(exited(cache, 1))})
			f.run.Rules.Restarts = 1
			survivor(f, "cache")
		}, fail, "restarted at +10.0s"},
		"a restart": {func(f *fixture) {
			f.add(25, results.Event{Pod: new(exited(newPod, 2))})
		}, fail, "code 2 (Error) at +15.0s, at the age of 13 s, 13 s after it turned Ready"},
		"a restart allowed": {func(f *fixture) {
			f.add(25, results.Event{Pod: new(exited(newPod, 2))})
			f.run.Rules.Restarts = 1
		}, pass, ""},
		"a restart before it was Ready": {func(f *fixture) {
			f.add(11, results.Event{Pod: new(exited(newPod, 2))})
		}, pass, ""},
		"load only": {func(f *fixture) {
			f.run.LoadOnly, f.events = true, f.events[len(f.events)-1:]
		}, pass, ""},
		"load only has no baseline": {func(f *fixture) {
			f.run.LoadOnly, f.events = true, f.events[len(f.events)-1:]
			f.change(2, 2.1, refused)
		}, fail, "1 transport failure in 300"},
	} {
		t.Run(name, func(t *testing.T) {
			f := soundRun()
			c.edit(f)
			if got := f.judge(t); got.Verdict != c.want || !says(got.Reasons, c.reason) {
				t.Errorf("got %s %q; want %s, saying %q", got.Verdict, got.Reasons, c.want, c.reason)
			}
		})
	}
}

func TestFigures(t *testing.T) {
	f := soundRun()
	f.run.Rules.Survivors = []results.Survivor{{Name: "warm", Namespace: "ns", Labels: map[string]string{"app": "web"}}}
	f.run.Rules.Metrics = []results.Metric{
		{Name: "lost", Streams: []string{"web"}, Class: results.Transport},
		{Name: "odd", Streams: []string{"web"}, Class: results.Platform},
		{Name: "kept", Survivor: "warm"},
	}
	f.change(12, 12.5, refused)
	f.change(20, 20.2, refused)
	f.change(14, 14.1, func(s *results.Sample) { s.Lag, s.Latency = at(0.08), at(1.5) })
	got := f.judge(t)
	stream := got.Streams[0]
	if want := (results.Exposure{Requests: 51, Connections: 2, LongestGapMs: 180}); stream.Exposure != want {
		t.Errorf("the exposure is %+v, want %+v", stream.Exposure, want)
	}
	if stream.DisruptionSeconds != 0.7 || stream.Stalls != 1 || *stream.LowestReady != 1 {
		t.Errorf("got %+v", stream)
	}
	baseline, upgrade := stream.Phases[0], stream.Phases[1]
	if baseline.Scheduled != 79 || upgrade.Transport != 7 || int(baseline.P99Ms) != 30 || int(upgrade.MaxMs) != 1500 {
		t.Errorf("the phases are %+v", stream.Phases)
	}
	if want := map[string]float64{"lost": 7, "odd": 0, "kept": 0}; !reflect.DeepEqual(got.Metrics, want) {
		t.Errorf("the metrics are %v", got.Metrics)
	}
}
