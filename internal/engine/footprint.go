package engine

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/midflight-dev/midflight/internal/chart"
	"github.com/midflight-dev/midflight/internal/kube/apply"
	"github.com/midflight-dev/midflight/internal/plan"
	"github.com/midflight-dev/midflight/scenarios"
)

// plannedWrite is an object that a run will create, change or delete by name.
type plannedWrite struct {
	// object is nil if resource, which is written as for a patch, names it.
	object              *unstructured.Unstructured
	resource, namespace string
	// harm says what would happen to an object of that name.
	harm string
	// unplanned marks a hook that no step fires, though a recovery from a fault may.
	unplanned bool
	// fleeting marks a hook that Helm deletes once it has run.
	fleeting bool
}

func (w plannedWrite) find(ctx context.Context, survey *apply.Survey) (apply.Sighting, error) {
	if w.object == nil {
		return survey.FindResource(ctx, w.resource, w.namespace)
	}
	return survey.Find(ctx, w.object, w.namespace)
}

// footprint gathers what a plan writes.
type footprint struct {
	plan   *plan.Plan
	survey *apply.Survey
	writes []plannedWrite
	// made is what a chart's lookup will find of the steps so far. The newest comes first.
	made []*unstructured.Unstructured
}

// footprintOf leaves out probes, stand-in Services and agents, whose names are random.
func footprintOf(p *plan.Plan, survey *apply.Survey) []plannedWrite {
	f := footprint{plan: p, survey: survey}
	f.made = []*unstructured.Unstructured{apply.Reference("v1", "Namespace", "", p.Namespace)}
	for _, step := range p.Steps {
		switch step.Kind {
		case scenarios.Apply:
			for _, object := range step.Manifests {
				f.addObject(object, step.Action.Namespace, "an apply step would overwrite it")
			}
		case scenarios.SeedObjects:
			f.addSeeds(step.Moment)
		case scenarios.PatchOne:
			f.addResource(step.Action.Patch.Object, step.Action.Namespace, "a patch step would change it")
		case scenarios.Pause:
			f.addHold(p.Stops[step.Stop].Hop.Hold)
		case scenarios.Install, scenarios.Upgrade, scenarios.Rollback:
			f.addChart(step)
		}
	}
	return f.writes
}

func (f *footprint) addObject(object *unstructured.Unstructured, namespace, harm string) {
	f.writes = append(f.writes, plannedWrite{object: object, namespace: f.plan.NamespaceOr(namespace), harm: harm})
	f.made = slices.Insert(f.made, 0, plan.InNamespace(object, namespace))
}

func (f *footprint) addResource(resource, namespace, harm string) {
	f.writes = append(f.writes, plannedWrite{resource: resource, namespace: f.plan.NamespaceOr(namespace), harm: harm})
}

func (f *footprint) addSeeds(moment string) {
	for _, seed := range f.plan.Seeds {
		for _, object := range seed.ObjectsAt(moment) {
			f.addObject(object, seed.Namespace, "state.objects would overwrite it")
		}
	}
}

// addHold stands a target's Service in for the Deployments behind it, where the hold names none.
func (f *footprint) addHold(hold *scenarios.Hold) {
	held := slices.Concat(hold.Mixed, hold.Old)
	for _, deployment := range held {
		name, namespace, _ := strings.Cut(deployment, ".")
		f.addResource("deployment/"+name, namespace, "a hold would pause it")
	}
	if len(held) > 0 {
		return
	}
	for _, stream := range f.plan.Streams {
		target := stream.Target
		f.addResource("service/"+target.Service, target.Namespace, "a hold would pause the Deployments behind it")
	}
}

var (
	lifecycleHook = regexp.MustCompile(`(?i)(pre|post)-(install|upgrade|rollback|delete)`)
	hookEvents    = map[scenarios.StepKind]string{
		scenarios.Install: "-install", scenarios.Upgrade: "-upgrade", scenarios.Rollback: "-rollback",
	}
)

// addChart leaves out what Helm leaves alone if it exists: crds/, and the hooks of `helm test`.
func (f *footprint) addChart(step plan.Step) {
	release := f.plan.Of(step)
	info := release.Stops[step.Stop].Chart.Info
	for _, object := range f.render(release, step.Stop) {
		f.made = slices.Insert(f.made, 0, object.Unstructured)
		events, isHook := object.GetAnnotations()["helm.sh/hook"]
		if object.InCRDsFolder() || (isHook && !lifecycleHook.MatchString(events)) {
			continue
		}
		write := plannedWrite{object: object.Unstructured, namespace: release.Namespace}
		write.harm = fmt.Sprintf("%s %s has an object of that name", info.Name, info.Version)
		if isHook {
			write.harm = fmt.Sprintf("a %s hook of %s %s would replace it", events, info.Name, info.Version)
			write.unplanned = !strings.Contains(strings.ToLower(events), hookEvents[step.Kind])
			write.fleeting = strings.Contains(object.GetAnnotations()["helm.sh/hook-delete-policy"], "hook-succeeded")
		}
		f.writes = append(f.writes, write)
	}
}

// render settles for the render without a cluster if this one fails. A chart may need what a hook's pod has yet to
// make, and one that is broken is for the run to judge.
func (f *footprint) render(p *plan.Plan, stop int) []chart.Object {
	if !p.Leg.HasChart() {
		return nil
	}
	preview := chart.Preview{
		Name: p.Release, Namespace: p.Namespace, Values: p.Stops[stop].EffectiveValues,
		Install: stop == 0, CRDs: stop == 0, Existing: f.made,
	}
	if stop > 0 && p.Leg.Helm.Reuse == "reuse" {
		preview.Defaults = p.Stops[0].Chart.Defaults()
	}
	objects, err := p.Stops[stop].Chart.PreviewOn(f.survey, preview)
	if err != nil {
		return p.Stops[stop].Rendered
	}
	return objects
}
