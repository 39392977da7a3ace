package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/midflight-dev/midflight/clusters"
	"github.com/midflight-dev/midflight/internal/deploy/helm"
	"github.com/midflight-dev/midflight/internal/kube/apply"
	"github.com/midflight-dev/midflight/internal/plan"
	"github.com/midflight-dev/midflight/results"
)

// clusterProblem says why the cluster did not run the release as it was given, or is nil.
func (e *env) clusterProblem() error {
	cluster := e.lease.Cluster()
	if cluster == nil {
		return nil
	}
	err := cluster.CheckImages(e.Run.Images, e.rollout.everSeen())
	// On a shared cluster, what is lacking may be another run's.
	if cluster.StandIns() != nil && e.lease.Exclusive() {
		err = errors.Join(err, cluster.StandIns().Err())
	}
	return err
}

// watchStandIns records, when the watching ends, what the cluster stood in for and whether the right images ran.
func (e *env) watchStandIns(cluster *clusters.Cluster) {
	e.watchers = append(e.watchers, func() {
		if err := e.clusterProblem(); err != nil {
			e.Problem(err)
		}
		e.recordPulls(cluster)
	})
	if cluster.StandIns() == nil {
		return
	}
	var namespaces []string
	if !e.lease.Exclusive() {
		namespaces = e.plan.Namespaces()
	}
	stop := cluster.StandIns().TakeNotes(namespaces...)
	e.watchers = append(e.watchers, func() {
		for _, note := range stop() {
			e.NotTested(note.What, note.Why)
		}
	})
}

func (e *env) recordPulls(cluster *clusters.Cluster) {
	images := map[string]bool{}
	for _, pod := range e.rollout.everSeen() {
		for _, container := range pod.Containers {
			images[container.Image] = true
		}
	}
	for _, image := range slices.Sorted(maps.Keys(images)) {
		if why := cluster.WhyNotPulled(image); why != "" {
			e.NotTested("the pull of "+image, why)
		}
	}
}

// kindProvider gives other projects' kinds a CRD just before Helm needs it, by when a step, a hook or an operator has
// had its chance to bring the real one. It returns nil for an attached cluster.
func (e *env) kindProvider(cluster *clusters.Cluster) (helm.KindProvider, error) {
	if cluster.StandIns() == nil {
		return nil, nil
	}
	planned, err := plannedObjects(e.plan)
	if err != nil {
		return nil, err
	}
	kinds := cluster.StandIns().Kinds(planned)
	e.addClusterCleanup(kinds.Release)
	return func(ctx context.Context, objects []*unstructured.Unstructured) (bool, error) {
		provided, err := kinds.Provide(ctx, objects)
		for _, kind := range provided {
			e.Find(results.Finding{
				Check: "stand-in-crd", Severity: results.SeverityWarning, Object: kind.Kind + "." + kind.Group,
				Message: fmt.Sprintf("No release or step defines %s of %s, so a CRD that accepts anything stood in. "+
					"Helm fails on a cluster that lacks the real one.", kind.Kind, kind.GroupVersion()),
				Fix: "To test against the real CRD, apply it in a step under before.",
			})
			e.NotTested(fmt.Sprintf("%s of %s", kind.Kind, kind.GroupVersion()), "a stand-in CRD, with no schema or controller")
		}
		return len(provided) > 0, err
	}, nil
}

// plannedObjects lists the objects of every release and step. Of a chart that needs a cluster to render, it has crds/.
func plannedObjects(p *plan.Plan) (objects []*unstructured.Unstructured, _ error) {
	var unrendered []plan.Stop
	for i := range p.Stops {
		for _, object := range p.Objects(i) {
			objects = append(objects, object)
		}
		for _, release := range p.Releases() {
			if release.Stops[i].Rendered == nil && release.Leg.HasChart() {
				unrendered = append(unrendered, release.Stops[i])
			}
		}
	}
	for _, stop := range unrendered {
		loaded, err := stop.Chart.Load()
		if err != nil {
			return nil, err
		}
		for _, file := range loaded.CRDObjects() {
			crds, _ := apply.ParseManifests(file.Filename, file.File.Data) // Helm reports a file that is broken.
			objects = append(objects, crds...)
		}
	}
	return objects, nil
}
