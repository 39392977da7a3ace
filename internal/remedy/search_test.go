package remedy

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/midflight-dev/midflight/internal/judge/cause"
	"github.com/midflight-dev/midflight/results"
)

func fixOf(field string, figure int, side results.Side) results.Fix {
	return results.Fix{
		Text: field, Object: &results.ObjectRef{Kind: "Deployment", Name: "web"}, AppliesTo: side,
		Patch: fmt.Appendf(nil, `{"spec":{%q:%d}}`, field, figure),
	}
}

// failure has an incident of one cause on each of several pods.
func failure(pods int, fixes ...results.Fix) results.Result {
	result := results.Result{Verdict: results.Fail}
	for pod := range pods {
		result.Incidents = append(result.Incidents, results.Incident{
			Cause: cause.ReadyTooEarly, Origin: results.OriginCandidate, PodUID: fmt.Sprint(pod), Fixes: fixes,
		})
	}
	return result
}

func namesOf(patches []results.Fix) string {
	var names []string
	for _, patch := range patches {
		names = append(names, patch.Text)
	}
	return strings.Join(names, " ")
}

// needing is a chart that passes once it has each of the patches, and otherwise asks for the first that it lacks.
func needing(offersFixes bool, needs ...string) Search {
	return Search{Rerun: func(_ context.Context, _ string, patches []results.Fix) (results.Result, error) {
		for _, need := range needs {
			switch {
			case slices.Contains(strings.Fields(namesOf(patches)), need):
			case offersFixes:
				return failure(3, fixOf(need, 1, results.NewSide)), nil
			default:
				return failure(3), nil
			}
		}
		return results.Result{Verdict: results.Pass}, nil
	}}
}

func TestASearchGoesOnWithWhatRemainsAndDropsWhatWasNotNeeded(t *testing.T) {
	first := failure(1, fixOf("a", 1, results.NewSide), fixOf("needless", 1, results.NewSide))
	found, err := needing(true, "a", "b").Run(t.Context(), first)
	if err != nil || !found.Proved || namesOf(found.Patches) != "a b" || found.Needed != 3 || len(found.After) < 3 {
		t.Errorf("it found %q in %d of %d reruns: %v", namesOf(found.Patches), len(found.After), found.Needed, err)
	}
}

func TestASearchFallsBackOnTheOneRevertThatHelps(t *testing.T) {
	search := needing(false, "c")
	for _, field := range strings.Fields("a b c d e") {
		search.Reverts = append(search.Reverts, fixOf(field, 1, results.NewSide))
	}
	found, err := search.Run(t.Context(), failure(3))
	if err != nil || !found.Proved || namesOf(found.Patches) != "c" {
		t.Errorf("it found %q: %v", namesOf(found.Patches), err)
	}
}

func TestASearchProvesNothingThatItDidNotSee(t *testing.T) {
	asksForA := failure(1, fixOf("a", 1, results.NewSide))
	for name, test := range map[string]struct {
		first   results.Result
		reruns  []results.Verdict
		wantErr error
	}{
		"no patch":            {first: failure(1)},
		"a late failure":      {asksForA, []results.Verdict{results.Pass, results.Pass, results.Fail}, nil},
		"an unclear last run": {asksForA, []results.Verdict{results.Pass, results.Inconclusive}, ErrUnclear},
	} {
		runs := 0
		found, err := Search{Rerun: func(context.Context, string, []results.Fix) (results.Result, error) {
			runs++
			return results.Result{Verdict: test.reruns[runs-1]}, nil
		}}.Run(t.Context(), test.first)
		if found.Proved || !errors.Is(err, test.wantErr) || runs != len(test.reruns) {
			t.Errorf("%s: proved is %v after %d runs: %v", name, found.Proved, runs, err)
		}
	}
}

func TestTwoPatchesOfOneFieldBecomeTheLargerForBothSides(t *testing.T) {
	patches, _ := Search{}.extend(nil, failure(1, fixOf("a", 4, results.NewSide), fixOf("a", 3, results.BothSides)))
	if len(patches) != 1 || string(patches[0].Patch) != `{"spec":{"a":4}}` || patches[0].AppliesTo != results.BothSides {
		t.Errorf("got %+v", patches)
	}
}
