package main

import (
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

// shape is a kind of data and of change, in SQL that all the servers take once spell has
// filled in the words in braces.
type shape struct {
	name   string
	tables []table
	// setup makes the tables. In it, {rows} is a relation with a column seq, from 1 to rows.
	setup              []string
	rows, transactions int
	// change returns the statements of the i-th transaction, counted from 1.
	change func(d dice, i int) string
}

// dice draws keys of a table of so many rows.
type dice struct {
	*rand.Rand
	rows int
}

func (d dice) key() int { return 1 + d.IntN(d.rows) }

func spell(engine testdb.Engine, rows int) *strings.Replacer {
	if engine.IsPostgres() {
		return strings.NewReplacer("{rows}", fmt.Sprintf("generate_series(1, %d) s(seq)", rows), "{text}", "text", "{json}", "jsonb", "{bytes}", "bytea",
			"{uuid}", "uuid", "{uuid from hex}", "uuid")
	}
	// MySQL has no type for UUIDs, and applications keep them as 16 bytes.
	own := []string{"{rows}", fmt.Sprint("seq_1_to_", rows), "{uuid}", "uuid", "{uuid from hex}", "concat"}
	if engine == testdb.MySQL {
		own = []string{"{uuid}", "binary(16)", "{uuid from hex}", "unhex", "{rows}", fmt.Sprintf(
			"(WITH RECURSIVE n (i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 999) "+
				"SELECT 1000 * (1000 * a.i + b.i) + c.i + 1 AS seq FROM n a, n b, n c WHERE a.i <= %d AND b.i <= %d HAVING seq <= %d ORDER BY seq) s",
			rows/1_000_000, rows/1000, rows)}
	}
	return strings.NewReplacer(append(own, "{text}", "char", "{json}", "json", "{bytes}", "longblob")...)
}

// load makes a shape's tables, and returns what commits its backlog.
func (s shape) load(source *database) (backlog func()) {
	t := source.t
	d := dice{rand.New(rand.NewPCG(1, 1)), t.scaled(s.rows)}
	words := spell(source.Engine, d.rows)
	for _, statement := range s.setup {
		source.exec(words.Replace(statement))
	}
	if source.Engine.IsPostgres() {
		source.exec("VACUUM (FREEZE, ANALYZE)")
	}
	return func() {
		defer source.relaxFlushing()()
		var script strings.Builder
		for i, last := 1, t.scaled(s.transactions); i <= last; i++ {
			fmt.Fprintf(&script, "BEGIN; %s; COMMIT;", words.Replace(s.change(d, i)))
			if script.Len() > 256<<10 || i == last {
				source.exec(script.String())
				script.Reset()
			}
		}
	}
}

// keyed is a table of accounts whose key is made from a number, with updates and inserts in turn.
func keyed(name, definition string, columns []string, key func(number string) []string) shape {
	list, values := strings.Join(columns, ", "), func(number string) string { return strings.Join(key(number), ", ") }
	return shape{
		name: name, rows: 500_000, transactions: 150_000,
		// The hash is for a key of bytes, which are no text.
		tables: []table{{"accounts", []string{"md5(concat_ws('|', " + list + "))", "balance", "note"}}},
		setup: []string{
			"CREATE TABLE accounts (" + definition + ", balance int NOT NULL, note varchar(100), PRIMARY KEY (" + list + "))",
			"INSERT INTO accounts SELECT " + values("seq") + ", 0, md5(cast(seq AS {text})) FROM {rows} ORDER BY 1",
		},
		change: func(d dice, i int) string {
			if i%2 == 0 {
				return fmt.Sprintf("INSERT INTO accounts VALUES (%s, %d, 'new')", values(fmt.Sprint(d.rows+i)), i)
			}
			// MariaDB would scan the table to compare rows of values.
			conditions := key(fmt.Sprint(d.key()))
			for place, column := range columns {
				conditions[place] = column + " = " + conditions[place]
			}
			return fmt.Sprintf("UPDATE accounts SET balance = %d WHERE %s", i, strings.Join(conditions, " AND "))
		},
	}
}

var integerKeys = keyed("integer-keys", "id bigint", []string{"id"}, func(n string) []string { return []string{n} })

// accounts is integerKeys with other changes.
func accounts(name string, change func(d dice, i int) string) shape {
	s := integerKeys
	s.name, s.change = name, change
	return s
}

func wideRows() shape {
	var definitions, values, halves []string
	for c := range 100 {
		definitions = append(definitions, fmt.Sprintf("c%d %s", c, []string{"int", "varchar(40)", "decimal(12, 2)", "date"}[c%4]))
		values = append(values, []string{"seq", "left(md5(cast(seq AS {text})), 12)", "seq / 7.0", "DATE '2020-02-29'"}[c%4])
		halves = append(halves, fmt.Sprint("c", c))
	}
	return shape{
		name: "wide-rows", rows: 100_000, transactions: 50_000,
		// A function of PostgreSQL takes at most 100 arguments.
		tables: []table{{"wide", []string{"id", "concat_ws('|', " + strings.Join(halves[:50], ", ") + ")", "concat_ws('|', " + strings.Join(halves[50:], ", ") + ")"}}},
		setup: []string{
			"CREATE TABLE wide (id int PRIMARY KEY, " + strings.Join(definitions, ", ") + ")",
			"INSERT INTO wide SELECT seq, " + strings.Join(values, ", ") + " FROM {rows}",
		},
		change: func(d dice, i int) string {
			if i%2 == 0 {
				return fmt.Sprintf("INSERT INTO wide SELECT %d, %s FROM wide WHERE id = %d", d.rows+i, strings.Join(halves, ", "), d.key())
			}
			return fmt.Sprintf("UPDATE wide SET c%d = %d WHERE id = %d", 4*d.IntN(25), -i, d.key())
		},
	}
}

// largeValues inserts documents of about 16 KiB with 32 KiB of bytes that hardly compress, and
// updates a small column beside them.
var largeValues = shape{
	name: "large-values", rows: 1, transactions: 6000,
	tables: []table{{"files", []string{"id", "opened", "document", "md5(content)"}}},
	setup:  []string{"CREATE TABLE files (id int PRIMARY KEY, opened int, document {json}, content {bytes})"},
	change: func(d dice, i int) string {
		if i%3 == 0 {
			return fmt.Sprintf("UPDATE files SET opened = %d WHERE id = %d", i, 1+3*d.IntN(i/3))
		}
		var document, content strings.Builder
		for field := range 500 {
			fmt.Fprintf(&document, `"field%d": "%x", `, field, d.Uint64())
		}
		for range 2048 {
			fmt.Fprintf(&content, "%016x", d.Uint64())
		}
		return fmt.Sprintf(`INSERT INTO files VALUES (%d, 0, '{%s"id": %[1]d}', '%[3]s')`, i, &document, &content)
	},
}

var related = shape{
	name: "foreign-keys", rows: 200_000, transactions: 40_000,
	tables: []table{{"customers", []string{"id", "email", "phone", "spent"}}, {"invoices", []string{"id", "customer", "number"}}, {"items", []string{"invoice", "line", "amount"}}},
	setup: []string{
		"CREATE TABLE customers (id int PRIMARY KEY, email varchar(60) NOT NULL UNIQUE, phone bigint NOT NULL UNIQUE, spent int)",
		"CREATE TABLE invoices (id int PRIMARY KEY, customer int NOT NULL, number char(32) NOT NULL UNIQUE)",
		"CREATE INDEX invoices_customer ON invoices (customer)",
		// MySQL ignores a REFERENCES that stands with its column.
		"ALTER TABLE invoices ADD FOREIGN KEY (customer) REFERENCES customers (id)",
		"CREATE TABLE items (invoice int, line int, amount int, PRIMARY KEY (invoice, line), FOREIGN KEY (invoice) REFERENCES invoices (id))",
		"INSERT INTO customers SELECT seq, concat(md5(cast(seq AS {text})), '@example.com'), seq % 1000 * 1000003 + seq, 0 FROM {rows}",
	},
	change: func(d dice, i int) string {
		return fmt.Sprintf(`INSERT INTO invoices VALUES (%d, %d, md5('%[1]d')); INSERT INTO items VALUES (%[1]d, 1, 5), (%[1]d, 2, 7);
			UPDATE customers SET spent = spent + 12 WHERE id = %[2]d`, i, d.key())
	},
}

// keyless mostly appends. Each update or delete makes a replica search the table.
var keyless = shape{
	name: "keyless", rows: 50_000, transactions: 100_000,
	tables: []table{{"visits", []string{"visitor", "page", "seconds"}}},
	setup: []string{
		"CREATE TABLE visits (visitor int, page varchar(40), seconds int)", "CREATE INDEX visits_visitor ON visits (visitor)",
		"INSERT INTO visits SELECT seq, md5(cast(seq AS {text})), 0 FROM {rows}",
	},
	change: func(d dice, i int) string {
		switch i % 20 {
		case 0:
			return fmt.Sprintf("UPDATE visits SET seconds = %d WHERE visitor = %d", i, d.key())
		case 10:
			return fmt.Sprintf("DELETE FROM visits WHERE visitor = %d", d.key())
		}
		return fmt.Sprintf("INSERT INTO visits VALUES (%d, md5('%d'), 1)", d.rows+i, i)
	},
}

func scattered() shape {
	const tables = 500
	s := shape{name: "500-tables", rows: 1000, transactions: 150_000, change: func(d dice, i int) string {
		if i%2 == 0 {
			return fmt.Sprintf("INSERT INTO t%d VALUES (%d, %d, 'new')", d.IntN(tables), d.rows+i, i)
		}
		return fmt.Sprintf("UPDATE t%d SET balance = %d WHERE id = %d", d.IntN(tables), i, d.key())
	}}
	for n := range tables {
		name := fmt.Sprint("t", n)
		s.tables = append(s.tables, table{name, []string{"id", "balance", "note"}})
		s.setup = append(s.setup, "CREATE TABLE "+name+" (id int PRIMARY KEY, balance int, note varchar(40))",
			"INSERT INTO "+name+" SELECT seq, 0, md5(cast(seq AS {text})) FROM {rows}")
	}
	return s
}

// swaps exchanges two rows' unique values once in every 10,000 changes.
var swaps = shape{
	name: "unique-swaps", rows: 500_000, transactions: 150_000,
	tables: []table{{"seats", []string{"id", "place", "price"}}},
	setup:  []string{"CREATE TABLE seats (id int PRIMARY KEY, place int NOT NULL UNIQUE, price int)", "INSERT INTO seats SELECT seq, seq, 0 FROM {rows}"},
	change: func(d dice, i int) string {
		if a := i / 5000; i%10_000 == 0 {
			return fmt.Sprintf("UPDATE seats SET place = 0 WHERE id = %d; UPDATE seats SET place = %[1]d WHERE id = %d; UPDATE seats SET place = %[2]d WHERE id = %[1]d", a, a+1)
		}
		return fmt.Sprintf("UPDATE seats SET price = %d WHERE id = %d", i, d.key())
	},
}

var shapes = []shape{
	wideRows(),
	largeValues,
	keyed("uuid-keys", "id {uuid}", []string{"id"}, func(n string) []string {
		return []string{"{uuid from hex}(concat(left(md5(cast(" + n + " AS {text})), 12), '40008', right(md5(cast(" + n + " AS {text})), 15)))"}
	}),
	keyed("text-keys", "id varchar(60)", []string{"id"}, func(n string) []string {
		return []string{"concat(md5(cast(" + n + " AS {text})), '@example.com')"}
	}),
	keyed("composite-keys", "tenant int, id bigint", []string{"tenant", "id"}, func(n string) []string { return []string{n + " % 97", n} }),
	accounts("skewed-updates", func(d dice, i int) string {
		return fmt.Sprintf("UPDATE accounts SET balance = %d WHERE id = %d", i, 1+rand.NewZipf(d.Rand, 1.1, 1, uint64(d.rows-1)).Uint64())
	}),
	accounts("deletes", func(d dice, i int) string { return fmt.Sprintf("DELETE FROM accounts WHERE id = %d", 1+i*7919%d.rows) }),
	related,
	keyless,
	scattered(),
	swaps,
}
