package stored

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/midflight-dev/midflight/clusters"
	"github.com/midflight-dev/midflight/internal/check/sqlschema"
	"github.com/midflight-dev/midflight/internal/interrupt"
	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/scenarios"
)

// Install is where a release runs.
type Install struct {
	Cluster   *clusters.Cluster
	Namespace string
	// SharesCluster is true for a fresh install on the run's own cluster.
	SharesCluster bool
}

func (i Install) readSchema(ctx context.Context, database scenarios.Database) (sqlschema.Schema, error) {
	schema, err := sqlschema.Read(ctx, i.Cluster, cmp.Or(database.Namespace, i.Namespace), database)
	if err != nil {
		return nil, fmt.Errorf("database %s: %w", database.Name, err)
	}
	return schema, nil
}

// inspectDatabases lets a rollback take away what the hop before it added, and no more.
func (c *Checker) inspectDatabases(ctx context.Context, stop int, isRollback bool) error {
	since := stop - 1
	if isRollback {
		since--
	}
	var schemas []sqlschema.Schema
	for i, database := range c.Plan.Leg.State.Databases {
		schema, err := Install{Cluster: c.Cluster, Namespace: c.Plan.Namespace}.readSchema(ctx, database)
		switch {
		case err != nil:
			return err
		case stop == 0 && len(schema) == 0:
			return fmt.Errorf("database %s has no table, so there is nothing to compare; is it the right one?", database.Name)
		case stop > 0:
			c.report(sqlschema.NotAdditive(database.Name, c.schemas[since][i], schema)...)
		}
		schemas = append(schemas, schema)
	}
	if len(c.schemas) == stop {
		c.schemas = append(c.schemas, schemas)
	} else if stop == c.Plan.Candidate {
		c.soaked = schemas
	}
	return nil
}

// CompareFresh compares each upgraded schema with that of a fresh install, if the run got as far as the candidate.
func (c *Checker) CompareFresh(ctx context.Context) error {
	if len(c.schemas) <= c.Plan.Candidate {
		return nil
	}
	return c.InstallFresh(ctx, func(fresh Install) error {
		for i, database := range c.Plan.Leg.State.Databases {
			if database.SkipFreshInstall {
				continue
			}
			if err := c.compareDatabase(ctx, fresh, i); err != nil {
				return err
			}
		}
		return nil
	})
}

// compareDatabase lets a fresh install match the upgraded schema from before or after the soak, since load can add
// tables and a migration can run in the background.
func (c *Checker) compareDatabase(ctx context.Context, fresh Install, index int) error {
	database := c.Plan.Leg.State.Databases[index]
	if database.Namespace == c.Plan.Namespace {
		database.Namespace = ""
	}
	if database.Namespace != "" && fresh.SharesCluster {
		return fmt.Errorf("database %s is outside the release's namespace, so a second install would share it; "+
			"set skipFreshInstall", database.Name)
	}
	upgraded := []sqlschema.Schema{c.schemas[c.Plan.Candidate][index]}
	if c.soaked != nil {
		upgraded = append(upgraded, c.soaked[index])
	}
	deadline := time.Now().Add(c.Plan.Leg.State.Within)
	for {
		drift, err := fresh.drift(ctx, database, upgraded)
		if (err == nil && len(drift) == 0) || time.Now().After(deadline) {
			c.report(drift...)
			return err
		}
		if err := interrupt.Sleep(ctx, 2*time.Second); err != nil {
			return err
		}
	}
}

// drift returns nothing if the schema equals any of the upgraded ones, and otherwise how it differs from the last.
func (i Install) drift(
	ctx context.Context, database scenarios.Database, upgraded []sqlschema.Schema,
) (drift []results.Finding, err error) {
	schema, err := i.readSchema(ctx, database)
	if err != nil {
		return nil, err
	}
	for _, each := range upgraded {
		drift = sqlschema.Drift(database.Name, each, schema)
		if len(drift) == 0 {
			break
		}
	}
	return drift, nil
}
