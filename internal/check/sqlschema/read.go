package sqlschema

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/midflight-dev/midflight/clusters"
	"github.com/midflight-dev/midflight/scenarios"
)

// Read returns the schema of a database as it is now. It changes nothing, and reads no row of the user's.
func Read(
	ctx context.Context, cluster *clusters.Cluster, namespace string, database scenarios.Database,
) (Schema, error) {
	selector := labels.SelectorFromSet(database.Labels).String()
	pods, err := cluster.Client().CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{LabelSelector: selector})
	if err != nil {
		return nil, err
	}
	for _, pod := range pods.Items {
		switch {
		case pod.Status.Phase != corev1.PodRunning || pod.DeletionTimestamp != nil:
		case database.Postgres != nil:
			return readPostgres(ctx, cluster, &pod, *database.Postgres)
		default:
			return readSQLite(ctx, cluster, &pod, database)
		}
	}
	return nil, fmt.Errorf("no running pod in namespace %s has the labels %s", namespace, selector)
}

// dialect holds the queries that read one kind of database.
type dialect struct {
	// columns gives rows of table, column, type, whether it is required, and default.
	columns string
	// rules gives rows of table, definition, and whether it can refuse a write.
	rules string
}

func (d dialect) read(ctx context.Context, db *sql.DB) (Schema, error) {
	schema := Schema{}
	err := eachRow(ctx, db, d.columns, func(row *sql.Rows) error {
		var table, name string
		var column Column
		err := row.Scan(&table, &name, &column.Type, &column.Required, &column.Default)
		schema.table(table).Columns[name] = column
		return err
	})
	if err != nil {
		return nil, err
	}
	return schema, eachRow(ctx, db, d.rules, func(row *sql.Rows) error {
		var table, rule string
		var refuses bool
		err := row.Scan(&table, &rule, &refuses)
		if schema[table] != nil {
			schema[table].Rules[rule] = refuses
		}
		return err
	})
}

func eachRow(ctx context.Context, db *sql.DB, query string, visit func(*sql.Rows) error) error {
	rows, err := db.QueryContext(ctx, query)
	if err != nil {
		return err
	}
	defer rows.Close()
	for err == nil && rows.Next() {
		err = visit(rows)
	}
	return errors.Join(err, rows.Err())
}
