package harness

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/midflight-dev/midflight/internal/check/sqlschema"
	"github.com/midflight-dev/midflight/internal/check/state"
	"github.com/midflight-dev/midflight/internal/helmvalues"
	"github.com/midflight-dev/midflight/internal/kube/apply"
	"github.com/midflight-dev/midflight/internal/load/agentjob"
	"github.com/midflight-dev/midflight/internal/load/probes"
	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/scenarios"
)

// stored is what a run knows of the state that the cluster holds.
type stored struct {
	tracker *state.Tracker
	// schemas holds those of the databases, as each stop was reached.
	schemas [][]sqlschema.Schema
	// soaked holds the candidate's after its soak.
	soaked []sqlschema.Schema
	// told holds what has been reported, by check, object and field.
	told      map[[3]string]bool
	rollBegan time.Duration
}

func (j *Job) prepareSeeds(ctx context.Context) error {
	for i, seed := range j.leg.State.Objects {
		path := fmt.Sprintf("state.objects[%d]", i)
		source, err := j.leg.Locate(seed.Apply, j.plan.Stops[0])
		if err != nil {
			return j.leg.Errorf(path, "%w", err)
		}
		manifests, err := j.loadManifests(ctx, source, 0)
		if err != nil {
			return j.leg.Errorf(path, "%w", err)
		}
		j.seeds = append(j.seeds, manifests)
	}
	for i, gated := range j.leg.State.Gated {
		known := false
		for stop := range j.stops {
			_, set := j.valueAt(stop, gated.Value)
			known = known || set
		}
		if !known {
			return j.leg.Errorf(fmt.Sprintf("state.gated[%d].value", i), "no release on the path has the value %s", gated.Value)
		}
	}
	return nil
}

// valueAt reports whether a Helm value turns something on at a stop, and whether it is set at all.
func (j *Job) valueAt(stop int, key string) (on, set bool) {
	value, set, _ := unstructured.NestedFieldNoCopy(helmvalues.Merge(j.stops[stop].chart.Defaults(), j.renderValues(stop)), strings.Split(key, ".")...)
	return set && !slices.Contains([]string{"<nil>", "", "false", "0"}, fmt.Sprint(value)), set
}

func (r *runner) track() (err error) {
	if r.stored.tracker == nil {
		r.stored.told = map[[3]string]bool{}
		r.stored.tracker, err = state.New(r.cluster.RESTConfig(), r.recorder.Now, r.leg.State.Within)
	}
	return err
}

// seedsAt yields the objects that one of the leg's seeds applies at a moment, each with the name of its template.
func (j *Job) seedsAt(index int, moment string) iter.Seq2[string, *unstructured.Unstructured] {
	return func(yield func(string, *unstructured.Unstructured) bool) {
		at := j.leg.State.Objects[index].At
		for _, template := range j.seeds[index] {
			byDefault := len(at) == 0 && (moment == scenarios.SeedOld || scenarios.HasID(template.GetName()))
			if !byDefault && !slices.Contains(at, moment) {
				continue
			}
			fields := scenarios.ExpandValues(template.Object, map[string]string{"id": moment})
			if !yield(template.GetName(), &unstructured.Unstructured{Object: fields}) {
				return
			}
		}
	}
}

func (r *runner) seed(ctx context.Context, step scenarios.Step) error {
	if err := r.track(); err != nil {
		return err
	}
	limited, cancel := context.WithTimeout(ctx, r.leg.Timing.Timeout)
	defer cancel()
	for i, seed := range r.leg.State.Objects {
		objects, err := apply.NewObjects(r.helm.RESTConfig(), r.namespaceOr(seed.Namespace))
		if err != nil {
			return err
		}
		for template, manifest := range r.seedsAt(i, step.Moment) {
			err := r.stored.tracker.Seed(limited, objects, state.Seed{
				Manifest: manifest, Template: template, Moment: step.Moment, Condition: seed.Condition,
			})
			if step.Stop > 0 && apply.Refused(err) {
				r.tell(results.Finding{Check: "object-rejected", Severity: results.SeverityError, Object: manifest.GetKind() + "/" + manifest.GetName(), Message: "It could not be seeded: " + err.Error()})
			} else if err != nil {
				return err
			}
		}
	}
	if step.Moment == scenarios.SeedSkew {
		return nil
	}
	// What was seeded may have pods of its own. The roll itself ended when it did.
	defer func(at time.Duration) { r.settledAt = at }(r.settledAt)
	return r.settle(ctx, step, time.Second)
}

