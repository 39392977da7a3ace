// Package harness runs a scenario's legs: it walks each plan on a cluster, records what happens, and has it judged.
// Test is the way in from another project's tests.
package harness

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/midflight-dev/midflight/internal/chart"
	"github.com/midflight-dev/midflight/internal/helmvalues"
	"github.com/midflight-dev/midflight/internal/kube/apply"
	"github.com/midflight-dev/midflight/internal/load/agent"
	"github.com/midflight-dev/midflight/internal/redact"
	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/scenarios"
)

// Job is a leg whose charts, values and manifests are resolved and checked. It can be run once.
type Job struct {
	leg     *scenarios.Leg
	plan    *scenarios.Plan
	record  results.Run
	secrets *redact.Secrets
	note    func(string)

	stops      []stop
	candidate  int                                  // the first stop that is the candidate, or the last if the path never goes to it
	manifests  map[int][]*unstructured.Unstructured // by index of step
	streams    []agent.Stream
	probes     []preparedProbe
	seeds      [][]*unstructured.Unstructured // by index in the leg's state
	images     []string                       // references in the engine, and tars
	scratch    string                         // holds the images that were built
	agentImage string
}

// stop is one release, ready to hand to Helm.
type stop struct {
	chart  *chart.Chart
	values helmvalues.Values
	// rendered is nil if the chart cannot be rendered without a cluster.
	rendered []chart.Object
}

// Prepare does everything that needs no cluster and no engine, so that bad input is found first.
// It tells note, which may be nil, of choices that it made.
func Prepare(ctx context.Context, leg *scenarios.Leg, note func(string)) (*Job, error) {
	j := newJob(leg, note)
	if err := j.prepare(ctx); err != nil {
		return nil, j.secrets.Error(err)
	}
	return j, nil
}

func newJob(leg *scenarios.Leg, note func(string)) *Job {
	j := &Job{leg: leg, secrets: &redact.Secrets{}, manifests: map[int][]*unstructured.Unstructured{}}
	j.note = func(text string) {
		if note != nil {
			note(j.secrets.Text(text))
		}
	}
	j.learnScenario()
	return j
}

func (j *Job) prepare(ctx context.Context) error {
	id := strings.ToLower(rand.Text()[:6])
	if err := j.resolve(ctx, "midflight-"+id); err != nil {
		return err
	}
	stages := []func(context.Context) error{
		j.renderStops, j.readManifests, j.prepareStreams, j.prepareProbes, j.prepareSeeds, j.checkTargets, j.checkHolds,
	}
	for _, stage := range stages {
		if err := stage(ctx); err != nil {
			return err
		}
	}
	record, err := j.describe(id)
	if err != nil {
		return err
	}
	// Inputs that hold a secret get no digest, so the bodies become secret only once they have theirs.
	record.Inputs = j.inputs(record)
	j.learnRequests()
	j.record = record.Masked(j.secrets)
	return nil
}

// resolve finds the charts, orders the steps and merges each release's values.
func (j *Job) resolve(ctx context.Context, namespace string) error {
	charts, err := j.resolveCharts(ctx)
	if err != nil {
		return err
	}
	if j.plan, err = j.leg.Plan(charts, namespace); err != nil {
		return err
	}
	for i, planned := range j.plan.Stops {
		values := helmvalues.Values{}
		for _, layer := range planned.Layers {
			values = helmvalues.Merge(values, layer.Values)
			if err := helmvalues.ApplySet(values, layer.Set); err != nil {
				return j.leg.Errorf("set", "%w", err)
			}
		}
		j.stops[i].values = values
	}
	j.learnPlan()
	return nil
}

func (j *Job) resolveCharts(ctx context.Context) (charts []scenarios.Chart, err error) {
	resolved := map[scenarios.Ref]*chart.Chart{}
	// The candidate comes first, because N-1 counts from it.
	for _, ref := range append([]scenarios.Ref{j.leg.Candidate()}, j.leg.Refs()...) {
		if resolved[ref] != nil {
			continue
		}
		resolver := chart.Resolver{Dir: ref.Dir, Charts: ref.Charts, ByAppVersion: j.leg.VersionsBy == "appVersion", Warn: j.note}
		if resolved[ref], err = resolver.Resolve(ctx, ref.Chart, resolved[j.leg.Candidate()]); err != nil {
			return nil, j.leg.Errorf(ref.Path, "%w", err)
		}
	}
	for i, ref := range j.leg.Refs() {
		chart := resolved[ref]
		if j.stops = append(j.stops, stop{chart: chart}); j.candidate == 0 && ref == j.leg.Candidate() {
			j.candidate = i
		}
		charts = append(charts, scenarios.Chart{Name: chart.Info.Name, Version: chart.Info.Version, AppVersion: chart.Info.AppVersion, Dir: chart.Dir})
	}
	j.candidate = cmp.Or(j.candidate, len(j.stops)-1)
	return charts, nil
}

func (j *Job) renderStops(context.Context) error {
	for i := range j.stops {
		s, path := &j.stops[i], j.leg.Refs()[i].Path
		var err error
		s.rendered, err = s.chart.Render(j.plan.Release, j.plan.Namespace, j.leg.Cluster.Kubernetes, j.renderValues(i), i > 0)
		if err != nil {
			err = s.chart.WithoutValues(err, j.renderValues(i))
			if !asksTheCluster(s.chart) {
				return j.leg.Errorf(path, "%w", err)
			}
			j.note(fmt.Sprintf("%s %s looks at the cluster and does not render without one, so it is not checked beforehand: %v",
				s.chart.Info.Name, s.chart.Info.Version, err))
		}
		for _, object := range s.rendered {
			j.secrets.AddObject(object.Object)
		}
	}
	return nil
}

