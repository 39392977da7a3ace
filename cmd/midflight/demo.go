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
		Long:  "Run a roll that drops requests, then its fixed twin that drops none. It exits 0 if both went that way.\nIt needs a container engine, and Go to build the reference app.",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			ctx, out := command.Context(), newConsole(command)
			legs := []string{"sound", "abrupt"}
			folder, err := reserveOut(place.Out, legs)
			if err != nil {
				return err
			}
			defer folder.Release()
			out.line("building the reference app")
			jobs, err := prepare(ctx, []string{"builtin:reference"}, scenarios.Flags{Legs: legs}, out)
			defer closeAll(jobs)
			if err != nil {
				return err
			}
			slices.Reverse(jobs)
			if err := prepareImages(ctx, jobs); err != nil {
				return err
			}
			if err := place.attach(ctx, command); err != nil {
				return err
			}
			if err := beginWork(ctx); err != nil {
				return err
			}
			if place.Cluster == nil {
				config.Progress = out.line
				if place.Cluster, err = clusters.Create(ctx, config); err != nil {
					return &exit{exitInconclusive, fmt.Errorf("%w\nmidflight doctor may say why", err)}
				}
				defer func() {
					if place.Keep {
						out.line(place.Cluster.Keep())
					} else if err := place.Cluster.Delete(); err != nil {
						out.note(err.Error())
					}
				}()
			}
			judged, err := runAll(ctx, jobs, place.Options, out)
			if err != nil || len(judged) != 2 || judged[0].Result.Verdict != results.Fail || judged[1].Result.Verdict != results.Pass {
				return &exit{exitInconclusive, errors.Join(err, errors.New("the demo should have failed once and then passed; the reports above say what happened"))}
			}
			_, err = fmt.Fprintln(out.out, "The two rolls differ only in how a pod leaves: a preStop sleep, then Connection: close until it has drained.\n"+
				"Now try yours:  midflight run --from OLD_CHART --to NEW_CHART --target SERVICE:PORT/PATH")
			return err
		},
	}
	place.add(command)
	command.Flags().StringVar(&config.NodeImage, "node-image", "", "the kind node `IMAGE`")
	return command
}
