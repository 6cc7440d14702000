package schema

import (
	"slices"
	"strings"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect"
)

// Statement is one step in altering a target's table.
type Statement struct {
	// SQL takes no arguments. On PostgreSQL and SQLite it may be several statements.
	SQL string
	// If, unless it is empty, is a query without a row from which the step is not needed.
	If string
	// Optional marks a step without which the table still takes all rows.
	Optional bool
	// Obstacle, if set, says why the step is the operator's to decide on.
	Obstacle string
}

// UsingNull ends the statement that retypes a column of an empty table, and would erase any values.
const UsingNull = " USING NULL"

// editor writes the statements that change a table as the target has it. Its draft is that table's.
type editor struct {
	*draft
	there *target.Description
	// optional marks what follows.
	optional bool
	out      []Statement
	// clauses make one statement on MySQL, which copies the table for each, and checks only the outcome.
	clauses []string
	// rebuilds is set once SQLite must make the table anew, from the draft. It copies the columns in kept.
	rebuilds bool
	kept     []string
}

func (d Designer) edit(there *target.Description) *editor {
	d.Overrides, d.Attached = Overrides{}, func(event.TableName) bool { return true }
	d.Place = func(name event.TableName) event.TableName { return name }
	source := *there.Table
	source.Engine = d.Engine
	t, _ := d.draft(&source, false) // the server has taken its names
	e := &editor{draft: t, there: there}
	for _, c := range t.columns {
		if c.generated == "" {
			e.kept = append(e.kept, c.Name)
		}
	}
	return e
}

// find returns the column that a name means on the target, or nil.
func (e *editor) find(name string) *column {
	if c := e.column(name); c != nil || e.Engine == event.Postgres {
		return c
	}
	if place := slices.IndexFunc(e.columns, func(c *column) bool { return strings.EqualFold(c.Name, name) }); place >= 0 {
		return e.columns[place]
	}
	return nil
}

func (e *editor) run(statement string) {
	e.out = append(e.out, Statement{SQL: statement, Optional: e.optional})
}

// optionally marks the statements of an edit as optional.
func (e *editor) optionally(edit func()) {
	was := e.optional
	e.optional = true
	edit()
	e.optional = was
}

func (e *editor) alterTable(clause string) string { return "ALTER TABLE " + e.table + " " + clause }

func (e *editor) alter(clause string) {
	if isMySQL(e.Engine) && !e.optional {
		e.clauses = append(e.clauses, clause)
	} else {
		e.run(e.alterTable(clause))
	}
}

func (e *editor) alterColumn(c *column, change string) {
	e.alter("ALTER COLUMN " + e.Quoter.Name(c.Name) + " " + change)
}

// statements ends the edit.
func (e *editor) statements() []Statement {
	switch {
	case e.clauses != nil:
		return slices.Insert(e.out, 0, Statement{SQL: e.alterTable(strings.Join(e.clauses, ", "))})
	case e.rebuilds:
		return slices.Insert(e.out, 0, Statement{SQL: e.rebuild(), Optional: e.optional})
	}
	return e.out
}

// rebuild is SQLite's way to all that its ALTER TABLE cannot do. The legacy rename leaves alone the
// views and foreign keys that name the table.
func (e *editor) rebuild() string {
	var items []string
	for _, c := range e.columns {
		items = append(items, e.define(c))
	}
	next, kept := e.Quoter.Name(event.OwnPrefix+"rebuilt"), dialect.NameList(e.Quoter, e.kept)
	script := []string{e.createTable(next, items, " ")}
	if kept != "" {
		script = append(script, "INSERT INTO "+next+" ("+kept+") SELECT "+kept+" FROM "+e.table)
	}
	script = append(script, "DROP TABLE "+e.table,
		"PRAGMA legacy_alter_table = ON", "ALTER TABLE "+next+" RENAME TO "+e.table, "PRAGMA legacy_alter_table = OFF")
	for _, index := range e.Indexes {
		script = append(script, index.Build)
	}
	for _, trigger := range e.there.Triggers {
		script = append(script, trigger.Body)
	}
	return strings.Join(script, "; ")
}

