package judge

import (
	"slices"
	"testing"

	"github.com/midflight-dev/midflight/internal/judge/cause"
	"github.com/midflight-dev/midflight/results"
)

// rotate has the upgrade change one key of a Secret, of which every pod reads the key "token".
func (f *fixture) rotate(key string) {
	secret := func(hash string) results.Event {
		hashes := map[string]string{key: hash}
		return results.Event{Config: &results.Config{Namespace: "ns", Name: "Secret/auth", Hashes: hashes}}
	}
	f.add(1, secret("a"))
	f.add(10.5, secret("b"))
	for _, e := range f.events {
		if e.Pod != nil {
			e.Pod.Reads = []string{"Secret/auth/token"}
		}
	}
}

// selectHook puts a Job's pod behind the Service from 10.2 s to 11.5 s.
func (f *fixture) selectHook() {
	hook := pod("", "hook", "10.0.9.1")
	hook.Owner, hook.Batch = "Job/migrate", true
	f.add(10.2, results.Event{Pod: &hook})
	f.endpoints(10.2, "web", "hook", "old")
	f.endpoints(11.5, "web", "old")
}

// changeService has the upgrade edit the Service, of whose two ports the stream dials the first.
func (f *fixture) changeService(edit func(*results.Service)) {
	f.run.Streams[0].Target = "web:http/"
	spec := func() *results.Service {
		ports := []results.ServicePort{{Name: "http", Port: 80, Target: "8080"}, {Name: "admin", Port: 81}}
		return &results.Service{Name: "ns/web", Ports: ports}
	}
	changed := spec()
	edit(changed)
	f.add(1, results.Event{Service: spec()})
	f.add(10.5, results.Event{Service: changed})
}

// addSidecar gives the old pod a container that exits some seconds ahead of the app, and is reported with it.
func (f *fixture) addSidecar(lead int64) {
	f.editPod("old", func(p *results.Pod) {
		sidecar := results.Container{Name: "proxy"}
		if exit := p.Containers[0].Exit; exit != nil {
			exit.Finished, sidecar.Exit = 100, &results.Exit{ContainerID: "proxy", Finished: 100 - lead}
		}
		p.Containers = append(p.Containers, sidecar)
	})
}

func everyOther(edit func(*results.Sample)) func(*results.Sample) {
	return func(s *results.Sample) {
		if s.Seq%2 == 0 {
			edit(s)
		}
	}
}

