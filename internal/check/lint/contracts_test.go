package lint

import (
	"github.com/midflight-dev/midflight/internal/helmvalues"
	"github.com/midflight-dev/midflight/scenarios"
)

func crd(versions string) side {
	return manifest("apiextensions.k8s.io/v1", crdKind, "carts.example.com",
		"spec:\n  names: {kind: Cart}\n  versions: ["+versions+"]")
}

func root(properties string) side {
	return crd("{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {" +
		properties + "}}}}")
}

func spec(schema string) side        { return root("spec: {type: object, " + schema + "}") }
func size(schema string) side        { return spec("properties: {size: {" + schema + "}}") }
func underCRDs(s side) side          { return side{files: files{"crds/cart.yaml": s.more}} }
func sizes(old, next string) upgrade { return pair(size(old), size(next)) }

const (
	stored  = "{name: v1, served: true, storage: true}"
	beside  = stored + ", {name: v2, served: true}"
	integer = "type: integer"
)

var crdExamples = []example{
	{crdRemoved, fails, "deletes every Cart", upgrade{from: crd(stored)}, both(crd(stored))},
	{crdRemoved, fails, "deletes every Cart", pair(crd(stored), underCRDs(crd(stored))), both(underCRDs(crd(stored)))},
	{crdRemoved, warns, "stays in the cluster", upgrade{from: underCRDs(crd(stored))}, to(crd(stored))},
	{crdVersionRemoved, fails, "no longer served",
		pair(crd(beside), crd(stored)),
		pair(crd(stored+", {name: v2, served: false}"), crd(stored))},
	{crdVersionRemoved, warns, "no longer served",
		pair(crd(stored+", {name: v2, served: true, deprecated: true}"), crd(stored)),
		pair(crd(stored), crd(beside))},
	{crdVersionRemoved, fails, "stored in this version",
		pair(crd(beside), crd("{name: v2, served: true, storage: true}")),
		both(crd(beside))},
	{crdStorageChanged, warns, "from v1 to v2",
		pair(crd(beside), crd("{name: v1, served: true}, {name: v2, served: true, storage: true}")),
		pair(crd(stored), crd(beside))},
	{crdConversionWebhook, warns, "webhook",
		pair(crd(stored), more(crd(stored).more+"\n  conversion: {strategy: Webhook}")),
		pair(crd(stored), more(crd(stored).more+"\n  conversion: {strategy: None}"))},
	{crdFieldRemoved, fails, "v1.spec.size",
		pair(size(integer), spec("properties: {}")),
		pair(size(integer), spec("x-kubernetes-preserve-unknown-fields: true"))},
	{crdFieldRemoved, fails, "v1.spec.size[].a",
		sizes("type: array, items: {type: object, properties: {a: {type: string}}}", "type: array, items: {type: object}"),
		sizes("type: object, properties: {a: {type: string}}", "type: object, additionalProperties: {type: string}")},
	{crdFieldRemoved, warns, "v1.status",
		pair(root("status: {type: object}"), root("")),
		pair(root("metadata: {type: object}"), root(""))},
	{crdFieldRemoved, warns, "v1.spec.size",
		pair(size(integer+", description: 'Deprecated: use count.'"), spec("properties: {}")),
		both(size(integer))},
	{crdFieldRemoved, warns, "any key",
		pair(spec("x-kubernetes-preserve-unknown-fields: true"), size(integer)),
		pair(spec("properties: {}"), size(integer))},
	{crdTypeChanged, fails, "integer to string",
		sizes(integer, "type: string"),
		sizes(integer, "x-kubernetes-int-or-string: true")},
	{crdFieldRequired, fails, "new and required",
		pair(spec("properties: {}"), spec("required: [a], properties: {a: {type: string}}")),
		pair(spec("properties: {}"), spec("required: [a], properties: {a: {type: string, default: b}}"))},
	{crdFieldRequired, warns, "becomes required",
		pair(size(integer), spec("required: [size], properties: {size: {type: integer}}")),
		pair(spec("properties: {}"), size("type: object, required: [a]"))},
	{crdNarrowed, fails, "loses [2]",
		sizes(integer+", enum: [1, 2]", integer+", enum: [1]"),
		sizes(integer+", enum: [1]", integer+", enum: [2, 1]")},
	{crdNarrowed, warns, "maximum 5",
		sizes(integer+", maximum: 9", integer+", maximum: 5"),
		sizes(integer+", minimum: 2, maximum: 5", integer+", minimum: 1.5, maximum: 9")},
	{crdNarrowed, warns, "minLength 1",
		sizes("type: string", "type: string, minLength: 1"),
		sizes("type: string", "type: string, minLength: 0")},
	{crdNarrowed, warns, "self > 1",
		sizes(integer, integer+", x-kubernetes-validations: [{rule: self > 1}]"),
		sizes(integer+", x-kubernetes-validations: [{rule: self > 1}]", integer)},
	{crdDefaultChanged, warns, "gains a default of 90",
		sizes(integer, integer+", default: 90"),
		both(size(integer + ", default: 90"))},
	{crdDefaultChanged, warns, "from 1 to 2",
		sizes(integer+", default: 1", integer+", default: 2"),
		pair(spec("properties: {}"), size(integer+", default: 2"))},
	{crdNotApplied, warns, "keeps the old schema",
		pair(underCRDs(crd(stored)), underCRDs(crd(beside))),
		pair(crd(stored), crd(beside))},
	{crdNotApplied, warns, "does not create it", to(underCRDs(crd(stored))),
		to(underCRDs(crd(stored))).given(func(in *Input) {
			in.To.Outside = append(in.To.Outside, mustParse(crd(stored).more))
		})},
}

