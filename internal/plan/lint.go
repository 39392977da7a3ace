package plan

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
	"github.com/midflight-dev/midflight/internal/report"
	"github.com/midflight-dev/midflight/internal/suggest"
	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/scenarios"
)

// Lint resolves only what Plan.Lint needs. It skips Resolve's renders, which take seconds for a chart that makes keys.
func Lint(ctx context.Context, leg *scenarios.Leg, view kubernetes.Interface, note func(string)) (report.Lint, error) {
	if !leg.HasChart() {
		return report.Lint{}, leg.Errorf("to", "lint compares two charts, and a command deploys this release with none")
	}
	b := newBuilder(leg, note)
	if err := b.build(ctx, "default", b.checkWaivers, b.readManifests); err != nil {
		return report.Lint{}, err
	}
	return b.Lint(ctx, view)
}

// checkWaivers is not the scenario's own to do, because only lint knows the names of its checks.
func (b *builder) checkWaivers(context.Context) error {
	names := lint.Waivable()
	for i, waiver := range b.Leg.Lint.Waivers {
		if !slices.Contains(names, waiver.Check) {
			path := fmt.Sprintf("lint.waivers[%d].check", i)
			return b.Leg.Errorf(path, "%s cannot be %q; %s", path, waiver.Check, suggest.Instead(waiver.Check, names))
		}
	}
	return nil
}

// Lint compares the two ends of the first hop to the candidate. Unless view is nil, that cluster is read to see
// whether what the candidate refers to exists.
func (p *Plan) Lint(ctx context.Context, view kubernetes.Interface) (report.Lint, error) {
	input, err := p.lintInput(ctx)
	if err != nil {
		return report.Lint{}, p.Secrets.Error(err)
	}
	input.Cluster = view
	found, err := lint.Compare(ctx, input)
	for stop := 1; stop < p.Candidate; stop++ {
		from, to := p.Stops[stop-1].Chart.Info, p.Stops[stop].Chart.Info
		if from.Digest != to.Digest {
			found.Findings = append(found.Findings, results.Finding{
				Check: "not-checked", Severity: results.SeverityWarning, Object: "Chart/" + to.Name, Source: "lint",
				Message: fmt.Sprintf("The hop from %s to %s was not compared.", from.Version, to.Version),
				Fix:     "Lint it by itself, with --from and --to.",
			})
		}
	}
	found.Scenario, found.Leg = cmp.Or(p.Leg.Scenario, p.Release), p.Leg.Name
	return found, p.Secrets.Error(err)
}

func (p *Plan) lintInput(ctx context.Context) (input lint.Input, err error) {
	to, settings := p.Stops[p.Candidate], p.Leg.Lint
	input = lint.Input{
		Name: p.Release, Namespace: p.Namespace, Kubernetes: p.Leg.Cluster.Kubernetes,
		ReusesValues: p.Leg.Helm.Reuse == "reuse", ByAppVersion: p.Leg.VersionsBy == "appVersion",
		OnServer:    p.Leg.Helm.AppliesOnServer() && !p.Leg.ByCommand(),
		NeedNotRoll: to.InPlace || to.Hop.Do == string(scenarios.Restart),
		Settings:    settings, History: p.history(ctx), Secrets: p.Secrets, Surprises: p.Leg.Surprises(),
	}
	input.From, err = p.lintRelease(ctx, p.Candidate-1, "from", settings.CRDs.From, settings.Migrations.From)
	if err != nil {
		return input, err
	}
	input.To, err = p.lintRelease(ctx, p.Candidate, "to", settings.CRDs.To, settings.Migrations.To)
	if err != nil {
		return input, err
	}
	input.Images, err = p.knownImages(ctx)
	return input, err
}

func (p *Plan) lintRelease(ctx context.Context, stop int, side, crds, migrations string) (lint.Release, error) {
	folder, err := p.Leg.Locate(migrations, p.Stops[stop].PlannedStop)
	if err != nil {
		return lint.Release{}, p.Leg.Errorf("lint.migrations."+side, "%w", err)
	}
	definitions, err := p.readCRDs(ctx, crds, stop)
	if err != nil {
		return lint.Release{}, p.Leg.Errorf("lint.crds."+side, "%w", err)
	}
	return lint.Release{
		Chart: p.Stops[stop].Chart, Values: p.Stops[stop].EffectiveValues,
		Outside: append(p.appliedAt(stop), definitions...), Migrations: folder,
	}, nil
}

func (p *Plan) readCRDs(ctx context.Context, path string, stop int) ([]*unstructured.Unstructured, error) {
	if path == "" {
		return nil, nil
	}
	source, err := p.Leg.Locate(path, p.Stops[stop].PlannedStop)
	if err != nil {
		return nil, err
	}
	objects, err := p.loadManifests(ctx, source, stop)
	objects = slices.DeleteFunc(objects, func(object *unstructured.Unstructured) bool {
		return object.GetKind() != "CustomResourceDefinition"
	})
	if err == nil && len(objects) == 0 {
		err = fmt.Errorf("%s holds no CRD", source)
	}
	return objects, err
}

// history joins what is known of the places that the two releases came from.
func (p *Plan) history(ctx context.Context) (all chart.History) {
	for _, stop := range []int{p.Candidate - 1, p.Candidate} {
		history, err := p.resolver(p.Leg.Refs()[stop]).History(ctx, p.Stops[stop].Chart, p.Stops[p.Candidate].Chart)
		if err != nil {
			all.Unread = append(all.Unread, err)
		}
		all.Versions = append(all.Versions, history.Versions...)
		all.Reused = append(all.Reused, history.Reused...)
		all.Unread = append(all.Unread, history.Unread...)
	}
	return all
}

// knownImages are all of a plan that has its images, and otherwise those in tars that are already on disk.
func (p *Plan) knownImages(ctx context.Context) (known []results.Image, _ error) {
	if p.Images != nil {
		return p.Record.Images, nil
	}
	for _, image := range p.distinctImages() {
		if _, err := os.Stat(image.Name); err != nil || !filepath.IsAbs(image.Name) {
			continue
		}
		found, err := clusters.InspectImage(ctx, image.Name)
		if err != nil {
			return nil, p.Leg.Errorf(image.Path, "%w", err)
		}
		known = append(known, found...)
	}
	return known, nil
}
