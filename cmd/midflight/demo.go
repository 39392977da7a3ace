package main

import (
	"errors"
	"fmt"
	"slices"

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
		Short: "Run a roll that drops requests, then its fixed twin that drops none",
		Long: "Run a roll that drops requests, then its fixed twin that drops none. It exits 0 if both went that way.\n" +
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
	names := []string{"sound", "abrupt"}
	folder, err := reserveOut(place.Out, names)
	if err != nil {
		return err
	}
	defer folder.Release()
	out.line("building the reference app")
	legs, err := scenarios.Load("builtin:reference", scenarios.Flags{Legs: names})
	if err != nil {
		return err
	}
	slices.Reverse(legs)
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
	judged, err := out.runSeries(ctx, plans, 1, place)
	if err != nil || judged[0].Result.Verdict != results.Fail || judged[1].Result.Verdict != results.Pass {
		unexpected := errors.New("the demo should have failed once and then passed; the reports above say what happened")
		return &exit{exitInconclusive, errors.Join(err, unexpected)}
	}
	_, err = fmt.Fprintln(out.out,
		"The two rolls differ only in how a pod leaves: a preStop sleep, then Connection: close until it has drained.\n"+
			"Now try yours:  midflight run --from OLD_CHART --to NEW_CHART --target SERVICE:PORT/PATH")
	return err
}
