package judge

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/midflight-dev/midflight/internal/judge/cause"
	"github.com/midflight-dev/midflight/results"
)

// soaking is soundRun with a soak from 20 s to 32 s.
func soaking() *fixture {
	f := soundRun()
	f.run.Rules.Soak, f.run.Rules.Window = 12*time.Second, 2*time.Second
	f.add(1, results.Event{Workload: &results.Workload{Namespace: "ns", Name: "Deployment/web"}})
	f.add(20, results.Event{Phase: &results.Phase{Name: results.PhaseSoak, Hop: 1}})
	return f
}

func (f *fixture) crash(seconds float64, reason string) {
	down := exited(newPod, 137)
	down.Containers[0].Exit.Reason, down.Containers[0].Exit.ContainerID = reason, at(seconds).String()
	f.add(seconds, results.Event{Pod: &down})
	f.add(seconds+1, results.Event{Pod: new(newPod)})
}

func (f *fixture) flap(seconds float64) {
	unready := newPod
	unready.Ready = false
	f.add(seconds, results.Event{Pod: &unready})
	f.add(seconds+1, results.Event{Pod: new(newPod)})
}

func took(latency float64) func(*results.Sample) {
	return func(s *results.Sample) { s.Latency = at(latency) }
}

// compared raises the rate until each side has the samples that p99 needs.
func compared(f *fixture) {
	f.run.Rules.MaxSlowdown, f.run.Streams[0].Rate = 1.5, 200
	f.without(func(e results.Event) bool { return e.LoadEnd != nil })
	f.add(32, results.Event{LoadEnd: &results.LoadEnd{Scheduled: []int64{6000}}})
	one := f.samples[0]
	f.samples, one.Backend = nil, ""
	for i := range 6000 {
		one.Seq, one.Due = uint64(i), at(2)+time.Duration(i)*5*time.Millisecond
		f.samples = append(f.samples, one)
	}
}

func TestSoakVerdicts(t *testing.T) {
	ratio := func(f *fixture) { f.run.Streams[0].Budget.Unattributed.Ratio = 0.2 }
	for name, c := range map[string]struct {
		edit func(*fixture)
		want results.Verdict
		said string
	}{
		"sound": {func(*fixture) {}, pass, ""},
		"at a window's ratio": {func(f *fixture) {
			ratio(f)
			f.change(24, 24.4, answered(500))
			f.change(27, 27.4, answered(500))
		}, pass, ""},
		"a bad window in a good soak": {func(f *fixture) {
			ratio(f)
			f.change(24.7, 25.2, answered(500))
		}, fail, "5 unattributed failures in the 2 s of the soak from +14.0s"},
		"a bad window, which a ramp has not filled yet": {func(f *fixture) {
			ratio(f)
			f.run.Streams[0].Rate, f.run.Streams[0].Ramp = 1000, results.Ramp{From: 1, Over: time.Hour}
			f.change(24.7, 25.2, answered(500))
		}, fail, "which held 15 requests"},
		"a little in every window": {func(f *fixture) {
			f.run.Streams[0].Budget.Unattributed.Ratio = 0.01
			for _, at := range []float64{21, 24, 27} {
				f.change(at, at+0.1, answered(500))
			}
		}, fail, "3 unattributed failures in the 12 s"},
		"a soak does not dilute the upgrade": {func(f *fixture) {
			f.run.Streams[0].Budget.Transport.Ratio = 0.05
			f.change(12, 12.6, refused)
		}, fail, "6 transport failures in 100 requests"},
		"cut short": {func(f *fixture) {
			f.run.Rules.Soak = time.Minute
		}, inconclusive, "the soak lasted 12 s of its 60 s"},
		"killed": {func(f *fixture) { f.killed = true }, inconclusive, "cut off"},
		"killed after a failure": {func(f *fixture) {
			f.killed = true
			f.crash(25, "Error")
		}, fail, "at the age of 13 s, 13 s after it turned Ready"},
		"an allowed restart": {func(f *fixture) {
			f.run.Rules.Restarts = 1
			f.crash(25, "Error")
		}, pass, "15 or more would have held"},
		"out of memory": {func(f *fixture) {
			f.run.Rules.Restarts = 1
			f.crash(25, "OOMKilled")
		}, fail, "oom-killed"},
		"a loop": {func(f *fixture) {
			f.run.Rules.Restarts = 9
			for _, at := range []float64{22, 25, 28} {
				f.crash(at, "Error")
			}
		}, fail, "crash-loop"},
		"a flap": {func(f *fixture) { f.flap(25) }, fail, "readiness-flap"},
		"an allowed flap": {func(f *fixture) {
			f.run.Rules.Flaps = 1
			f.flap(25)
		}, pass, "stopped being Ready 1 time"},
		"a flap during a roll": {func(f *fixture) { f.flap(13) }, pass, ""},
		"a breach stands": {func(f *fixture) {
			f.add(25, results.Event{Breach: &results.Breach{Reason: "since mended"}})
		}, fail, "since mended"},

		"as fast":          {compared, pass, ""},
		"within the ratio": {func(f *fixture) { compared(f); f.change(17, 32, took(0.044)) }, pass, ""},
		"slower": {func(f *fixture) {
			compared(f)
			f.change(17, 32, took(0.046))
		}, fail, "p50 went from 30"},
		"one noisy stretch": {func(f *fixture) {
			compared(f)
			f.change(22, 26, took(0.5))
		}, pass, "may be the machine's noise"},
		"fast either way": {func(f *fixture) {
			compared(f)
			f.change(0, 32, took(0.001))
			f.change(17, 32, took(0.002))
		}, pass, ""},
		"a late generator is not": {func(f *fixture) {
			compared(f)
			f.change(17, 32, took(0.09), func(s *results.Sample) { s.Lag = at(0.06) })
		}, pass, ""},
		"too few samples for p50": {func(f *fixture) {
			f.run.Rules.MaxSlowdown = 1.5
		}, inconclusive, "p50 was not compared"},
		"a slower tail": {func(f *fixture) {
			compared(f)
			f.change(17, 32, func(s *results.Sample) { s.Latency *= time.Duration(1 + 9*(s.Seq%40/39)) })
		}, fail, "p99 went from"},
		"slower on a starved machine": {func(f *fixture) {
			compared(f)
			f.change(17, 32, took(0.1))
			f.add(25, results.Event{Pressure: &results.Pressure{Busy: 1, Runnable: 9}})
		}, inconclusive, "starved of CPU"},
	} {
		f := soaking()
		c.edit(f)
		result := f.judge(t)
		said := result.Reasons
		for _, finding := range result.Findings {
			said = append(said, finding.Message, finding.Fix)
		}
		if result.Verdict != c.want || !says(said, c.said) || (c.said == "" && len(said) > 0) {
			t.Errorf("%s: got %s with %q, want %s with %q", name, result.Verdict, said, c.want, c.said)
		}
	}
}

