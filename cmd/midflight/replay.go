package main

import (
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/midflight-dev/midflight/internal/experiment"
	"github.com/midflight-dev/midflight/internal/plan"
	"github.com/midflight-dev/midflight/scenarios"
)

func replayCommand() *cobra.Command {
	var replay scenarios.Replay
	var place placeFlags
	command := &cobra.Command{
		Use:     "replay DIR",
		Short:   "Run a saved run's plan again, unless a chart, an image or a value is no longer the same",
		Example: "  midflight replay _runs/shop --to ./chart --set db.password=\"$PASSWORD\"",
		Args:    cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			ctx, out := command.Context(), newConsole(command)
			if err := needOneRun(command, args[0]); err != nil {
				return err
			}
			folder, err := reserveOut(place.Out, oneRun, filepath.Join(args[0], "run.json"))
			if err != nil {
				return err
			}
			defer folder.Release()
			p, err := plan.Replay(ctx, args[0], replay, out.note)
			if err != nil {
				return err
			}
			defer p.Close()
			if err := place.attach(command); err != nil {
				return err
			}
			judged, err := out.runSeries(ctx, experiment.Plans{p}, 1, &place)
			return conclude(judged, 1, err, out)
		},
	}
	place.add(command)
	place.addPermissions(command)
	flags := command.Flags()
	flags.Lookup("out").Usage = "the new run's `DIR` (default: a new one under _runs)"
	replayFlags(command, &replay)
	return command
}

// replayFlags supply what a run directory does not hold.
func replayFlags(command *cobra.Command, replay *scenarios.Replay) {
	flags := command.Flags()
	flags.StringVar(&replay.From, "from", "", "where the old release is now, as a chart `REF`")
	flags.StringVar(&replay.To, "to", "", "where the candidate is now, as a chart `REF`")
	flags.StringVar(&replay.Dir, "dir", "", "the `DIR` where the scenario's relative paths start now")
	flags.StringVar(&replay.Scenario, "scenario", "", "where the run's scenario `FILE` is now")
	flags.StringVar(&replay.NodeImage, "node-image", "", "the kind node `IMAGE`")
	flags.StringVar(&replay.Helm, "helm", "", "the `HELM` to use: 3, 4 or a path (default: the run's)")
	flags.StringArrayVar(&replay.Set, "set", nil, "a Helm value that was masked, as `K=V`")
	flags.StringArrayVarP(&replay.Values, "values", "f", nil,
		"a Helm values `FILE` that has moved, or that has the masked values")
}

// needOneRun refuses a folder that holds several.
func needOneRun(command *cobra.Command, dir string) error {
	if inside := runsIn(dir, outDepth); len(inside) > 0 && inside[0] != dir {
		return fmt.Errorf("%s takes one run; name one of those inside, such as %s", command.Name(), inside[0])
	}
	return nil
}
