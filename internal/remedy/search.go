// Package remedy goes from a failed run to patches that reruns have proved, and puts them in the user's terms.
package remedy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/midflight-dev/midflight/results"
)

const (
	mostRounds = 4
	// surprise is how many incidents the reruns must have been due. None then comes by chance once in 20 times.
	surprise = 3
	// extraToDrop makes it harder to drop a patch than to prove one, since the patch may stop a rarer failure.
	extraToDrop = 2
)

// ErrUnclear means that a rerun was inconclusive.
var ErrUnclear = errors.New("a rerun was inconclusive")

// Search finds the patches.
type Search struct {
	// Rerun runs the failed run's plan with patches.
	Rerun func(ctx context.Context, purpose string, patches []results.Fix) (results.Result, error)
	// Reverts each give one field of the candidate the old release's value.
	Reverts []results.Fix
}

// Outcome is how far a search got.
type Outcome struct {
	Proved  bool
	Patches []results.Fix
	// Before is the failed run. After are the clean reruns with Patches, or else the last rerun.
	Before results.Result
	After  []results.Result
	// Needed is how many clean reruns make a proof.
	Needed int
}

// Last is the latest run with the outcome's patches.
func (o Outcome) Last() results.Result {
	return append([]results.Result{o.Before}, o.After...)[len(o.After)]
}

// Run returns what it has found so far with any error.
func (s Search) Run(ctx context.Context, failed results.Result) (Outcome, error) {
	found := Outcome{Before: failed, Needed: rerunsNeeded(failed)}
	for round := 1; round <= mostRounds && !found.Proved; round++ {
		patches, areNew := s.extend(found.Patches, found.Last())
		if !areNew {
			return found, nil
		}
		after, clean, err := s.try(ctx, fmt.Sprintf("round %d", round), patches, found.Needed)
		found.Patches, found.After, found.Proved = patches, after, clean
		if err != nil {
			return found, err
		}
		found.Needed = max(found.Needed, rerunsNeeded(found.Last()))
	}
	if !found.Proved {
		return found, nil
	}
	return found, s.drop(ctx, &found, found.Patches)
}

// try stops at the first rerun that does not pass, and then returns that one alone.
func (s Search) try(
	ctx context.Context, purpose string, patches []results.Fix, reruns int,
) (after []results.Result, clean bool, _ error) {
	for i := 1; i <= reruns; i++ {
		result, err := s.Rerun(ctx, fmt.Sprintf("%s, rerun %d of %d", purpose, i, reruns), patches)
		switch {
		case err != nil:
			return after, false, err
		case result.Verdict == results.Fail:
			return []results.Result{result}, false, nil
		case result.Verdict != results.Pass:
			return []results.Result{result}, false, fmt.Errorf("%w: %s", ErrUnclear, cmp.Or(result.Reasons...))
		}
		after = append(after, result)
	}
	return after, true, nil
}

// drop does without a group of patches if it can, and otherwise tries each half, the later one first.
func (s Search) drop(ctx context.Context, found *Outcome, group []results.Fix) error {
	rest := slices.DeleteFunc(slices.Clone(found.Patches), func(patch results.Fix) bool {
		return slices.ContainsFunc(group, func(other results.Fix) bool { return keyOf(other) == keyOf(patch) })
	})
	if len(rest) > 0 {
		purpose := fmt.Sprintf("without %d of %d patches", len(group), len(found.Patches))
		after, clean, err := s.try(ctx, purpose, rest, found.Needed+extraToDrop)
		if clean {
			found.Patches, found.After = rest, after
			return nil
		}
		// A patch that could not be shown to be needless stays.
		if err != nil && !errors.Is(err, ErrUnclear) {
			return err
		}
	}
	if len(group) == 1 {
		return nil
	}
	if err := s.drop(ctx, found, group[len(group)/2:]); err != nil {
		return err
	}
	return s.drop(ctx, found, group[:len(group)/2])
}

// rerunsNeeded goes by the rarest cause. Failures come in bursts, so it counts the pods that had any, not requests.
func rerunsNeeded(result results.Result) int {
	pods := map[results.Cause]map[string]bool{}
	for _, incident := range counted(result) {
		if pods[incident.Cause] == nil {
			pods[incident.Cause] = map[string]bool{}
		}
		pods[incident.Cause][incident.PodUID] = true
	}
	needed := 1
	for _, each := range pods {
		needed = max(needed, int(math.Ceil(surprise/float64(len(each)))))
	}
	return needed
}

// counted leaves out the incidents that do not count against the chart.
func counted(result results.Result) []results.Incident {
	return slices.DeleteFunc(slices.Clone(result.Incidents), func(incident results.Incident) bool {
		return incident.Origin == results.OriginFault ||
			(incident.Origin == results.OriginInherited && result.Gate == results.GateCandidate)
	})
}