func valued(defaults, template string, set ...string) side {
	return side{files: files{"values.yaml": defaults}, more: "# " + template, set: set}
}

func noticed(notices ...scenarios.Deprecation) func(*Input) {
	return func(in *Input) { in.Settings.Deprecations = notices }
}

func reuses(in *Input) { in.ReusesValues = true }

const (
	readsTTL   = "{{ .Values.cache.ttl }}"
	jsonNotice = `{"properties": {"cache": {"properties": {"ttl": {"description": "Deprecated, with no replacement."}}}}}`
)

var (
	hasTTL    = valued("cache: {on: true, ttl: 1}", readsTTL)
	lacksTTL  = valued("cache: {on: true}", "")
	warnedTTL = valued("cache:\n  on: true\n  # Deprecated: use expiry.\n  ttl: 1", readsTTL)
	passesOld = inContainer("args: [--old=1, --kept]")
	passesNew = inContainer("args: [--older=1, --kept]")
)

var valueExamples = []example{
	{defaultChanged, notes, "cache.ttl Its default changes from 1 to 2",
		pair(hasTTL, valued("cache: {on: true, ttl: 2}", readsTTL)),
		both(hasTTL)},
	{defaultChanged, notes, "from 1 to unset",
		pair(hasTTL, valued("cache: {on: true}", readsTTL)),
		pair(hasTTL, lacksTTL)},
	{valueAdded, notes, "cache.ttl", pair(lacksTTL, hasTTL), pair(valued("cache: {on: true}", readsTTL), hasTTL)},
	{valueMisread, warns, "reads 1.10 as 1.1",
		both(valued("image: {tag: 1.10}", "")),
		both(valued("image: {tag: '1.10', share: 0.50}", ""))},
	{valueMisread, warns, "Helm reads it. (v.yaml:3)", upgrade{}.given(func(in *Input) {
		in.Surprises = []helmvalues.Surprise{{File: "v.yaml", Line: 3, Key: "a", Message: "Helm reads it.", Fix: "Quote it."}}
	}), upgrade{}},
	{reuseValuesLoss, notes, "misses 1 of the candidate's: cache.ttl",
		pair(lacksTTL, hasTTL),
		pair(lacksTTL, valued("cache: {on: true, ttl: 1}", readsTTL, "cache.ttl=2"))},
	{reuseValuesLoss, notes, "would fail", to(hasTTL), both(hasTTL)},
	{reuseValuesLoss, fails, "does not render", to(hasTTL).given(reuses), both(hasTTL).given(reuses)},
	{removedWithoutNotice, warns, "had no notice", pair(hasTTL, lacksTTL), pair(warnedTTL, lacksTTL)},
	{removedWithoutNotice, warns, "neither names a replacement",
		pair(valued("cache:\n  on: true\n  ttl: 1 # deprecated", readsTTL), lacksTTL),
		pair(side{more: "# " + readsTTL,
			files: files{"values.yaml": "cache: {on: true, ttl: 1}", "values.schema.json": jsonNotice}}, lacksTTL)},
	{removedWithoutNotice, warns, "patch release",
		pair(warnedTTL, side{version: "1.0.1", files: lacksTTL.files}),
		pair(warnedTTL, lacksTTL)},
	{removedWithoutNotice, warns, "less than one full minor",
		pair(hasTTL, lacksTTL).given(noticed(scenarios.Deprecation{Value: "cache.ttl", Since: "1.0.2"})),
		pair(hasTTL, lacksTTL).given(noticed(scenarios.Deprecation{Value: "cache.ttl", Since: "1.0.0"}))},
	{removedWithoutNotice, warns, "args[--old]",
		pair(passesOld, passesNew),
		pair(passesOld, passesNew).given(noticed(scenarios.Deprecation{Flag: "--old", Since: "1.0.0"}))},
	{removedWithoutNotice, warns, "v1.spec.size",
		pair(size(integer), spec("properties: {}")),
		pair(size(integer), spec("properties: {}")).given(noticed(scenarios.Deprecation{Field: "Cart.spec.size",
			Since: "0.9.0"}))},
	{removedAfterNotice, notes, "cache.ttl", pair(warnedTTL, lacksTTL), both(warnedTTL)},
}

const firstMigration = "CREATE TABLE users (id int, name text);"

