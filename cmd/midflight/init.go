package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/midflight-dev/midflight/internal/interrupt"
	"github.com/midflight-dev/midflight/internal/plan"
	"github.com/midflight-dev/midflight/internal/starter"
	"github.com/midflight-dev/midflight/scenarios"
)

func initCommand() *cobra.Command {
	var from, file string
	var values []string
	command := &cobra.Command{
		Use:     "init CHART",
		Short:   "Write a commented scenario from a chart's Services and probes",
		Example: "  midflight init ./chart --from https://charts.example.com/shop@N-1",
		Args:    cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			if _, err := os.Lstat(file); err == nil {
				return fileExists(file)
			}
			// From N, so that only the candidate need exist yet.
			legs, err := scenarios.Load("", scenarios.Flags{From: "N", To: args[0], Values: values, NoLoad: true})
			if err != nil {
				return err
			}
			p, err := plan.Resolve(command.Context(), legs[0], newConsole(command).noteOnce)
			if err != nil {
				return err
			}
			text, err := firstScenario(p, filepath.Dir(file), cmp.Or(from, "N-1"), args[0], values)
			if err != nil {
				return err
			}
			if err := writeNew(file, text); err != nil {
				return err
			}
			_, err = fmt.Fprintf(command.OutOrStdout(),
				"Wrote %s. Check its from: and its streams, then:  midflight run %[1]s\n", file)
			return err
		},
	}
	command.Flags().StringVar(&from, "from", "", "the old release, as for run (default N-1)")
	command.Flags().StringArrayVarP(&values, "values", "f", nil,
		"a Helm values `FILE` to render with, and to name in the scenario")
	command.Flags().StringVar(&file, "write", "upgrade.yaml", "the `FILE` to write, which must not exist")
	return command
}

func firstScenario(p *plan.Plan, dir, from, to string, values []string) (string, error) {
	chart := starter.Chart{
		From: seenFrom(dir, from), To: seenFrom(dir, to),
		Objects: p.RenderedObjects(p.Candidate), AppVersion: p.Record.Releases[0].AppVersion,
	}
	for _, path := range values {
		chart.ValuesFiles = append(chart.ValuesFiles, seenFrom(dir, path))
	}
	return starter.Scenario(chart)
}

// seenFrom gives a local path, which may end in @VERSION, as a scenario in a folder must write it.
func seenFrom(dir, ref string) string {
	path, _, _ := strings.Cut(ref, "@")
	base, baseErr := filepath.Abs(dir)
	target, targetErr := filepath.Abs(ref)
	relative, err := filepath.Rel(base, target)
	if _, missing := os.Stat(path); errors.Join(baseErr, targetErr, err, missing) != nil || filepath.IsAbs(ref) {
		return ref
	}
	if strings.HasPrefix(relative, ".") {
		return relative
	}
	return "./" + relative
}

func fileExists(path string) error {
	return fmt.Errorf("%s exists; name another file with --write", path)
}

func writeNew(path, text string) error {
	err := interrupt.WriteNew(path, func(file *os.File) error {
		_, err := file.WriteString(text)
		return err
	})
	if errors.Is(err, fs.ErrExist) {
		return fileExists(path)
	}
	return err
}

func schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "schema",
		Short: "Print the JSON Schema of a scenario, for an editor",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			_, err := fmt.Fprint(command.OutOrStdout(), scenarios.JSONSchema)
			return err
		},
	}
}
