package property_test

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/internal/testload"
	"github.com/sqlsync-io/sqlsync/internal/testnode"
)

func TestEveryTypeArrivesUnchangedByCopyAndByStream(t *testing.T) {
	sources, targets := newOddServers(t, sourceOddities), newOddServers(t, targetOddities)
	directions := append([]testnode.Direction{{testdb.OldestPostgres, testdb.Postgres}, {testdb.OldestPostgres, testdb.OldestPostgres}, {testdb.MySQL, testdb.OldestPostgres}}, testnode.EveryDirection()...)
	for _, d := range directions {
		t.Run(d.String(), func(t *testing.T) {
			t.Parallel()
			roundTrip(t, sources.database(t, d.From()), targets.database(t, d.To()))
		})
	}
}

func roundTrip(t *testing.T, source, target *testdb.Database) {
	writer := newSession(t, source, byFamily(source.Engine, plainPostgres+";"+postgresOwnTypes, plainMySQL, "SELECT 1"))
	tables := designTables(testload.Random(t), source, target.Engine)
	names := make([]string, len(tables))
	for i, table := range tables {
		writer.exec(table.create())
		table.fill(writer)
		names[i] = byFamily(source.Engine, "public.", "", "") + table.name
	}
	node := testnode.New(t)
	node.Env = []string{"TZ=Pacific/Chatham"}
	process := node.Sync(t, source.URL, target.URL)
	change := func(what string, statements func(*typedTable) []string) {
		t.Helper()
		t.Log(what)
		for _, table := range tables {
			if list := statements(table); list != nil {
				writer.exec("BEGIN;" + strings.Join(list, ";\n") + ";COMMIT")
			}
		}
		catchUp(t, process)
	}
	dump := func() (rows [][]string) {
		for _, table := range tables {
			rows = append(rows, testnode.Dump(t, target, byFamily(target.Engine, "public.", "", "")+table.name))
		}
		return rows
	}

	catchUp(t, process)
	testnode.Equal(t, source, target, names...)
	copied := dump()
	node.Command(t, "verify", source.URL, target.URL).Expect(t, 0)
	change("each row takes its neighbour's values", (*typedTable).rotateValues)
	testnode.Equal(t, source, target, names...)
	change("each row takes its neighbour's key", (*typedTable).shiftKeys)
	testnode.Equal(t, source, target, names...)
	change("all rows are deleted", func(table *typedTable) []string { return []string{"DELETE FROM " + table.quoted} })
	change("the copied rows come again", (*typedTable).inserts)
	for i, streamed := range dump() {
		if len(streamed) != len(tables[i].rows) || len(copied[i]) != len(streamed) {
			t.Fatalf("%s has %d rows, but %d were copied and %d streamed", names[i], len(tables[i].rows), len(copied[i]), len(streamed))
		}
		for row := range streamed {
			if streamed[row] != copied[i][row] {
				t.Fatalf("%s: the copy gave\n%.2000s\nand the stream\n%.2000s", names[i], copied[i][row], streamed[row])
			}
		}
	}
	process.Stop(t)
	if testdb.Full() {
		// A repair must remove and restore rows of every type too. It would leave them to a stream that may go on.
		target.Exec(t, "DELETE FROM "+byFamily(target.Engine, "public.", "", "")+"sqlsync_checkpoints")
		for _, statements := range []func(*typedTable) []string{(*typedTable).rotateValues, (*typedTable).shiftKeys} {
			for _, table := range tables {
				if list := statements(table); list != nil {
					writer.exec("BEGIN;" + strings.Join(list, ";\n") + ";COMMIT")
				}
			}
		}
		node.Command(t, "verify", source.URL, target.URL, "--repair").Expect(t, 0, "repaired")
		testnode.Equal(t, source, target, names...)
	}
}

var clash = regexp.MustCompile(`(?i)unique constraint|duplicate entry`)

var awkwardNames = []string{`it's`, `a"b`, "back`tick", "dot.ted", " spa ced", "MiXed", "100%s", "why?", "$1", "żółw日本",
	`back\slash`, "semi;--", "/*", ":name", "@v", "[x]", "a,b", "*"}

// typedTable has a column n that numbers its rows, then the key's columns, if any, then others.
type typedTable struct {
	name, quoted string
	definitions  []string
	columns      []string // quoted, without n
	keyWidth     int
	rows         [][]string
}

