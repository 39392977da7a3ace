package scenarios

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/midflight-dev/midflight/results"
)

// Ref is a chart that a leg names.
type Ref struct {
	Chart string
	Dir   string // relative paths start here
	// Charts is where a bare version is looked up.
	Charts string
	// Path is the setting that named it, for Errorf.
	Path string
}

// Refs gives the chart of each stop on the leg's path, in order.
func (l *Leg) Refs() []Ref {
	var refs []Ref
	for _, stop := range l.stops() {
		refs = append(refs, stop.ref)
	}
	return refs
}

// Candidate is the chart under test, from which N-1 and N-2 count.
func (l *Leg) Candidate() Ref { return l.ref(l.To.Chart, l.To.dir, "to.chart") }

func (l *Leg) ref(chart, dir, path string) Ref {
	// A name that is no file beside the scenario is a repository's.
	charts := l.Charts
	if _, err := os.Stat(within(l.dir, charts)); err == nil || strings.HasPrefix(charts, ".") {
		charts = within(l.dir, charts)
	}
	return Ref{Chart: chart, Dir: dir, Charts: charts, Path: path}
}

// FromEnvironment returns the values that the scenario took from environment variables.
func (l *Leg) FromEnvironment() []string { return l.fromEnv }

// Chart is what the planner needs to know of a resolved Ref.
type Chart struct {
	Name, Version, AppVersion string
	Dir                       string // empty unless it is an unpacked folder
}

// Plan is a leg resolved to exact charts and ordered steps.
type Plan struct {
	Release, Namespace string
	Stops              []PlannedStop
	Steps              []Step
}

// PlannedStop is one release, with every variable filled in.
type PlannedStop struct {
	Layers []Layer
	Images []PlannedImage
	Vars   map[string]string
	// Command deploys it, in Dir, unless Helm does. CommandPath is the setting that gave it.
	Command          []string
	Dir, CommandPath string
	// Hop leads to it from the stop before. It is nil for the first.
	Hop *Hop
	// Phase is the name of the phase in which the hop is made.
	Phase string
	// InPlace is true if the hop need not replace a pod.
	InPlace bool
	// Affected is true if the hop restarts only what the hop before replaced, and what a target passes through.
	Affected bool
}

// PlannedImage is an Image with the setting that named it.
type PlannedImage struct {
	Image
	Path string
}

// StepKind is what a step does.
type StepKind string

// The kinds of step.
const (
	Apply    StepKind = "apply"
	PatchOne StepKind = "patch"
	Command  StepKind = "run"
	Install  StepKind = "install"
	Warm     StepKind = "warm"
	Baseline StepKind = "baseline"
	Upgrade  StepKind = "upgrade"
	Rollback StepKind = "rollback"
	Restart  StepKind = "restart"
	// Pause, Mix, HoldSkew and Resume make a hold.
	Pause    StepKind = "pause"
	Mix      StepKind = "mix"
	HoldSkew StepKind = "hold"
	Resume   StepKind = "resume"
	Converge StepKind = "converge"
	// Await waits for one component, before the next is upgraded.
	Await StepKind = "await"
	Check StepKind = "check"
	Soak  StepKind = "soak"
	// Control keeps the load on with no change. It does nothing unless the machine may be why the run failed.
	Control StepKind = results.PhaseControl
	// Recover is the automatic rollback. It does nothing unless the budget is lost.
	Recover StepKind = "recover"
	Drain   StepKind = "drain"
	// SeedObjects and Inspect follow the stored state. ReadBack and CompareFresh come after the load.
	SeedObjects  StepKind = "seed"
	Inspect      StepKind = "inspect"
	ReadBack     StepKind = "read-back"
	CompareFresh StepKind = "compare-fresh"
)

// Step is one thing that the runner does.
type Step struct {
	Kind  StepKind
	Title string
	Stop  int // the release that it concerns
	// Component names the one that it concerns. It is empty for the main release.
	Component string
	// BeginsRoll marks the first step towards that release, under load.
	BeginsRoll bool
	// For is how long a baseline, a hold or a soak lasts, or how long the cluster must stay converged.
	For time.Duration
	// Moment is which objects a seeding applies.
	Moment string
	// Action, Dir and Path are set for apply, patch, run and check.
	Action    Action
	Dir, Path string
}

// Plan orders the steps of the leg. The charts are those of Refs, and namespace is used if the leg names none.
func (l *Leg) Plan(charts []Chart, namespace string) (*Plan, error) {
	last := len(charts) - 1
	plan := &Plan{Release: cmp.Or(l.Release, releaseName(charts[last].Name)), Namespace: cmp.Or(l.Namespace, namespace)}
	for i, stop := range l.stops() {
		planned := l.planStop(stop, charts[i], plan)
		plan.Stops = append(plan.Stops, planned)
		steps, err := l.stepsTo(stop, charts[i], planned.Vars)
		if err != nil {
			return nil, err
		}
		plan.addSteps(i, l.withState(steps, i))
	}
	plan.addSteps(last, l.lastSteps(charts[len(l.Path)-1]))
	return plan, nil
}

func (p *Plan) addSteps(stop int, steps []Step) {
	for _, step := range steps {
		step.Stop = stop
		p.Steps = append(p.Steps, step)
	}
}