func TestCauses(t *testing.T) {
	for name, c := range map[string]struct {
		edit     func(*fixture)
		cause    results.Cause
		pod      string
		evidence string
	}{
		"refused by a leaving pod": {func(f *fixture) {
			f.change(12.2, 13, refused)
		}, cause.ExitBeforeDeregistration, "old",
			"200 ms after its deletion began; others went to it for 800 ms more"},
		"a dial into the void": {func(f *fixture) {
			f.change(12.2, 13, broke(results.Timeout, results.Dialing, 2))
		}, cause.ExitBeforeDeregistration, "old", ""},
		"refused, with no link": {func(f *fixture) {
			f.untraced()
			f.change(12.2, 13, refused)
		}, cause.ExitBeforeDeregistration, "old", "by timing only"},
		"closed at once": {func(f *fixture) {
			f.change(12.9, 13, broke(results.EOF, results.Awaiting, 0.001))
		}, cause.KeepAliveNotDrained, "old", "1 kept-alive connection"},
		"closed while serving": {func(f *fixture) {
			f.change(12.9, 13, broke(results.EOF, results.Awaiting, 0.025))
		}, cause.InFlightCut, "old", "for up to 25 ms"},
		"closed by a busy process, after any answer was due": {func(f *fixture) {
			f.change(12.9, 13, broke(results.EOF, results.Awaiting, 0.07))
		}, cause.KeepAliveNotDrained, "old", ""},
		"closed on a request that it had long been holding": {func(f *fixture) {
			f.change(12.5, 12.6, broke(results.EOF, results.Awaiting, 0.45))
		}, cause.InFlightCut, "old", ""},
		"closed late by a process that lived on": {func(f *fixture) {
			f.change(12.2, 12.3, broke(results.EOF, results.Awaiting, 0.025))
		}, cause.KeepAliveNotDrained, "old", ""},
		"a body cut short": {func(f *fixture) {
			f.change(12.9, 13, broke(results.Truncated, results.Reading, 0.001))
		}, cause.InFlightCut, "old", ""},
		"silence from a pod that has gone": {func(f *fixture) {
			f.change(17, 17.3, on(oldPod.IP), broke(results.Timeout, results.Awaiting, 2))
		}, cause.BlackholedConnection, "old", "no FIN"},
		"a reset after the pod has gone": {func(f *fixture) {
			f.change(17, 17.3, on(oldPod.IP), broke(results.Reset, results.Awaiting, 0.001))
		}, cause.BlackholedConnection, "old", ""},
		"a leaving pod that is only slow": {func(f *fixture) {
			f.change(12.1, 12.2, broke(results.Timeout, results.Awaiting, 2))
		}, results.Unknown, "old", "was terminating"},
		"errors from a new pod that heals": {func(f *fixture) {
			f.change(13, 15, answered(503))
		}, cause.ReadyTooEarly, "new", "no readiness probe"},
		"refusals from a new pod that heals": {func(f *fixture) {
			f.change(13, 15, refused)
		}, cause.ReadyTooEarly, "new", ""},
		"an error from a pod that had served": {func(f *fixture) {
			f.change(25, 25.1, answered(503))
		}, results.Unknown, "new", "none of the known causes"},
		"a stray error in the roll": {func(f *fixture) {
			f.change(14, 14.1, answered(500))
		}, results.Unknown, "new", ""},
		"errors that stay": {func(f *fixture) {
			f.change(13, 99, answered(500))
		}, cause.NewVersionBroken, "new", ""},
		"errors that stay, on half": {func(f *fixture) {
			f.change(13, 99, everyOther(answered(404)))
		}, cause.NewVersionBroken, "new", ""},
		"no pod ready": {func(f *fixture) {
			f.endpoints(20, "web")
			f.endpoints(22, "web", "new")
			f.change(20.5, 22.5, refused, on(""))
		}, cause.NoEndpoints, "new", "from +10.0s to +12.0s"},
		"a command that hangs while no pod is ready": {func(f *fixture) {
			f.run.Streams[0].Probe = results.CommandProbe
			f.endpoints(12, "web")
			f.endpoints(14, "web", "new")
			f.change(12.9, 13.2, broke(results.Timeout, results.Awaiting, 2), on(""))
		}, cause.NoEndpoints, "old", "had no ready pod"},
		"a crash empties the Service": {func(f *fixture) {
			f.add(25, results.Event{Pod: new(exited(newPod, 2))})
			f.endpoints(25, "web")
			f.change(24, 99, refused, on(""))
		}, cause.LateCrash, "new", "code 2"},
		"a gateway error as a backend exits": {func(f *fixture) {
			f.withBackend()
			f.change(23, 24, answered(502))
		}, cause.BackendDisrupted, "db-old", "Conntrack shows"},
		"the same with an unrelated pod": {func(f *fixture) {
			f.withBackend()
			f.without(func(e results.Event) bool { return e.Link != nil })
			f.change(23, 24, answered(502))
		}, results.Unknown, "new", ""},
		"waiting on a backend": {func(f *fixture) {
			f.withBackend()
			f.change(23, 24, broke(results.Timeout, results.Awaiting, 2))
		}, cause.BackendDisrupted, "db-old", "waited"},
		"errors while tiers are mixed": {func(f *fixture) {
			f.withBackend()
			f.change(13, 20.5, everyOther(answered(500)))
		}, cause.VersionSkew, "new", ""},
		"a proxy that gave up waiting": {func(f *fixture) {
			f.withBackend()
			f.change(15, 16.5, everyOther(answered(502)), everyOther(took(3)))
		}, results.Unknown, "new", ""},
		"errors until the old backend leaves": {func(f *fixture) {
			f.withBackend()
			f.change(13, 20.5, answered(400))
		}, cause.VersionSkew, "new", ""},
		"a slow start in front of a backend": {func(f *fixture) {
			f.withBackend()
			f.change(13, 15, answered(503))
		}, cause.ReadyTooEarly, "new", ""},
		"old pods fail on a new schema": {func(f *fixture) {
			f.change(10.5, 13, answered(500))
		}, cause.VersionSkew, "old", ""},
		"401 after a rotation": {func(f *fixture) {
			f.rotate("token")
			f.change(13, 99, answered(401))
		}, cause.CredentialRotated, "new", "token in Secret/auth"},
		"401 after another key's rotation": {func(f *fixture) {
			f.rotate("other")
			f.change(13, 99, answered(401))
		}, cause.NewVersionBroken, "new", ""},
		"500 after a rotation": {func(f *fixture) {
			f.rotate("token")
			f.change(13, 99, answered(500))
		}, cause.NewVersionBroken, "new", ""},
		"502 after the rotation of a Secret that two tiers share": {func(f *fixture) {
			f.withBackend()
			f.rotate("token")
			f.change(13, 20, everyOther(answered(502)))
		}, cause.CredentialRotated, "new", ""},
		"a backend that exits ahead of its sidecar": {func(f *fixture) {
			f.withBackend()
			early := pod("db", "db-old", "10.0.1.1")
			early.Terminating = true
			early.Containers = []results.Container{{Name: "server", Exit: &results.Exit{ContainerID: "server"}}}
			f.add(20.3, results.Event{Pod: &early})
			f.change(20.1, 21, answered(503))
		}, cause.BackendDisrupted, "db-old", ""},
		"one of two backends leaves": {func(f *fixture) {
			f.withBackend()
			f.endpoints(1.5, "db", "db-old", "other")
			f.change(23, 24, everyOther(answered(503)))
		}, cause.BackendDisrupted, "db-old", ""},
		"cut by a process that lingers": {func(f *fixture) {
			f.without(func(e results.Event) bool { return e.Pod != nil && e.Pod.Terminating })
			f.remove(oldPod, 12, 25, 0)
			f.change(12.9, 13, broke(results.EOF, results.Awaiting, 0.02))
		}, cause.InFlightCut, "old", ""},
		"a broken backend behind a new front": {func(f *fixture) {
			f.withBackend()
			f.change(14, 99, answered(500))
		}, cause.NewVersionBroken, "db-new", ""},
		"broken until it is rolled back": {func(f *fixture) {
			f.add(25, results.Event{Roll: &results.Roll{Release: 2}})
			f.change(13, 28, answered(500))
		}, cause.NewVersionBroken, "new", ""},
		"overload on what is left": {func(f *fixture) {
			f.endpoints(1.5, "web", "old", "b", "c", "d")
			f.change(13, 99, everyOther(answered(429)))
		}, cause.CapacityCollapse, "new", "fell from 4 ready pods to 1"},
		"a hook's pod behind the Service": {func(f *fixture) {
			f.selectHook()
			f.change(10.5, 11.5, everyOther(refused), everyOther(on("10.0.9.1")))
		}, cause.SelectedPodNotServing, "hook", "Service/web matches this pod of Job/migrate"},
		"the same with no trace": {func(f *fixture) {
			f.selectHook()
			f.untraced()
			f.change(10.5, 11.5, everyOther(refused))
		}, cause.SelectedPodNotServing, "hook", "by timing only"},
		"a renamed workload that is broken": {func(f *fixture) {
			f.editPod("new", func(p *results.Pod) { p.Owner = "Deployment/renamed" })
			f.change(13, 99, answered(500))
		}, cause.NewVersionBroken, "new", ""},
		"a port that is gone": {func(f *fixture) {
			f.changeService(func(s *results.Service) { s.Ports[0].Port = 8080 })
			f.change(11, 99, broke(results.Timeout, results.Dialing, 2), on(""))
		}, cause.ServiceChanged, "", "Service/web lost port 80 at +0.5s"},
		"a port that is gone, and that the stream follows": {func(f *fixture) {
			f.changeService(func(s *results.Service) { s.Ports[0].Port = 8080 })
			f.untraced()
			f.change(12.2, 13, refused)
		}, cause.ExitBeforeDeregistration, "old", ""},
		"another port that is gone": {func(f *fixture) {
			f.changeService(func(s *results.Service) { s.Ports = s.Ports[:1] })
			f.change(25, 25.1, refused, on(""))
		}, results.Unknown, "", ""},
		"a targetPort that the old pods lack": {func(f *fixture) {
			f.changeService(func(s *results.Service) { s.Ports[0].Target = "9000" })
			f.change(10.6, 11.4, refused)
		}, cause.ServiceChanged, "old", "went from 8080 to 9000"},
		"a new targetPort and a slow start": {func(f *fixture) {
			f.changeService(func(s *results.Service) { s.Ports[0].Target = "9000" })
			f.change(13, 15, refused)
		}, cause.ReadyTooEarly, "new", ""},
		"a selector that drops the old pods": {func(f *fixture) {
			f.changeService(func(s *results.Service) { s.Selector = map[string]string{"v": "2"} })
			f.endpoints(10.6, "web")
			f.change(11, 12.5, refused, on(""))
		}, cause.ServiceChanged, "old", "went from {} to {v=2}"},
		"errors once a sidecar has gone": {func(f *fixture) {
			f.addSidecar(4)
			f.change(12.1, 13, answered(500))
		}, cause.SidecarExitedFirst, "old", "proxy stopped about 4 s before container app"},
		"errors with a sidecar that stays": {func(f *fixture) {
			f.addSidecar(0)
			f.change(12.1, 13, answered(500))
		}, results.Unknown, "old", ""},
		"errors long after a sidecar has gone": {func(f *fixture) {
			f.addSidecar(4)
			f.change(15, 15.5, answered(500), on(oldPod.IP))
		}, results.Unknown, "old", ""},
		"a starved machine": {func(f *fixture) {
			f.starve(12, 17, 0.5)
			trailRoutes(f)
		}, cause.ExitBeforeDeregistration, "old", "starved of CPU"},
		"a pod that stops at once on a starved machine": {func(f *fixture) {
			f.starve(12, 17, 0.5)
			f.change(12.2, 13, refused)
		}, cause.ExitBeforeDeregistration, "old", ""},
		"before the upgrade": {func(f *fixture) {
			f.change(5, 6, refused)
		}, results.Unknown, "old", "before the upgrade"},
	} {
		t.Run(name, func(t *testing.T) {
			f := soundRun()
			c.edit(f)
			result := f.judge(t)
			if len(result.Incidents) != 1 {
				t.Fatalf("want one incident: %+v", result.Incidents)
			}
			got := result.Incidents[0]
			if got.Cause != c.cause || got.Pod != c.pod || got.Count != result.Streams[0].Failed() ||
				!says(got.Evidence, c.evidence) {
				t.Errorf("want %s on %s, saying %q; got %+v", c.cause, c.pod, c.evidence, got)
			}
			if got.Cause != results.Unknown && !slices.Contains(results.ChartCauses, got.Cause) {
				t.Errorf("%s is not in results.ChartCauses, so no budget can name it", got.Cause)
			}
			if says(got.Evidence, "starved") != (name == "a starved machine") ||
				(got.Fix == "") != (c.cause == results.Unknown) {
				t.Errorf("got %+v", got)
			}
		})
	}
}

func TestAShutdownFaultIsTheOldReleases(t *testing.T) {
	f := soundRun()
	f.change(12.2, 13, refused)
	f.change(13, 15, answered(503))
	got := f.judge(t).Incidents
	if len(got) != 2 || got[0].Release != "1.0.0" || got[1].Release != "1.1.0" || got[0].RequestIDs[0] != "id-102" {
		t.Errorf("got %+v", got)
	}
}

func TestAnIdentityHeaderNamesThePodWhereConntrackCannot(t *testing.T) {
	f := soundRun()
	f.change(0, 99, on(""))
	f.change(12.9, 13, broke(results.EOF, results.Awaiting, 0.001), func(s *results.Sample) { s.Identity = "ns/old" })
	if got := f.judge(t).Incidents[0]; got.Pod != "old" || got.Link != results.ByHeader {
		t.Errorf("got %+v", got)
	}
}
