package report

import (
	"fmt"
	"strings"
	"testing"

	"github.com/midflight-dev/midflight/internal/report/testdata/maderun"
	"github.com/midflight-dev/midflight/results"
)

func TestADefectThatTheCandidateMendedHasABlockOfItsOwn(t *testing.T) {
	const refuses, hangsUp = "exit-before-deregistration", "keep-alive-not-drained"
	for own, want := range map[results.Cause]string{
		refuses: "exit-before-deregistration 11",
		hangsUp: "keep-alive-not-drained 1, exit-before-deregistration 10",
	} {
		j := maderun.Upgrade(t, maderun.Shape{Abrupt: true})
		pod := j.Result.Incidents[0].PodUID
		j.Result.Findings, j.Result.Gate = nil, results.GateCandidate
		j.Result.Incidents = []results.Incident{
			{PodUID: pod, Cause: refuses, Origin: results.OriginInherited, Count: 8},
			{PodUID: pod, Cause: hangsUp, Origin: results.OriginInherited, Count: 2},
			{PodUID: pod, Cause: own, Origin: results.OriginCandidate, Count: 1},
		}
		var blocks []string
		for _, b := range groupBlocks(j).blocks {
			blocks = append(blocks, fmt.Sprint(b.lead().Cause, " ", b.failed))
		}
		if got := strings.Join(blocks, ", "); got != want {
			t.Errorf("with the candidate's %s, the blocks are %s, want %s", own, got, want)
		}
	}
}
