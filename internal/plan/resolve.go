package plan

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/midflight-dev/midflight/internal/chart"
	"github.com/midflight-dev/midflight/internal/helmvalues"
	"github.com/midflight-dev/midflight/internal/kube/apply"
	"github.com/midflight-dev/midflight/internal/redact"
	"github.com/midflight-dev/midflight/scenarios"
)

// builder is a plan while it is being made.
type builder struct {
	Plan
	onNote func(string)
}

// Resolve does everything that needs no cluster and no engine, so that bad input is found first.
// It tells note, which may be nil, of the choices that it makes.
func Resolve(ctx context.Context, leg *scenarios.Leg, note func(string)) (*Plan, error) {
	id := NewID()
	b := newBuilder(leg, note)
	if choice := leg.Helm.Choice(); choice != "" && !leg.ByCommand() {
		b.note(choice)
	}
	err := b.build(ctx, "midflight-"+id,
		b.checkWaivers, b.renderStops, b.readManifests, b.buildStreams, b.buildProbes, b.readSeeds, b.checkCommands,
		b.addComponents, b.checkTargets, b.checkHolds,
		func(context.Context) error { return b.describe(id) })
	if err != nil {
		return nil, err
	}
	return &b.Plan, nil
}

// NewID tells one run from all others.
func NewID() string { return strings.ToLower(rand.Text()[:6]) }

func newBuilder(leg *scenarios.Leg, note func(string)) *builder {
	b := &builder{Plan: Plan{Leg: leg, Secrets: &redact.Secrets{}}, onNote: note}
	b.learnScenario()
	return b
}

func (b *builder) note(text string) {
	if b.onNote != nil {
		b.onNote(b.Secrets.Text(text))
	}
}

// build finds the charts and orders the steps, and then runs the stages. The namespace is for a leg that names none.
func (b *builder) build(ctx context.Context, namespace string, stages ...func(context.Context) error) error {
	err := b.resolveStops(ctx, namespace)
	for _, stage := range stages {
		if err == nil {
			err = stage(ctx)
		}
	}
	return b.Secrets.Error(err)
}

func (b *builder) resolveStops(ctx context.Context, namespace string) error {
	charts, err := b.chartsOfStops(ctx)
	if err != nil {
		return err
	}
	described := make([]scenarios.Chart, len(charts))
	for i, c := range charts {
		described[i] = scenarios.Chart{Name: c.Info.Name, Version: c.Info.Version, AppVersion: c.Info.AppVersion, Dir: c.Dir}
	}
	ordered, err := b.Leg.Plan(described, namespace)
	if err != nil {
		return err
	}
	b.Release, b.Namespace = ordered.Release, ordered.Namespace
	for _, step := range ordered.Steps {
		b.Steps = append(b.Steps, Step{Step: step})
	}
	for i, planned := range ordered.Stops {
		values, err := mergeLayers(planned.Layers)
		if err != nil {
			return b.Leg.Errorf("set", "%w", err)
		}
		stop := Stop{PlannedStop: planned, Chart: charts[i], Values: values, EffectiveValues: values}
		if i > 0 && b.Leg.Helm.Reuse != "reset" {
			stop.EffectiveValues = helmvalues.Merge(b.Stops[i-1].EffectiveValues, values)
		}
		b.Stops = append(b.Stops, stop)
	}
	// The first stop is the old release, even if it has the candidate's chart.
	b.Candidate = cmp.Or(slices.Index(b.Leg.Refs()[1:], b.Leg.Candidate())+1, len(b.Stops)-1)
	b.learnPlan()
	return nil
}

// chartsOfStops gives each chart the Helm that deploys it. A release with no chart gets one that has only a name.
func (b *builder) chartsOfStops(ctx context.Context) (charts []*chart.Chart, err error) {
	if !b.Leg.HasChart() {
		for _, named := range b.Leg.Unrendered() {
			charts = append(charts, chart.Empty(named.Name, named.Version))
		}
		return charts, nil
	}
	charts, err = b.resolveCharts(ctx)
	if err != nil {
		return nil, err
	}
	settings := b.Leg.Helm
	for i := range charts {
		major := settings.Major()
		if i == 0 {
			major = settings.InstallMajor()
		}
		helm, err := chart.NewHelm(major, settings.PostRenderer, settings.PostRendererArgs)
		if err != nil {
			return nil, b.Leg.Errorf("helm.postRenderer", "%w", err)
		}
		charts[i] = charts[i].For(helm)
	}
	return charts, nil
}