// designTables puts every type in a key, beside a key, and in a table without one. Types share
// tables, which keeps the test quick; at full size each also is a key by itself.
func designTables(random *rand.Rand, source *testdb.Database, target testdb.Engine) (tables []*typedTable) {
	const keyWidth, keylessWidth = 8, 32
	types := slices.DeleteFunc(slices.Clone(byFamily(source.Engine, postgresTypes, mysqlTypes, sqliteTypes)),
		func(t sqlType) bool { return t.engine != "" && t.engine != source.Engine })
	random.Shuffle(len(types), func(i, j int) { types[i], types[j] = types[j], types[i] })
	if target.IsPostgres() {
		target = testdb.Postgres
	}
	add := func(key, others []sqlType) {
		name := fmt.Sprint(pick(random, awkwardNames...), len(tables))
		if len(tables) == 0 {
			name = "Order"
		}
		tables = append(tables, newTypedTable(random, source, target, name, key, others))
	}
	keyable := func(types []sqlType) []sqlType {
		return slices.DeleteFunc(slices.Clone(types), func(t sqlType) bool { return t.unkeyable })
	}
	for group := range slices.Chunk(types, keyWidth) {
		add(keyable(group), group)
	}
	for group := range slices.Chunk(types, keylessWidth) {
		add(nil, group)
	}
	alone := keyable(types)
	if !testdb.Full() {
		alone = alone[:2]
	}
	for single := range slices.Chunk(alone, 1) {
		add(single, single)
	}
	return tables
}

func newTypedTable(random *rand.Rand, source *testdb.Database, target testdb.Engine, name string, key, others []sqlType) *typedTable {
	table := &typedTable{name: name, quoted: testnode.Quote(source, name), keyWidth: len(key)}
	types, rows := slices.Concat(key, others), 10
	if testdb.Full() {
		rows = 60
	}
	for _, t := range types {
		rows = max(rows, len(t.values)+3)
	}
	table.rows = make([][]string, rows)
	for i, t := range types {
		column := fmt.Sprint(pick(random, awkwardNames...), " ", i)
		if keywords := []string{"select", "KEY", "?"}; i < len(keywords) {
			column = keywords[i]
		}
		table.columns = append(table.columns, testnode.Quote(source, column))
		nullable := " NULL"
		if i < len(key) {
			nullable = " NOT NULL"
		}
		table.definitions = append(table.definitions, table.columns[i]+" "+t.declaration+nullable)
		for row, v := range t.column(random, target, i < len(key), rows) {
			table.rows[row] = append(table.rows[row], v)
		}
	}
	return table
}

func (t *typedTable) create() string {
	items := slices.Concat([]string{"n int"}, t.definitions)
	if t.keyWidth > 0 {
		items = append(items, "PRIMARY KEY ("+strings.Join(t.columns[:t.keyWidth], ", ")+")")
	}
	return "CREATE TABLE " + t.quoted + " (" + strings.Join(items, ",\n") + ")"
}

func (t *typedTable) insert(n int, row []string) string {
	return fmt.Sprintf("INSERT INTO %s VALUES (%d, %s)", t.quoted, n, strings.Join(row, ", "))
}

// fill inserts the rows, and forgets the rows whose key the source takes for an earlier one.
func (t *typedTable) fill(s session) {
	var kept [][]string
	for _, row := range t.rows {
		statement := t.insert(len(kept), row)
		if _, err := s.try(statement); err == nil {
			kept = append(kept, row)
		} else if !clash.MatchString(err.Error()) {
			s.t.Fatalf("%v\n%s\n%.3000s", err, t.create(), statement)
		}
	}
	t.rows = kept
}

func (t *typedTable) inserts() (statements []string) {
	for n, row := range t.rows {
		statements = append(statements, t.insert(n, row))
	}
	return statements
}

// update gives row n some columns of another row.
func (t *typedTable) update(n int, row []string, from, to int) string {
	var assignments []string
	for i := from; i < to; i++ {
		assignments = append(assignments, t.columns[i]+" = "+row[i])
	}
	return fmt.Sprintf("UPDATE %s SET %s WHERE n = %d", t.quoted, strings.Join(assignments, ", "), n)
}

func (t *typedTable) rotateValues() (statements []string) {
	for n := range t.rows {
		statements = append(statements, t.update(n, t.rows[(n+1)%len(t.rows)], t.keyWidth, len(t.columns)))
	}
	return statements
}

// shiftKeys deletes the first row, which frees a key for the second, and so on.
func (t *typedTable) shiftKeys() []string {
	statements := []string{"DELETE FROM " + t.quoted + " WHERE n = 0"}
	for n := 1; n < len(t.rows) && t.keyWidth > 0; n++ {
		statements = append(statements, t.update(n, t.rows[n-1], 0, t.keyWidth))
	}
	return statements
}
