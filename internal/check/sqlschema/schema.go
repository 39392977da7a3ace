// Package sqlschema reads the live schema of a PostgreSQL or SQLite database in a pod, and compares two.
package sqlschema

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/midflight-dev/midflight/results"
)

// Schema is the tables of a database, by name.
type Schema map[string]*Table

// Table has no order of columns, since a migration can only add one at the end.
type Table struct {
	Columns map[string]Column
	// Rules are its indexes and constraints, by definition and not by name. True marks one that can refuse a write.
	Rules map[string]bool
}

// Column is one of a table.
type Column struct {
	Type     string
	Required bool
	// Default is its expression, or a word for a value that the database generates.
	Default string
}

func (c Column) String() string {
	text := c.Type
	if c.Required {
		text += " NOT NULL"
	}
	if c.Default != "" {
		text += " DEFAULT " + c.Default
	}
	return strings.TrimSpace(text)
}

func (c Column) mustBeGiven() bool { return c.Required && c.Default == "" }

func (s Schema) table(name string) *Table {
	if s[name] == nil {
		s[name] = &Table{Columns: map[string]Column{}, Rules: map[string]bool{}}
	}
	return s[name]
}

func keysOf[V any](all ...map[string]V) (keys []string) {
	for _, each := range all {
		keys = slices.AppendSeq(keys, maps.Keys(each))
	}
	return slices.Compact(slices.Sorted(slices.Values(keys)))
}

type comparison struct {
	database, check, fix string
	findings             []results.Finding
}

func (c *comparison) find(severity results.Severity, field, format string, args ...any) {
	c.findings = append(c.findings, results.Finding{
		Check: c.check, Severity: severity, Object: "Database/" + c.database, Field: field,
		Message: fmt.Sprintf(format, args...), Fix: c.fix,
	})
}

// NotAdditive reports each change that the release before cannot live with.
func NotAdditive(database string, before, after Schema) []results.Finding {
	c := &comparison{
		database: database, check: "schema-not-additive",
		fix: "Add what is new now, and remove what is old a release after nothing uses it.",
	}
	for _, name := range keysOf(before) {
		if after[name] != nil {
			c.columns(name, before[name], after[name])
			c.rules(name, before[name], after[name])
			continue
		}
		renamed := slices.DeleteFunc(keysOf(after), func(other string) bool {
			return before[other] != nil || !slices.Equal(keysOf(before[name].Columns), keysOf(after[other].Columns))
		})
		c.find(results.SeverityError, name, "The table is gone%s.", renameHint(renamed))
	}
	return c.findings
}

func renameHint(renamed []string) string {
	if len(renamed) == 0 {
		return ""
	}
	return ", perhaps renamed to " + strings.Join(renamed, " or ")
}

func (c *comparison) columns(table string, before, after *Table) {
	for _, name := range keysOf(before.Columns, after.Columns) {
		was, had := before.Columns[name]
		now, has := after.Columns[name]
		switch field := table + "." + name; {
		case !has:
			renamed := slices.DeleteFunc(keysOf(after.Columns), func(other string) bool {
				_, old := before.Columns[other]
				return old || after.Columns[other] != was
			})
			c.find(results.SeverityError, field, "The column is gone%s.", renameHint(renamed))
		case !had && now.mustBeGiven():
			c.find(results.SeverityError, field,
				"The new column is NOT NULL and has no default, so the old release's inserts fail.")
		case !had:
		case was.Type != now.Type:
			c.find(results.SeverityError, field, "Its type changed from %s to %s.", was.Type, now.Type)
		case (now.Required && !was.Required) || (now.mustBeGiven() && !was.mustBeGiven()):
			c.find(results.SeverityError, field,
				"It went from %s to %s, which refuses what the old release may write.", was, now)
		case was != now:
			c.find(results.SeverityWarning, field, "It went from %s to %s.", was, now)
		}
	}
}

func (c *comparison) rules(table string, before, after *Table) {
	for _, rule := range keysOf(before.Rules, after.Rules) {
		_, had := before.Rules[rule]
		refuses, has := after.Rules[rule]
		if !has {
			c.find(results.SeverityWarning, table, "It lost %s.", rule)
		} else if !had && refuses {
			c.find(results.SeverityWarning, table, "It gained %s, which can refuse the old release's writes.", rule)
		}
	}
}

// Drift reports each difference between an upgraded schema and a fresh install of the same release.
func Drift(database string, upgraded, fresh Schema) []results.Finding {
	c := &comparison{
		database: database, check: "schema-drift",
		fix: "A shipped migration was edited. Restore it, and make the change in a new one.",
	}
	only := func(inUpgraded bool) string {
		if inUpgraded {
			return "Only the upgraded database has"
		}
		return "Only a fresh install has"
	}
	for _, name := range keysOf(upgraded, fresh) {
		a, b := upgraded[name], fresh[name]
		if a == nil || b == nil {
			c.find(results.SeverityError, name, "%s this table.", only(a != nil))
			continue
		}
		for _, column := range keysOf(a.Columns, b.Columns) {
			was, had := a.Columns[column]
			if now, has := b.Columns[column]; had != has {
				c.find(results.SeverityError, name+"."+column, "%s this column.", only(had))
			} else if was != now {
				c.find(results.SeverityError, name+"."+column, "It is %s after the upgrade, and %s in a fresh install.", was, now)
			}
		}
		for _, rule := range keysOf(a.Rules, b.Rules) {
			_, had := a.Rules[rule]
			if _, has := b.Rules[rule]; had != has {
				c.find(results.SeverityError, name, "%s %s.", only(had), rule)
			}
		}
	}
	return c.findings
}
