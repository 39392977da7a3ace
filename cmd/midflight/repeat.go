package main

import (
	"context"
	"fmt"

	"github.com/midflight-dev/midflight/harness"
	"github.com/midflight-dev/midflight/internal/judge"
	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/scenarios"
)

const mostRepeats = 1000

// runRounds runs every leg once before any twice, so that an interrupt leaves a figure for each.
func runRounds(ctx context.Context, legs []*scenarios.Leg, jobs []*harness.Job, rounds int, options harness.Options, out *console) (judged []*judge.Judgement, err error) {
	root := options.Out
	if root == "" {
		root = newOut("repeat", jobs[0])
		folder, err := results.Reserve(root, layout(legs, rounds))
		if err != nil {
			return nil, err
		}
		defer folder.Release()
	}
	for round := 1; round <= rounds; round++ {
		for i, first := range jobs {
			if ctx.Err() != nil {
				return judged, context.Cause(ctx)
			}
			out.line(fmt.Sprintf("run %d of %d", round, rounds))
			options.Out = roundDir(legDir(root, first.Plan().Leg, len(jobs)), round)
			one, err := runAgain(ctx, legs[i], first.Plan(), options, out)
			if judged = append(judged, one...); err != nil {
				return judged, err
			}
			fmt.Fprintln(out.out)
		}
	}
	return judged, nil
}

// runAgain refuses a plan that has changed, as by a new release in the repository, since a rate is of one plan.
func runAgain(ctx context.Context, leg *scenarios.Leg, plan results.Run, options harness.Options, out *console) ([]*judge.Judgement, error) {
	job, err := prepareAgain(ctx, leg)
	if err != nil {
		return nil, err
	}
	defer job.Close()
	if err := job.PrepareImages(ctx); err != nil {
		return nil, err
	}
	if err := job.SameAs(plan); err != nil {
		return nil, err
	}
	return runAll(ctx, []*harness.Job{job}, options, out)
}

// isRepeated reports whether any leg was run more than once.
func isRepeated(judged []*judge.Judgement) bool {
	seen := map[[2]string]bool{}
	for _, judgement := range judged {
		seen[[2]string{judgement.Result.Scenario, judgement.Result.Leg}] = true
	}
	return len(seen) < len(judged)
}
