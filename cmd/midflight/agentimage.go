package main

import (
	"errors"
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/midflight-dev/midflight/internal/load/agentimage"
)

func agentImageCommand() *cobra.Command {
	var push bool
	var out string
	var arches []string
	command := &cobra.Command{
		Use:   "agent-image NAME",
		Short: "Build the image of the agents that send load from inside a cluster",
		Long: "Build the image of the agents that send load from inside a cluster. It needs no engine or base image.\n" +
			"On a cluster that it makes, run does this by itself.",
		Example: "  midflight agent-image registry.example/midflight-agent:1 --push\n" +
			"  midflight agent-image midflight.local/agent:1 --out agent.tar",
		Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			chosen := command.Flags().Changed("arch")
			switch {
			case push == (out != ""):
				return errors.New("give one of --push and --out")
			case chosen && (len(arches) == 0 || (!push && len(arches) > 1)):
				return errors.New("--arch takes one architecture, or with --push several")
			case !chosen && !push:
				arches = []string{runtime.GOARCH}
			}
			if !push {
				return agentimage.Write(command.Context(), args[0], arches[0], out)
			}
			digest, err := agentimage.Push(command.Context(), args[0], arches)
			if err == nil {
				_, err = fmt.Fprintln(command.OutOrStdout(), digest)
			}
			return err
		},
	}
	command.Flags().BoolVar(&push, "push", false, "push it, with the credentials of docker login, and print its digest")
	command.Flags().StringVar(&out, "out", "", "write it to a new tar `FILE`, by default for this machine's architecture")
	command.Flags().StringSliceVar(&arches, "arch", []string{"amd64", "arm64"}, "the nodes' `ARCHITECTURES`")
	return command
}
