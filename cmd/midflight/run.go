package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/midflight-dev/midflight/clusters"
	"github.com/midflight-dev/midflight/harness"
	"github.com/midflight-dev/midflight/internal/interrupt"
	"github.com/midflight-dev/midflight/internal/judge"
	"github.com/midflight-dev/midflight/internal/report"
	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/scenarios"
)

// chartFlags choose the releases and their values.
func chartFlags(command *cobra.Command, f *scenarios.Flags) {
	flags := command.Flags()
	flags.StringVar(&f.From, "from", "", "the old release: a chart `REF`, a version, N-1 or N-2 (default N-1)")
	flags.StringVar(&f.To, "to", "", "the candidate: a chart `REF` (folder, .tgz, oci:// or REPO/CHART, with @VERSION)")
	flags.StringArrayVar(&f.Set, "set", nil, "a Helm value for both releases, as `K=V`")
	flags.StringArrayVarP(&f.Values, "values", "f", nil, "a Helm values `FILE` for both releases")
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
	flags.Float64Var(&f.Rate, "rate", 0, fmt.Sprintf("requests a second, for each stream that gives none (default %d)", scenarios.DefaultRate))
	flags.StringVar(&f.PlatformHeader, "platform-header", "", "class a failed response that has the header `NAME` as platform")
	flags.StringArrayVar(&f.Images, "load-image", nil, "load an `IMAGE` from the engine, or a tar, into the cluster")
	flags.StringVar(&f.NodeImage, "node-image", "", "the kind node `IMAGE`")
	flags.IntVar(&f.Nodes, "nodes", 0, "how many nodes the cluster has (default 1)")
	flags.IntVar(&f.Agents, "agents", 0, "send the load from `N` pods inside the cluster")
	flags.StringVar(&f.AgentImage, "agent-image", "", "the agents' `IMAGE`, from midflight agent-image (default: built and loaded, on kind)")
	flags.StringArrayVar(&f.Faults, "fault", nil, "break something during the upgrade, as `KIND@EVENT`, such as kill-pod@new-pod-ready")
	flags.BoolVar(&f.Rollback, "rollback", false, "after the upgrade, roll back and upgrade again, all under load")
	flags.DurationVar(&f.Soak, "soak", 0, "keep the load on for this long after the rollout")
	flags.Float64Var(&f.MaxSlowdown, "max-slowdown", 0, "fail if p50 or p99 is over this `RATIO` of the old release's, such as 1.5")
	flags.StringVar(&f.Profile, "profile", "", "with the `NAME` release-candidate: a 1m baseline, a 15m soak and --max-slowdown 1.5")
	flags.StringVar(&f.OnBreach, "on-breach", "", "once the budget is lost, the `ACTION` stop, continue or rollback (default stop)")
	flags.DurationVar(&f.Timeout, "timeout", 0, "the limit on each step (default 5m)")
}

const metricsUsage = "serve the live counts to Prometheus at `HOST:PORT`/metrics"

// placeFlags say where a run takes place.
type placeFlags struct {
	harness.Options
	kubeconfig string
}

func (p *placeFlags) add(command *cobra.Command) {
	flags := command.Flags()
	flags.StringVar(&p.Out, "out", "", "the run `DIR`, with a folder for each leg if there are several (default: a new one under _runs)")
	flags.BoolVar(&p.Keep, "keep", false, "leave the cluster and the release up, and print how to reach them")
	flags.StringVar(&p.kubeconfig, "kubeconfig", "", "use the cluster of this `FILE` in place of a new one")
	flags.StringVar(&p.MetricsAddress, "metrics", "", metricsUsage)
}

func (p *placeFlags) addPermissions(command *cobra.Command) {
	command.Flags().BoolVar(&p.AllowFaults, "allow-faults", false, "with --kubeconfig, allow faults, inside the scenario's namespaces")
	command.Flags().BoolVar(&p.ExistingNamespace, "existing-namespace", false, "with --kubeconfig, allow a namespace that the run did not create")
}

