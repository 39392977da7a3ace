package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/midflight-dev/midflight/internal/judge"
	"github.com/midflight-dev/midflight/internal/report"
	"github.com/midflight-dev/midflight/results"
)

// trendDepth reaches the runs in a folder of nights, each of which has a folder for every job's --out.
const trendDepth = outDepth + 2

func compareCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "compare A B | compare FOLDER...",
		Short: "Show what came or went between two runs, or the trend of failures and latency over many",
		Example: "  midflight compare _runs/before _runs/after\n" +
			"  midflight compare nights/",
		Args: cobra.MinimumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			var dirs []string
			for _, path := range args {
				found := runsIn(path, trendDepth)
				if len(found) == 0 {
					return fmt.Errorf("%s is not a run directory, and has none within %d levels", path, trendDepth)
				}
				dirs = append(dirs, found...)
			}
			if len(args) != 2 || len(dirs) != 2 {
				return writeTrend(newConsole(command), dirs)
			}
			judged, _, err := judgeSaved(dirs)
			if err != nil {
				return err
			}
			return report.Compare(command.OutOrStdout(), judged[0], judged[1])
		},
	}
}

// writeTrend keeps only each run's result, so that a year of nights fits in memory.
func writeTrend(out *console, dirs []string) error {
	runs := make([]report.Dated, len(dirs))
	for i, path := range dirs {
		dir, err := results.Open(path)
		if err != nil {
			return err
		}
		runs[i] = report.Dated{Started: dir.Run.Started, Dir: path, Result: judge.Judge(dir).Result}
	}
	return report.Trend(out.out, runs, out.style(""))
}