// adds is an upgrade that adds migrations to the first.
func adds(nameAndSQL ...string) upgrade {
	all := files{"001_users.sql": firstMigration}
	for i := 0; i < len(nameAndSQL); i += 2 {
		all[nameAndSQL[i]] = nameAndSQL[i+1]
	}
	return pair(side{sql: files{"001_users.sql": firstMigration}}, side{sql: all})
}

func runs(sql string) upgrade { return adds("002_next.sql", sql) }

func inSQLite(sql string) upgrade {
	return runs(sql).given(func(in *Input) { in.Settings.Migrations.Dialect = "sqlite" })
}

func numbered(old, next []string) upgrade {
	folder := func(names []string) side {
		all := files{}
		for _, name := range names {
			all[name] = "SELECT 1;"
		}
		return side{sql: all}
	}
	return pair(folder(old), folder(next))
}

var migrationExamples = []example{
	{migrationDestructive, fails, "line 3 It drops the table users",
		runs("SELECT 1;\n-- gone\nDROP TABLE public.Users;"),
		runs("-- DROP TABLE users;\nINSERT INTO log VALUES ('DROP TABLE users;');")},
	{migrationDestructive, fails, "users.name",
		runs("ALTER TABLE users ADD age int, DROP name;"),
		runs("ALTER TABLE users ADD age int, DROP age;")},
	{migrationDestructive, fails, "users.name",
		runs("ALTER TABLE users RENAME name TO title;"),
		runs("ALTER INDEX a RENAME TO b; DROP INDEX b;")},
	{migrationDestructive, fails, "every row",
		runs("TRUNCATE users;"),
		runs("CREATE TABLE scratch (id int); TRUNCATE scratch; DROP TABLE scratch;")},
	{migrationDestructive, fails, "every row", runs("DELETE FROM users;"), runs("DELETE FROM users WHERE id < 0;")},
	{migrationDestructive, fails, "the schema shop",
		runs("DROP SCHEMA shop CASCADE;"),
		runs("CREATE FUNCTION f() RETURNS void AS $$ DROP SCHEMA shop; $$ LANGUAGE sql;")},
	{migrationDestructive, fails, "drops the table users",
		runs("DROP TABLE users; CREATE TABLE users (id int);"),
		runs("CREATE TABLE IF NOT EXISTS carts (id int); ALTER TABLE carts ADD total int;")},
	{migrationDestructive, warns, "NOT NULL with no default",
		runs("ALTER TABLE users ADD age int NOT NULL;"),
		runs("ALTER TABLE users ADD age int NOT NULL DEFAULT 0;")},
	{migrationDestructive, warns, "changes the type",
		runs("ALTER TABLE users ALTER id TYPE text;"),
		runs("-- +goose Up\nSELECT 1;\n-- +goose Down\nDROP TABLE users;")},
	{migrationDestructive, fails, "drops the table users",
		runs("PRAGMA foreign_keys = off; DROP TABLE [Users];"),
		adds("002_a.up.sql", "SELECT 1;", "002_a.down.sql", "DROP TABLE users;")},
	{migrationDestructive, fails, "users.name",
		inSQLite("ALTER TABLE users DROP COLUMN `name`;"),
		inSQLite("ALTER TABLE users ADD age INTEGER NOT NULL DEFAULT 0;")},
	{migrationDestructive, fails, "renames the table",
		inSQLite("ALTER TABLE users RENAME TO people;"),
		inSQLite("CREATE TABLE a (id INTEGER PRIMARY KEY AUTOINCREMENT); ALTER TABLE a RENAME TO b; DELETE FROM b;")},
	{migrationDestructive, warns, "makes another",
		inSQLite("CREATE TABLE fresh (id); INSERT INTO fresh SELECT id FROM users; DROP TABLE users; ALTER TABLE fresh " +
			"RENAME TO users;"),
		inSQLite("VACUUM;")},
	{migrationEdited, fails, "now edited", adds("001_users.sql", firstMigration+" -- why"), adds()},
	{migrationEdited, fails, "gone or renamed",
		numbered([]string{"1_a.sql"}, []string{"1_b.sql"}),
		numbered([]string{"1_a/up.sql"}, []string{"1_a/up.sql", "2_b/up.sql"})},
	{migrationOrder, warns, "gap after 001_users.sql",
		adds("003_c.sql", ""),
		numbered([]string{"10_a.sql", "20_b.sql"}, []string{"10_a.sql", "20_b.sql", "30_c.sql"})},
	{migrationOrder, fails, "has the number of",
		adds("002_a.sql", "", "2_b.sql", ""),
		adds("002_a.sql", "", "003_b.sql", "")},
	{migrationOrder, fails, "does not come after",
		numbered([]string{"20260301_a.sql"}, []string{"20260301_a.sql", "20260201_b.sql"}),
		numbered([]string{"V1.9__a.sql"}, []string{"V1.9__a.sql", "V1.10__b.sql"})},
	{notChecked, warns, "does not parse", runs("DROP TABEL users;"), runs("SELECT 1;")},
	{notChecked, warns, "DO block", runs("DO $$ BEGIN DROP TABLE users; END $$;"), runs("SELECT $$a$$;")},
}
