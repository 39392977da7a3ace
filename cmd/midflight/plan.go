package main

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"

	"github.com/spf13/cobra"

	"github.com/midflight-dev/midflight/internal/experiment"
	"github.com/midflight-dev/midflight/internal/plain"
	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/scenarios"
)

func planCommand() *cobra.Command {
	var flags scenarios.Flags
	output := newChoice("text", "json")
	command := &cobra.Command{
		Use:   "plan [SCENARIO | CHART]",
		Short: "Resolve the charts and print the numbered steps, with no cluster",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			ctx, out := command.Context(), newConsole(command)
			legs, err := loadLegs(command, args, flags, out)
			if err != nil {
				return err
			}
			resolved, err := experiment.Resolve(ctx, legs, out.noteOnce)
			if err != nil {
				return err
			}
			defer resolved.Close()
			if err := resolved.AddImages(ctx); err != nil {
				out.note("the plan lacks some images, which a run would need: " + err.Error())
			}
			var plans []results.Run
			var texts []string
			for _, p := range resolved {
				record := withoutID(p.Record)
				plans, texts = append(plans, record), append(texts, planText(record))
			}
			if output.value == "json" {
				encoder := json.NewEncoder(out.out)
				encoder.SetIndent("", "  ")
				return encoder.Encode(plans)
			}
			_, err = fmt.Fprint(out.out, strings.Join(texts, "\n"))
			return err
		},
	}
	planFlags(command, &flags)
	output.add(command)
	return command
}

// withoutID takes out what differs from one run to the next: the ID, and the namespace that is named after it.
func withoutID(plan results.Run) results.Run {
	text, _ := json.Marshal(plan) // it holds nothing that cannot be encoded
	var same results.Run
	if json.Unmarshal([]byte(strings.ReplaceAll(string(text), plan.ID, "RUN")), &same) != nil {
		return plan
	}
	return same
}

func planText(plan results.Run) string {
	var text strings.Builder
	line := func(format string, args ...any) { text.WriteString(plain.Line(fmt.Sprintf(format, args...)) + "\n") }
	title := strings.TrimSuffix(plan.Scenario+"/"+plan.Leg, "/")
	if plan.Measured {
		title += " (measured only)"
	}
	line("plan    %s", title)
	for i, release := range plan.Releases {
		// A restart goes to the release that it came from.
		if i > 1 && reflect.DeepEqual(release, plan.Releases[i-1]) {
			continue
		}
		line("chart   %s %s  %.19s  %s", release.Name, release.Version, release.Digest, release.Source)
		if values := string(release.Values); values != "{}" {
			line("        values %s", values)
		}
	}
	for _, deployer := range plan.Deployers {
		line("deploy  %s by %s", deployer.Component, strings.TrimSpace(deployer.Tool+" "+deployer.Version))
	}
	for _, image := range plan.Images {
		line("image   %s  %.19s", image.Ref, image.ID)
	}
	for _, stream := range plan.Streams {
		over := fmt.Sprintf("%d connections", stream.Connections)
		if stream.Connections == 0 {
			over = "a new connection each"
		}
		line("stream  %s  %s %s, %s, %s", stream.Name, stream.Method, stream.Target, stream.Pace(), over)
	}
	if plan.Agents > 0 {
		line("agents  %d, in the release's namespace", plan.Agents)
	}
	for i, step := range plan.Steps {
		line("%6d  %s", i+1, step)
	}
	return text.String()
}
