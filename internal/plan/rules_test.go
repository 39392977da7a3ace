package plan

import (
	"slices"
	"strings"
	"testing"

	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/scenarios"
)

func TestOnlyTheCandidatesStopsAreNotOld(t *testing.T) {
	for path, want := range map[string][]int{
		"upgrade restart":          nil,
		"configure configure":      nil,
		"restart upgrade":          {1},
		"upgrade rollback upgrade": {2},
		"N-1 restart upgrade":      {1, 2},
	} {
		stops := []Stop{{}}
		for phase := range strings.FieldsSeq(path) {
			stop := scenarios.PlannedStop{Phase: phase, Hop: &scenarios.Hop{}}
			if phase == "N-1" {
				stop.Phase, stop.Hop.Chart = results.PhaseUpgrade, phase
			}
			stops = append(stops, Stop{PlannedStop: stop})
		}
		if got := oldReleases(stops); !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", path, got, want)
		}
	}
}
