package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/midflight-dev/midflight/internal/experiment"
	"github.com/midflight-dev/midflight/internal/experiment/explore"
	"github.com/midflight-dev/midflight/internal/faults/catalogue"
	"github.com/midflight-dev/midflight/internal/judge/units"
	"github.com/midflight-dev/midflight/internal/plain"
	"github.com/midflight-dev/midflight/internal/plan"
	"github.com/midflight-dev/midflight/internal/recording"
	"github.com/midflight-dev/midflight/internal/suggest"
	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/scenarios"
)

// exploration is one use of the explore command.
type exploration struct {
	seed  uint64
	limit time.Duration
	file  string
	kinds []string

	out    *console
	began  time.Time
	trials *experiment.Trials
}

func exploreCommand() *cobra.Command {
	var flags scenarios.Flags
	var place placeFlags
	e := &exploration{}
	command := &cobra.Command{
		Use:   "explore [SCENARIO]",
		Short: "Search for faults that break the upgrade, and write the fewest that do as a scenario",
		Long: "Try seeded mixes of path, fault, victim and timing on one cluster.\n" +
			"When one fails, shrink it and write it as a scenario.\n\n" +
			"Exit codes: 0 nothing found, 1 found, or the plain upgrade fails, 2 bad usage or input, 3 inconclusive.",
		Example: "  midflight explore upgrade.yaml --leg n-1 --seed 1 --for 15m --write found.yaml",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			e.out, e.began = newConsole(command), time.Now()
			e.file = cmp.Or(e.file, fmt.Sprintf("explored-%d.yaml", e.seed))
			if command.Flags().Changed("kubeconfig") && !place.AllowFaults {
				return errors.New("explore injects faults, and midflight did not make this cluster; allow them with --allow-faults")
			}
			leg, err := e.load(cmp.Or(args...), flags)
			if err != nil {
				return err
			}
			place.Out = cmp.Or(place.Out, recording.NewFolder("explore", plan.NewID()))
			// How many runs there will be is not known. Any beyond these is checked as it starts.
			folder, err := reserveOut(place.Out, experiment.Layout([]*scenarios.Leg{leg}, mostRepeats), args...)
			if err != nil {
				return err
			}
			defer folder.Release()
			space, err := e.space(command.Context(), leg)
			if err != nil {
				return err
			}
			if err := place.attach(command); err != nil {
				return err
			}
			return e.run(command.Context(), leg, space, &place)
		},
	}
	planFlags(command, &flags)
	place.add(command)
	place.addPermissions(command)
	own := command.Flags()
	own.Uint64Var(&e.seed, "seed", 1, "the `NUMBER` that chooses the trials")
	own.DurationVar(&e.limit, "for", 15*time.Minute, "the time limit, for searching and shrinking together")
	own.StringVar(&e.file, "write", "", "the new `FILE` for what is found (default explored-SEED.yaml)")
	own.StringSliceVar(&e.kinds, "kinds", nil,
		"only these `KINDS` of fault, with commas (default: all that the cluster supports)")
	own.Lookup("out").Usage = "the `DIR` with a numbered folder for each run (default: a new one under _runs)"
	own.Lookup("keep").Usage = "leave the cluster up, and print how to reach it"
	_ = errors.Join(own.MarkHidden("fault"), own.MarkHidden("rollback")) // both exist
	return command
}

// load checks all that would otherwise go wrong only after the search.
func (e *exploration) load(path string, flags scenarios.Flags) (*scenarios.Leg, error) {
	for _, kind := range e.kinds {
		if !slices.Contains(catalogue.Names(), kind) {
			return nil, fmt.Errorf("--kinds: there is no fault %q; %s", kind, suggest.Instead(kind, catalogue.Names()))
		}
	}
	if e.limit <= 0 {
		return nil, errors.New("--for needs a time, such as 15m")
	}
	if len(flags.Faults) > 0 || flags.Rollback {
		return nil, errors.New("explore chooses the path and the faults, so it takes no --fault or --rollback; narrow it " +
			"with --kinds")
	}
	probe, err := os.OpenFile(e.file, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return nil, fmt.Errorf("--write needs a new file: %w", err)
	}
	if err := errors.Join(probe.Close(), os.Remove(e.file)); err != nil {
		return nil, err
	}
	legs, err := scenarios.Load(path, flags)
	if err != nil {
		return nil, err
	}
	if len(legs) > 1 {
		return nil, fmt.Errorf("explore takes one leg, and there are %d; choose with --leg, such as --leg %s",
			len(legs), legs[0].Name)
	}
	if !reflect.DeepEqual(legs[0].Path, explore.Plain().Path()) {
		e.out.note("explore chooses the path and the faults, so the leg's own are left out")
	}
	return legs[0], nil
}

// space finds what the charts offer. It also builds the images once, so that a fault in them is bad input.
func (e *exploration) space(ctx context.Context, leg *scenarios.Leg) (explore.Space, error) {
	plain, err := leg.WithPath(explore.Plain().Path())
	if err != nil {
		return explore.Space{}, err
	}
	plans, err := experiment.Resolve(ctx, []*scenarios.Leg{plain}, e.out.note)
	if err != nil {
		return explore.Space{}, err
	}
	defer plans.Close()
	space := explore.SpaceOf(plans[0].RenderedObjects(0), plans[0].RenderedObjects(1))
	space.HelmWaits = leg.Helm.Wait
	return space, plans.AddImages(ctx)
}

