package explore

import (
	"context"
	"slices"
	"strings"

	"github.com/midflight-dev/midflight/results"
)

// Search is one exploration. The plain upgrade is known to pass.
type Search struct {
	Space Space
	Seed  uint64
	// Run performs a trial, for a purpose that is one word. An error ends the search.
	Run func(ctx context.Context, purpose string, trial Trial) (results.Result, error)
}

// Report is what a search came to.
type Report struct {
	// Passed and Inconclusive count the trials that were dealt, and not the runs that shrank one.
	Passed, Inconclusive int
	// Kinds and Paths count the trials that passed, by what they held.
	Kinds, Paths map[string]int
	// Flukes failed once, and not again.
	Flukes []Finding
	Found  *Finding
}

// Finding is a plan that failed.
type Finding struct {
	Trial
	// Result is that of its latest failure.
	Result       results.Result
	Failed, Runs int
	// Unfinished is true if the search ended before the plan was shrunk and had failed twice.
	Unfinished bool
}

// Explore tries trials until one fails and has been shrunk, or ctx ends. The report holds even with an error.
func (s Search) Explore(ctx context.Context) (Report, error) {
	report := Report{Kinds: map[string]int{}, Paths: map[string]int{}}
	for number := 1; ctx.Err() == nil; number++ {
		trial := s.Space.Trial(s.Seed, number)
		result, err := s.Run(ctx, "search", trial)
		switch {
		case err != nil:
			return report, unlessOver(ctx, err)
		case result.Verdict == results.Pass:
			report.Passed++
			report.Paths[trial.shape]++
			for _, fault := range trial.Faults {
				report.Kinds[fault.Kind]++
			}
		case result.Verdict != results.Fail:
			report.Inconclusive++
		default:
			found, err := shrink(ctx, s.Run, trial, result)
			if found.Unfinished || found.Failed >= failuresNeeded {
				report.Found = &found
				return report, unlessOver(ctx, err)
			}
			report.Flukes = append(report.Flukes, found)
		}
	}
	return report, nil
}

// unlessOver drops an error that only says that the time is up.
func unlessOver(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return nil //nolint:nilerr // the caller holds ctx
	}
	return err
}

// reasonKinds says in what ways a run failed. Lost requests are one way, whichever budget they were on.
func reasonKinds(result results.Result) (kinds []string) {
	const requests = "lost requests"
	for _, stream := range result.Streams {
		if len(stream.Breaches) > 0 {
			kinds = append(kinds, requests)
		}
	}
	for _, fault := range result.Faults {
		for _, breach := range fault.Breaches {
			if strings.Contains(breach, "recovery") {
				kinds = append(kinds, "slow recovery")
			} else {
				kinds = append(kinds, requests)
			}
		}
	}
	for _, finding := range result.Findings {
		if finding.Severity == results.SeverityError && finding.Waived == "" {
			kinds = append(kinds, finding.Check)
		}
	}
	slices.Sort(kinds)
	return slices.Compact(kinds)
}
