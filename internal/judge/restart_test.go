package judge

import (
	"reflect"
	"testing"

	"github.com/midflight-dev/midflight/internal/judge/cause"
	"github.com/midflight-dev/midflight/results"
)

var restartedPod = pod("web", "restarted", "10.0.0.3")

// beginRestart adds the default path's restart, from 32 s to 39 s, in which nothing happens yet.
func (f *fixture) beginRestart() {
	f.run.Releases = append(f.run.Releases, f.run.Releases[1])
	f.add(32, results.Event{Phase: &results.Phase{Name: results.PhaseRestart, Hop: 2}})
	f.add(32, results.Event{Roll: &results.Roll{Release: 2, Affected: true}})
	f.add(39, results.Event{Roll: &results.Roll{Release: 2, Converged: true}})
	f.loadUntil(44, f.samples[len(f.samples)-1].Backend)
}

// restart replaces a pod, which is deleted at 34 s and exits at 38 s.
func (f *fixture) restart(leaving results.Pod) {
	f.beginRestart()
	f.add(34, results.Event{Pod: new(restartedPod)})
	f.endpoints(34, "web", "restarted")
	f.remove(leaving, 34, 38, 0)
	f.change(35, 99, on(restartedPod.IP))
}

// keepOldPod makes the upgrade leave the pod behind the target in place.
func (f *fixture) keepOldPod() {
	f.without(func(e results.Event) bool { return e.At > at(10) && (e.Pod != nil || e.Endpoints != nil) })
	f.change(0, 99, on(oldPod.IP))
}

// rollWorker has the upgrade replace a pod that no request passes through.
func (f *fixture) rollWorker() {
	before, after := pod("worker", "worker-old", "10.0.3.1"), pod("worker", "worker-new", "10.0.3.2")
	f.add(1, results.Event{Pod: &before})
	f.add(12, results.Event{Pod: &after})
	f.remove(before, 12, 15, 0)
}

func restarted() *fixture {
	f := soundRun()
	f.restart(newPod)
	return f
}

func gateCandidate(f *fixture) { f.run.Rules.Gate = results.GateCandidate }

func TestOrigins(t *testing.T) {
	const inherited, candidate = results.OriginInherited, results.OriginCandidate
	badExit := func(f *fixture) { f.change(12.2, 13, refused) }
	badExitAnd := func(edit func(*fixture)) func(*fixture) { return func(f *fixture) { badExit(f); edit(f) } }
	workload := func(uid, strategy string) results.Event {
		return results.Event{Workload: &results.Workload{UID: uid, Namespace: "ns", Name: oldPod.Owner, Strategy: strategy}}
	}
	for name, c := range map[string]struct {
		edit func(*fixture)
		want results.Origin
	}{
		"an old pod in an ordinary roll": {badExit, inherited},
		"a new pod in the restart":       {func(f *fixture) { f.change(34.2, 35, refused) }, candidate},
		"an unknown cause on an old pod": {func(f *fixture) { f.change(12.2, 12.3, answered(500)) }, candidate},
		"a fault": {func(f *fixture) {
			f.kill(20)
			f.change(20, 21, refused)
		}, results.OriginFault},
		"the Recreate strategy": {badExitAnd(func(f *fixture) {
			f.add(1, workload("a", "RollingUpdate"))
			f.add(11, workload("a", "Recreate"))
		}), candidate},
		"a workload that is remade": {badExitAnd(func(f *fixture) {
			f.add(1, workload("a", ""))
			f.add(11, workload("b", ""))
		}), candidate},
		"no other pod ready": {badExitAnd(func(f *fixture) {
			f.editPod("new", func(p *results.Pod) { p.Ready = false })
			f.add(14, results.Event{Pod: new(newPod)})
		}), candidate},
		"a pod that a hook deletes": {badExitAnd(func(f *fixture) {
			again := oldPod
			again.UID, again.Name, again.IP = "again", "again", "10.0.0.9"
			f.add(12.1, results.Event{Pod: &again})
		}), candidate},
		"a grace period cut short": {badExitAnd(func(f *fixture) {
			f.editPod("old", func(p *results.Pod) { p.GraceCut = true })
		}), candidate},
		"an older chart on the way": {func(f *fixture) {
			f.run.Rules.OldReleases = []int{1, 2}
			f.change(34.2, 35, refused)
		}, inherited},
		"an old backend": {func(f *fixture) {
			f.withBackend()
			f.add(39, results.Event{Roll: &results.Roll{Release: 2, Converged: true}})
			f.change(23, 24, answered(502))
		}, inherited},
		"a backend that is only a guess": {func(f *fixture) {
			f.withBackend()
			f.untraced()
			f.change(23, 24, answered(502))
		}, candidate},
	} {
		t.Run(name, func(t *testing.T) {
			f := restarted()
			c.edit(f)
			if got := f.judge(t).Incidents; len(got) != 1 || got[0].Origin != c.want {
				t.Errorf("want one incident of origin %s: %+v", c.want, got)
			}
		})
	}
}