// supportedKinds returns the kinds of fault that the cluster can take. One that --kinds names must be among them.
func (e *exploration) supportedKinds(ctx context.Context) (kinds []string, _ error) {
	var refused []string
	for _, kind := range catalogue.Names() {
		if len(e.kinds) > 0 && !slices.Contains(e.kinds, kind) {
			continue
		}
		err := e.trials.Supports(ctx, kind)
		switch {
		case err == nil:
			kinds = append(kinds, kind)
		case ctx.Err() != nil:
			return nil, &exit{exitInconclusive, context.Cause(ctx)}
		case len(e.kinds) > 0:
			return nil, fmt.Errorf("--kinds: %w", err)
		default:
			refused = append(refused, kind)
		}
	}
	if len(refused) > 0 {
		e.out.note("this cluster cannot take " + strings.Join(refused, ", "))
	}
	return kinds, nil
}

func (e *exploration) run(
	interruptible context.Context, leg *scenarios.Leg, space explore.Space, place *placeFlags,
) error {
	timeIsUp := errors.New("the time for exploring is up")
	ctx, cancel := context.WithDeadlineCause(interruptible, e.began.Add(e.limit), timeIsUp)
	defer cancel()
	done, err := place.share(ctx, plan.ClusterConfig(leg), e.out)
	if err != nil {
		return err
	}
	defer done()
	e.trials = &experiment.Trials{
		Leg: leg, Options: place.Options, Lease: place.lease, Say: e.out.line, Began: e.began,
		Failures: map[string]*recording.Outcome{},
	}
	if e.out.live {
		e.trials.Options.Status = e.out.status
	}
	space.Kinds, err = e.supportedKinds(ctx)
	if err != nil {
		return err
	}
	outcome, err := e.trials.Run(ctx, "plain", explore.Plain())
	if err != nil {
		return &exit{exitInconclusive, err}
	}
	if verdict := outcome.Result.Verdict; verdict != results.Pass {
		ended := &exit{exitInconclusive, errors.New("the plain upgrade was inconclusive, so there was no search")}
		if verdict == results.Fail {
			ended = &exit{exitFail, errors.New("the plain upgrade already fails, so there was no search")}
		}
		ended.err = errors.Join(e.out.showRun(outcome), ended.err)
		return ended
	}
	report, err := explore.Search{Space: space, Seed: e.seed, Run: e.trials.Result}.Explore(ctx)
	return e.conclude(report, space.Kinds, errors.Join(err, context.Cause(interruptible)))
}

func (e *exploration) say(label, format string, args ...any) {
	fmt.Fprintf(e.out.out, "%-9s%s\n", label, plain.Line(fmt.Sprintf(format, args...)))
}

// conclude reports a search. One that ended early, by err, or that saw a failure once, does not pass.
func (e *exploration) conclude(report explore.Report, kinds []string, err error) error {
	code := exitPass
	switch {
	case report.Found != nil:
		code, err = exitFail, errors.Join(err, e.keep(report.Found))
	case len(report.Flukes) > 0:
		code = exitInconclusive
		e.say("unsure", "no plan failed twice")
	case report.Passed == 0:
		code = exitInconclusive
		e.say("unsure", "no trial was conclusive")
	default:
		e.say("found", "nothing")
		if err != nil {
			code = exitInconclusive
		}
	}
	for _, fluke := range report.Flukes {
		e.say("once",
			"%s: failed %d of %d runs, in %s", fluke.Trial, fluke.Failed, fluke.Runs, e.trials.Failures[fluke.String()].Path)
	}
	e.say("trials", "%d passed and %d inconclusive, with seed %d", report.Passed, report.Inconclusive, e.seed)
	if report.Found == nil {
		e.say("paths", "%s", tallyText(report.Paths))
		e.say("faults", "%s", tallyText(report.Kinds))
		missed := slices.DeleteFunc(slices.Clone(kinds), func(kind string) bool { return report.Kinds[kind] > 0 })
		if len(missed) > 0 {
			e.say("missed", "%s", strings.Join(missed, ", "))
		}
	}
	e.say("runs", "%d, in %s", e.trials.Runs, e.trials.Options.Out)
	e.say("elapsed", "%s", time.Since(e.began).Round(time.Second))
	return &exit{code, err}
}

func tallyText(counts map[string]int) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprintf("%s ×%d", name, counts[name]))
	}
	return cmp.Or(strings.Join(parts, "; "), "none")
}

// keep shows a finding, and writes it as a scenario.
func (e *exploration) keep(found *explore.Finding) error {
	var shown error
	if outcome := e.trials.Failures[found.String()]; outcome != nil {
		shown = e.out.showRun(outcome)
		fmt.Fprintln(e.out.out)
	}
	record := fmt.Sprintf("failed %d of %d runs", found.Failed, found.Runs)
	if found.Unfinished {
		record += "; the search ended while shrinking, so this is the smallest plan so far"
	}
	e.say("found", "%s", found.Trial)
	e.say("", "%s", record)
	leg, err := e.trials.Leg.WithPath(found.Path())
	if err != nil {
		return errors.Join(shown, err)
	}
	variables, err := leg.WriteFile(e.file, fmt.Sprintf("Found by midflight explore with seed %d. It %s.", e.seed, record))
	if err != nil {
		return errors.Join(shown, fmt.Errorf("writing what was found: %w", err))
	}
	e.say("wrote", "%s, with %s", e.file, units.Count(int64(len(found.Faults)), "fault"))
	if len(variables) > 0 {
		e.say("", "it takes the text that flags gave from %s", strings.Join(variables, ", "))
	}
	return shown
}