func TestAnAutomaticRollbackIsTimedAndStillFails(t *testing.T) {
	f := soaking()
	f.crash(22, "Error")
	f.change(21.5, 22.5, refused)
	f.add(23, results.Event{Breach: &results.Breach{Reason: "a restart"}})
	f.add(23, results.Event{Phase: &results.Phase{Name: results.PhaseRollback, Hop: 2}})
	f.add(23, results.Event{Roll: &results.Roll{Release: 2, Automatic: true}})
	f.crash(24, "Error")
	f.change(25, 25.1, refused)
	f.add(27, results.Event{Roll: &results.Roll{Release: 2, Converged: true}})
	result := f.judge(t)
	back := result.Rollback
	if result.Verdict != results.Fail || back.DetectSeconds != 1.499 || *back.RecoverSeconds != 4 ||
		back.RequestsLost != 11 ||
		result.Soak.WatchedSeconds != 3 {
		t.Errorf("got %s with %+v and %+v", result.Verdict, back, result.Soak)
	}
	if result.Releases[2].Version != "1.0.0" || result.Incidents[1].Cause != cause.LateCrash ||
		result.Incidents[1].Release != "1.1.0" {
		t.Errorf("it ends on %+v, after %+v", result.Releases, result.Incidents)
	}
	f.change(28, 32, answered(500))
	if back := f.judge(t).Rollback; back.RecoverSeconds != nil {
		t.Errorf("requests failed to the end, and it recovered in %v s", *back.RecoverSeconds)
	}
}