func (e *editor) renameColumn(from, to string) string {
	return e.alterTable("RENAME COLUMN " + e.Quoter.Name(from) + " TO " + e.Quoter.Name(to))
}

func (e *editor) dropColumn(c *column) {
	if e.Engine != event.SQLite {
		e.alter("DROP COLUMN " + e.Quoter.Name(c.Name))
		return
	}
	e.rebuilds = true
	e.columns = slices.DeleteFunc(e.columns, func(other *column) bool { return other == c })
	e.kept = slices.DeleteFunc(e.kept, func(name string) bool { return name == c.Name })
}

// addColumn takes a column in the target's terms.
func (e *editor) addColumn(c *column) {
	if e.Engine == event.SQLite && (e.rebuilds || c.generated != "" || c.NotNull && c.Default == "") {
		e.columns, e.rebuilds = append(e.columns, c), true
		return
	}
	before := len(e.draft.statements)
	e.alter("ADD COLUMN " + e.define(c))
	for _, statement := range e.draft.statements[before:] {
		e.run(statement)
	}
}

// change gives a column another type, default, counter or rule for NULL. With empty set, no value needs converting.
func (e *editor) change(c *column, empty bool, edit func(*column)) {
	was := *c
	edit(c)
	retyped := c.differsInType(&was)
	if !retyped && c.NotNull == was.NotNull && c.Default == was.Default && c.Counter == was.Counter && c.Options == was.Options {
		return
	}
	switch e.Engine {
	case event.SQLite:
		e.rebuilds = true
	case event.Postgres:
		e.changePostgres(&was, c, retyped, empty)
	default:
		e.alter("MODIFY " + e.define(c))
	}
}

func (e *editor) changePostgres(was, c *column, retyped, empty bool) {
	if was.Counter && !c.Counter {
		e.alterColumn(c, "DROP IDENTITY IF EXISTS")
	}
	clears := was.Counter && !c.Counter || was.Default != "" && (c.Default == "" || retyped && (empty || c.to.Kind == event.KindEnum))
	if clears {
		e.alterColumn(c, "DROP DEFAULT")
	}
	if retyped {
		change := "TYPE " + c.to.Native
		if c.collation != "" {
			change += " COLLATE " + c.collation
		}
		if empty && c.generated == "" {
			change += UsingNull
		} else if c.to.Kind == event.KindEnum {
			change += " USING " + e.Quoter.Name(c.Name) + "::text::" + c.to.Native
		}
		e.alterColumn(c, change)
	}
	if c.Default != "" && (clears || c.Default != was.Default) {
		e.optionally(func() { e.alterColumn(c, "SET DEFAULT "+c.Default) })
	}
	if c.NotNull && !was.NotNull {
		e.alterColumn(c, "SET NOT NULL")
	} else if was.NotNull && !c.NotNull {
		e.alterColumn(c, "DROP NOT NULL")
	}
	if c.Counter && !was.Counter && c.NotNull && c.to.Kind == event.KindInt {
		e.optionally(func() { e.alterColumn(c, "ADD GENERATED BY DEFAULT AS IDENTITY") })
	}
}

// has reports whether the table has a piece. SQLite's constraints have no names to go by.
func (e *editor) has(p piece) bool {
	if e.Engine == event.SQLite && p.clause != "" {
		return slices.ContainsFunc(e.constraints, e.sameAs(p))
	}
	return p.in(e.there.Table)
}

func (e *editor) sameAs(p piece) func(piece) bool {
	return func(own piece) bool { return alike(e.unnamed(own.clause, own.Name), p.text) || own.clause == p.clause }
}

