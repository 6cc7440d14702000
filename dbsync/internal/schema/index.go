package schema

import (
	"regexp"
	"slices"
	"strings"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect"
	"github.com/sqlsync-io/sqlsync/internal/dialect/sqlite"
)

func (t *draft) addIndexes() {
	key := t.source.ColumnNames(t.source.Key)
	for _, x := range t.source.Indexes {
		if x.Primary && x.Columns == nil && isMySQL(t.source.Engine) {
			x.Columns = key // unique prefixes make the whole values unique too
		}
		if x.Name == "" || !t.family && x.Primary {
			x.Name = t.describeIndex(x)
		}
		isKey := x.Unique && len(key) > 0 && slices.Equal(slices.Sorted(slices.Values(x.Columns)), slices.Sorted(slices.Values(key)))
		essential := isKey && !t.keyServed && !isDeferrable(x)
		switch {
		case t.carriesNatively(x):
			t.addNativeIndex(x, essential)
		case x.Columns != nil && t.hasColumns(x.Columns):
			t.addIndex(t.noStricter(x, isKey), essential)
		default:
			t.note("The index %q is left out.", x.Name)
			continue
		}
		t.keyServed = t.keyServed || essential
	}
	if len(key) > 0 && !t.keyServed && t.hasColumns(key) {
		x := event.Index{Columns: key, Unique: true}
		x.Name = t.describeIndex(x)
		t.addIndex(x, true)
	}
	for _, c := range t.columns {
		if c.counts && !t.counterLed {
			t.addIndex(event.Index{Name: c.Name, Columns: []string{c.Name}}, false)
		}
	}
}

// describeIndex names an index after what it is.
func (t *draft) describeIndex(x event.Index) string {
	if x.Primary {
		return t.name.Name + "_pkey"
	}
	return t.name.Name + "_" + strings.Join(x.Columns, "_") + "_key"
}

var deferrable = regexp.MustCompile(` DEFERRABLE( INITIALLY DEFERRED)?$`)

func isDeferrable(x event.Index) bool { return x.Constraint && deferrable.MatchString(x.Native) }

// noStricter takes from an index of another engine what would refuse rows that the source accepts.
func (t *draft) noStricter(x event.Index, isKey bool) event.Index {
	has := func(test func(*column) bool) bool {
		return slices.ContainsFunc(x.Columns, func(name string) bool { return test(t.column(name)) })
	}
	switch {
	case x.Unique && isDeferrable(x):
		t.note("The index %q is not unique, since the target cannot defer its check.", x.Name)
		x.Primary, x.Unique, x.Constraint = false, false, false
	case x.Unique && !isKey && has(func(c *column) bool { return c.Type.Kind == event.KindAny }):
		t.note("The index %q is not unique, since values of different types may become one text.", x.Name)
		x.Primary, x.Unique, x.Constraint = false, false, false
	case x.Primary && has(func(c *column) bool { return !c.NotNull && !c.inKey }):
		t.note("The primary key is a unique index, since the source allows NULL in it.")
		x.Primary = false
	}
	return x
}

// sharedIndex matches the text of an index that MySQL and MariaDB both take.
var sharedIndex = regexp.MustCompile("^[A-Z ]*\\((`[^`]+`(\\(\\d+\\))?( DESC)?,?)+\\)$")

func (t *draft) carriesNatively(x event.Index) bool {
	if !t.family || !t.native && (!sharedIndex.MatchString(x.Native) || strings.HasPrefix(x.Native, "VECTOR")) {
		return false
	}
	for _, c := range t.columns {
		if isMySQL(t.Engine) && slices.Contains(x.Columns, c.Name) && (c.to.Native != c.Type.Native || c.to.Charset != c.Type.Charset) && !strings.Contains(x.Native, "`(") {
			return false // the column may have outgrown the index
		}
	}
	return x.Native != "" && !slices.ContainsFunc(t.omitted, func(name string) bool { return strings.Contains(x.Native, name) })
}

// simpleConstraint matches the text of a constraint that PostgreSQL can make of a plain unique index.
var simpleConstraint = regexp.MustCompile(`^(PRIMARY KEY|UNIQUE) \([^()]*\)$`)

func (t *draft) addNativeIndex(x event.Index, essential bool) {
	switch {
	case isMySQL(t.Engine):
		list := strings.IndexByte(x.Native, '(')
		t.addMySQLKey(x, strings.TrimSpace(strings.TrimSuffix(x.Native[:list], "KEY ")), x.Native[list:], essential)
	case !x.Constraint:
		t.Indexes = append(t.Indexes, t.createIndex(t.indexName(x.Name), x.Unique, x.Native, essential))
	case t.Engine == event.SQLite:
		t.declare(indexPiece, "", x.Native)
	case x.Columns != nil && simpleConstraint.MatchString(x.Native):
		t.addIndex(x, essential)
	default:
		name := t.indexName(x.Name)
		t.Indexes = append(t.Indexes, Part{Name: name, Attach: t.addConstraint(name, x.Native), Essential: essential})
	}
}

// addIndex adds an ordinary index on whole columns.
func (t *draft) addIndex(x event.Index, essential bool) {
	list, kind := "("+dialect.NameList(t.Quoter, x.Columns)+")", ""
	switch {
	case x.Primary:
		kind = "PRIMARY KEY"
	case x.Unique && x.Constraint:
		kind = "UNIQUE"
	}
	switch {
	case isMySQL(t.Engine):
		t.addMySQLIndex(x, essential)
	case x.Primary && t.column(x.Columns[0]).Counter && t.isRowID(t.column(x.Columns[0])):
		t.declare(indexPiece, "", sqlite.WithAutoincrement(kind+" "+list)) // the source gives out no id twice
	case t.Engine == event.SQLite && kind != "":
		t.declare(indexPiece, "", kind+" "+list)
	default:
		var name string
		if x.Primary && !t.native {
			name = t.claim("index", x.Name, true)
		} else {
			name = t.indexName(x.Name)
		}
		part := t.createIndex(name, x.Unique, list, essential)
		if kind != "" {
			part.Attach = t.addConstraint(name, kind+" USING INDEX "+t.Quoter.Name(name))
		}
		t.Indexes = append(t.Indexes, part)
	}
}

func (t *draft) createIndex(name string, unique bool, definition string, essential bool) Part {
	create := "CREATE INDEX "
	if unique {
		create = "CREATE UNIQUE INDEX "
	}
	return Part{Name: name, Build: create + t.Quoter.Name(name) + " ON " + t.table + " " + definition, Essential: essential}
}

func (t *draft) addConstraint(name, definition string) string {
	return "ALTER TABLE " + t.table + " ADD CONSTRAINT " + t.Quoter.Name(name) + " " + definition
}
