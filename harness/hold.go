package harness

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/midflight-dev/midflight/internal/kube/apply"
	"github.com/midflight-dev/midflight/internal/suggest"
	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/scenarios"
)

// hold stops Deployments partway through a roll. Each is paused before Helm changes it. One that is to be mixed
// is then let go with a minReadySeconds that outlasts the hold: its first new pod serves, but never counts as
// available, so the controller takes no further old pod away. Pausing it midway would race with the controller.
type hold struct {
	results.Skew
	// restore has the patch that gives each Deployment its own settings back.
	restore map[string]string
}

const deploymentKind = "/Deployment/"

// checkHolds looks only in the release's namespace, since a controller may make Deployments elsewhere.
func (j *Job) checkHolds(context.Context) error {
	for i, stop := range j.plan.Stops[1:] {
		if stop.Hop.Hold == nil || j.stops[i].rendered == nil {
			continue
		}
		var known []string
		for namespace, object := range j.objects(i) {
			if object.GetKind() == "Deployment" && namespace == j.plan.Namespace {
				known = append(known, object.GetName())
			}
		}
		for _, name := range slices.Concat(stop.Hop.Hold.Mixed, stop.Hop.Hold.Old) {
			if !strings.Contains(name, ".") && !slices.Contains(known, name) {
				return j.leg.Errorf(fmt.Sprintf("path[%d].hold", i), "the chart renders no Deployment %q (write NAME.NAMESPACE for one that a controller makes); %s", name, suggest.Instead(name, known))
			}
		}
	}
	return nil
}

func (r *runner) patchDeployment(ctx context.Context, group, spec string) error {
	namespace, name, _ := strings.Cut(group, deploymentKind)
	objects, err := apply.NewObjects(r.helm.RESTConfig(), namespace)
	if err != nil {
		return err
	}
	return objects.Patch(ctx, "deployments.apps/"+name, namespace, "merge", []byte(`{"spec":`+spec+`}`))
}

func (r *runner) pause(ctx context.Context, wanted *scenarios.Hold) error {
	groups := func(names []string) (groups []string) {
		for _, name := range names {
			name, namespace, _ := strings.Cut(name, ".")
			groups = append(groups, r.namespaceOr(namespace)+deploymentKind+name)
		}
		return groups
	}
	r.hold = hold{Skew: results.Skew{Mixed: groups(wanted.Mixed), Old: groups(wanted.Old)}, restore: map[string]string{}}
	if len(wanted.Mixed)+len(wanted.Old) == 0 {
		for _, stream := range r.record.Streams[:len(r.streams)] {
			r.hold.Mixed = append(r.hold.Mixed, r.rollout.behind(stream.Service)...)
		}
		slices.Sort(r.hold.Mixed)
		r.hold.Mixed = slices.Compact(r.hold.Mixed)
	}
	for _, group := range slices.Concat(r.hold.Mixed, r.hold.Old) {
		if !strings.Contains(group, deploymentKind) {
			return fmt.Errorf("only a Deployment can be held, and %s is behind a target", group)
		}
		if err := r.patchDeployment(ctx, group, `{"paused":true}`); err != nil {
			return err
		}
		r.hold.restore[group] = `{"paused":false}`
	}
	return nil
}

func (r *runner) mix(ctx context.Context, step scenarios.Step) error {
	// Everything that is not held moves first.
	if err := r.settle(ctx, step, time.Second); err != nil {
		return err
	}
	const aWeek = 7 * 24 * 3600
	for _, group := range r.hold.Mixed {
		namespace, name, _ := strings.Cut(group, deploymentKind)
		now, err := r.cluster.Client().AppsV1().Deployments(namespace).Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		const form = `{"paused":false,"minReadySeconds":%d,"progressDeadlineSeconds":%d}`
		r.hold.restore[group] = fmt.Sprintf(form, now.Spec.MinReadySeconds, ptr.Deref(now.Spec.ProgressDeadlineSeconds, 600))
		if err := r.patchDeployment(ctx, group, fmt.Sprintf(form, aWeek, aWeek+1)); err != nil {
			return err
		}
	}
	return r.unlessStuck(ctx, step, func(ctx context.Context) error {
		for slices.ContainsFunc(r.hold.Mixed, func(group string) bool { return !r.rollout.hasFresh(group) }) {
			if err := sleep(ctx, 50*time.Millisecond); err != nil {
				return err
			}
		}
		return nil
	})
}

func (r *runner) holdSkew(ctx context.Context, step scenarios.Step) error {
	phase := r.hopPhase(step.Stop)
	phase.Name, phase.Skew = results.PhaseSkew, &r.hold.Skew
	if budget := r.plan.Stops[step.Stop].Hop.Hold.Budget; budget != nil {
		phase.Budget = describeBudget(budget)
	}
	r.phase(phase)
	if err := sleep(ctx, step.For); err != nil {
		return err
	}
	r.phase(r.hopPhase(step.Stop))
	return nil
}

func (r *runner) resume(ctx context.Context) error {
	for group, spec := range r.hold.restore {
		if err := r.patchDeployment(ctx, group, spec); err != nil {
			return err
		}
		delete(r.hold.restore, group)
	}
	return nil
}
