package bench

import (
	"testing"
	"time"

	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/scenarios"
)

// The stages into which the time of a run is split.
const (
	preparing = iota
	installing
	warming
	baseline
	rolling
	settling
	finishing
)

var stageNames = [...]string{
	preparing: "cluster and images", installing: "install", warming: "until served", baseline: "baseline",
	rolling: "rolls", settling: "settles", finishing: "plan, verdict and clean-up",
}

// profile is the time of one run in each stage.
type profile [len(stageNames)]time.Duration

// profileOf counts as finishing whatever part of the process's life the events do not cover.
func profileOf(events []results.Event, wall time.Duration) (p profile) {
	stage, since := preparing, time.Duration(0)
	for _, event := range events {
		if next, begins := stageBegunBy(event); begins {
			p[stage] += event.At - since
			stage, since = next, event.At
		}
	}
	p[stage] += wall - since
	return p
}

func stageBegunBy(event results.Event) (stage int, begins bool) {
	switch {
	case event.Roll != nil && event.Roll.Converged:
		return settling, true
	case event.Roll != nil:
		return rolling, true
	case event.Step == nil || event.Step.Ended:
		return 0, false
	}
	stage, begins = map[scenarios.StepKind]int{
		scenarios.Install: installing, scenarios.Warm: warming, scenarios.Baseline: baseline, scenarios.Drain: finishing,
	}[scenarios.StepKind(event.Step.Kind)]
	return stage, begins
}

type profiles []profile

func (all profiles) of(stage int) (seconds []float64) {
	for _, p := range all {
		seconds = append(seconds, p[stage].Seconds())
	}
	return seconds
}

func (all profiles) totals() []float64 {
	seconds := make([]float64, len(all))
	for i, p := range all {
		for _, took := range p {
			seconds[i] += took.Seconds()
		}
	}
	return seconds
}

func TestAProfileSplitsTheWholeOfARun(t *testing.T) {
	step := func(at time.Duration, kind scenarios.StepKind) results.Event {
		return results.Event{At: at, Step: &results.Step{Kind: string(kind)}}
	}
	roll := func(at time.Duration, converged bool) results.Event {
		return results.Event{At: at, Roll: &results.Roll{Converged: converged}}
	}
	got := profileOf([]results.Event{
		step(1, scenarios.Install), step(2, scenarios.Converge), step(3, scenarios.Warm), step(6, scenarios.Baseline),
		roll(10, false), step(10, scenarios.Upgrade), roll(12, true), roll(15, false), roll(18, true),
		step(21, scenarios.Drain),
	}, 28)
	if want := (profile{1, 2, 3, 4, 5, 6, 7}); got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}