func TestAnUnchangedPodThatLeavesInTheRestartIsTheCandidates(t *testing.T) {
	f := soundRun()
	f.keepOldPod()
	f.rollWorker()
	f.restart(oldPod)
	gateCandidate(f)
	f.change(34.2, 35, refused)
	got := f.judge(t)
	in := got.Incidents[0]
	if got.Verdict != fail || in.Origin != results.OriginCandidate || in.Release != "1.1.0" ||
		says([]string{in.Fix}, "one upgrade later") {
		t.Errorf("got %s with %+v", got.Verdict, in)
	}
}

func TestAFailureThatTheCandidateFixedGetsNoAdvice(t *testing.T) {
	f := restarted()
	f.change(12.2, 13, refused)
	got := f.judge(t)
	if in := got.Incidents[0]; got.Verdict != fail || in.Fix != "" || in.FixedIn != "1.1.0" ||
		!says(in.Evidence, "--gate candidate") {
		t.Errorf("got %s with %+v", got.Verdict, in)
	}
	f.change(34.2, 35, refused)
	if in := f.judge(t).Incidents[0]; in.Fix == "" || in.FixedIn != "" {
		t.Errorf("the restart failed too, and got %+v", in)
	}
}

func TestAdviceOnPreStopFollowsTheRoutesLag(t *testing.T) {
	for until, want := range map[float64]string{13: "sleep of 3 s", 21.5: "sleep of 12 s"} {
		f := soundRun()
		f.change(12.2, until, refused, on(oldPod.IP))
		if in := f.judge(t).Incidents[0]; !says([]string{in.Fix}, want) {
			t.Errorf("with failures until %v s, the advice is %q", until, in.Fix)
		}
	}
}

func TestGatesAndNoOps(t *testing.T) {
	allowNoOp := func(f *fixture) { f.run.Rules.AllowNoOp = true }
	testVerdicts(t, soundRun, map[string]verdictCase{
		"a sound restart": {func(f *fixture) { f.restart(newPod) }, pass, ""},
		"inherited, under the candidate's gate": {func(f *fixture) {
			f.restart(newPod)
			gateCandidate(f)
			f.change(12.2, 13, refused)
		}, pass, ""},
		"the candidate's, under its gate": {func(f *fixture) {
			f.restart(newPod)
			gateCandidate(f)
			f.change(34.2, 35, refused)
		}, fail, "in hop 2 (restart)"},
		"the candidate's gate with no restart": {gateCandidate, inconclusive, "no hop replaced its own pods under load"},
		"an inherited failure in a workload that is not restarted": {func(f *fixture) {
			f.withBackend()
			f.restart(newPod)
			gateCandidate(f)
			f.change(23, 24, answered(502))
		}, inconclusive, "its own pods of Deployment/db"},
		"a restart with nothing to restart": {(*fixture).beginRestart, pass, ""},
		"a no-op": {func(f *fixture) {
			f.keepOldPod()
			f.restart(oldPod)
			f.change(34.2, 35, refused)
		}, inconclusive, "no-op-upgrade"},
		"an allowed no-op": {func(f *fixture) {
			f.keepOldPod()
			f.restart(oldPod)
			allowNoOp(f)
		}, pass, ""},
		"an allowed no-op whose restart fails": {func(f *fixture) {
			f.keepOldPod()
			f.restart(oldPod)
			allowNoOp(f)
			f.change(34.2, 35, refused)
		}, fail, "8 transport failures"},
		"an allowed no-op with nothing to restart": {func(f *fixture) {
			f.keepOldPod()
			f.beginRestart()
			allowNoOp(f)
		}, inconclusive, "no-op-upgrade"},
		"a target that no hop rolls": {func(f *fixture) {
			f.keepOldPod()
			f.rollWorker()
		}, inconclusive, "target-not-rolled"},
		"the same in the first edition": {func(f *fixture) {
			f.keepOldPod()
			f.rollWorker()
			f.run.Rules.Edition = 0
		}, pass, "target-not-rolled"},
		"config that only the restart brought in": {func(f *fixture) {
			f.keepOldPod()
			f.rollWorker()
			f.restart(oldPod)
			f.rotate("token")
		}, pass, "stale-config: Pod/old"},
	})
}

