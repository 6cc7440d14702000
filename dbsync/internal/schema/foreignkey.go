package schema

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect"
)

func (t *draft) addForeignKeys() {
	for _, k := range t.source.ForeignKeys {
		k.Name = cmp.Or(k.Name, t.name.Name+"_"+strings.Join(k.Columns, "_")+"_fkey")
		switch {
		case k.ActionsOnly:
			t.note("The foreign key %q is left out, since the table is not replicated whole.", k.Name)
		case !t.Attached(k.Parent):
			t.note("The foreign key %q is left out, since %q is not replicated whole.", k.Name, k.Parent.String())
		case !t.hasColumns(k.Columns) || slices.Contains(k.ParentColumns, "") || isMySQL(t.Engine) && !t.mysqlCanRefer(k):
			t.note("The foreign key %q is left out, since the target cannot have one on its columns.", k.Name)
		case t.Engine == event.SQLite:
			t.declare(foreignKeyPiece, "", t.foreignKey(k))
		default:
			name := t.constraintName(k.Name)
			t.ForeignKeys = append(t.ForeignKeys, Part{Name: name, Build: t.addConstraint(name, t.foreignKey(k))})
		}
	}
}

func (t *draft) mysqlCanRefer(k event.ForeignKey) bool {
	_, cut := t.mysqlKeyParts(k.Columns)
	return cut == nil || t.native
}

func (t *draft) foreignKey(k event.ForeignKey) string {
	switch {
	case t.ChecksStayOn && t.Engine == event.Postgres:
		t.note("The foreign key %q is deferred and has no actions, since the target checks it while rows are replicated.", k.Name)
		k.OnDelete, k.OnUpdate, k.Deferrable, k.Deferred = "", "", true, true
	case isMySQL(t.Engine) && k.Deferrable:
		t.note("The foreign key %q is not deferrable.", k.Name)
		k.Deferrable = false
	}
	definition := "FOREIGN KEY (" + dialect.NameList(t.Quoter, k.Columns) + ") REFERENCES " + t.Quoter.Table(t.Place(k.Parent)) +
		" (" + dialect.NameList(t.Quoter, k.ParentColumns) + ")" + t.action(k, "DELETE", k.OnDelete) + t.action(k, "UPDATE", k.OnUpdate)
	switch {
	case k.Deferrable && k.Deferred:
		definition += " DEFERRABLE INITIALLY DEFERRED"
	case k.Deferrable:
		definition += " DEFERRABLE"
	}
	return definition
}

func (t *draft) action(k event.ForeignKey, change string, action event.Action) string {
	switch {
	case action == "":
		return ""
	case isMySQL(t.Engine) && (action == event.SetDefault ||
		action == event.SetNull && slices.ContainsFunc(k.Columns, func(name string) bool { return t.column(name).NotNull })):
		t.note("The foreign key %q is without ON %s %s.", k.Name, change, action)
		return ""
	}
	return " ON " + change + " " + string(action)
}
