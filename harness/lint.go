package harness

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes"

	"github.com/midflight-dev/midflight/clusters"
	"github.com/midflight-dev/midflight/internal/chart"
	"github.com/midflight-dev/midflight/internal/check/lint"
	"github.com/midflight-dev/midflight/internal/helmvalues"
	"github.com/midflight-dev/midflight/internal/kube/apply"
	"github.com/midflight-dev/midflight/internal/report"
	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/scenarios"
)

// Lint compares the two ends of a leg's first hop to the candidate, or of its first hop if none goes there.
// It needs no engine. The cluster may be nil; otherwise it is read, and never written, to see whether
// what the candidate refers to exists. Note is as for Prepare.
func Lint(ctx context.Context, leg *scenarios.Leg, cluster kubernetes.Interface, note func(string)) (report.Lint, error) {
	// Not Prepare, whose renders take seconds for a chart that makes RSA keys, and whose targets do not matter here.
	j := newJob(leg, note)
	if err := j.resolve(ctx, "default"); err != nil {
		return report.Lint{}, j.secrets.Error(err)
	}
	if err := j.readManifests(ctx); err != nil {
		return report.Lint{}, j.secrets.Error(err)
	}
	found, err := j.lint(ctx, cluster)
	return found, j.secrets.Error(err)
}

func (j *Job) lint(ctx context.Context, cluster kubernetes.Interface) (report.Lint, error) {
	last, settings := max(1, j.candidate), j.leg.Lint
	in := lint.Input{
		Name: j.plan.Release, Namespace: j.plan.Namespace, Kubernetes: j.leg.Cluster.Kubernetes,
		ReusesValues: j.leg.Helm.Reuse == "reuse", ByAppVersion: j.leg.VersionsBy == "appVersion",
		NeedNotRoll: j.plan.Stops[last].InPlace || j.plan.Stops[last].Hop.Do == string(scenarios.Restart),
		Settings:    settings, History: j.history(ctx, last), Cluster: cluster, Secrets: j.secrets,
		Surprises: j.leg.Surprises(),
	}
	var err error
	if in.From, err = j.lintRelease(ctx, last-1, "from", settings.CRDs.From, settings.Migrations.From); err != nil {
		return report.Lint{}, err
	}
	if in.To, err = j.lintRelease(ctx, last, "to", settings.CRDs.To, settings.Migrations.To); err != nil {
		return report.Lint{}, err
	}
	if in.Images, err = j.knownImages(ctx); err != nil {
		return report.Lint{}, err
	}
	found, err := lint.Compare(ctx, in)
	for stop := 1; stop < last; stop++ {
		if from, to := j.stops[stop-1].chart.Info, j.stops[stop].chart.Info; from.Digest != to.Digest {
			found.Findings = append(found.Findings, results.Finding{Check: "not-checked", Severity: results.SeverityWarning, Object: "Chart/" + to.Name, Source: "lint",
				Message: fmt.Sprintf("The hop from %s to %s was not compared.", from.Version, to.Version), Fix: "Lint it by itself, with --from and --to."})
		}
	}
	found.Scenario, found.Leg = cmp.Or(j.leg.Scenario, j.plan.Release), j.leg.Name
	return found, err
}

func (j *Job) lintRelease(ctx context.Context, stop int, side, crds, migrations string) (lint.Release, error) {
	r := lint.Release{Chart: j.stops[stop].chart, Values: j.renderValues(stop)}
	for i, step := range j.plan.Steps {
		if step.Kind != scenarios.Apply || step.Stop != stop {
			continue
		}
		for _, object := range j.manifests[i] {
			if object.GetNamespace() == "" && step.Action.Namespace != "" {
				object = &unstructured.Unstructured{Object: helmvalues.Merge(object.Object)}
				object.SetNamespace(step.Action.Namespace)
			}
			r.Outside = append(r.Outside, object)
		}
	}
	var err error
	if r.Migrations, err = j.leg.Locate(migrations, j.plan.Stops[stop]); err != nil {
		return r, j.leg.Errorf("lint.migrations."+side, "%w", err)
	}
	if crds != "" {
		found, err := j.readCRDs(ctx, crds, stop)
		if err != nil {
			return r, j.leg.Errorf("lint.crds."+side, "%w", err)
		}
		r.Outside = append(r.Outside, found...)
	}
	return r, nil
}

func (j *Job) readCRDs(ctx context.Context, path string, stop int) ([]*unstructured.Unstructured, error) {
	source, err := j.leg.Locate(path, j.plan.Stops[stop])
	if err != nil {
		return nil, err
	}
	j.secrets.AddURL(source)
	objects, err := apply.ReadManifests(ctx, source)
	objects = slices.DeleteFunc(objects, func(o *unstructured.Unstructured) bool { return o.GetKind() != "CustomResourceDefinition" })
	if err == nil && len(objects) == 0 {
		err = fmt.Errorf("%s holds no CRD", source)
	}
	return objects, err
}

// history joins what is known of the places that the releases came from.
func (j *Job) history(ctx context.Context, last int) (all chart.History) {
	candidate := j.stops[last].chart
	for _, i := range []int{last - 1, last} {
		ref := j.leg.Refs()[i]
		resolver := chart.Resolver{Dir: ref.Dir, Charts: ref.Charts, ByAppVersion: j.leg.VersionsBy == "appVersion"}
		history, err := resolver.History(ctx, j.stops[i].chart, candidate)
		if err != nil {
			all.Unread = append(all.Unread, err)
		}
		all.Versions, all.Reused, all.Unread = append(all.Versions, history.Versions...), append(all.Reused, history.Reused...), append(all.Unread, history.Unread...)
	}
	return all
}

// knownImages are all of a run's, and otherwise those in tars that are already on disk.
func (j *Job) knownImages(ctx context.Context) ([]results.Image, error) {
	if j.images != nil {
		return j.record.Images, nil
	}
	var known []results.Image
	for _, stop := range j.plan.Stops {
		for _, image := range stop.Images {
			if _, err := os.Stat(image.Name); err != nil || !filepath.IsAbs(image.Name) {
				continue
			}
			found, err := clusters.InspectImage(ctx, image.Name)
			if err != nil {
				return nil, j.leg.Errorf(image.Path, "%w", err)
			}
			known = append(known, found...)
		}
	}
	return known, nil
}

// recordLint writes lint's predictions into the run, before anything is observed.
func (j *Job) recordLint(ctx context.Context, s *session) {
	found, err := j.lint(ctx, nil)
	switch err = cmp.Or(err, ctx.Err()); {
	case err != nil && j.leg.Lint.Gate:
		s.problem(fmt.Errorf("lint gates this run, and could not finish: %w", err))
	case err != nil:
		found.Findings = []results.Finding{{Check: "not-checked", Severity: results.SeverityWarning, Message: "Lint could not finish: " + err.Error(), Source: "lint"}}
	}
	for _, finding := range lint.ForRun(found.Findings, j.leg.Lint.Gate) {
		s.recorder.Event(results.Event{Finding: &finding})
	}
}
