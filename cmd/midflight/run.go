package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/midflight-dev/midflight/internal/oneshot"

	"github.com/spf13/cobra"

	"github.com/midflight-dev/midflight/clusters"
	"github.com/midflight-dev/midflight/internal/experiment"
	"github.com/midflight-dev/midflight/internal/judge"
	"github.com/midflight-dev/midflight/internal/plan"
	"github.com/midflight-dev/midflight/internal/recording"
	"github.com/midflight-dev/midflight/internal/report"
	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/scenarios"
)

// chartFlags choose the releases and their values.
func chartFlags(command *cobra.Command, f *scenarios.Flags) {
	helmFlags(command, &f.Helm)
	flags := command.Flags()
	flags.StringVar(&f.From, "from", "", "the old release: a chart `REF`, git:REF, a version, N-1 or N-2")
	flags.StringVar(&f.To, "to", "", "the candidate: a chart `REF` (folder, .tgz, oci:// or REPO/CHART, with @VERSION)")
	flags.StringArrayVar(&f.Set, "set", nil, "a Helm value for both releases, as `K=V`")
	flags.StringArrayVar(&f.SetString, "set-string", nil, "like --set, for a value that is always text, as `K=V`")
	flags.StringArrayVar(&f.SetJSON, "set-json", nil, "like --set, for a value in JSON, as `K=JSON`")
	flags.StringArrayVar(&f.SetFile, "set-file", nil, "like --set, for the content of a file, as `K=PATH`")
	flags.StringArrayVar(&f.SetLiteral, "set-literal", nil, "like --set-string, with no escapes, as `K=V`")
	flags.StringArrayVarP(&f.Values, "values", "f", nil, "a Helm values `FILE` or URL for both releases")
	flags.StringVar(&f.Release, "release", "", "the release's `NAME` (default: the chart's)")
	flags.StringVarP(&f.Namespace, "namespace", "n", "", "the release's namespace (default: a new one)")
	flags.StringArrayVar(&f.Legs, "leg", nil, "only the leg with this `NAME`")
	flags.StringArrayVar(&f.With, "with", nil, "turn on the scenario's `OPTION`")
	flags.StringArrayVar(&f.Vars, "var", nil, "set a variable of the scenario, as `NAME=VALUE`")
}

// planFlags are all that shape a plan.
func planFlags(command *cobra.Command, f *scenarios.Flags) {
	chartFlags(command, f)
	flags := command.Flags()
	flags.StringArrayVar(&f.Targets, "target", nil, "hold a keep-alive and a fresh stream on `SERVICE:PORT/PATH`")
	flags.Float64Var(&f.Rate, "rate", 0,
		fmt.Sprintf("requests a second, for each stream that gives none (default %d)", scenarios.DefaultRate))
	flags.StringVar(&f.PlatformHeader, "platform-header", "",
		"class a failed response that has the header `NAME` as platform")
	flags.StringArrayVar(&f.Images, "load-image", nil, "load an `IMAGE` from the engine, or a tar, into the cluster")
	flags.StringVar(&f.NodeImage, "node-image", "", "the kind node `IMAGE`")
	flags.StringVar(&f.Kubernetes, "kubernetes", "", "the cluster's Kubernetes `VERSION`, such as v1.34.3")
	flags.IntVar(&f.Nodes, "nodes", 0, "how many nodes the cluster has (default 1)")
	flags.IntVar(&f.Agents, "agents", 0,
		"send the load from `N` pods (default 1, or none with --kubeconfig and no --agent-image)")
	flags.StringVar(&f.AgentImage, "agent-image", "",
		"the agents' `IMAGE`, from midflight agent-image (default: built and loaded, on kind)")
	flags.StringVar(&f.Via, "via", "", "what the load dials: the `WAY` service or ingress (default service)")
	flags.StringVar(&f.Gate, "gate", "", "`WHOSE` failures fail the run: all, or only the candidate's (default all)")
	flags.BoolVar(&f.AllowNoOp, "allow-no-op", false, "if the upgrade replaces no pod, let the restart be the test")
	flags.StringArrayVar(&f.Faults, "fault", nil,
		"break something during the upgrade, as `KIND@EVENT`, such as kill-pod@new-pod-ready")
	flags.BoolVar(&f.Rollback, "rollback", false, "after the upgrade, roll back and upgrade again, all under load")
	flags.DurationVar(&f.Soak, "soak", 0, "keep the load on for this long after the rollout")
	flags.Float64Var(&f.MaxSlowdown, "max-slowdown", 0,
		"fail if p50 or p99 is over this `RATIO` of the old release's, such as 1.5")
	flags.StringVar(&f.Profile, "profile", "",
		"with the `NAME` release-candidate: a 1m baseline, a 15m soak and --max-slowdown 1.5")
	flags.StringVar(&f.OnBreach, "on-breach", "",
		"once the budget is lost, the `ACTION` stop, continue or rollback (default stop)")
	flags.DurationVar(&f.Timeout, "timeout", 0, "the limit on each step (default 5m)")
}

const mostRepeats = 1000

