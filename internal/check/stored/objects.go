// Package stored follows what a cluster stores through a run: objects, and the schemas of databases.
// They may hold anything, so they are compared in memory and only the findings are recorded.
package stored

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/rest"

	"github.com/midflight-dev/midflight/clusters"
	"github.com/midflight-dev/midflight/internal/check/sqlschema"
	"github.com/midflight-dev/midflight/internal/check/state"
	"github.com/midflight-dev/midflight/internal/kube/apply"
	"github.com/midflight-dev/midflight/internal/load/agentjob"
	"github.com/midflight-dev/midflight/internal/load/probes"
	"github.com/midflight-dev/midflight/internal/plan"
	"github.com/midflight-dev/midflight/internal/recording"
	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/scenarios"
)

// Checker is one run's checks of stored state.
type Checker struct {
	Plan      *plan.Plan
	Recording *recording.Recording
	Cluster   *clusters.Cluster
	// Guarded is the configuration through which the run writes.
	Guarded *rest.Config
	// InstallFresh installs the candidate by itself, for as long as use lasts.
	InstallFresh func(ctx context.Context, use func(Install) error) error

	tracker  *state.Tracker
	reported map[findingKey]bool
	// schemas holds each database's, as each stop was reached, and soaked the candidate's after its soak.
	schemas [][]sqlschema.Schema
	soaked  []sqlschema.Schema
}

type findingKey struct{ check, object, field, message string }

func (c *Checker) startTracking() (err error) {
	if c.tracker == nil {
		c.reported = map[findingKey]bool{}
		c.tracker, err = state.New(c.Cluster.RESTConfig(), c.Recording.Now, c.Plan.Leg.State.Within)
	}
	return err
}

// Close stops following objects.
func (c *Checker) Close() {
	if c.tracker != nil {
		c.tracker.Close()
	}
}

// Seed applies the objects of a moment. One that a later release refuses is a finding, and no error.
func (c *Checker) Seed(ctx context.Context, stop int, moment string) error {
	if err := c.startTracking(); err != nil {
		return err
	}
	for _, seed := range c.Plan.Seeds {
		objects, err := apply.NewObjects(c.Guarded, c.Plan.NamespaceOr(seed.Namespace))
		if err != nil {
			return err
		}
		for template, manifest := range seed.ObjectsAt(moment) {
			err := c.tracker.Seed(ctx, objects, state.Seed{
				Manifest: manifest, Template: template, Moment: moment, Condition: seed.Condition,
			})
			if stop > 0 && apply.Refused(err) {
				c.report(results.Finding{
					Check: "object-rejected", Severity: results.SeverityError,
					Object: manifest.GetKind() + "/" + manifest.GetName(), Message: "It could not be seeded: " + err.Error(),
				})
			} else if err != nil {
				return err
			}
		}
	}
	return nil
}

// follow takes on what exists under the old release.
func (c *Checker) follow(ctx context.Context) error {
	if err := c.startTracking(); err != nil {
		return err
	}
	for _, wanted := range c.Plan.Leg.State.Follow {
		objects, err := apply.NewObjects(c.Cluster.RESTConfig(), c.Plan.NamespaceOr(wanted.Namespace))
		if err != nil {
			return err
		}
		resource, err := objects.Resource(ctx, apply.Reference(wanted.APIVersion, wanted.Kind, "", "*"))
		if err != nil {
			return err
		}
		if err := c.tracker.Follow(ctx, resource, wanted.Condition, probes.Label, agentjob.Label); err != nil {
			return err
		}
	}
	var crds []string
	for _, object := range c.Plan.Objects(0) {
		if object.GetKind() == "CustomResourceDefinition" && !plan.IsHook(object) {
			crds = append(crds, object.GetName())
		}
	}
	return c.tracker.Hold(ctx, c.Plan.Namespaces(), crds)
}

// Inspect compares the state at a stop with the old release's. At the first stop it notes that state.
func (c *Checker) Inspect(ctx context.Context, stop int, rollBegan, settledAt time.Duration) error {
	if stop == 0 {
		if err := c.follow(ctx); err != nil {
			return err
		}
	}
	reached, gatedFields := c.Plan.Stops[stop], c.Plan.Leg.State.Gated
	point := state.Checkpoint{
		First: stop == 0, Rollback: reached.Phase == results.PhaseRollback, Release: reached.Chart.Info.Version,
		RollBegan: rollBegan, Settled: settledAt,
	}
	for _, gated := range gatedFields {
		if isOn, _ := reached.Switch(gated.Value); !isOn {
			point.Off = append(point.Off, state.Gate{Kind: gated.Kind, Field: gated.Field})
		}
	}
	findings, err := c.tracker.Inspect(ctx, point)
	c.report(findings...)
	if err != nil {
		return err
	}
	for _, gated := range gatedFields {
		if stop == len(c.Plan.Stops)-1 && !c.tracker.Has(state.Gate{Kind: gated.Kind, Field: gated.Field}) {
			return fmt.Errorf("no %s that is followed has the gated field %s, so it was not tested", gated.Kind, gated.Field)
		}
	}
	return c.inspectDatabases(ctx, stop, point.Rollback)
}

// report records each finding once, and marks those that the scenario expects.
func (c *Checker) report(findings ...results.Finding) {
	expected := c.Plan.Leg.State.Expect
	for _, finding := range findings {
		key := findingKey{check: finding.Check, object: finding.Object, field: finding.Field}
		// A table can differ in several ways.
		if strings.HasPrefix(finding.Object, "Database/") {
			key.message = finding.Message
		}
		if c.reported[key] {
			continue
		}
		c.reported[key] = true
		if i := slices.IndexFunc(expected, func(w scenarios.Waiver) bool { return w.Covers(finding) }); i >= 0 {
			finding.Waived = expected[i].Reason
		}
		c.Recording.Find(finding)
	}
}
