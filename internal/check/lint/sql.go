package lint

import (
	"fmt"
)

// effect is what a statement means for a program that was written before it.
type effect int

const (
	creates effect = iota
	destroys
	restricts
	opaque
)

// sqlChange is a statement, or one action of one, in terms that both dialects share.
type sqlChange struct {
	effect        effect
	table, column string
	what          string
	// vacates says that the table's name is free afterwards.
	vacates   bool
	renamedTo string
	offset    int
}

func parseSQL(sql, dialect string) ([]sqlChange, error) {
	if dialect == "sqlite" {
		return parseSQLite(sql)
	}
	changes, err := parsePostgres(sql)
	if err != nil && dialect == "" {
		if changes, other := parseSQLite(sql); other == nil {
			return changes, nil
		}
	}
	return changes, err
}

func tableChange(effect effect, table, format string) sqlChange {
	return sqlChange{effect: effect, table: table, what: fmt.Sprintf(format, table)}
}

func columnChange(effect effect, table, column, format string) sqlChange {
	return sqlChange{effect: effect, table: table, column: column, what: fmt.Sprintf(format, table+"."+column)}
}

func droppedTable(table string) sqlChange {
	return sqlChange{effect: destroys, table: table, what: "drops the table " + table, vacates: true}
}

func renamedTable(table, to string) sqlChange {
	return sqlChange{effect: destroys, table: table, what: "renames the table " + table, vacates: true, renamedTo: to}
}

// newTable gives nothing for IF NOT EXISTS, since the table may then be one that has shipped.
func newTable(table string, ifNotExists bool) []sqlChange {
	if ifNotExists {
		return nil
	}
	return []sqlChange{{effect: creates, table: table}}
}

func newColumn(table, column string, mustBeGiven bool) []sqlChange {
	made := sqlChange{effect: creates, table: table, column: column}
	if mustBeGiven {
		return []sqlChange{columnChange(restricts, table, column, "adds %s as NOT NULL with no default"), made}
	}
	return []sqlChange{made}
}

// The words for what both dialects can do.
const (
	dropsColumn   = "drops the column %s"
	renamesColumn = "renames the column %s"
	setsNotNull   = "makes %s NOT NULL"
	emptiesTable  = "deletes every row of %s"
	dropsView     = "drops the view %s"
)
