package sqlschema

import (
	"database/sql"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/midflight-dev/midflight/results"
)

const shipped = `create table orders (id integer primary key, note text, total integer not null default 0);
	create index by_note on orders (note);`

// schemaOf reads a real database while it is open, and so while its tables are only in its write-ahead log.
func schemaOf(t *testing.T, statements string) Schema {
	t.Helper()
	path := filepath.Join(t.TempDir(), "shop.db")
	db, err := sql.Open("sqlite", path)
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	if _, err := db.Exec("pragma journal_mode = wal; pragma synchronous = off;" + statements); err != nil {
		t.Fatal(err)
	}
	schema, err := readSQLiteFile(t.Context(), path)
	if err != nil {
		t.Fatal(err)
	}
	return schema
}

func describe(findings []results.Finding) (lines []string) {
	for _, f := range findings {
		lines = append(lines, string(f.Severity)+" "+f.Field+": "+f.Message)
	}
	return lines
}

func TestOnlyAdditiveChangePasses(t *testing.T) {
	rebuilt := func(columns string) string {
		return "drop table orders; create table orders (id integer primary key, " + columns +
			"); create index renamed on orders (note)"
	}
	for migration, want := range map[string][]string{
		"create table coupons (code text not null unique)":              nil,
		"alter table orders add column email text":                      nil,
		"alter table orders add column paid integer not null default 0": nil,
		"create index by_total on orders (total)":                       nil,
		rebuilt("total INTEGER not null default 0, note text"):          nil,
		"drop table orders": {"error orders: The table is gone."},
		"alter table orders rename to sales": {
			"error orders: The table is gone, perhaps renamed to sales."},
		"alter table orders drop column total": {"error orders.total: The column is gone."},
		"alter table orders rename column total to sum": {
			"error orders.total: The column is gone, perhaps renamed to sum."},
		"alter table orders add column paid integer not null": {"error orders.paid: The new column is NOT NULL"},
		rebuilt("note text, total real not null default 0"): {
			"error orders.total: Its type changed from INTEGER to REAL."},
		rebuilt("note text not null, total integer not null default 0"): {
			"error orders.note: It went from TEXT to TEXT NOT NULL"},
		rebuilt("note text, total integer not null"): {
			"error orders.total: It went from INTEGER NOT NULL DEFAULT 0 to INTEGER NOT NULL,"},
		rebuilt("note text, total integer not null default 1"): {"warning orders.total"},
		"create unique index one_each on orders (total, note)": {
			"warning orders: It gained UNIQUE INDEX (total, note)"},
		"drop index by_note": {"warning orders: It lost INDEX (note)."},
	} {
		got := describe(NotAdditive("shop", schemaOf(t, shipped), schemaOf(t, shipped+migration)))
		if !slices.EqualFunc(got, want, strings.HasPrefix) {
			t.Errorf("%s: got %q, want %q", migration, got, want)
		}
	}
}

func TestAnEditedMigrationShowsAgainstAFreshInstall(t *testing.T) {
	for edit, want := range map[[2]string][]string{
		{"note text, total integer not null default 0", "total integer not null default 0, note text"}: nil,
		{"note text", "note varchar(9)"}: {
			"error orders.note: It is TEXT after the upgrade, and VARCHAR(9) in a fresh install."},
		{"note text", "note text, email text"}: {
			"error orders.email: Only a fresh install has this column."},
		{"create index by_note on orders", "--"}: {
			"error orders: Only the upgraded database has INDEX (note)."},
		{";", "; create table extra (a);"}: {
			"error extra: Only a fresh install has this table."},
	} {
		got := describe(Drift("shop", schemaOf(t, shipped), schemaOf(t, strings.Replace(shipped, edit[0], edit[1], 1))))
		if !slices.Equal(got, want) {
			t.Errorf("%q: got %q, want %q", edit, got, want)
		}
	}
}