func (e *editor) dropPiece(p piece) {
	name, index := e.Quoter.Name(p.Name), p.index(e.there.Table)
	switch {
	case !e.has(p):
	case e.Engine == event.SQLite && p.clause != "":
		e.constraints, e.rebuilds = slices.DeleteFunc(e.constraints, e.sameAs(p)), true
	case e.Engine == event.SQLite:
		e.Indexes = slices.DeleteFunc(e.Indexes, func(own Part) bool { return own.Name == index.Name })
		e.run("DROP INDEX IF EXISTS " + e.Quoter.Name(index.Name))
	case p.kind == foreignKeyPiece && isMySQL(e.Engine):
		e.alter("DROP FOREIGN KEY " + name)
	case index == nil:
		e.alter("DROP CONSTRAINT " + name)
	case e.Engine == event.Postgres:
		e.dropPostgresIndex(index)
	case !index.Unique: // InnoDB refuses while a foreign key needs it
		e.optionally(func() { e.alter("DROP INDEX " + name) })
	default:
		e.alter("DROP INDEX " + e.Quoter.Name(index.Name))
		serves := func(k event.ForeignKey) bool { return k.Columns[0] == index.Columns[0] }
		if index.Columns != nil && (e.there.Referenced || slices.ContainsFunc(e.there.ForeignKeys, serves)) {
			e.alter("ADD KEY (" + dialect.NameList(e.Quoter, index.Columns) + ")")
		}
	}
}

// dropOutgrownIndexes moves into MySQL's one statement the drops of indexes that cannot hold their
// columns' new types. Afterwards would be too late.
func (e *editor) dropOutgrownIndexes() {
	for _, index := range e.there.Indexes {
		drop := "DROP INDEX " + e.Quoter.Name(index.Name)
		place := slices.Index(e.out, Statement{SQL: e.alterTable(drop), Optional: true})
		if place < 0 {
			continue
		}
		if _, cut := e.mysqlKeyParts(index.Columns); cut != nil {
			e.out = slices.Delete(e.out, place, place+1)
			e.alter(drop)
		}
	}
}

// dropPostgresIndex takes along the foreign keys that rest on the index, as the source must have.
func (e *editor) dropPostgresIndex(index *event.Index) {
	cascade := ""
	if index.Unique && e.there.Referenced {
		cascade = " CASCADE"
	}
	if index.Constraint {
		e.alter("DROP CONSTRAINT " + e.Quoter.Name(index.Name) + cascade)
	} else {
		e.run("DROP INDEX " + e.Quoter.Table(event.TableName{Schema: e.name.Schema, Name: index.Name}) + cascade)
	}
}

// renamePiece drops what the engine cannot rename, to be made again.
func (e *editor) renamePiece(p piece, to string) {
	names := e.Quoter.Name(p.Name) + " TO " + e.Quoter.Name(to)
	e.optionally(func() {
		switch index := p.index(e.there.Table); {
		case p.Name == to || !e.has(p) || e.Engine == event.SQLite && p.clause != "" || index != nil && !p.GoesBy(index.Name):
		case e.Engine == event.Postgres && index != nil:
			e.run("ALTER INDEX " + e.Quoter.Table(event.TableName{Schema: e.name.Schema, Name: index.Name}) + " RENAME TO " + e.Quoter.Name(e.alias(to)))
		case e.Engine == event.Postgres:
			e.alter("RENAME CONSTRAINT " + names)
		case isMySQL(e.Engine) && index != nil:
			e.alter("RENAME INDEX " + names)
		default:
			e.dropPiece(p)
		}
	})
}

// addClause adds a piece that a new table would have from the start.
func (e *editor) addClause(p piece) {
	if e.Engine == event.SQLite {
		e.constraints, e.rebuilds = append(e.constraints, p), true
	} else {
		e.alter("ADD " + p.clause)
	}
}

// renameTo returns the statement that gives the table another name.
func (e *editor) renameTo(to event.TableName) string {
	if e.Engine != event.Postgres {
		return e.alterTable("RENAME TO " + e.Quoter.Table(to))
	}
	var steps []string
	if to.Name != e.name.Name {
		steps = append(steps, e.alterTable("RENAME TO "+e.Quoter.Name(to.Name)))
	}
	if to.Schema != e.name.Schema {
		steps = append(steps, "ALTER TABLE "+e.Quoter.Table(event.TableName{Schema: e.name.Schema, Name: to.Name})+" SET SCHEMA "+e.Quoter.Name(to.Schema))
	}
	return strings.Join(steps, "; ")
}