func (p *placeFlags) attach(ctx context.Context, command *cobra.Command) (err error) {
	if !command.Flags().Changed("kubeconfig") {
		return nil
	}
	if _, err := os.Stat(p.kubeconfig); err != nil {
		return fmt.Errorf("--kubeconfig: %w", err)
	}
	if p.Cluster, err = clusters.Attach(ctx, p.kubeconfig); errors.Is(err, clusters.ErrBadKubeconfig) {
		return err
	} else if err != nil {
		return &exit{exitInconclusive, err}
	}
	return nil
}

func runCommand() *cobra.Command {
	var flags scenarios.Flags
	var place placeFlags
	var repeat int
	command := &cobra.Command{
		Use:   "run [SCENARIO]",
		Short: "Install the old release, upgrade it under load, and give a verdict",
		Example: "  midflight run --from ./charts/shop-1.4.2.tgz --to ./chart --target web:80/ --load-image shop:dev\n" +
			"  midflight run upgrade.yaml --leg n-1",
		Args: cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			ctx, out := command.Context(), newConsole(command)
			if repeat < 1 || repeat > mostRepeats {
				return fmt.Errorf("--repeat takes a number from 1 to %d", mostRepeats)
			}
			legs, err := scenarios.Load(append(args, "")[0], flags)
			if err != nil {
				return err
			}
			folder, err := reserveOut(place.Out, layout(legs, repeat), args...)
			if err != nil {
				return err
			}
			defer folder.Release()
			jobs, err := prepareLegs(ctx, legs, out)
			defer closeAll(jobs)
			if err != nil {
				return err
			}
			if err := prepareImages(ctx, jobs); err != nil {
				return err
			}
			if err := place.attach(ctx, command); err != nil {
				return err
			}
			if repeat > 1 {
				judged, err := runRounds(ctx, legs, jobs, repeat, place.Options, out)
				return conclude(judged, repeat*len(jobs), err, out)
			}
			judged, err := runAll(ctx, jobs, place.Options, out)
			return conclude(judged, len(jobs), err, out)
		},
	}
	planFlags(command, &flags)
	place.add(command)
	place.addPermissions(command)
	command.Flags().IntVar(&repeat, "repeat", 1, "run each leg `N` times, and give its failure rate")
	return command
}

// prepare resolves every leg before any runs, so that bad input in the last does not wait for the first.
func prepare(ctx context.Context, args []string, flags scenarios.Flags, out *console) (jobs []*harness.Job, err error) {
	legs, err := scenarios.Load(append(args, "")[0], flags)
	if err != nil {
		return nil, err
	}
	return prepareLegs(ctx, legs, out)
}

func prepareLegs(ctx context.Context, legs []*scenarios.Leg, out *console) (jobs []*harness.Job, err error) {
	noted := map[string]bool{}
	for _, leg := range legs {
		job, err := harness.Prepare(ctx, leg, func(text string) {
			if !noted[text] {
				noted[text] = true
				out.note(text)
			}
		})
		if err != nil {
			return jobs, err
		}
		jobs = append(jobs, job)
	}
	return jobs, nil
}

// prepareAgain is for a command that has begun its work, and so must get to its clean-up after an interrupt.
func prepareAgain(ctx context.Context, leg *scenarios.Leg) (*harness.Job, error) {
	return interrupt.Abandon(ctx, func() (*harness.Job, error) { return harness.Prepare(ctx, leg, nil) })
}

func prepareImages(ctx context.Context, jobs []*harness.Job) error {
	for _, job := range jobs {
		if err := job.PrepareImages(ctx); err != nil {
			return err
		}
	}
	return nil
}

func closeAll(jobs []*harness.Job) {
	for _, job := range jobs {
		job.Close()
	}
}

func runAll(ctx context.Context, jobs []*harness.Job, options harness.Options, out *console) (judged []*judge.Judgement, err error) {
	root := options.Out
	options.Progress, options.Status = out.line, out.status
	for _, job := range jobs {
		if err := beginWork(ctx); err != nil {
			return judged, err
		}
		out.line(planText(job.Plan()))
		options.Out = legDir(root, job.Plan().Leg, len(jobs))
		outcome, err := job.Run(ctx, options)
		if outcome != nil {
			judged, err = append(judged, outcome.Judgement), errors.Join(err, out.showRun(outcome))
		}
		if err != nil {
			return judged, err
		}
		if len(jobs) > 1 {
			fmt.Fprintln(out.out)
		}
	}
	return judged, nil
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
