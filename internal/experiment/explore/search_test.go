package explore

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/midflight-dev/midflight/internal/faults/catalogue"
	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/scenarios"
)

var passed = results.Result{Verdict: results.Pass}

// failure loses requests, on the budget of the blamed kind if the trial has it.
func failure(trial Trial, blamed string) results.Result {
	result := results.Result{
		Verdict: results.Fail, Streams: []results.StreamResult{{Breaches: []string{"3 transport failures"}}},
	}
	for _, fault := range trial.Faults {
		out := results.FaultResult{Kind: fault.Kind, Confirmed: true}
		if fault.Kind == blamed {
			out.OverFailures, result.Streams = true, nil
		}
		result.Faults = append(result.Faults, out)
	}
	return result
}

func has(trial Trial, kinds ...string) bool {
	return !slices.ContainsFunc(kinds, func(kind string) bool {
		return !slices.ContainsFunc(trial.Faults, func(f scenarios.Fault) bool { return f.Kind == kind })
	})
}

// search has time for a number of runs, and returns the purpose of each that it made.
func search(t *testing.T, seed uint64, runs int, chart func(Trial) results.Result) (report Report, purposes []string) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	run := func(_ context.Context, purpose string, trial Trial) (results.Result, error) {
		purposes = append(purposes, purpose)
		if len(purposes) == runs {
			cancel()
		}
		return chart(trial), nil
	}
	report, err := Search{Space: shop(), Seed: seed, Run: run}.Explore(ctx)
	if err != nil {
		t.Fatal(err)
	}
	return report, purposes
}

func failsWhen(broken func(Trial) bool, blamed string) func(Trial) results.Result {
	return func(trial Trial) results.Result {
		if broken(trial) {
			return failure(trial, blamed)
		}
		return passed
	}
}

func TestAFaultThatIsBlamedTakesTwoMoreRuns(t *testing.T) {
	for _, kind := range catalogue.Names() {
		for seed := range uint64(10) {
			report, purposes := search(t, seed, 20, failsWhen(func(trial Trial) bool { return has(trial, kind) }, kind))
			found := report.Found
			if found == nil || found.Unfinished || found.shape != plain || len(found.Faults) != 1 ||
				!has(found.Trial, kind) || found.Failed != 2 || found.Runs != 2 {
				t.Fatalf("%s, seed %d: found %+v", kind, seed, found)
			}
			if spent := len(slices.DeleteFunc(purposes, func(p string) bool { return p == "search" })); spent > 2 {
				t.Errorf("%s, seed %d: shrinking took %d runs", kind, seed, spent)
			}
		}
	}
}

func TestShrinkingKeepsAllThatIsNeededAndNoMore(t *testing.T) {
	for name, c := range map[string]struct {
		broken func(Trial) bool
		shape  string
		faults int
	}{
		"a path alone":      {func(trial Trial) bool { return trial.shape == rollback }, rollback, 0},
		"a fault on a path": {func(trial Trial) bool { return trial.shape == restart && has(trial, "kill-pod") }, restart, 1},
		"two faults":        {func(trial Trial) bool { return has(trial, "kill-pod", "dns-outage") }, plain, 2},
	} {
		for seed := range uint64(5) {
			report, _ := search(t, seed, 1000, failsWhen(c.broken, ""))
			found := report.Found
			if found == nil || found.Unfinished ||
				found.shape != c.shape || len(found.Faults) != c.faults || !c.broken(found.Trial) {
				t.Errorf("%s, seed %d: found %+v", name, seed, found)
			}
		}
	}
}

func TestAFlakyDefectMostlyShrinksToItsFault(t *testing.T) {
	const seeds = 200
	shrunk := 0
	for seed := range uint64(seeds) {
		luck := rand.New(rand.NewPCG(seed, 1))
		flaky := func(trial Trial) bool { return has(trial, "freeze-pod") && luck.Float64() < 0.7 }
		report, _ := search(t, seed, 22, failsWhen(flaky, ""))
		found := report.Found
		if found != nil && !found.Unfinished && (found.Failed < 2 || !has(found.Trial, "freeze-pod")) {
			t.Errorf("seed %d: found %+v", seed, found)
		}
		if found != nil && !found.Unfinished && len(found.Faults) == 1 {
			shrunk++
		}
	}
	if shrunk < seeds*4/5 {
		t.Errorf("only %d of %d were shrunk to one fault", shrunk, seeds)
	}
}

func TestAPartThatFailsInAnotherWayIsNotTheFinding(t *testing.T) {
	first := shop().Trial(1, 1)
	if len(first.Faults) < 2 {
		t.Fatalf("%s has no parts", first)
	}
	report, _ := search(t, 1, 100, func(trial Trial) results.Result {
		if trial.String() == first.String() {
			return failure(trial, "")
		}
		return results.Result{
			Verdict: results.Fail, Findings: []results.Finding{{Check: "rollout-stuck", Severity: results.SeverityError}},
		}
	})
	if report.Found == nil || report.Found.String() != first.String() {
		t.Errorf("found %+v, want %s", report.Found, first)
	}
}

func TestWhatFailsOnceOrIsInconclusiveIsNotFound(t *testing.T) {
	runs := 0
	report, _ := search(t, 1, 30, failsWhen(func(Trial) bool { runs++; return runs == 1 }, ""))
	if report.Found != nil || len(report.Flukes) != 1 || report.Flukes[0].Failed != 1 ||
		report.Flukes[0].Runs != maxRuns || report.Passed == 0 {
		t.Errorf("one failure gave %+v", report)
	}
	report, _ = search(t, 1, 10, func(trial Trial) results.Result {
		result := failure(trial, "")
		result.Verdict = results.Inconclusive
		return result
	})
	if report.Found != nil || report.Passed != 0 || report.Inconclusive != 10 || len(report.Kinds) != 0 {
		t.Errorf("inconclusive trials gave %+v", report)
	}
}

func TestTheSmallestSoFarOutlivesTheTimeLimitAndAnError(t *testing.T) {
	always := failsWhen(func(Trial) bool { return true }, "")
	report, _ := search(t, 1, 2, always)
	if found := report.Found; found == nil || !found.Unfinished || len(found.Faults) != 1 || found.Failed != 1 {
		t.Errorf("out of time, found %+v", found)
	}
	gone := errors.New("the engine is gone")
	run := func(_ context.Context, purpose string, trial Trial) (results.Result, error) {
		if purpose != "search" {
			return results.Result{}, gone
		}
		return always(trial), nil
	}
	report, err := Search{Space: shop(), Seed: 1, Run: run}.Explore(t.Context())
	if !errors.Is(err, gone) || report.Found == nil || !report.Found.Unfinished {
		t.Errorf("got %+v and %v", report.Found, err)
	}
}