// resolveCharts returns the chart of each stop.
func (b *builder) resolveCharts(ctx context.Context) ([]*chart.Chart, error) {
	candidate := b.Leg.Candidate()
	resolved := map[scenarios.Ref]*chart.Chart{}
	var charts []*chart.Chart
	// The candidate comes first, because N-1 counts from it.
	for _, ref := range append([]scenarios.Ref{candidate}, b.Leg.Refs()...) {
		if resolved[ref] == nil {
			resolver := b.resolver(ref)
			resolver.Warn = b.note
			found, err := resolver.Resolve(ctx, ref.Chart, resolved[candidate])
			if err != nil {
				return nil, b.Leg.Errorf(ref.Path, "%w", err)
			}
			resolved[ref] = found
		}
		charts = append(charts, resolved[ref])
	}
	return charts[1:], nil
}

func (p *Plan) resolver(ref scenarios.Ref) *chart.Resolver {
	return &chart.Resolver{
		Dir: ref.Dir, Charts: ref.Charts, ByAppVersion: p.Leg.VersionsBy == "appVersion",
		DependencyUpdate: p.Leg.Helm.DependencyUpdate,
	}
}

func mergeLayers(layers []scenarios.Layer) (helmvalues.Values, error) {
	values := helmvalues.Values{}
	for _, layer := range layers {
		values = helmvalues.Merge(values, layer.Values)
		flags := helmvalues.Assignments{
			JSON: layer.SetJSON, Set: layer.Set, String: layer.SetString, File: layer.SetFile, Literal: layer.SetLiteral,
		}
		if err := flags.ApplyTo(values); err != nil {
			return nil, err
		}
	}
	return values, nil
}

func (b *builder) readManifests(ctx context.Context) error {
	for i, step := range b.Steps {
		if step.Kind != scenarios.Apply {
			continue
		}
		objects, err := b.loadManifests(ctx, step.Action.Apply, step.Stop)
		if err != nil {
			return b.Leg.Errorf(step.Path, "%w", err)
		}
		b.Steps[i].Manifests = objects
	}
	return nil
}

// loadManifests fills in a release's variables, and learns the manifests' secrets.
func (p *Plan) loadManifests(ctx context.Context, source string, stop int) ([]*unstructured.Unstructured, error) {
	p.Secrets.AddURL(source)
	objects, err := apply.ReadManifests(ctx, source)
	for _, object := range objects {
		object.Object = scenarios.ExpandValues(object.Object, p.Stops[stop].Vars)
		p.Secrets.AddObject(object.Object)
	}
	return objects, err
}

// FreshInstall plans the install of the candidate by itself, in a namespace with a suffix. It shares this plan's
// images and secrets, and its steps end once the release is ready.
func (p *Plan) FreshInstall(ctx context.Context, suffix string) (*Plan, error) {
	fresh, err := Resolve(ctx, p.Leg.FreshInstall(suffix), nil)
	if err != nil {
		return nil, err
	}
	if fresh.Record.Releases[0].Digest != p.Record.Releases[p.Candidate].Digest {
		return nil, errors.New("the candidate has changed since the run began")
	}
	fresh.Stops[0].Chart = p.Stops[p.Candidate].Chart
	fresh.Images, fresh.Secrets, fresh.Record.Faults = p.Images, p.Secrets, nil
	fresh.Steps = fresh.Steps[:slices.IndexFunc(fresh.Steps, func(s Step) bool { return s.Kind == scenarios.Warm })]
	if p.Leg.Helm.Reuse != "reset" {
		first := &fresh.Stops[0]
		first.Values = helmvalues.Merge(p.Stops[p.Candidate-1].EffectiveValues, first.Values)
		first.EffectiveValues = first.Values
	}
	return fresh, nil
}
