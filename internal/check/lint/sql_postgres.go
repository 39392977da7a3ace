package lint

import (
	"slices"
	"strings"

	pg "github.com/sqlc-dev/oliphant"
)

func parsePostgres(sql string) ([]sqlChange, error) {
	parsed, err := pg.Parse(sql)
	if err != nil {
		return nil, err
	}
	var all []sqlChange
	for _, statement := range parsed.GetStmts() {
		for _, change := range postgresChanges(statement.GetStmt()) {
			change.offset = int(statement.GetStmtLocation())
			all = append(all, change)
		}
	}
	return all, nil
}

func postgresName(parts ...string) string {
	return strings.TrimPrefix(strings.TrimPrefix(strings.Join(parts, "."), "."), "public.")
}

func relationName(relation *pg.RangeVar) string {
	return postgresName(relation.GetSchemaname(), relation.GetRelname())
}

func postgresChanges(node *pg.Node) (all []sqlChange) {
	switch {
	case node.GetCreateStmt() != nil:
		return newTable(relationName(node.GetCreateStmt().GetRelation()), node.GetCreateStmt().GetIfNotExists())
	case node.GetCreateTableAsStmt() != nil:
		create := node.GetCreateTableAsStmt()
		return newTable(relationName(create.GetInto().GetRel()), create.GetIfNotExists())
	case node.GetDropStmt() != nil:
		return postgresDrops(node.GetDropStmt())
	case node.GetDropdbStmt() != nil:
		all = append(all, tableChange(destroys, node.GetDropdbStmt().GetDbname(), "drops the database %s"))
	case node.GetTruncateStmt() != nil:
		for _, table := range node.GetTruncateStmt().GetRelations() {
			all = append(all, tableChange(destroys, relationName(table.GetRangeVar()), emptiesTable))
		}
	case node.GetDeleteStmt() != nil && node.GetDeleteStmt().GetWhereClause() == nil:
		all = append(all, tableChange(destroys, relationName(node.GetDeleteStmt().GetRelation()), emptiesTable))
	case node.GetRenameStmt().GetRenameType() == pg.ObjectType_OBJECT_TABLE:
		rename := node.GetRenameStmt()
		newName := postgresName(rename.GetRelation().GetSchemaname(), rename.GetNewname())
		all = append(all, renamedTable(relationName(rename.GetRelation()), newName))
	case node.GetRenameStmt().GetRenameType() == pg.ObjectType_OBJECT_COLUMN:
		rename := node.GetRenameStmt()
		all = append(all, columnChange(destroys, relationName(rename.GetRelation()), rename.GetSubname(), renamesColumn))
	case node.GetDoStmt() != nil:
		all = append(all, sqlChange{effect: opaque, what: "runs a DO block"})
	}
	alter := node.GetAlterTableStmt()
	for _, command := range alter.GetCmds() {
		all = append(all, postgresAlteration(relationName(alter.GetRelation()), command.GetAlterTableCmd())...)
	}
	return all
}

func postgresDrops(drop *pg.DropStmt) (all []sqlChange) {
	for _, object := range drop.GetObjects() {
		var parts []string
		for _, part := range slices.Concat(object.GetList().GetItems(), object.GetTypeName().GetNames()) {
			parts = append(parts, part.GetString_().GetSval())
		}
		switch name := postgresName(parts...); drop.GetRemoveType() {
		case pg.ObjectType_OBJECT_TABLE:
			all = append(all, droppedTable(name))
		case pg.ObjectType_OBJECT_SCHEMA:
			all = append(all, tableChange(destroys, object.GetString_().GetSval(), "drops the schema %s"))
		case pg.ObjectType_OBJECT_VIEW, pg.ObjectType_OBJECT_MATVIEW:
			all = append(all, tableChange(restricts, name, dropsView))
		case pg.ObjectType_OBJECT_TYPE, pg.ObjectType_OBJECT_SEQUENCE:
			all = append(all, tableChange(restricts, name, "drops the type or sequence %s"))
		}
	}
	return all
}

var selfFilling = []pg.ConstrType{
	pg.ConstrType_CONSTR_DEFAULT, pg.ConstrType_CONSTR_IDENTITY, pg.ConstrType_CONSTR_GENERATED,
}

func postgresAlteration(table string, command *pg.AlterTableCmd) []sqlChange {
	switch command.GetSubtype() {
	case pg.AlterTableType_AT_DropColumn:
		return []sqlChange{columnChange(destroys, table, command.GetName(), dropsColumn)}
	case pg.AlterTableType_AT_AlterColumnType:
		return []sqlChange{columnChange(restricts, table, command.GetName(), "changes the type of %s")}
	case pg.AlterTableType_AT_SetNotNull:
		return []sqlChange{columnChange(restricts, table, command.GetName(), setsNotNull)}
	case pg.AlterTableType_AT_AddColumn:
		column := command.GetDef().GetColumnDef()
		notNull, filled := false, slices.ContainsFunc(column.GetTypeName().GetNames(), func(name *pg.Node) bool {
			return strings.Contains(name.GetString_().GetSval(), "serial")
		})
		for _, constraint := range column.GetConstraints() {
			kind := constraint.GetConstraint().GetContype()
			notNull, filled = notNull || kind == pg.ConstrType_CONSTR_NOTNULL, filled || slices.Contains(selfFilling, kind)
		}
		return newColumn(table, column.GetColname(), notNull && !filled)
	}
	return nil
}
