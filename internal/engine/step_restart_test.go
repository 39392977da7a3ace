package engine

import (
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/midflight-dev/midflight/internal/recording"
	"github.com/midflight-dev/midflight/results"
)

func TestWhatTheDefaultPathRestarts(t *testing.T) {
	p := planOf(t, "  checks: {survivors: [{name: warm, labels: {app: warm}}]}")
	synctest.Test(t, func(t *testing.T) {
		e, err := newEnv(p, fakeLease{&fakeCluster{}}, Options{Options: recording.Options{Out: t.TempDir()}})
		must(t, err)
		defer e.Close()
		e.Event(results.Event{Rendered: &results.Rendered{HelmRelease: p.Namespace + "/shop"}})
		add := func(name, ip, release, strategy string) {
			e.Event(results.Event{Workload: &results.Workload{
				UID: name, Namespace: p.Namespace, Name: "Deployment/" + name, Strategy: strategy,
				HelmRelease: p.Namespace + "/" + release,
			}})
			e.Event(results.Event{Pod: &results.Pod{
				UID: name, Namespace: p.Namespace, Name: name, Owner: "Deployment/" + name, IP: ip, Ready: true,
				Labels: map[string]string{"app": name},
			}})
			time.Sleep(time.Second)
		}
		add("web", "10.0.0.1", "shop", "Recreate")
		add("called", "10.0.0.2", "shop", "")
		add("idle", "10.0.0.3", "shop", "")
		add("foreign", "10.0.0.4", "other", "")
		add("warm", "10.0.0.5", "shop", "")
		add("database", "10.0.0.8", "shop", "Recreate")
		add("manual", "10.0.0.6", "shop", "OnDelete")
		e.Event(results.Event{Endpoints: &results.Endpoints{Service: p.Namespace + "/web", Ready: []string{"web"}}})
		for _, to := range []string{"10.0.0.2", "10.0.0.4", "10.0.0.5", "10.0.0.6", "10.0.0.8"} {
			e.Event(results.Event{Link: &results.Link{From: "10.0.0.1", To: to}})
		}
		e.Event(results.Event{Roll: &results.Roll{Release: 1}})
		add("replaced", "10.0.0.7", "shop", "Recreate")

		workloads, err := e.workloadsToRestart(2)
		must(t, err)
		got := strings.ReplaceAll(strings.Join(workloads, " "), p.Namespace+"/Deployment/", "")
		if want := "called replaced web"; got != want {
			t.Errorf("it restarts %s, want %s", got, want)
		}
		dir, err := results.Open(e.Path())
		must(t, err)
		left := slices.DeleteFunc(dir.Events, func(event results.Event) bool { return event.NotTested == nil })
		if len(left) != 4 {
			t.Errorf("%d workloads are listed as not tested, want 4", len(left))
		}
	})
}

func TestAChecksFailureFailsTheRunOnlyIfItRan(t *testing.T) {
	for command, want := range map[string]results.Verdict{
		"[sh, -c, 'echo no session; exit 1']": results.Fail,
		"[/no/such/program]":                  results.Inconclusive,
	} {
		cluster := &fakeCluster{}
		outcome, _ := cluster.run(t.Context(), t,
			planOf(t, "  timing: {baseline: 1s}\n  checks: {commands: [run: "+command+"]}"))
		fails := want == results.Fail
		if outcome.Result.Verdict != want || hasError(outcome, "check-failed") != fails ||
			cluster.made("Converge 4") != fails {
			t.Errorf("%s: %s, with %q after %q", command, outcome.Result.Verdict, outcome.Result.Reasons, cluster.calls)
		}
	}
}
