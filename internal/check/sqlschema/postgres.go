package sqlschema

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/transport/spdy"

	"github.com/midflight-dev/midflight/clusters"
	"github.com/midflight-dev/midflight/scenarios"
)

// Partitions are left out: they come and go with the data, and have their parent's columns.
const postgresTables = `
	with tables as (
		select c.oid, case n.nspname when 'public' then '' else n.nspname || '.' end || c.relname as name
		from pg_class c join pg_namespace n on n.oid = c.relnamespace
		where c.relkind in ('r', 'p') and not c.relispartition and n.nspname !~ '^(pg_|information_schema$)')`

var postgres = dialect{
	columns: postgresTables + `
		select t.name, a.attname, format_type(a.atttypid, a.atttypmod), a.attnotnull,
			case when a.attidentity <> '' then 'identity' else coalesce(pg_get_expr(d.adbin, d.adrelid), '') end
		from tables t join pg_attribute a on a.attrelid = t.oid and a.attnum > 0 and not a.attisdropped
			left join pg_attrdef d on d.adrelid = t.oid and d.adnum = a.attnum`,
	rules: postgresTables + `
		select t.name, pg_get_constraintdef(c.oid), true
		from tables t join pg_constraint c on c.conrelid = t.oid and c.contype <> 'n'
		union all
		select t.name, regexp_replace(pg_get_indexdef(i.indexrelid), '^CREATE (UNIQUE )?INDEX .*? USING', '\1INDEX USING'),
			i.indisunique
		from tables t join pg_index i on i.indrelid = t.oid
		where not exists (select from pg_constraint c where c.conindid = i.indexrelid and c.conrelid = t.oid)`,
}

// readPostgres goes through a port-forward, so that the database is never opened to the network.
func readPostgres(
	ctx context.Context, cluster *clusters.Cluster, pod *corev1.Pod, login scenarios.Postgres,
) (Schema, error) {
	// Each setting that could otherwise come from this machine's PG* variables or files is given.
	config, err := pgx.ParseConfig("host=127.0.0.1 sslmode=prefer sslrootcert='' sslcert='' sslkey='' passfile=/dev/null")
	if err != nil {
		return nil, err
	}
	config.Database, config.User, config.Password = cmp.Or(login.Database, "postgres"), cmp.Or(login.User, "postgres"), ""
	config.RuntimeParams = map[string]string{"application_name": "midflight"}
	if name, key, given := strings.Cut(login.PasswordFrom, "/"); given {
		secret, err := cluster.Client().CoreV1().Secrets(pod.Namespace).Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return nil, err
		}
		config.Password = string(secret.Data[key])
		if config.Password == "" {
			return nil, fmt.Errorf("the Secret %s has no key %q", name, key)
		}
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	port := cmp.Or(login.Port, 5432)
	config.Port, err = forward(ctx, cluster, pod, port)
	if err != nil {
		return nil, fmt.Errorf("reaching pod %s: %w", pod.Name, err)
	}
	// A server without TLS resets the first connection, and a reset ends a port-forward. So each way in gets its own.
	for _, fallback := range config.Fallbacks {
		fallback.Port, err = forward(ctx, cluster, pod, port)
		if err != nil {
			return nil, fmt.Errorf("reaching pod %s: %w", pod.Name, err)
		}
	}
	db := stdlib.OpenDB(*config)
	defer db.Close()
	return postgres.read(ctx, db)
}

// forward returns a port on loopback that leads to the pod's until ctx ends.
func forward(ctx context.Context, cluster *clusters.Cluster, pod *corev1.Pod, port int) (uint16, error) {
	transport, upgrader, err := spdy.RoundTripperFor(cluster.RESTConfig())
	if err != nil {
		return 0, err
	}
	address := cluster.Client().CoreV1().RESTClient().Post().
		Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("portforward").URL()
	ready, ended := make(chan struct{}), make(chan error, 1)
	dialer := spdy.NewDialer(upgrader, &http.Client{Transport: transport}, http.MethodPost, address)
	forwarder, err := portforward.NewOnAddresses(dialer,
		[]string{"127.0.0.1"}, []string{fmt.Sprintf("0:%d", port)}, ctx.Done(), ready, io.Discard, io.Discard)
	if err != nil {
		return 0, err
	}
	go func() { ended <- forwarder.ForwardPorts() }()
	select {
	case <-ctx.Done():
		return 0, context.Cause(ctx)
	case err := <-ended:
		return 0, cmp.Or(err, context.Cause(ctx))
	case <-ready:
	}
	ports, err := forwarder.GetPorts()
	if err != nil {
		return 0, err
	}
	return ports[0].Local, nil
}
