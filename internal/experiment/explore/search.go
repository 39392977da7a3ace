package explore

import (
	"context"
	"slices"

	"github.com/midflight-dev/midflight/results"
)

// Search is one exploration. The caller must have seen the plain upgrade pass.
type Search struct {
	Space Space
	Seed  uint64
	// Run performs a trial. Its purpose is "search", "shrink" or "confirm". An error ends the search.
	Run runFunc
}

type runFunc func(ctx context.Context, purpose string, trial Trial) (results.Result, error)

// Report is the outcome of a search.
type Report struct {
	// Passed and Inconclusive count the trials that were dealt, and not the runs that shrank one.
	Passed, Inconclusive int
	// Kinds and Paths count the trials that passed, by their kinds of fault and by their path.
	Kinds, Paths map[string]int
	// Flukes are the trials that failed once and passed when they were run again.
	Flukes []Finding
	// Found is nil if no trial failed twice, unless the search ended while one was being shrunk.
	Found *Finding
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

// Explore runs trials until one fails and has been shrunk, or ctx ends. The report is valid even with an error.
func (s Search) Explore(ctx context.Context) (Report, error) {
	report := Report{Kinds: map[string]int{}, Paths: map[string]int{}}
	for number := 1; ctx.Err() == nil; number++ {
		trial := s.Space.Trial(s.Seed, number)
		result, err := s.Run(ctx, "search", trial)
		switch {
		case err != nil:
			return report, ignoreIfDone(ctx, err)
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
				return report, ignoreIfDone(ctx, err)
			}
			report.Flukes = append(report.Flukes, found)
		}
	}
	return report, nil
}

// ignoreIfDone drops an error that only says that the time is up.
func ignoreIfDone(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return nil //nolint:nilerr // The caller can read the cause from ctx.
	}
	return err
}

// failureModes lists the ways in which a run failed. Lost requests are one way, whichever budget they broke.
func failureModes(result results.Result) (modes []string) {
	const requests = "lost requests"
	for _, stream := range result.Streams {
		if len(stream.Breaches) > 0 {
			modes = append(modes, requests)
		}
	}
	for _, fault := range result.Faults {
		if fault.OverFailures {
			modes = append(modes, requests)
		}
		if fault.OverRecovery {
			modes = append(modes, "slow recovery")
		}
	}
	for _, finding := range result.Findings {
		if finding.Severity == results.SeverityError && finding.Waived == "" {
			modes = append(modes, finding.Check)
		}
	}
	slices.Sort(modes)
	return slices.Compact(modes)
}
