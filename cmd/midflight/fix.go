package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/midflight-dev/midflight/clusters"
	"github.com/midflight-dev/midflight/internal/experiment"
	"github.com/midflight-dev/midflight/internal/plan"
	"github.com/midflight-dev/midflight/internal/recording"
	"github.com/midflight-dev/midflight/internal/remedy"
	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/scenarios"
)

func fixCommand() *cobra.Command {
	var replay scenarios.Replay
	var place placeFlags
	command := &cobra.Command{
		Use:   "fix RUN",
		Short: "Patch the chart of a failed run, and prove the patches by running it again",
		Long: "fix tries the patches that a failed run's causes call for, and writes those that were needed as values or " +
			"as a diff.\nIt edits none of your files.\n\n" +
			"Exit codes: 0 proved, 1 failures remain, 2 bad usage or input, 3 it could not tell.",
		Example: "  midflight fix _runs/shop",
		Args:    cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			out := newConsole(command)
			failed, err := failedRun(command, args[0])
			if err != nil {
				return err
			}
			place.Out = cmp.Or(place.Out, recording.NewFolder("fix", plan.NewID()))
			if err := checkEmpty(place.Out); err != nil {
				return err
			}
			p, err := experiment.PlanToFix(command.Context(), args[0], replay, out.note)
			if err != nil {
				return err
			}
			defer p.Close()
			if err := place.attach(command); err != nil {
				return err
			}
			return out.fix(command.Context(), p, failed, &place)
		},
	}
	place.add(command)
	place.addPermissions(command)
	replayFlags(command, &replay)
	flags := command.Flags()
	flags.Lookup("out").Usage = "a new or empty `DIR` for the patches and the reruns (default: a new one under _runs)"
	flags.Lookup("keep").Usage = "leave the cluster up, and print how to reach it"
	return command
}

func failedRun(command *cobra.Command, dir string) (results.Result, error) {
	if err := needOneRun(command, dir); err != nil {
		return results.Result{}, err
	}
	judged, _, err := judgeSaved([]string{dir})
	if err != nil {
		return results.Result{}, err
	}
	if verdict := judged[0].Result.Verdict; verdict != results.Fail {
		return results.Result{}, fmt.Errorf("fix takes a run that failed, and the verdict on %s is %s", dir, verdict)
	}
	return judged[0].Result, nil
}

// fix searches, saves and prints. It returns nil if the patches were proved.
func (c *console) fix(ctx context.Context, p *plan.Plan, failed results.Result, place *placeFlags) error {
	if err := os.MkdirAll(place.Out, 0o755); err != nil {
		return fmt.Errorf("--out: %w", err)
	}
	done := func() {}
	defer func() { done() }()
	reruns := &experiment.Reruns{Plan: p, Options: place.Options, Say: c.line}
	reruns.Options.Status = c.status
	reruns.Open = func(ctx context.Context) (clusters.Lease, error) {
		release, err := place.share(ctx, plan.ClusterConfig(p.Leg), c)
		if err == nil {
			done = release
		}
		return place.lease, err
	}
	found, stopped := remedy.Search{Rerun: reruns.Run, Reverts: remedy.Reverts(p)}.Run(ctx, failed)
	if ended, hasCode := errors.AsType[*exit](stopped); hasCode {
		return ended
	}
	advice, err := remedy.Advise(p, found.Patches)
	report := remedy.Report{Outcome: found, Advice: advice, Dir: place.Out, Chart: p.Stops[p.Candidate].Chart.Dir}
	c.line("")
	_, unwritten := fmt.Fprint(c.out, p.Secrets.Text(report.String()))
	if err := errors.Join(stopped, err, report.Save(), unwritten); err != nil {
		return &exit{exitInconclusive, p.Secrets.Error(err)}
	}
	if !found.Proved {
		return &exit{code: exitFail}
	}
	return nil
}