// follow takes on what exists under the old release.
func (r *runner) follow(ctx context.Context) error {
	if err := r.track(); err != nil {
		return err
	}
	for _, wanted := range r.leg.State.Follow {
		objects, err := apply.NewObjects(r.cluster.RESTConfig(), r.namespaceOr(wanted.Namespace))
		if err != nil {
			return err
		}
		resource, err := objects.Resource(ctx, &unstructured.Unstructured{Object: scenarios.Values{
			"apiVersion": wanted.APIVersion, "kind": wanted.Kind, "metadata": scenarios.Values{"name": "*"},
		}})
		if err == nil {
			err = r.stored.tracker.Follow(ctx, resource, wanted.Condition, probes.Label, agentjob.Label)
		}
		if err != nil {
			return err
		}
	}
	var crds []string
	for _, object := range r.objects(0) {
		if _, isHook := object.GetAnnotations()["helm.sh/hook"]; object.GetKind() == "CustomResourceDefinition" && !isHook {
			crds = append(crds, object.GetName())
		}
	}
	return r.stored.tracker.Hold(ctx, r.namespaces(), crds)
}

func (r *runner) inspect(ctx context.Context, stop int) error {
	// A rollback that is due is not to wait for this.
	if r.leg.OnBreach == scenarios.RollBackOnBreach && r.leg.State.Declared() && stop == len(r.stops)-1 {
		if err := r.awaitOnDisk(ctx); err != nil || r.findBreach() {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, r.leg.Timing.Timeout+r.leg.State.Within)
	defer cancel()
	if stop == 0 {
		if err := r.follow(ctx); err != nil {
			return err
		}
	}
	point := state.Checkpoint{
		First: stop == 0, Rollback: r.plan.Stops[stop].Phase == results.PhaseRollback, Release: r.record.Releases[stop].Version,
		RollBegan: r.stored.rollBegan, Settled: r.settledAt,
	}
	for _, gated := range r.leg.State.Gated {
		if on, _ := r.valueAt(stop, gated.Value); !on {
			point.Off = append(point.Off, state.Gate{Kind: gated.Kind, Field: gated.Field})
		}
	}
	findings, err := r.stored.tracker.Inspect(ctx, point)
	if r.tell(findings...); err != nil {
		return err
	}
	for _, gated := range r.leg.State.Gated {
		if stop == len(r.stops)-1 && !r.stored.tracker.Has(state.Gate{Kind: gated.Kind, Field: gated.Field}) {
			return fmt.Errorf("no %s that is followed has the gated field %s, so it was not tested", gated.Kind, gated.Field)
		}
	}
	return r.inspectDatabases(ctx, stop, point.Rollback)
}

// tell reports each finding on stored state once, and marks those that the scenario expects.
func (r *runner) tell(findings ...results.Finding) {
	for _, finding := range findings {
		key := [3]string{finding.Check, finding.Object, finding.Field}
		if strings.HasPrefix(finding.Object, "Database/") {
			key[2] += finding.Message // a table can differ in several ways
		}
		if r.stored.told[key] {
			continue
		}
		r.stored.told[key] = true
		if i := slices.IndexFunc(r.leg.State.Expect, func(w scenarios.Waiver) bool { return w.Covers(finding) }); i >= 0 {
			finding.Waived = r.leg.State.Expect[i].Reason
		}
		r.find(finding)
	}
}
