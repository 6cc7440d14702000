package schema

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/sqlsync-io/sqlsync/event"
)

// On PostgreSQL and SQLite the names of indexes belong to the schema. A table that the source has
// dropped or swapped can still have one on the target, so another's index goes by an alias.

// OtherNames returns a query for the names that a table's indexes cannot have, or "" if there are none.
func (d Designer) OtherNames(place event.TableName) string {
	switch d.Engine {
	case event.Postgres:
		return "SELECT c.relname FROM pg_catalog.pg_class t JOIN pg_catalog.pg_class c ON c.relnamespace = t.relnamespace " +
			"WHERE t.oid = pg_catalog.to_regclass(" + d.Quoter.Literal(d.Quoter.Table(place)) + ") " +
			"AND NOT EXISTS (SELECT FROM pg_catalog.pg_index WHERE indexrelid = c.oid AND indrelid = t.oid)"
	case event.SQLite:
		return "SELECT name FROM sqlite_master WHERE tbl_name <> " + d.Quoter.Literal(place.Name) + " COLLATE NOCASE"
	}
	return ""
}

// Avoid returns an index under an alias if its name is taken.
func (d Designer) Avoid(p Part) Part {
	old, name := d.Quoter.Name(p.Name), d.Quoter.Name(d.alias(p.Name))
	rename := strings.NewReplacer("INDEX "+old, "INDEX "+name, "CONSTRAINT "+old, "CONSTRAINT "+name)
	p.Build, p.Attach = rename.Replace(p.Build), rename.Replace(p.Attach)
	return p
}

func (d Designer) alias(name string) string {
	alias := name
	for n := 1; d.Taken[alias]; n++ {
		alias = withSuffix(name, "_alias"+strconv.Itoa(n))
	}
	return alias
}

var aliasSuffix = regexp.MustCompile(`_alias\d+$`)

// GoesBy reports whether a name in the target's catalog is the part's, or an alias of it.
func (p Part) GoesBy(name string) bool {
	return name == p.Name || name == withSuffix(p.Name, aliasSuffix.FindString(name))
}

func withSuffix(name, suffix string) string {
	return strings.ToValidUTF8(name[:min(len(name), postgresNameBytes-len(suffix))], "") + suffix
}
