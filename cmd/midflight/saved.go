package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/midflight-dev/midflight/internal/judge"
	"github.com/midflight-dev/midflight/internal/report"
	"github.com/midflight-dev/midflight/results"
)

// The commands that read saved runs. None of them writes to a run directory.

// judgeSaved judges each folder, or each leg inside it if it is the --out of several.
func judgeSaved(paths []string) (judged []*judge.Judgement, dirs []string, err error) {
	for _, path := range paths {
		found := runsIn(path, outDepth)
		if len(found) == 0 {
			found = []string{path}
		}
		for _, leg := range found {
			dir, err := results.Open(leg)
			if err != nil {
				return nil, nil, err
			}
			judged, dirs = append(judged, judge.Judge(dir)), append(dirs, leg)
		}
	}
	return judged, dirs, nil
}

// outDepth is how deep --out goes: with --repeat, to a folder for each round of each leg.
const outDepth = results.FolderDepth

func runsIn(path string, depth int) (runs []string) {
	if results.HoldsRun(path) {
		return []string{path}
	}
	entries, _ := os.ReadDir(path) // opening the path as a run reports what is wrong with it
	for _, entry := range entries {
		if entry.IsDir() && depth > 0 {
			runs = append(runs, runsIn(filepath.Join(path, entry.Name()), depth-1)...)
		}
	}
	return runs
}

func judgeCommand() *cobra.Command {
	output := newChoice("text", "json")
	command := &cobra.Command{
		Use:   "judge DIR",
		Short: "Give the verdict on a saved run, with the exit code that the run had",
		Args:  cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			out := newConsole(command)
			judged, dirs, err := judgeSaved(args)
			if err == nil {
				err = write(out, output.value, judged, dirs)
			}
			if err != nil {
				return err
			}
			if output.value != "text" {
				out.out = io.Discard // the summary is text
			}
			if err := summarize(judged, out); err != nil {
				return err
			}
			return exitFor(resultsOf(judged)...)
		},
	}
	output.add(command)
	return command
}

func reportCommand() *cobra.Command {
	output := newChoice("text", "timeline", "markdown", "junit", "html", "json", "vegeta", "hdr")
	command := &cobra.Command{
		Use:   "report DIR...",
		Short: "Print saved runs in another format",
		Example: "  midflight report _runs/shop --output markdown >> \"$GITHUB_STEP_SUMMARY\"\n" +
			"  midflight report _runs/shop --output vegeta | vegeta plot > plot.html",
		Args: cobra.MinimumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			judged, dirs, err := judgeSaved(args)
			if err != nil {
				return err
			}
			return write(newConsole(command), output.value, judged, dirs)
		},
	}
	output.add(command)
	return command
}

var formatsOfOneRun = map[string]func(io.Writer, *judge.Judgement) error{
	"timeline": report.Timeline, "html": report.HTML, "json": report.JSON, "vegeta": report.Vegeta,
	"hdr": report.HistogramLog,
}

func write(out *console, format string, judged []*judge.Judgement, dirs []string) error {
	switch format {
	case "markdown":
		return report.Markdown(out.out, judged...)
	case "junit":
		return report.JUnit(out.out, judged...)
	case "text":
		for i, judgement := range judged {
			if err := report.Terminal(out.out, judgement, out.style(dirs[i])); err != nil {
				return err
			}
			if len(judged) > 1 {
				fmt.Fprintln(out.out)
			}
		}
		return nil
	}
	if len(judged) > 1 {
		return fmt.Errorf("%s holds one run, and there are %d; name one, such as %s", format, len(judged), dirs[0])
	}
	return formatsOfOneRun[format](out.out, judged[0])
}
