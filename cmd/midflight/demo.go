package main

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/midflight-dev/midflight/internal/plan"
	"github.com/midflight-dev/midflight/internal/recording"

	"github.com/spf13/cobra"

	"github.com/midflight-dev/midflight/clusters"
	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/scenarios"
)

func demoCommand() *cobra.Command {
	var place placeFlags
	var config clusters.Config
	command := &cobra.Command{
		Use:   "demo",
		Short: "Run an upgrade that drops requests, find its fix, and prove that",
		Long: "Run an upgrade that drops requests, find its fix, and prove that. It exits 0 if all went that way.\n" +
			"It needs a container engine, and Go to build the reference app.",
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return runDemo(command, &place, config) },
	}
	place.add(command)
	command.Flags().StringVar(&config.NodeImage, "node-image", "", "the kind node `IMAGE`")
	return command
}

func runDemo(command *cobra.Command, place *placeFlags, config clusters.Config) error {
	ctx, out := command.Context(), newConsole(command)
	root := cmp.Or(place.Out, recording.NewFolder("demo", plan.NewID()))
	if err := checkEmpty(root); err != nil {
		return err
	}
	out.line("building the reference app")
	legs, err := scenarios.Load("builtin:reference", scenarios.Flags{Legs: []string{"no-prestop"}})
	if err != nil {
		return err
	}
	plans, err := prepare(command, legs, place, out)
	if err != nil {
		return err
	}
	defer plans.Close()
	done, err := place.share(ctx, config, out)
	if err != nil {
		return err
	}
	defer done()
	place.Out = filepath.Join(root, "red")
	judged, err := out.runSeries(ctx, plans, 1, place)
	if err == nil && judged[0].Result.Verdict == results.Fail {
		out.line("\nnow midflight fix looks for a patch, and runs the same upgrade with it")
		place.Out = filepath.Join(root, "fix")
		if err = out.fix(ctx, plans[0], judged[0].Result, place); err == nil {
			_, err = fmt.Fprintln(out.out, "\nNow try yours:  midflight run ./chart")
			return err
		}
	}
	unexpected := errors.New("the demo should have failed once and then been fixed; the reports above say what happened")
	return &exit{exitInconclusive, errors.Join(err, unexpected)}
}