// renderValues are the values that Helm will use for a stop, which under a reuse mode include those before it.
func (j *Job) renderValues(i int) helmvalues.Values {
	if i == 0 || j.leg.Helm.Reuse == "reset" {
		return j.stops[i].values
	}
	return helmvalues.Merge(j.renderValues(i-1), j.stops[i].values)
}

var clusterQuery = regexp.MustCompile(`\blookup\b|Capabilities\.APIVersions`)

func asksTheCluster(chart *chart.Chart) bool {
	for path, content := range chart.Files() {
		// A packed subchart cannot be searched, so it gets the benefit of the doubt.
		if filepath.Ext(path) == ".tgz" || (strings.Contains(path, "templates/") && clusterQuery.Match(content)) {
			return true
		}
	}
	return false
}

func (j *Job) readManifests(ctx context.Context) error {
	for i, step := range j.plan.Steps {
		if step.Kind != scenarios.Apply {
			continue
		}
		objects, err := j.loadManifests(ctx, step.Action.Apply, step.Stop)
		if err != nil {
			return j.leg.Errorf(step.Path, "%w", err)
		}
		j.manifests[i] = objects
	}
	return nil
}

// loadManifests fills in a release's variables, and learns the credentials.
func (j *Job) loadManifests(ctx context.Context, source string, stop int) ([]*unstructured.Unstructured, error) {
	j.secrets.AddURL(source)
	objects, err := apply.ReadManifests(ctx, source)
	for _, object := range objects {
		object.Object = scenarios.ExpandValues(object.Object, j.plan.Stops[stop].Vars)
		j.secrets.AddObject(object.Object)
	}
	return objects, err
}

// describe gives the plan as the run directory holds it.
func (j *Job) describe(id string) (results.Run, error) {
	leg := j.leg
	run := results.Run{
		FormatVersion: results.FormatVersion, ID: id, Scenario: cmp.Or(leg.Scenario, j.plan.Release), Leg: leg.Name, Measured: !leg.Gate, Agents: leg.Agents.Count,
		Images: []results.Image{}, Rules: results.Rules{MinExposed: int64(leg.Checks.MinExposed), Restarts: leg.Checks.Restarts},
	}
	for _, s := range j.stops {
		info, err := j.describeRelease(s, id)
		if err != nil {
			return run, fmt.Errorf("recording the values of %s: %w", info.Ref, err)
		}
		run.Releases = append(run.Releases, info)
	}
	for i, stop := range j.plan.Stops[1:] {
		for _, fault := range stop.Hop.Faults {
			run.Faults = append(run.Faults, results.PlannedFault{Kind: fault.Kind, At: fault.At, Hop: i + 1, Failures: results.Allowance(*fault.Budget.Failures), Recovery: fault.Budget.Recovery})
		}
	}
	installed := false
	for _, step := range j.plan.Steps {
		run.Steps = append(run.Steps, step.Title)
		// A command on the way to the candidate is taken to be part of the upgrade, and a patch never is.
		if installed && (step.Kind == scenarios.PatchOne || (step.Kind == scenarios.Command && step.Stop == 0)) {
			run.Alterations = append(run.Alterations, step.Title)
		}
		installed = step.Kind == scenarios.Install || (installed && step.Kind != scenarios.Upgrade)
	}
	for _, stream := range leg.Streams {
		run.Streams = append(run.Streams, j.describeTargeted(stream))
	}
	for i, probe := range leg.Probes {
		run.Streams = append(run.Streams, j.describeProbe(probe, j.probes[i]))
	}
	if leg.Timing.Soak > 0 {
		run.Rules.Soak, run.Rules.Window, run.Rules.Flaps, run.Rules.MaxSlowdown = leg.Timing.Soak, leg.Checks.Window, leg.Checks.Flaps, leg.Checks.MaxSlowdown
	}
	for _, survivor := range leg.Checks.Survivors {
		run.Rules.Survivors = append(run.Rules.Survivors, results.Survivor{Name: survivor.Name, Namespace: j.namespaceOr(survivor.Namespace), Labels: survivor.Labels})
	}
	for _, metric := range leg.Metrics {
		run.Rules.Metrics = append(run.Rules.Metrics, results.Metric{Name: metric.Name, Streams: metric.Streams, Class: results.Class(metric.Class), Survivor: metric.Survivor})
	}
	return run, nil
}

// describeRelease withholds the values. Their digest leaves out known secrets, which may be new at each replay.
func (j *Job) describeRelease(s stop, id string) (info results.Release, err error) {
	info = s.chart.Info
	if info.Values, err = json.Marshal(j.secrets.Withhold(s.values)); err != nil || len(s.values) == 0 {
		return info, err
	}
	text, err := json.Marshal(j.secrets.Masked(s.values))
	run := results.Run{ID: id}
	for _, stop := range j.stops {
		run.Releases = append(run.Releases, stop.chart.Info)
	}
	info.ValuesDigest = redact.Digest([]byte(portable(run).Replace(string(text))))
	return info, err
}

func (j *Job) namespaceOr(named string) string { return cmp.Or(named, j.plan.Namespace) }

// Plan returns the plan as it is saved with the run. It lists images once PrepareImages has found them.
func (j *Job) Plan() results.Run { return j.record }
