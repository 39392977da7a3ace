package harness

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/midflight-dev/midflight/internal/sqlschema"
	"github.com/midflight-dev/midflight/scenarios"
)

func (r *runner) readSchema(ctx context.Context, database scenarios.Database) (sqlschema.Schema, error) {
	schema, err := sqlschema.Read(ctx, r.cluster, r.namespaceOr(database.Namespace), database)
	if err != nil {
		return nil, fmt.Errorf("database %s: %w", database.Name, err)
	}
	return schema, nil
}

// inspectDatabases lets a rollback take away what the upgrade added.
func (r *runner) inspectDatabases(ctx context.Context, stop int, rollback bool) error {
	var schemas []sqlschema.Schema
	for i, database := range r.leg.State.Databases {
		schema, err := r.readSchema(ctx, database)
		switch schemas = append(schemas, schema); {
		case err != nil:
			return err
		case stop == 0 && len(schema) == 0:
			return fmt.Errorf("database %s has no table, so there is nothing to compare; is it the right one?", database.Name)
		case stop > 0 && !rollback:
			r.tell(sqlschema.NotAdditive(database.Name, r.stored.schemas[i], schema)...)
		}
	}
	if r.stored.schemas = schemas; stop == r.candidate {
		r.stored.upgraded = schemas
	}
	return nil
}

// compareFresh installs the candidate by itself: on a second cluster if the run has its own, since a chart's
// cluster-wide objects allow one release, and otherwise in a second namespace.
func (r *runner) compareFresh(ctx context.Context) (err error) {
	if r.stored.upgraded == nil {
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
	scratch, err := os.MkdirTemp("", "midflight-fresh-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	session, err := beginSession(job.record, r.secrets, Options{Out: scratch, Cluster: r.options.Cluster})
	if err != nil {
		return err
	}
	job.images, job.record.Faults = r.images, nil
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
		schema, err := fresh.readSchema(ctx, database)
		if err != nil {
			return err
		}
		r.tell(sqlschema.Drift(database.Name, r.stored.upgraded[i], schema)...)
	}
	return nil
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
