package sqlschema

import (
	"bytes"
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"strings"

	corev1 "k8s.io/api/core/v1"
	_ "modernc.org/sqlite" // the driver

	"github.com/midflight-dev/midflight/clusters"
	"github.com/midflight-dev/midflight/internal/interrupt"
	"github.com/midflight-dev/midflight/internal/kube/podexec"
	"github.com/midflight-dev/midflight/scenarios"
)

const sqliteTables = `
	with tables as (select name from sqlite_schema where type = 'table' and name not like 'sqlite\_%' escape '\')`

var sqlite = dialect{
	columns: sqliteTables + `
		select t.name, c.name, upper(c.type), c."notnull",
			case when c.hidden > 1 then 'generated' else coalesce(c.dflt_value, '') end
		from tables t, pragma_table_xinfo(t.name) c`,
	rules: sqliteTables + `
		select t.name, iif(i."unique", 'UNIQUE ', '') || 'INDEX (' ||
			(select group_concat(coalesce(name, 'an expression'), ', ' order by seqno)
				from pragma_index_info(i.name)) || ')',
			i."unique"
		from tables t, pragma_index_list(t.name) i where i.origin <> 'pk'
		union all
		select t.name, 'PRIMARY KEY (' || group_concat(c.name, ', ' order by c.pk) || ')', true
		from tables t, pragma_table_info(t.name) c where c.pk > 0 group by t.name
		union all
		select t.name, 'FOREIGN KEY (' || k."from" || ') REFERENCES ' || k."table", true
		from tables t, pragma_foreign_key_list(t.name) k`,
}

// mostCopies is how often a database that is being written to may be copied before two copies agree.
const mostCopies = 5

// readSQLite reads a copy. The file and its log cannot be copied at one instant, so a copy counts once the next agrees.
func readSQLite(
	ctx context.Context, cluster *clusters.Cluster, pod *corev1.Pod, database scenarios.Database,
) (Schema, error) {
	from := podFiles{cluster, pod, cmp.Or(database.Container, pod.Spec.Containers[0].Name)}
	var last Schema
	var failure error
	for range mostCopies {
		schema, err := readCopy(ctx, from, database.SQLite)
		if err == nil && last != nil && reflect.DeepEqual(schema, last) {
			return schema, nil
		}
		last, failure = schema, err
	}
	return nil, cmp.Or(failure, errors.New("its schema keeps changing"))
}

func readCopy(ctx context.Context, from podFiles, path string) (Schema, error) {
	dir, err := interrupt.TempDir("midflight-sqlite-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = interrupt.Remove(dir) }() // A folder that stays is no reason to fail the run.
	local := filepath.Join(dir, "copy.db")
	if err := from.copy(ctx, path, local); err != nil {
		return nil, err
	}
	if err := from.copy(ctx, path+"-wal", local+"-wal"); err != nil && !strings.Contains(err.Error(), "No such file") {
		return nil, err
	}
	return readSQLiteFile(ctx, local)
}

func readSQLiteFile(ctx context.Context, path string) (Schema, error) {
	db, err := sql.Open("sqlite", path)
	if err != nil {
		return nil, err
	}
	defer db.Close()
	return sqlite.read(ctx, db)
}

// podFiles reads the files of a container.
type podFiles struct {
	cluster   *clusters.Cluster
	pod       *corev1.Pod
	container string
}

// copy uses the container's own cat, and if its image has none, the node's.
func (p podFiles) copy(ctx context.Context, path, local string) error {
	file, err := os.Create(local)
	if err != nil {
		return err
	}
	defer file.Close()
	var stderr bytes.Buffer
	cat := podexec.Command{Pod: p.pod, Container: p.container, Args: []string{"cat", path}, Stdout: file, Stderr: &stderr}
	err = cat.Run(ctx, p.cluster)
	if err != nil && strings.Contains(err.Error(), "executable file not found") {
		err = p.catOnNode(ctx, path, file, &stderr)
	}
	if err != nil {
		return fmt.Errorf("reading %s in pod %s: %w %s", path, p.pod.Name, err, bytes.TrimSpace(stderr.Bytes()))
	}
	return file.Close()
}

// catScript takes a container's ID and a path.
const catScript = `
while read -r id pid _; do
	[[ $id != "$1" ]] || exec cat "/proc/$pid/root$2"
done < <(ctr --namespace k8s.io tasks list)
exit 1`

func (p podFiles) catOnNode(ctx context.Context, path string, out, stderr io.Writer) error {
	var id string
	for _, status := range p.pod.Status.ContainerStatuses {
		if status.Name == p.container {
			_, id, _ = strings.Cut(status.ContainerID, "://")
		}
	}
	command, err := p.cluster.Command(ctx, p.pod.Spec.NodeName, "bash", "-c", catScript, "cat", id, path)
	if err != nil {
		return fmt.Errorf("its image has no cat, and its node cannot be reached: %w", err)
	}
	command.Stdout, command.Stderr = out, stderr
	return command.Run()
}
