package harness

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/midflight-dev/midflight/internal/check/sqlschema"
	"github.com/midflight-dev/midflight/internal/helmvalues"
	"github.com/midflight-dev/midflight/internal/interrupt"
	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/scenarios"
)

func (r *runner) readSchema(ctx context.Context, database scenarios.Database) (sqlschema.Schema, error) {
	schema, err := sqlschema.Read(ctx, r.cluster, r.namespaceOr(database.Namespace), database)
	if err != nil {
		return nil, fmt.Errorf("database %s: %w", database.Name, err)
	}
	return schema, nil
}

// inspectDatabases lets a rollback take away what the hop before it added, and no more.
func (r *runner) inspectDatabases(ctx context.Context, stop int, rollback bool) error {
	var schemas []sqlschema.Schema
	since := stop - 1
	if rollback {
		since--
	}
	for i, database := range r.leg.State.Databases {
		schema, err := r.readSchema(ctx, database)
		switch schemas = append(schemas, schema); {
		case err != nil:
			return err
		case stop == 0 && len(schema) == 0:
			return fmt.Errorf("database %s has no table, so there is nothing to compare; is it the right one?", database.Name)
		case stop > 0:
			r.tell(sqlschema.NotAdditive(database.Name, r.stored.schemas[since][i], schema)...)
		}
	}
	if len(r.stored.schemas) == stop {
		r.stored.schemas = append(r.stored.schemas, schemas)
	} else if stop == r.candidate {
		r.stored.soaked = schemas
	}
	return nil
}

// compareFresh installs the candidate by itself: on a second cluster if the run has its own, since a chart's
// cluster-wide objects allow one release, and otherwise in a second namespace.
func (r *runner) compareFresh(ctx context.Context) (err error) {
	if len(r.stored.schemas) <= r.candidate {
		return nil
	}
	suffix := "-fresh"
	if r.ownsCluster() {
		suffix = ""
	}
	job, err := Prepare(ctx, r.leg.FreshInstall(suffix), nil)
	if err != nil {
		return err
	}
	defer job.Close()
	if job.record.Releases[0].Digest != r.record.Releases[r.candidate].Digest {
		return errors.New("the candidate has changed since the run began")
	}
	scratch, err := interrupt.TempDir("midflight-fresh-")
	if err != nil {
		return err
	}
	defer func() { _ = interrupt.Remove(scratch) }() // A folder that stays is no reason to fail the run.
	session, err := beginSession(job.record, r.secrets, Options{Out: scratch, Cluster: r.options.Cluster})
	if err != nil {
		return err
	}
	if job.images, job.record.Faults = r.images, nil; r.leg.Helm.Reuse != "reset" {
		job.stops[0].values = helmvalues.Merge(r.renderValues(r.candidate-1), job.stops[0].values)
	}
	fresh := &runner{Job: job, session: session, secrets: r.secrets}
	defer func() { err = errors.Join(err, session.unwind(ctx), session.recorder.Close()) }()
	defer fresh.stopWatching()
	if err := fresh.installOnly(ctx); err != nil {
		return err
	}
	for i, database := range r.leg.State.Databases {
		if database.SkipFreshInstall {
			continue
		}
		if database.Namespace == r.plan.Namespace {
			database.Namespace = ""
		} else if database.Namespace != "" && !r.ownsCluster() {
			return fmt.Errorf("database %s is outside the release's namespace, so a second install would share it; set skipFreshInstall", database.Name)
		}
		upgraded := []sqlschema.Schema{r.stored.schemas[r.candidate][i]}
		if r.stored.soaked != nil {
			upgraded = append(upgraded, r.stored.soaked[i])
		}
		drift, err := fresh.drift(ctx, database, upgraded, r.leg.State.Within)
		if err != nil {
			return err
		}
		r.tell(drift...)
	}
	return nil
}

// drift lets a fresh install match the upgraded schema from before or after the soak, since load can add tables
// and a migration can run in the background.
func (r *runner) drift(ctx context.Context, database scenarios.Database, upgraded []sqlschema.Schema, patience time.Duration) (drift []results.Finding, _ error) {
	for deadline := time.Now().Add(patience); ; {
		schema, err := r.readSchema(ctx, database)
		for _, each := range upgraded {
			if drift = sqlschema.Drift(database.Name, each, schema); err == nil && len(drift) == 0 {
				return nil, nil
			}
		}
		if time.Now().After(deadline) {
			return drift, err
		}
		if err := sleep(ctx, 2*time.Second); err != nil {
			return nil, err
		}
	}
}

func (r *runner) installOnly(ctx context.Context) error {
	if err := r.setUp(ctx); err != nil {
		return err
	}
	for i := 0; r.plan.Steps[i].Kind != scenarios.Warm; i++ {
		if err := r.do(ctx, i); err != nil {
			return fmt.Errorf("%s: %w", r.plan.Steps[i].Title, err)
		}
	}
	// A release may migrate its schema just after it turns Ready.
	return r.settle(ctx, scenarios.Step{}, r.leg.Timing.Settle)
}
