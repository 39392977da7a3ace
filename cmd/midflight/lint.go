package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/midflight-dev/midflight/clusters"
	"github.com/midflight-dev/midflight/internal/plan"
	"github.com/midflight-dev/midflight/internal/report"
	"github.com/midflight-dev/midflight/internal/suggest"
	"github.com/midflight-dev/midflight/scenarios"
)

// lintFlags are those that only lint has.
type lintFlags struct {
	kubeconfig, context, kubernetes string
	crds, migrations                scenarios.Folders
	dialect                         string

	cluster clusters.View // zero without --kubeconfig
}

func lintCommand() *cobra.Command {
	charts, own := scenarios.Flags{NoLoad: true}, lintFlags{}
	output := newChoice("text", "json", "markdown", "sarif")
	command := &cobra.Command{
		Use:   "lint [SCENARIO | CHART]",
		Short: "Compare the two releases, with no cluster, and say what would break the upgrade",
		Long: "lint renders both releases and compares them. " +
			"It exits with 1 if it finds an error that the scenario does not waive.",
		Example: "  midflight lint --from ./charts/shop-1.4.2.tgz --to ./chart\n" +
			"  midflight lint upgrade.yaml --output sarif > lint.sarif",
		Args: cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			ctx, out := command.Context(), newConsole(command)
			if err := own.check(); err != nil {
				return err
			}
			legs, err := loadLegs(command, args, charts, out)
			if err != nil {
				return err
			}
			if command.Flags().Changed("kubeconfig") {
				if err := own.connect(); err != nil {
					return err
				}
			}
			found, err := own.lintAll(ctx, legs, out)
			if err != nil {
				return err
			}
			if err := writeLint(out, output.value, found); err != nil {
				return err
			}
			if slices.ContainsFunc(found, report.Lint.Failed) {
				return &exit{code: exitFail}
			}
			return nil
		},
	}
	chartFlags(command, &charts)
	output.add(command)
	flags := command.Flags()
	flags.Lookup("namespace").Usage = `the release's namespace (default: the kubeconfig's, or "default")`
	flags.StringVar(&own.kubeconfig, "kubeconfig", "",
		"see whether what the candidate refers to exists in the cluster of this `FILE`, which is only read")
	flags.StringVar(&own.context, "context", "", contextUsage)
	flags.StringVar(&own.kubernetes, "kubernetes", "",
		"the Kubernetes `VERSION` to render for (default: the cluster's, the scenario's, or the newest known)")
	flags.StringVar(&own.crds.From, "from-crds", "", "the old release's CRDs, if they are in a `FOLDER` outside the chart")
	flags.StringVar(&own.crds.To, "to-crds", "", "the candidate's CRDs, if they are in a `FOLDER` outside the chart")
	flags.StringVar(&own.migrations.From, "from-migrations", "", "the `FOLDER` of the old release's SQL migrations")
	flags.StringVar(&own.migrations.To, "to-migrations", "", "the `FOLDER` of the candidate's SQL migrations")
	flags.StringVar(&own.dialect, "sql-dialect", "",
		"the migrations' `DIALECT`: postgres or sqlite (default: the first that parses)")
	return command
}

var minorOrPatch = regexp.MustCompile(`^v?\d+\.\d+(\.\d+)?$`)

func (f *lintFlags) check() error {
	switch dialects := []string{"postgres", "sqlite"}; {
	case f.context != "" && f.kubeconfig == "":
		return errLoneContext
	case f.kubernetes != "" && !minorOrPatch.MatchString(f.kubernetes):
		return fmt.Errorf("--kubernetes: %q is not a version such as 1.34 or v1.34.3", f.kubernetes)
	case f.dialect != "" && !slices.Contains(dialects, f.dialect):
		return fmt.Errorf("--sql-dialect cannot be %q; %s", f.dialect, suggest.Instead(f.dialect, dialects))
	case (f.crds.From == "") != (f.crds.To == ""):
		return errors.New("--from-crds and --to-crds go together")
	case (f.migrations.From == "") != (f.migrations.To == ""):
		return errors.New("--from-migrations and --to-migrations go together")
	}
	cwd, err := os.Getwd()
	for _, path := range []*string{&f.crds.From, &f.crds.To, &f.migrations.From, &f.migrations.To} {
		// Not cleaned, because ARCHIVE//FOLDER needs both slashes.
		if *path != "" && !filepath.IsAbs(*path) && !strings.Contains(*path, "://") {
			*path = cwd + string(filepath.Separator) + *path
		}
	}
	return err
}

func (f *lintFlags) connect() (err error) {
	f.cluster, err = clusters.OpenView(f.kubeconfig, f.context)
	if err != nil {
		return fmt.Errorf("--kubeconfig: %w", err)
	}
	server, err := f.cluster.Client.Discovery().ServerVersion()
	if err != nil {
		return &exit{exitInconclusive, fmt.Errorf("reaching the cluster of %s: %w", f.kubeconfig, err)}
	}
	f.kubernetes = cmp.Or(f.kubernetes, server.GitVersion)
	return nil
}

func (f *lintFlags) lintAll(ctx context.Context, legs []*scenarios.Leg, out *console) (all []report.Lint, err error) {
	for _, leg := range legs {
		leg.Namespace = cmp.Or(leg.Namespace, f.cluster.Namespace)
		leg.Cluster.Kubernetes = cmp.Or(f.kubernetes, leg.Cluster.Kubernetes)
		leg.Lint.CRDs = cmp.Or(f.crds, leg.Lint.CRDs)
		leg.Lint.Migrations.Folders = cmp.Or(f.migrations, leg.Lint.Migrations.Folders)
		leg.Lint.Migrations.Dialect = cmp.Or(f.dialect, leg.Lint.Migrations.Dialect)
		found, err := plan.Lint(ctx, leg, f.cluster.Client, out.noteOnce)
		if err != nil {
			return nil, err
		}
		all = append(all, found)
	}
	return all, nil
}

func writeLint(out *console, format string, found []report.Lint) error {
	switch format {
	case "json":
		return report.LintJSON(out.out, found)
	case "markdown":
		return report.LintMarkdown(out.out, found)
	case "sarif":
		root, err := os.Getwd()
		if err != nil {
			return err
		}
		return report.LintSARIF(out.out, found, root)
	}
	return report.LintText(out.out, found, out.style(""))
}