func runCommand() *cobra.Command {
	var flags scenarios.Flags
	var place placeFlags
	var repeat int
	command := &cobra.Command{
		Use:   "run [SCENARIO | CHART]",
		Short: "Install the old release, upgrade it under load, and give a verdict",
		Example: "  midflight run ./chart\n" +
			"  midflight run --from ./charts/shop-1.4.2.tgz --to ./chart --target web:80/ --load-image shop:dev\n" +
			"  midflight run upgrade.yaml --leg n-1",
		Args: cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			if repeat < 1 || repeat > mostRepeats {
				return fmt.Errorf("--repeat takes a number from 1 to %d", mostRepeats)
			}
			out := newConsole(command)
			legs, err := loadLegs(command, args, flags, out)
			if err != nil {
				return err
			}
			if place.Out == "" && repeat > 1 {
				place.Out = recording.NewFolder("repeat", plan.NewID())
			}
			folder, err := reserveOut(place.Out, experiment.Layout(legs, repeat), args...)
			if err != nil {
				return err
			}
			defer folder.Release()
			return runLegs(command, legs, repeat, &place, out)
		},
	}
	planFlags(command, &flags)
	place.add(command)
	place.addPermissions(command)
	command.Flags().IntVar(&repeat, "repeat", 1, "run each leg `N` times, and give its failure rate")
	return command
}

// loadLegs takes a scenario, a chart, or no argument if the flags say everything.
func loadLegs(command *cobra.Command, args []string, flags scenarios.Flags, out *console) ([]*scenarios.Leg, error) {
	if len(args) > 0 && oneshot.IsChart(args[0]) {
		return oneshot.Legs(command.Context(), args[0], flags, out.noteOnce)
	}
	return scenarios.Load(cmp.Or(args...), flags)
}

func runLegs(command *cobra.Command, legs []*scenarios.Leg, rounds int, place *placeFlags, out *console) error {
	plans, err := prepare(command, legs, place, out)
	if err != nil {
		return err
	}
	defer plans.Close()
	judged, err := out.runSeries(command.Context(), plans, rounds, place)
	return conclude(judged, rounds*len(plans), err, out)
}

// prepare finds all bad input before any run begins. The caller must close the plans.
func prepare(command *cobra.Command, legs []*scenarios.Leg, place *placeFlags, out *console) (experiment.Plans, error) {
	// The charts are rendered for the cluster's own version. A cluster that does not answer is told of after bad input.
	notAttached := place.attach(command)
	for _, leg := range legs {
		leg.Cluster.Kubernetes = cmp.Or(leg.Cluster.Kubernetes, clusters.VersionOf(place.lease))
	}
	plans, err := experiment.Resolve(command.Context(), legs, out.noteOnce)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(plans.AddImages(command.Context()), notAttached); err != nil {
		plans.Close()
		return nil, err
	}
	return plans, nil
}

// runSeries prints each run's plan, progress and report.
func (c *console) runSeries(
	ctx context.Context, plans experiment.Plans, rounds int, place *placeFlags,
) (judged []*judge.Judgement, err error) {
	series := experiment.Series{Options: place.Options, Lease: place.lease, Rounds: rounds}
	series.Options.Progress, series.Options.Status = c.line, c.status
	series.Before = func(ctx context.Context, p *plan.Plan, round int) error {
		if err := beginWork(ctx); err != nil {
			return err
		}
		if rounds > 1 {
			c.line(fmt.Sprintf("run %d of %d", round, rounds))
		}
		c.line(planText(p.Record))
		return nil
	}
	series.After = func(outcome *recording.Outcome) error {
		err := c.showRun(outcome)
		if rounds*len(plans) > 1 {
			fmt.Fprintln(c.out)
		}
		return err
	}
	outcomes, err := series.Run(ctx, plans)
	for _, outcome := range outcomes {
		judged = append(judged, outcome.Judgement)
	}
	return judged, err
}

// conclude sums up the legs. Unless all that were planned have been judged and saved, the result is not a pass.
func conclude(judged []*judge.Judgement, planned int, err error, out *console) error {
	if len(judged) == 0 && err != nil {
		return err
	}
	ended := exitFor(resultsOf(judged)...)
	ended.err = errors.Join(err, summarize(judged, out))
	if ended.code == exitPass && (ended.err != nil || len(judged) < planned) {
		ended.code = exitInconclusive
	}
	return ended
}

func summarize(judged []*judge.Judgement, out *console) error {
	switch {
	case isRepeated(judged):
		return report.Rates(out.out, judged, out.style(""))
	case len(judged) > 1:
		return report.Summary(out.out, judged, out.style(""))
	}
	return nil
}

func resultsOf(judged []*judge.Judgement) (all []results.Result) {
	for _, judgement := range judged {
		all = append(all, judgement.Result)
	}
	return all
}

// isRepeated reports whether any leg was run more than once.
func isRepeated(judged []*judge.Judgement) bool {
	seen := map[[2]string]bool{}
	for _, judgement := range judged {
		seen[[2]string{judgement.Result.Scenario, judgement.Result.Leg}] = true
	}
	return len(seen) < len(judged)
}
