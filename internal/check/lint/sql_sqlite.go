package lint

import (
	"slices"
	"strings"

	"github.com/sqlc-dev/meyer/ast"
	"github.com/sqlc-dev/meyer/parser"
)

func parseSQLite(sql string) ([]sqlChange, error) {
	statements, err := parser.ParseString(sql)
	if err != nil {
		return nil, err
	}
	var all []sqlChange
	for _, statement := range statements {
		for _, change := range sqliteChanges(statement) {
			change.offset = statement.Pos()
			all = append(all, change)
		}
	}
	return all, nil
}

// sqliteName folds case, as SQLite does even within quotes.
func sqliteName(name *ast.Ident) string { return strings.ToLower(name.Name) }

func sqliteChanges(statement ast.Stmt) []sqlChange {
	switch s := statement.(type) {
	case *ast.CreateTableStmt:
		return newTable(sqliteName(s.Name.Name), s.IfNotExists)
	case *ast.DropTableStmt:
		return []sqlChange{droppedTable(sqliteName(s.Name.Name))}
	case *ast.DropViewStmt:
		return []sqlChange{tableChange(restricts, sqliteName(s.Name.Name), dropsView)}
	case *ast.DeleteStmt:
		if s.Where == nil && s.Limit == nil {
			return []sqlChange{tableChange(destroys, sqliteName(s.Table.Name), emptiesTable)}
		}
	case *ast.AlterTableStmt:
		switch table := sqliteName(s.Table.Name); s.Action {
		case ast.AlterRenameTable:
			return []sqlChange{renamedTable(table, sqliteName(s.NewName))}
		case ast.AlterRenameColumn:
			return []sqlChange{columnChange(destroys, table, sqliteName(s.Column), renamesColumn)}
		case ast.AlterDropColumn:
			return []sqlChange{columnChange(destroys, table, sqliteName(s.Column), dropsColumn)}
		case ast.AlterSetNotNull:
			return []sqlChange{columnChange(restricts, table, sqliteName(s.Column), setsNotNull)}
		case ast.AlterAddColumn:
			has := func(kind ast.ColumnConstraintKind) bool {
				return slices.ContainsFunc(s.ColumnDef.Constraints, func(c *ast.ColumnConstraint) bool { return c.Kind == kind })
			}
			mustBeGiven := has(ast.ColumnNotNull) && !has(ast.ColumnDefault) && !has(ast.ColumnGenerated)
			return newColumn(table, sqliteName(s.ColumnDef.Name), mustBeGiven)
		}
	}
	return nil
}
