package main

import (
	"github.com/spf13/cobra"

	"github.com/midflight-dev/midflight/scenarios"
)

// helmFlags choose the Helm, and give it those of its own flags that change an install or an upgrade.
func helmFlags(command *cobra.Command, h *scenarios.Helm) {
	flags := command.Flags()
	flags.StringVar(&h.Version, "helm", "",
		"the `HELM` to use: 3, 4 or the path of your own (default: the major version of the helm on the PATH, or 4)")
	flags.StringVar(&h.InstallWith, "install-with", "",
		"install the old release with Helm of this `MAJOR` version, 3 or 4 (default: the one that upgrades)")
	flags.BoolVar(&h.Wait, "wait", false, "have Helm wait until the release is ready")
	flags.BoolVar(&h.Atomic, "atomic", false, "have Helm wait, and roll back an upgrade that fails")
	flags.BoolVar(&h.Atomic, "rollback-on-failure", false, "Helm 4's name for --atomic")
	flags.BoolVar(&h.TakeOwnership, "take-ownership", false, "have Helm adopt objects that are not the release's")
	flags.BoolVar(&h.SkipCRDs, "skip-crds", false, "have Helm install nothing under crds/")
	flags.BoolVar(&h.NoHooks, "no-hooks", false, "have Helm run no hook")
	flags.BoolVar(&h.ForceConflicts, "force-conflicts", false, "have Helm 4 overwrite fields that others have set")
	flags.BoolVar(&h.DependencyUpdate, "dependency-update", false,
		"if a subchart is missing, fetch them all by Chart.yaml and not by its lock file")
	flags.StringVar(&h.ServerSide, "server-side", "",
		"`WHETHER` Helm 4 applies on the server: true, false or auto (default auto: as the release was installed)")
	flags.StringVar(&h.PostRenderer, "post-renderer", "",
		"pass the manifests through `NAME`: a program for Helm 3, a plugin for Helm 4")
	flags.StringArrayVar(&h.PostRendererArgs, "post-renderer-args", nil, "an `ARGUMENT` for the post-renderer")
}