func TestFiguresAreTheUpgrades(t *testing.T) {
	f, cache := restarted(), pod("cache", "cache", "10.0.2.1")
	f.add(1, results.Event{Pod: &cache})
	f.remove(cache, 35, 36, 0)
	f.run.Rules.Survivors = []results.Survivor{{Name: "warm", Namespace: "ns", Labels: cache.Labels}}
	f.run.Rules.Metrics = []results.Metric{
		{Name: "lost", Streams: []string{"web"}, Class: results.Transport}, {Name: "kept", Survivor: "warm"},
	}
	f.change(14, 14.2, refused)
	f.change(34.2, 35, refused)
	got := f.judge(t)
	want := map[string]float64{"lost": 2, "kept": 1}
	if !says(got.Reasons, "survivor-lost") || !reflect.DeepEqual(got.Metrics, want) {
		t.Errorf("got %s %q with %v", got.Verdict, got.Reasons, got.Metrics)
	}
}

func TestACauseStaysTheSameThroughTheRestart(t *testing.T) {
	for want, edit := range map[results.Cause]func(*fixture){
		cause.NewVersionBroken: func(f *fixture) { f.change(13, 99, answered(500)) },
		cause.ReadyTooEarly: func(f *fixture) {
			f.change(13, 18, answered(503))
			f.change(35, 40, answered(503))
		},
		cause.CapacityCollapse: func(f *fixture) {
			f.endpoints(1.5, "web", "old", "b", "c", "d")
			f.change(13, 30, everyOther(answered(429)))
			f.change(35, 99, everyOther(answered(429)))
		},
	} {
		f := restarted()
		edit(f)
		for _, in := range f.judge(t).Incidents {
			if in.Cause != want {
				t.Errorf("want %s; got %+v", want, in)
			}
		}
	}
}

func TestARollbackAfterTheRestartUndoesTheUpgrade(t *testing.T) {
	f := restarted()
	f.change(20, 20.1, answered(500))
	f.add(40, results.Event{Breach: &results.Breach{Reason: "a failure"}})
	f.add(40, results.Event{Roll: &results.Roll{Release: 3, Automatic: true}})
	got := f.judge(t)
	if got.Releases[3].Version != "1.0.0" || got.Rollback.RequestsLost != 1 {
		t.Errorf("it ends on %+v, with %+v", got.Releases, got.Rollback)
	}
}

func TestAFindingOnAShutdownHasAnOrigin(t *testing.T) {
	kill := func(p *results.Pod) {
		p.Grace = at(4)
		if exit := p.Containers[0].Exit; exit != nil {
			exit.Code = 137
		}
	}
	f := restarted()
	f.editPod("old", kill)
	if got := f.judge(t).Findings; len(got) != 1 || got[0].Origin != results.OriginInherited || got[0].Fix != "" {
		t.Errorf("the candidate left in time, and the findings are %+v", got)
	}
	f.editPod("new", kill)
	if got := f.judge(t).Findings; len(got) != 2 || got[0].Fix == "" || got[1].Origin != results.OriginCandidate {
		t.Errorf("both releases were killed, and the findings are %+v", got)
	}
}
