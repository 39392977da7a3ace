package harness

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/midflight-dev/midflight/internal/chart"
	"github.com/midflight-dev/midflight/internal/helmvalues"
	"github.com/midflight-dev/midflight/internal/kube/apply"
	"github.com/midflight-dev/midflight/scenarios"
)

// plannedWrite is an object that a run will create, change or delete by name.
type plannedWrite struct {
	// object is nil if resource, which is written as for a patch, names it.
	object              *unstructured.Unstructured
	resource, namespace string
	// harm says what would happen to an object of that name.
	harm string
	// unplanned marks a hook that no step fires, though an uninstall or a recovery from a fault may.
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

// footprint lists what the plan's first steps write. Probes, entries and agents are left out: their names are random.
func (j *Job) footprint(survey *apply.Survey, steps []scenarios.Step) (writes []plannedWrite) {
	// A chart's lookup will find what the steps before it have made. The newest comes first.
	made := []*unstructured.Unstructured{apply.Reference("v1", "Namespace", "", j.plan.Namespace)}
	apply := func(object *unstructured.Unstructured, namespace, harm string) {
		writes = append(writes, plannedWrite{object: object, namespace: j.namespaceOr(namespace), harm: harm})
		if object.GetNamespace() == "" && namespace != "" {
			object = &unstructured.Unstructured{Object: helmvalues.Merge(object.Object)}
			object.SetNamespace(namespace)
		}
		made = slices.Insert(made, 0, object)
	}
	for i, step := range steps {
		switch step.Kind {
		case scenarios.Apply:
			for _, object := range j.manifests[i] {
				apply(object, step.Action.Namespace, "an apply step would overwrite it")
			}
		case scenarios.SeedObjects:
			for index, seed := range j.leg.State.Objects {
				for _, object := range j.seedsAt(index, step.Moment) {
					apply(object, seed.Namespace, "state.objects would overwrite it")
				}
			}
		case scenarios.PatchOne:
			writes = append(writes, plannedWrite{
				resource: step.Action.Patch.Object, namespace: j.namespaceOr(step.Action.Namespace),
				harm: "a patch step would change it",
			})
		case scenarios.Pause:
			writes = append(writes, j.heldBy(j.plan.Stops[step.Stop].Hop.Hold)...)
		case scenarios.Install, scenarios.Upgrade, scenarios.Rollback:
			for _, object := range j.renderOn(survey, step.Stop, made) {
				if write, written := j.chartWrite(step, object); written {
					writes = append(writes, write)
				}
				made = slices.Insert(made, 0, object.Unstructured)
			}
		}
	}
	return writes
}

// heldBy stands a target's Service in for the Deployments behind it, where the hold names none.
func (j *Job) heldBy(hold *scenarios.Hold) (writes []plannedWrite) {
	for _, held := range slices.Concat(hold.Mixed, hold.Old) {
		name, namespace, _ := strings.Cut(held, ".")
		writes = append(writes, plannedWrite{
			resource: "deployment/" + name, namespace: j.namespaceOr(namespace), harm: "a hold would pause it",
		})
	}
	if len(writes) > 0 {
		return writes
	}
	for _, stream := range j.leg.Streams {
		writes = append(writes, plannedWrite{
			resource: "service/" + stream.Target.Service, namespace: j.namespaceOr(stream.Target.Namespace),
			harm: "a hold would pause the Deployments behind it",
		})
	}
	return writes
}

// renderOn settles for the render without a cluster if this one fails. A chart may need what a hook's pod has yet to
// make, and one that is broken is for the run to judge.
func (j *Job) renderOn(survey *apply.Survey, stop int, made []*unstructured.Unstructured) []chart.Object {
	preview := chart.Preview{
		Name: j.plan.Release, Namespace: j.plan.Namespace, Values: j.renderValues(stop),
		Install: stop == 0, CRDs: stop == 0, Existing: made,
	}
	if stop > 0 && j.leg.Helm.Reuse == "reuse" {
		preview.Defaults = j.stops[0].chart.Defaults()
	}
	objects, err := j.stops[stop].chart.PreviewOn(survey, preview)
	if err != nil {
		return j.stops[stop].rendered
	}
	return objects
}

var (
	lifecycleHook = regexp.MustCompile(`(?i)(pre|post)-(install|upgrade|rollback|delete)`)
	hookEvents    = map[scenarios.StepKind]string{
		scenarios.Install: "-install", scenarios.Upgrade: "-upgrade", scenarios.Rollback: "-rollback",
	}
)

// chartWrite is false for what Helm leaves alone if it exists: crds/, and the hooks of `helm test`.
func (j *Job) chartWrite(step scenarios.Step, object chart.Object) (write plannedWrite, written bool) {
	chart := j.stops[step.Stop].chart.Info
	write = plannedWrite{object: object.Unstructured, namespace: j.plan.Namespace}
	events, isHook := object.GetAnnotations()["helm.sh/hook"]
	if isHook {
		write.harm = fmt.Sprintf("a %s hook of %s %s would replace it", events, chart.Name, chart.Version)
		write.unplanned = !strings.Contains(strings.ToLower(events), hookEvents[step.Kind])
		write.fleeting = strings.Contains(object.GetAnnotations()["helm.sh/hook-delete-policy"], "hook-succeeded")
	} else {
		write.harm = fmt.Sprintf("%s %s has an object of that name", chart.Name, chart.Version)
	}
	return write, !object.InCRDsFolder() && (!isHook || lifecycleHook.MatchString(events))
}
