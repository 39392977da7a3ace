package main

import (
	"fmt"
	"path/filepath"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"

	"github.com/midflight-dev/midflight/internal/experiment"
	"github.com/midflight-dev/midflight/internal/plain"
	"github.com/midflight-dev/midflight/internal/plan"
	"github.com/midflight-dev/midflight/internal/recording"
	"github.com/midflight-dev/midflight/results"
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
			if inside := runsIn(args[0], outDepth); len(inside) > 0 && inside[0] != args[0] {
				return fmt.Errorf("replay takes one run; name one of those inside, such as %s", inside[0])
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
	flags.StringVar(&replay.From, "from", "", "where the old release is now, as a chart `REF`")
	flags.StringVar(&replay.To, "to", "", "where the candidate is now, as a chart `REF`")
	flags.StringVar(&replay.Dir, "dir", "", "the `DIR` where the scenario's relative paths start now")
	flags.StringVar(&replay.Scenario, "scenario", "", "where the run's scenario `FILE` is now")
	flags.StringVar(&replay.NodeImage, "node-image", "", "the kind node `IMAGE`")
	flags.StringArrayVar(&replay.Set, "set", nil, "a Helm value that was masked, as `K=V`")
	flags.StringArrayVarP(&replay.Values, "values", "f", nil,
		"a Helm values `FILE` that has moved, or that has the masked values")
	return command
}

// showRun prints the report of a run on a cluster, and how to repeat it if it did not pass.
func (c *console) showRun(outcome *recording.Outcome) error {
	if err := c.show(outcome); err != nil || outcome.Result.Verdict == results.Pass {
		return err
	}
	_, err := fmt.Fprintf(c.out, "replay   midflight replay %s\n", plain.Line(shellWord(outcome.Path)))
	return err
}

// shellWord also keeps a path from being read as a flag.
func shellWord(path string) string {
	if strings.HasPrefix(path, "-") {
		path = "./" + path
	}
	return shellescape.Quote(path)
}
