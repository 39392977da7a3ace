package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/midflight-dev/midflight/clusters"
	"github.com/midflight-dev/midflight/internal/plain"
)

func doctorCommand() *cobra.Command {
	var config clusters.Config
	command := &cobra.Command{
		Use:   "doctor",
		Short: "Check that this machine can make a cluster; exit 1 if it cannot",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			ended := &exit{code: exitPass}
			for _, check := range clusters.Doctor(command.Context(), config) {
				text := fmt.Sprintf("ok    %s: %s", check.Name, check.Detail)
				if !check.OK {
					ended.code, text = exitFail, fmt.Sprintf("FAIL  %s: %s\n      Fix: %s", check.Name, check.Detail, check.Fix)
				}
				fmt.Fprintln(command.OutOrStdout(), plain.Lines(text))
			}
			return ended
		},
	}
	command.Flags().StringVar(&config.NodeImage, "node-image", "", "the kind node `IMAGE` to look for")
	return command
}