func TestOnlyARisingFloorOfMemoryIsGrowth(t *testing.T) {
	for name, c := range map[string]struct {
		mebibytes []int64
		grows     bool
	}{
		"a leak":               {[]int64{20, 25, 30, 35, 40, 45, 50, 55}, true},
		"a leak under a saw":   {[]int64{20, 90, 30, 80, 40, 95, 50, 85}, true},
		"a saw":                {[]int64{20, 60, 21, 70, 22, 80, 23, 90}, false},
		"a cache that fills":   {[]int64{20, 40, 60, 80, 80, 80, 80, 81}, false},
		"little, for its size": {[]int64{900, 905, 910, 915, 920, 925, 930, 935}, false},
		"too few readings":     {[]int64{20, 40, 60}, false},
	} {
		f := soaking()
		for i, size := range c.mebibytes {
			f.add(21+float64(i), results.Event{Memory: &results.Memory{Pod: "new", Container: "app", Bytes: size << 20}})
		}
		if result := f.judge(t); result.Verdict != results.Pass || (len(result.Findings) == 1) != c.grows {
			t.Errorf("%s: got %s with %+v", name, result.Verdict, result.Findings)
		}
	}
}

// probing adds a probe at 1 a second, whose attempts end as the function has them.
func (f *fixture) probing(stream results.Stream, attempt func(*results.Sample)) {
	stream.Name, stream.Rate = "probe", 1
	f.run.Streams = append(f.run.Streams, stream)
	for i := range 30 {
		s := results.Sample{Stream: 1, Seq: uint64(i), Due: at(2 + float64(i)), Latency: at(0.1), Class: results.OK}
		attempt(&s)
		f.samples = append(f.samples, s)
	}
	end := f.events[slices.IndexFunc(f.events, func(e results.Event) bool { return e.LoadEnd != nil })].LoadEnd
	end.Scheduled = append(end.Scheduled, 30)
}

func TestAGapInColdWorkFailsThoughEveryAttemptEndsWell(t *testing.T) {
	for limit, want := range map[float64]results.Verdict{7: results.Fail, 9: results.Pass} {
		f := soundRun()
		f.probing(results.Stream{Probe: results.ColdWork, Service: "ns/web", MaxGap: at(limit)}, func(s *results.Sample) {
			if s.Due >= at(12) && s.Due < at(19) {
				s.Latency = at(19.1) - s.Due
			}
		})
		if result := f.judge(t); result.Verdict != want || result.Streams[1].LongestGapSeconds != 8 {
			t.Errorf(
				"with a limit of %v s: %s, %q, and a gap of %v s",
				limit,
				result.Verdict,
				result.Reasons,
				result.Streams[1].LongestGapSeconds,
			)
		}
	}
}

func TestAFailedAPIWriteIsLaidToItsWebhooksPod(t *testing.T) {
	for said, want := range map[string]results.Cause{
		`Post "https://web.ns.svc:443/x": dial tcp 10.96.0.9:443: connection refused`:   cause.ExitBeforeDeregistration,
		`Post "https://other.ns.svc:443/x": dial tcp 10.96.0.9:443: connection refused`: results.Unknown,
		`etcdserver: request timed out`: results.Unknown,
	} {
		f := soundRun()
		f.probing(results.Stream{Probe: results.APIWrite}, func(s *results.Sample) {
			if s.Due == at(16) {
				s.Class, s.Status, s.Failure = results.Platform, 500, results.Failure{
					Kind:   results.WrongStatus,
					Stage:  results.Reading,
					Detail: said,
				}
			}
		})
		result := f.judge(t)
		if in := result.Incidents[0]; result.Verdict != results.Fail || in.Class != results.Platform || in.Cause != want ||
			(in.Pod == "old") != strings.Contains(said, "//web.") {
			t.Errorf("%s: got %+v", said, in)
		}
	}
}

func TestAPodThatItsLivenessProbeStopsIsDownFromThen(t *testing.T) {
	f := soundRun()
	f.add(
		20,
		results.Event{
			Warning: &results.Warning{
				Namespace: "ns",
				Object:    "Pod/new",
				Reason:    "Unhealthy",
				Message:   "Liveness probe failed: timeout",
			},
		},
	)
	f.change(20, 23, refused)
	f.crash(29, "Error")
	if in := f.judge(t).Incidents[0]; in.Cause != cause.LateCrash || in.Count != 30 ||
		!says(in.Evidence, "failed its liveness probe") {
		t.Errorf("got %+v", in)
	}
}

func TestAPodIsKnownByEveryAddressThatItHad(t *testing.T) {
	f, moved := soundRun(), newPod
	moved.IP = "10.0.0.9"
	f.add(28, results.Event{Pod: &moved})
	f.change(20, 20.1, answered(500))
	if in := f.judge(t).Incidents[0]; in.Pod != "new" || in.Link != results.ByConntrack {
		t.Errorf("got %+v", in)
	}
}
