package engine

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/midflight-dev/midflight/internal/plan"
	"github.com/midflight-dev/midflight/internal/recording"
	"github.com/midflight-dev/midflight/results"
)

// recordTimeout writes an upgrade in which one request timed out, on a machine that was busy for a share of the time.
func recordTimeout(t *testing.T, e *env, stalled float64) {
	e.Enter(results.Phase{Name: results.PhaseBaseline})
	time.Sleep(time.Second)
	e.Enter(results.Phase{Name: results.PhaseUpgrade, Hop: 1})
	e.Event(results.Event{Roll: &results.Roll{Release: 1}})
	e.Sample(&results.Sample{
		Due: e.Now(), Latency: time.Second, Class: results.Transport, Failure: results.Failure{Kind: results.Timeout},
	})
	e.Event(results.Event{Pressure: &results.Pressure{Source: "node", Stalled: &stalled}})
	time.Sleep(2 * time.Second)
	must(t, e.Err())
}

func TestAControlRunsOnlyIfTheMachineMayBeAtFault(t *testing.T) {
	p := planOf(t, "")
	for stalled, want := range map[float64]bool{0.1: false, 0.9: true} {
		synctest.Test(t, func(t *testing.T) {
			cluster := &fakeCluster{}
			e, err := newEnv(p, fakeLease{cluster}, Options{Options: recording.Options{Out: t.TempDir()}})
			must(t, err)
			e.load = cluster
			recordTimeout(t, e, stalled)
			must(t, controlStep{}.run(t.Context(), e, plan.Step{}))
			outcome, err := e.Finish()
			must(t, err)
			if _, held := outcome.Timeline.Control(); held != want {
				t.Errorf("with tasks waiting %v of the time, a control ran: %t", stalled, held)
			}
		})
	}
}
