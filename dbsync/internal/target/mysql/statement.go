package mysql

import (
	"strconv"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect/mysql"
)

// table is a target table with its names quoted.
type table struct {
	*target.Table
	name  string
	names []string // of Columns
	all   []int    // the places of all Columns
}

func quoted(t *target.Table) *table {
	q := &table{Table: t, name: mysql.Quoter.Table(t.Name)}
	for place, c := range t.Columns {
		q.names, q.all = append(q.names, mysql.Quoter.Name(c.Name)), append(q.all, place)
	}
	return q
}

// decode returns the values of each row.
func (t *table) decode(rows []event.Row) [][]event.Value {
	width := len(t.Columns)
	decoded, room := make([][]event.Value, len(rows)), make([]event.Value, len(rows)*width)
	for i, row := range rows {
		decoded[i] = row.Values(room[i*width : i*width : (i+1)*width])
	}
	return decoded
}

// statement builds SQL about one table, in room that the session reuses.
type statement struct {
	*table
	engine event.Engine
	sql    []byte
	values []event.Value
}

func (s *session) start(t *table, parts ...string) *statement {
	if cap(s.statement.sql) > 4*statementSize {
		s.statement.sql = nil // one huge row does not keep its memory
	}
	s.statement.table, s.statement.engine, s.statement.sql = t, s.Engine, s.statement.sql[:0]
	s.statement.add(parts...)
	return &s.statement
}

func (b *statement) add(parts ...string) {
	for _, part := range parts {
		b.sql = append(b.sql, part...)
	}
}

// separate adds the separator before every item of a list but the first.
func (b *statement) separate(item int, separator string) {
	if item > 0 {
		b.sql = append(b.sql, separator...)
	}
}

func (b *statement) number(n int) { b.sql = strconv.AppendInt(b.sql, int64(n), 10) }

func (b *statement) literal(place int, v event.Value) {
	if b.engine == event.MySQL && b.Columns[place].Type.Kind == event.KindJSON && v.HasData() {
		b.document(v.Data)
		return
	}
	b.sql = mysql.AppendLiteral(b.sql, b.Columns[place].Type, v)
}

func (b *statement) literals(places []int, row event.Row) {
	b.values = row.Values(b.values)
	for i, place := range places {
		b.separate(i, ",")
		b.literal(place, b.values[place])
	}
}

func (b *statement) insertInto(places []int) {
	b.add("INSERT INTO ", b.name, " (")
	for i, place := range places {
		b.separate(i, ",")
		b.add(b.names[place])
	}
	b.add(") ")
}

// insert adds an INSERT of a number of rows, whose values the caller adds.
func (b *statement) insert(places []int, rows int, values func(row int)) {
	b.insertInto(places)
	b.add("VALUES ")
	for row := range rows {
		b.separate(row, ",")
		b.add("(")
		values(row)
		b.add(")")
	}
}

// cases adds a CASE, up to its END, with a condition and a result for each of so many rows.
func (b *statement) cases(rows int, when, then func(row int)) {
	b.add("CASE")
	for row := range rows {
		b.add(" WHEN ")
		when(row)
		b.add(" THEN ")
		then(row)
	}
}

// equal adds the condition that the by columns equal a row's. Since the values are literals, each
// takes its column's type and collation, and the index serves.
func (b *statement) equal(by []int, row []event.Value) {
	for i, place := range by {
		b.separate(i, " AND ")
		b.add(b.names[place], "=")
		b.literal(place, row[place])
	}
}

// equalAny adds the condition that the by columns equal those of any of the rows.
func (b *statement) equalAny(by []int, rows [][]event.Value) {
	if len(by) == 1 {
		b.in(by[0], rows)
		return
	}
	// A list of tuples would be shorter, but loses the index when a collation is not the session's.
	for i, row := range rows {
		b.separate(i, " OR ")
		b.equal(by, row)
	}
}

func (b *statement) in(place int, rows [][]event.Value) {
	b.add(b.names[place], " IN (")
	listed := 0
	for _, row := range rows {
		if row[place].HasData() {
			b.separate(listed, ",")
			b.literal(place, row[place])
			listed++
		}
	}
	if listed == 0 {
		b.add("NULL")
	}
	b.add(")")
}
