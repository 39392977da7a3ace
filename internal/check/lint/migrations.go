package lint

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

type migration struct {
	name, sql string
	// number has several parts in a name such as V1.2__users.sql, and none if the name has no number.
	number []uint64
}

func (m migration) at(field string) place { return place{"Migration/" + m.name, field} }

var (
	migrationNumber = regexp.MustCompile(`^(?:V(\d+(?:[._]\d+)*)__|[Vv]?(\d{4}-\d\d-\d\d-\d+|\d+))`)
	undoFile        = regexp.MustCompile(`(^|[./_-])down\.sql$|^U\d[\d._]*__`)
	// These begin the part that undoes a migration, for goose, sql-migrate, dbmate and tern.
	undoSection = regexp.MustCompile(`(?im)^--+\s*(\+goose down|\+migrate down|migrate:down|create above / drop below)`)
	digits      = regexp.MustCompile(`\d+`)
)

func readMigrations(dir string) ([]migration, error) {
	var all []migration
	if _, err := os.ReadDir(dir); err != nil {
		return nil, fmt.Errorf("reading the migrations: %w", err)
	}
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || path.Ext(name) != ".sql" || undoFile.MatchString(name) {
			return err
		}
		content, err := os.ReadFile(filepath.Join(dir, name))
		m := migration{name: name, sql: string(content)}
		if match := migrationNumber.FindStringSubmatch(name); match != nil {
			for _, part := range digits.FindAllString(match[1]+match[2], -1) {
				value, _ := strconv.ParseUint(part, 10, 64) // Too long a number gives the largest.
				m.number = append(m.number, value)
			}
		}
		all = append(all, m)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("reading the migrations in %s: %w", dir, err)
	}
	slices.SortStableFunc(all, func(a, b migration) int { return slices.Compare(a.number, b.number) })
	return all, nil
}

func (c *comparison) checkMigrations(context.Context) error {
	if c.To.Migrations == "" {
		return nil
	}
	shipped, err := readMigrations(c.From.Migrations)
	if err != nil {
		return err
	}
	all, err := readMigrations(c.To.Migrations)
	if err != nil {
		return err
	}
	if len(shipped)+len(all) == 0 {
		return fmt.Errorf("neither %s nor %s holds a .sql file", c.From.Migrations, c.To.Migrations)
	}
	added := slices.Clone(all)
	for _, m := range all {
		c.report.Files[m.at("").object] = filepath.Join(c.To.Migrations, m.name)
	}
	for _, old := range shipped {
		const fix = "Restore it, and put the change in a new migration."
		at := slices.IndexFunc(added, func(m migration) bool { return m.name == old.name })
		switch {
		case at < 0:
			c.find(migrationEdited, fails, old.at(""), fix,
				"It has shipped, and is now gone or renamed, so upgraded databases and new ones have different histories.")
			continue
		case strings.HasPrefix(old.name, "R__") && added[at].sql != old.sql:
			continue // Flyway runs a repeatable migration again when it changes
		case added[at].sql != old.sql:
			c.find(migrationEdited, fails, old.at(""), fix,
				"It has shipped, and is now edited. Databases that ran it will not run it again, so they differ from new ones.")
		}
		added = slices.Delete(added, at, at+1)
	}
	c.checkOrder(shipped, all, added)
	c.checkStatements(added)
	return nil
}

func (c *comparison) checkOrder(shipped, all, added []migration) {
	const fix = "Give it the next number after the last migration."
	// Timestamps, and numbers that go up by tens, are not meant to be consecutive.
	const longestCount = 100_000
	counted := !slices.ContainsFunc(all, func(m migration) bool {
		return len(m.number) > 1 || (len(m.number) == 1 && m.number[0] > longestCount)
	})
	follows := func(before, m migration) bool {
		return before.number == nil || m.number == nil || m.number[0] <= before.number[0]+1
	}
	for i := 1; i < len(shipped); i++ {
		counted = counted && follows(shipped[i-1], shipped[i])
	}
	for i, m := range all {
		if m.number == nil || !slices.ContainsFunc(added, func(other migration) bool { return other.name == m.name }) {
			continue
		}
		clash := slices.IndexFunc(all, func(other migration) bool {
			return other.name != m.name && slices.Equal(other.number, m.number)
		})
		switch {
		case clash >= 0:
			c.find(migrationOrder, fails, m.at(""), fix,
				"It has the number of %s, so one of them is skipped or the tool refuses both.", all[clash].name)
		case len(shipped) > 0 && slices.Compare(m.number, shipped[len(shipped)-1].number) <= 0:
			c.find(migrationOrder, fails, m.at(""), fix,
				"It is new, but does not come after %s, which has shipped. Upgraded databases skip it, "+
					"or run it in another order than new ones.", shipped[len(shipped)-1].name)
		case counted && i > 0 && !follows(all[i-1], m):
			c.find(migrationOrder, warns, m.at(""), fix,
				"There is a gap after %s. A migration is missing, or one that fills the gap later will be skipped.", all[i-1].name)
		}
	}
}

func (c *comparison) checkStatements(added []migration) {
	// What these migrations themselves create, the old release has never used.
	created := map[string]bool{}
	for _, m := range added {
		sql := m.sql
		if at := undoSection.FindStringIndex(sql); at != nil {
			sql = sql[:at[0]]
		}
		changes, err := parseSQL(sql, c.Settings.Migrations.Dialect)
		if err != nil {
			c.find(notChecked, warns, m.at(""), "Correct it, or name its dialect.",
				"It does not parse, so its statements were not examined: %v", err)
		}
		for i, change := range changes {
			at := m.at(fmt.Sprintf("line %d", 1+strings.Count(sql[:min(len(sql), change.offset)], "\n")))
			const fix = "Stop using it in one release, and change it in the next. If that has been done, waive this."
			// A rebuilt table takes the name, and with it the users, of the one that it replaces.
			vacated := func(table string) bool {
				return slices.ContainsFunc(changes[:i], func(before sqlChange) bool {
					return before.vacates && before.table == table
				})
			}
			isNew := created[change.table] || created[change.table+"."+change.column]
			switch {
			case change.effect == creates:
				created[strings.TrimSuffix(change.table+"."+change.column, ".")] = !vacated(change.table)
			case change.effect == opaque:
				c.find(notChecked, warns, at, "", "It %s, whose statements were not examined.", change.what)
			case isNew && change.renamedTo != "":
				created[change.renamedTo] = !vacated(change.renamedTo)
			case isNew:
			case change.vacates && isRebuilt(change, changes[i+1:]):
				created[change.renamedTo] = change.renamedTo != "" // The copy that was moved aside may be dropped.
				c.find(migrationDestructive, warns, at, "See that every row and column is carried over.",
					"It %s, and makes another of that name.", change.what)
			case change.effect == destroys:
				c.find(migrationDestructive, fails, at, fix,
					"It %s. The old release's pods run on during the upgrade, and again after a rollback.", change.what)
			default:
				c.find(migrationDestructive, warns, at, fix,
					"It %s, which may break the old release's pods while they still run.", change.what)
			}
		}
	}
}

// isRebuilt knows the two ways to rebuild a table that can keep its rows: fill a new one and give it the name,
// or move the old one aside first.
func isRebuilt(gone sqlChange, later []sqlChange) bool {
	return slices.ContainsFunc(later, func(change sqlChange) bool {
		return change.renamedTo == gone.table ||
			(gone.renamedTo != "" && change.effect == creates && change.table == gone.table && change.column == "")
	})
}
