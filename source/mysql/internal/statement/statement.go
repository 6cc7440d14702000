// Package statement tells what a logged SQL statement does to tables. It reads only as much
// grammar as that takes, and where it is in doubt it reports a change.
package statement

import "strings"

// Name names a table, view or routine.
type Name struct{ Database, Table string }

// Action is what a statement does to one table.
type Action uint8

// The actions.
const (
	// Create makes a table that was not there, and Ensure makes it unless it is.
	Create Action = iota
	Ensure
	Truncate
	// Change rewrites or removes rows, or may.
	Change
	// Alter changes at most the definition, and the columns that it lists.
	Alter
	Rename
	Drop
	// DropDatabase drops every table of a database.
	DropDatabase
	// Write changes rows, which are not logged. The name may be a view's.
	Write
	// Call runs a stored function that writes.
	Call
	// DropConstraint drops what may be a foreign key whose actions are not logged.
	DropConstraint
)

// Effect is one action on one table.
type Effect struct {
	Action Action
	Name   Name
	// Cause completes a sentence that starts with the table's name.
	Cause string
	// Object is the constraint that is dropped.
	Object string
	// To is the name that Rename gives.
	To Name
	// Columns lists what Alter does to columns, all at once: each Old is a name from before it.
	Columns []Column
	// Recoded is set if Alter converts all texts to another character set.
	Recoded bool
}

// Statement is what a statement does.
type Statement struct {
	Effects []Effect
	// Mentions lists every name in a statement that writes rows, for it may call routines.
	Mentions []Name
}

// Unlogged is the cause of a change made by a statement that was logged without its rows.
const Unlogged = "was changed by a statement that was logged without its rows, because its session had set binlog_format to STATEMENT or MIXED"

// Parse reads a statement that ran in the given default database.
func Parse(sql, database string, sqlMode uint64) Statement {
	p := parser{tokens: tokenize(sql, sqlMode), database: database, sqlMode: sqlMode}
	for p.take("SET", "STATEMENT") {
		_, p.tokens = p.cut("FOR")
	}
	p.statement()
	return p.Statement
}

// Mentions lists every name in the body of a view, trigger or routine.
func Mentions(sql, database string) []Name {
	// The mode that it was written in is not known, so both readings of double quotes count.
	return append(tokenize(sql, 0).names(database), tokenize(sql, ansiQuotes|noBackslashEscapes).names(database)...)
}

// Savepoint returns the name in SAVEPOINT or ROLLBACK TO, in lower case.
func Savepoint(sql string, sqlMode uint64) string {
	all := tokenize(sql, sqlMode)
	return strings.ToLower(all[len(all)-1].text)
}

// OpensTransaction reports whether the statement is MySQL's form of CREATE TABLE … SELECT,
// whose rows follow it.
func OpensTransaction(sql string, sqlMode uint64) bool {
	if !strings.HasSuffix(sql, "START TRANSACTION") {
		return false
	}
	all := tokenize(sql, sqlMode)
	return all.take("CREATE", "TABLE") && all.has("START", "TRANSACTION")
}

type parser struct {
	tokens
	database string
	sqlMode  uint64
	Statement
}

func (p *parser) add(action Action, name Name, cause string) {
	p.Effects = append(p.Effects, Effect{Action: action, Name: name, Cause: cause})
}

func (p *parser) table() Name { return p.name(p.database) }

func (p *parser) statement() {
	all := p.tokens
	switch verb := strings.ToUpper(p.next()); verb {
	case "GRANT", "REVOKE", "ANALYZE", "OPTIMIZE", "FLUSH", "SET", "INSTALL", "UNINSTALL", "RELEASE", "":
		if verb == "ANALYZE" && p.at("INSERT", "REPLACE", "UPDATE", "DELETE") { // MariaDB runs it
			p.statement()
		}
	case "TRUNCATE":
		p.take("TABLE")
		p.add(Truncate, p.table(), "")
	case "CREATE":
		p.create()
	case "DROP":
		p.drop()
	case "RENAME":
		p.rename()
	case "ALTER":
		p.alter()
	case "REPAIR":
		for _, name := range p.names(p.database) {
			p.add(Change, name, "was repaired, which can remove rows")
		}
	case "SELECT", "DO":
		p.Mentions = p.names(p.database)
		p.add(Call, p.table(), Unlogged)
	default:
		p.Mentions = all.names(p.database)
		for _, name := range p.written(verb) {
			p.add(Write, name, Unlogged)
		}
	}
}

// written lists the tables whose rows a statement may change.
func (p *parser) written(verb string) []Name {
	p.skip("LOW_PRIORITY", "HIGH_PRIORITY", "DELAYED", "QUICK", "IGNORE")
	switch verb {
	case "INSERT", "REPLACE":
		p.take("INTO")
		return []Name{p.table()}
	case "LOAD":
		_, p.tokens = p.cut("INTO")
		p.take("TABLE")
		return []Name{p.table()}
	case "UPDATE":
		p.tokens, _ = p.cut("SET")
	case "DELETE":
		p.tokens, _ = p.cut("WHERE")
	}
	return p.names(p.database)
}

func (p *parser) create() {
	replace := p.take("OR", "REPLACE")
	switch {
	case p.take("TABLE"):
		action := Create
		if p.take("IF", "NOT", "EXISTS") {
			action = Ensure
		}
		name := p.table()
		if replace {
			p.add(Change, name, "was replaced by a new table")
			action = Ensure
		}
		p.add(action, name, "was created anew")
	case p.at("DATABASE", "SCHEMA") && replace:
		p.next()
		p.add(DropDatabase, Name{Database: p.next()}, "was dropped with its database")
	case p.at("UNIQUE", "FULLTEXT", "SPATIAL", "VECTOR", "INDEX"):
		_, after := p.cut("ON")
		p.add(Alter, after.name(p.database), "got an index")
	}
}

func (p *parser) drop() {
	switch object := strings.ToUpper(p.next()); object {
	case "TABLE", "TABLES":
		p.take("IF", "EXISTS")
		for more := true; more; more = p.take(",") {
			p.add(Drop, p.table(), "was dropped")
		}
	case "DATABASE", "SCHEMA":
		p.take("IF", "EXISTS")
		p.add(DropDatabase, Name{Database: p.next()}, "was dropped with its database")
	case "INDEX":
		_, after := p.cut("ON")
		p.add(Alter, after.name(p.database), "lost an index")
	}
}

func (p *parser) rename() {
	if !p.take("TABLE") && !p.take("TABLES") {
		return
	}
	p.take("IF", "EXISTS")
	for more := true; more; more = p.take(",") {
		from := p.table()
		_, p.tokens = p.cut("TO")
		p.renamed(from, p.table())
	}
}

func (p *parser) renamed(from, to Name) {
	p.Effects = append(p.Effects, Effect{Action: Rename, Name: from, To: to})
}
