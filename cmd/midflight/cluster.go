package main

import (
	"fmt"
	"text/tabwriter"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"

	"github.com/midflight-dev/midflight/clusters"
	"github.com/midflight-dev/midflight/internal/plain"
)

const defaultCluster = "default"

func clusterCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "cluster",
		Short: "Keep a cluster between runs, so that they need not make one",
		Example: "  midflight cluster up dev\n" +
			"  midflight run ./chart --cluster dev\n" +
			"  midflight cluster down dev",
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	command.AddCommand(clusterUpCommand(), clusterDownCommand(), clusterListCommand())
	return command
}

func clusterName(args []string) string {
	if len(args) == 0 {
		return defaultCluster
	}
	return args[0]
}

func clusterUpCommand() *cobra.Command {
	var config clusters.Config
	command := &cobra.Command{
		Use:   "up [NAME]",
		Short: "Make a cluster for --cluster to use, or check the one that has this name",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			name, out := clusterName(args), newConsole(command)
			kept, err := clusters.NewKept(name, config)
			if err != nil {
				return err
			}
			if err := beginWork(command.Context()); err != nil {
				return err
			}
			if _, err := kept.Open(command.Context(), out.line); err != nil {
				return &exit{exitInconclusive, fmt.Errorf("%w\nmidflight doctor may say why", err)}
			}
			if err := kept.Release(false); err != nil {
				return &exit{exitInconclusive, err}
			}
			_, err = fmt.Fprintf(command.OutOrStdout(), "Cluster %[1]s is up, with Kubernetes %[2]s.\n"+
				"  use it      midflight run ./chart --cluster %[1]s\n"+
				"  look at it  kubectl --kubeconfig %[3]s get pods --all-namespaces\n"+
				"  delete it   midflight cluster down %[1]s\n",
				name, kept.Version(), plain.Line(shellescape.Quote(kept.Kubeconfig())))
			return err
		},
	}
	flags := command.Flags()
	flags.IntVar(&config.Nodes, "nodes", 1, "how many nodes the cluster has")
	flags.StringVar(&config.Kubernetes, "kubernetes", "", "the cluster's Kubernetes `VERSION`, such as v1.34.3")
	flags.StringVar(&config.NodeImage, "node-image", "", "the kind node `IMAGE`")
	flags.StringVar(&config.DNSDomain, "dns-domain", "", "the cluster's DNS `DOMAIN` (default cluster.local)")
	flags.DurationVar(&config.RouteLag, "route-lag", 0, "the least time between two of kube-proxy's syncs")
	return command
}

func clusterDownCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "down [NAME]",
		Short: "Delete a cluster that cluster up made",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			kept, err := clusters.FindKept(clusterName(args))
			if err != nil {
				return err
			}
			if err := beginWork(command.Context()); err != nil {
				return err
			}
			if err := kept.Down(command.Context(), newConsole(command).line); err != nil {
				return &exit{exitInconclusive, err}
			}
			_, err = fmt.Fprintf(command.OutOrStdout(), "Cluster %s is deleted.\n", clusterName(args))
			return err
		},
	}
}

func clusterListCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "list",
		Short: "List the clusters that cluster up made",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			all, err := clusters.ListKept(command.Context())
			if err != nil {
				return err
			}
			table := tabwriter.NewWriter(command.OutOrStdout(), 0, 0, 2, ' ', 0)
			fmt.Fprintln(table, "name\tkubernetes\tnodes\tkubeconfig\tstate")
			for _, kept := range all {
				fmt.Fprintf(table, "%s\t%s\t%d\t%s\t%s\n",
					kept.Name, kept.Kubernetes, kept.Nodes, plain.Line(kept.Kubeconfig), plain.Line(kept.State))
			}
			return table.Flush()
		},
	}
}