func (l *Leg) stepsTo(stop stop, chart Chart, vars map[string]string) ([]Step, error) {
	before, after := stop.planActions(l.dir, vars)
	var checks []Step
	if stop.hop != nil {
		checks = l.planChecks(vars)
	}
	for _, step := range slices.Concat(before, after, checks) {
		if strings.Contains(step.Action.Apply+strings.Join(step.Action.Run, " "), "${{ chartDir }}") {
			return nil, l.Errorf(step.Path, "chartDir needs a chart that is an unpacked folder, and %s is not", stop.ref.Chart)
		}
	}
	command, path := stop.command()
	if chart.Dir == "" && strings.Contains(strings.Join(command, " "), "${{ chartDir }}") {
		return nil, l.Errorf(path, "chartDir needs a chart that is an unpacked folder; $MIDFLIGHT_CHART names any chart")
	}
	label := chart.Name + " " + chart.Version
	if stop.hop == nil {
		return l.installSteps(label, before, after), nil
	}
	return append(l.hopSteps(stop.hop, label, before, after), checks...), nil
}

func releaseName(chart string) string {
	name := strings.Map(func(r rune) rune {
		if (r >= 'a' && r <= 'z') || (r >= '0' && r <= '9') {
			return r
		}
		return '-'
	}, strings.ToLower(chart))
	return strings.Trim(name[:min(len(name), 53)], "-")
}

func (l *Leg) installSteps(label string, before, after []Step) []Step {
	ready := Step{Kind: Converge, Title: "wait until every workload is ready"}
	steps := append(slices.Clip(before), Step{Kind: Install, Title: "install " + label}, ready)
	if len(after) > 0 {
		steps = slices.Concat(steps, after, []Step{ready})
	}
	return append(steps,
		Step{Kind: Warm, Title: "wait until every stream is served"},
		Step{
			Kind: Baseline, For: l.Timing.Baseline,
			Title: fmt.Sprintf("start the load, and hold a baseline for %s", l.Timing.Baseline),
		})
}

func (l *Leg) hopSteps(hop *Hop, label string, before, after []Step) []Step {
	move := map[string]Step{
		doUpgrade:   {Kind: Upgrade, Title: fmt.Sprintf("upgrade to %s (values: %s)", label, l.Helm.Reuse)},
		doConfigure: {Kind: Upgrade, Title: fmt.Sprintf("change the values of %s (values: %s)", label, l.Helm.Reuse)},
		doRollback:  {Kind: Rollback, Title: "roll back to " + label},
		doRestart:   {Kind: Restart, Title: "replace every pod of " + label},
	}[hop.Do]
	if l.ByCommand() && hop.Do == doUpgrade {
		move.Title = "upgrade to " + label + " by its command"
	}
	if hop.affected {
		move.Title = "restart " + label + ", to see how its own pods leave"
	}
	move.Title += faultsTitle(hop.Faults)
	moves := []Step{move}
	if hold := hop.Hold; hold != nil {
		held := cmp.Or(strings.Join(slices.Concat(hold.Mixed, hold.Old), ", "), "the Deployments behind the targets")
		moves = []Step{
			{Kind: Pause, Title: "pause " + held},
			move,
			{Kind: Mix, Title: "wait until the skew is in place"},
			{Kind: HoldSkew, For: hold.For, Title: fmt.Sprintf("hold the skew for %s", hold.For)},
			{Kind: Resume, Title: "resume " + held},
		}
	}
	steps := slices.Concat(before, moves, after,
		[]Step{{
			Kind: Converge, For: l.Timing.Settle,
			Title: fmt.Sprintf("wait until the old pods are gone and all has been still for %s", l.Timing.Settle),
		}})
	steps[0].BeginsRoll = true
	return steps
}

func (l *Leg) planStop(stop stop, chart Chart, plan *Plan) PlannedStop {
	own := map[string]string{
		"version": chart.Version, "appVersion": chart.AppVersion, "release": plan.Release, "namespace": plan.Namespace,
	}
	if chart.Dir != "" {
		own["chartDir"] = chart.Dir
	}
	planned := PlannedStop{Vars: maps.Clone(own), Hop: stop.hop}
	if stop.hop != nil {
		planned.Phase, planned.InPlace = stop.hop.Do, stop.hop.Do == doConfigure
		planned.Affected = stop.hop.affected
	}
	for name, value := range l.Vars {
		planned.Vars[name] = Expand(value, own)
	}
	command, path := stop.command()
	planned.Command, planned.CommandPath, planned.Dir = expandAll(command, own), path, l.dir
	overrides := l.overrides
	for _, settings := range stop.values {
		// The flags win over the scenario, but not over what a hop sets out to change.
		if strings.HasPrefix(settings.prefix, "path") {
			planned.Layers, overrides = append(planned.Layers, overrides...), nil
		}
		planned.Layers = append(planned.Layers, settings.files...)
		planned.Layers = append(planned.Layers,
			Layer{Values: ExpandValues(settings.Values, own), Set: expandAll(settings.Set, own)})
		for i, image := range settings.Images {
			image.Name, image.Go = imagePath(l.dir, Expand(image.Name, own)), within(l.dir, Expand(image.Go, own))
			image.Env = maps.Clone(image.Env)
			for name, value := range image.Env {
				image.Env[name] = Expand(value, own)
			}
			planned.Images = append(planned.Images, PlannedImage{image, fmt.Sprintf("%simages[%d]", settings.prefix, i)})
		}
	}
	planned.Layers = append(planned.Layers, overrides...)
	return planned
}
