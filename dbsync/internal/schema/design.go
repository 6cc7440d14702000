// Package schema designs the target table for a source table. Within an engine the definition
// carries over as it is. Across engines it passes through the neutral model, and keeps only what
// cannot refuse a row that the source accepts.
package schema

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect"
)

// Designer designs tables for one target.
type Designer struct {
	Engine event.Engine
	Quoter dialect.Quoter
	// Place returns the name that a source's table has on the target.
	Place func(event.TableName) event.TableName
	// Attached reports whether all of a source's table is replicated, so that rows may refer to it.
	Attached func(event.TableName) bool
	// ChecksStayOn is set if foreign keys act on replicated rows.
	ChecksStayOn bool
	Overrides    Overrides
	// Taken holds what OtherNames has found, where indexes are about to be named.
	Taken map[string]bool
}

// Blueprint is the SQL that makes a table, in the order in which it runs. Rows are loaded after Create.
type Blueprint struct {
	Requires []event.Object
	// Create takes no arguments. On PostgreSQL it may be several statements.
	Create string
	// Indexes may have their Builds run side by side. Their Attaches follow, one by one.
	Indexes []Part
	// ForeignKeys need their parents' Indexes. The server may refuse one for what its parent is or holds.
	ForeignKeys []Part
	// Notes tell, in one sentence each, how the table differs from the source's.
	Notes []string
}

// Part is an index or constraint that is added once the rows are loaded.
type Part struct {
	// Name is the one under which the target's catalog lists it, from the first statement on.
	Name string
	// Build and Attach are statements. One of them may be empty.
	Build, Attach string
	// Essential marks the index that serves lookups by the source's key.
	Essential bool
}

// Design designs the target table for a whole definition.
func (d Designer) Design(source *event.Table) (Blueprint, error) { return d.design(source, false) }

// Plain is Design without defaults and checks, and with few generated columns, for when the
// server refuses an expression.
func (d Designer) Plain(source *event.Table) (Blueprint, error) { return d.design(source, true) }

// draft is a Blueprint in the making.
type draft struct {
	Designer
	Blueprint
	source *event.Table
	name   event.TableName // on the target
	table  string          // name, quoted
	plain  bool
	native bool // source and target are one engine
	family bool // native, or MySQL and MariaDB

	columns     []*column
	omitted     []string // the names of the source's columns that are not among columns
	constraints []piece  // what follows the columns in Create
	statements  []string // what follows CREATE TABLE in Create
	names       map[string]bool
	keyServed   bool // an index serves the key
	counterLed  bool // an index in Create starts with the counter
}

func (d Designer) design(source *event.Table, plain bool) (Blueprint, error) {
	t, err := d.draft(source, plain)
	if err != nil {
		return Blueprint{}, err
	}
	return t.Blueprint, nil
}

func (d Designer) draft(source *event.Table, plain bool) (*draft, error) {
	t := &draft{Designer: d, source: source, name: d.Place(source.TableName), plain: plain, names: map[string]bool{}}
	t.table = d.Quoter.Table(t.name)
	t.native = source.Engine == d.Engine
	t.family = t.native || isMySQL(source.Engine) && isMySQL(d.Engine)
	if err := t.checkNames(); err != nil {
		return nil, fmt.Errorf("table %q: %w", source.String(), err)
	}
	t.addRequirements()
	t.chooseTypes()
	t.chooseGenerated()
	if isMySQL(d.Engine) && !t.native {
		t.fitMySQL()
	}
	var items []string
	for _, c := range t.columns {
		items = append(items, t.define(c))
	}
	t.addIndexes()
	t.addChecks()
	t.addForeignKeys()
	t.noteDifferences()
	t.Create = strings.Join(append([]string{t.createTable(t.table, items, "\n  ")}, t.statements...), ";\n")
	return t, nil
}

// createTable puts a gap before each column and constraint.
func (t *draft) createTable(table string, items []string, gap string) string {
	for _, constraint := range t.constraints {
		items = append(items, constraint.clause)
	}
	return strings.TrimSpace(fmt.Sprintf("CREATE TABLE %s (%s%s%s) %s", table, gap, strings.Join(items, ","+gap), gap[:1], t.options()))
}

// declare adds a constraint to Create.
func (t *draft) declare(kind pieceKind, name, clause string) {
	t.constraints = append(t.constraints, piece{Part: Part{Name: name}, kind: kind, clause: clause})
}

func isMySQL(e event.Engine) bool { return e == event.MySQL || e == event.MariaDB }

func (t *draft) note(format string, args ...any) {
	t.Notes = append(t.Notes, fmt.Sprintf(format, args...))
}

func (t *draft) options() string {
	switch {
	case isMySQL(t.Engine):
		return "ENGINE=InnoDB ROW_FORMAT=DYNAMIC DEFAULT CHARSET=utf8mb4 COLLATE=" + exactCollation(t.Engine)
	case t.native:
		return t.source.Options
	}
	return ""
}

func (t *draft) addRequirements() {
	if t.Engine != event.Postgres {
		return
	}
	requireSchema := func(name string) {
		schema := event.Object{
			Schema: name,
			Exists: "SELECT EXISTS (SELECT FROM pg_catalog.pg_namespace WHERE nspname = " + t.Quoter.Literal(name) + ")",
			Create: "CREATE SCHEMA IF NOT EXISTS " + t.Quoter.Name(name),
		}
		if name != "" && !slices.Contains(t.Requires, schema) {
			t.Requires = append(t.Requires, schema)
		}
	}
	requireSchema(t.name.Schema)
	for _, object := range t.source.Requires {
		requireSchema(object.Schema)
		t.Requires = append(t.Requires, object)
	}
}

func (t *draft) addChecks() {
	for _, check := range t.source.Checks {
		expression, ok := check.Expression, !t.plain
		if ok && !t.native {
			expression, ok = t.translateCheck(check.Expression)
		}
		if !ok {
			t.note("The check %q is left out.", check.Expression)
			continue
		}
		definition := "CHECK (" + expression + ")"
		name := check.Name
		if name == "" && t.Engine != event.SQLite { // the server would choose one, by which it could not be found again
			name = t.uniqueName("check_"+strings.Join(dialect.Mentioned(t.source, check.Expression), "_"), 0)
		}
		if name != "" {
			name = t.constraintName(name)
			definition = "CONSTRAINT " + t.Quoter.Name(name) + " " + definition
		}
		t.declare(checkPiece, name, definition)
	}
}

func (t *draft) noteDifferences() {
	var recollated []string
	for _, c := range t.columns {
		if c.collation != c.Collation && (c.Loose || !isMySQL(t.source.Engine)) || c.Loose && !t.family {
			recollated = append(recollated, c.Name)
		}
	}
	if recollated != nil {
		t.note("The columns %q lose their collation, and take only the same texts for equal.", recollated)
	}
	if isMySQL(t.Engine) && t.family && !strings.Contains(t.source.Options, "InnoDB") {
		t.note("The table is InnoDB instead of %q, since it needs transactions.", t.source.Options)
	}
	for _, extra := range t.source.Extras {
		t.note("The source's %q is left out.", extra)
	}
}
