package schema

import (
	"context"
	"database/sql"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/internal/testload"
	"github.com/sqlsync-io/sqlsync/internal/testnode"
)

// There are few names, so that they are used again.
var (
	tableNames  = []string{"t0", "t1", "t2", "t3"}
	columnNames = []string{"a", "b", "c", "d", "e"}
)

func TestRandomMigrationsAndKillsEndEqual(t *testing.T) {
	all := testdb.UsualAnd([]direction{{pg, pg}, {ma, li}, {li, ma}},
		direction{pg, my}, direction{pg, li}, direction{my, my}, direction{my, pg}, direction{ma, ma}, direction{li, li}, direction{li, pg})
	inDirections(t, all, func(p *pair) {
		rounds, steps := 2, 30
		if testdb.Full() {
			rounds = 10
		}
		m := &migrator{pair: p, random: testload.Random(p)}
		mode := pick(m, "follow", "mirror")
		p.Cleanup(func() {
			if p.Failed() {
				p.Logf("with schema: %s, after:\n%s", mode, strings.Join(m.history, "\n"))
			}
		})
		for _, table := range tableNames[:2] {
			m.try(m.create(table)...)
			m.try(m.insert(table), m.insert(table))
		}
		start := func() { p.run(`"t*"`, "schema: "+mode) }
		start()
		p.Process.Settle(p)
		for range rounds {
			for range steps {
				m.step()
				m.disturb(start)
			}
			if p.Process.Exited() {
				start()
			}
			m.history = append(m.history, "-- wait")
			p.Process.Wait(p)
			p.Equal(m.tables()...)
		}
		if m.altered == 0 {
			p.Fatal("the source took no schema change")
		}
	})
}

// migrator sends a source random statements, of which it may refuse any.
type migrator struct {
	*pair
	random  *rand.Rand
	history []string
	// serial numbers rows and constraints, and altered counts the schema changes that were taken.
	serial, altered int
}

func pick[T any](m *migrator, choices ...T) T { return choices[m.random.IntN(len(choices))] }

// disturb kills sqlsync, leaves it down for some steps, or lets it come closer.
func (m *migrator) disturb(start func()) {
	switch chance := m.random.IntN(20); {
	case m.Process.Exited():
		if chance < 8 {
			m.history = append(m.history, "-- start")
			start()
		}
	case chance < 2:
		time.Sleep(time.Duration(m.random.IntN(60)) * time.Millisecond)
		m.history = append(m.history, "-- kill")
		m.Process.Kill()
	case chance < 5:
		m.history = append(m.history, "-- wait")
		m.Process.Wait(m)
	default:
		time.Sleep(time.Duration(m.random.IntN(20)) * time.Millisecond)
	}
}

// try runs statements until one fails, in one transaction as far as the engine allows.
func (m *migrator) try(statements ...string) (taken bool) {
	err := m.Source.Session(func(conn *sql.Conn) error {
		begin := "BEGIN"
		if m.Source.Engine == li {
			begin = "BEGIN IMMEDIATE"
		}
		for _, statement := range slices.Concat([]string{begin}, statements, []string{"COMMIT"}) {
			if _, err := conn.ExecContext(context.Background(), statement); err != nil {
				return fmt.Errorf("%s: %w", statement, err)
			}
		}
		return nil
	})
	if line := strings.Join(statements, "; ") + ";"; err == nil {
		m.history = append(m.history, line)
	} else if m.Source.Engine.IsMySQL() && len(statements) > 1 {
		m.history = append(m.history, line+" -- until "+err.Error())
	}
	return err == nil
}

func (m *migrator) tables() []string {
	names, err := testnode.Tables(m.Source)
	if err != nil {
		m.Fatal(err)
	}
	return slices.DeleteFunc(names, func(name string) bool { return !slices.Contains(tableNames, name) })
}

// columns lists a table's columns besides id.
func (m *migrator) columns(table string) (names []string) {
	_ = m.Source.Session(func(conn *sql.Conn) error { // a table that is missing has none
		rows, err := conn.QueryContext(context.Background(), "SELECT * FROM "+table+" WHERE 1 = 0")
		if err != nil {
			return err
		}
		defer rows.Close()
		names, _ = rows.Columns()
		return rows.Err()
	})
	return slices.DeleteFunc(names, func(name string) bool { return name == "id" })
}

func (m *migrator) step() {
	tables := m.tables()
	if len(tables) == 0 {
		m.try(m.create(tableNames[0])...)
		return
	}
	table := pick(m, tables...)
	switch m.random.IntN(10) {
	case 0, 1:
		m.try(m.write(table), m.write(pick(m, tables...)), m.write(table))
		return
	case 2:
		if m.try(m.replaceTable(table, tables)...) {
			m.altered++
		}
	default:
		statements := m.alter(table)
		if m.random.IntN(3) == 0 { // as a migration with a backfill
			statements = slices.Concat([]string{m.write(table), m.write(pick(m, tables...))}, statements, []string{"UPDATE " + table + " SET id = id + 1000 WHERE id % 4 = 0"})
		}
		if m.try(statements...) {
			m.altered++
		}
	}
	for range m.random.IntN(3) {
		m.try(m.write(table))
	}
}

// value suits a column of any of the types.
func (m *migrator) value() string {
	if m.random.IntN(8) == 0 {
		return "NULL"
	}
	return fmt.Sprintf("'%d'", m.random.IntN(60))
}

func (m *migrator) insert(table string) string {
	columns, rows := m.columns(table), make([]string, 1+m.random.IntN(3))
	for i := range rows {
		m.serial++
		rows[i] = fmt.Sprint("(", m.serial)
		for range columns {
			rows[i] += ", " + m.value()
		}
		rows[i] += ")"
	}
	return fmt.Sprintf("INSERT INTO %s (%s) VALUES %s", table, strings.Join(append([]string{"id"}, columns...), ", "), strings.Join(rows, ", "))
}

func (m *migrator) write(table string) string {
	switch chance, columns := m.random.IntN(10), m.columns(table); {
	case chance < 5 || len(columns) == 0:
		return m.insert(table)
	case chance < 9:
		return fmt.Sprintf("UPDATE %s SET %s = %s WHERE id %% 3 = %d", table, pick(m, columns...), m.value(), m.random.IntN(3))
	}
	return fmt.Sprintf("DELETE FROM %s WHERE id %% 5 = %d", table, m.random.IntN(5))
}

func (m *migrator) columnType() string {
	return pick(m, "int", "bigint", "varchar(10)", "varchar(20)", "varchar(300)", "decimal(10,2)", "text")
}

func (m *migrator) create(table string) []string {
	key := pick(m, " PRIMARY KEY", " PRIMARY KEY", " PRIMARY KEY", " NOT NULL")
	return []string{fmt.Sprintf("CREATE TABLE %s (id int%s, a %s, b %s)", table, key, m.columnType(), pick(m, "int", "varchar(10)", "int, CHECK (id > 0)")),
		fmt.Sprintf("INSERT INTO %s VALUES (-%d + 100000, 1, 2)", table, m.random.IntN(1000))}
}

// replaceTable creates, drops, renames or swaps tables.
func (m *migrator) replaceTable(table string, tables []string) []string {
	other := pick(m, tableNames...)
	rename := func(from, to string) string { return "ALTER TABLE " + from + " RENAME TO " + to }
	switch chance := m.random.IntN(4); {
	case !slices.Contains(tables, other) && chance < 2:
		return m.create(other)
	case !slices.Contains(tables, other):
		return []string{rename(table, other)}
	case other == table && chance < 2:
		return slices.Concat([]string{"DROP TABLE " + table}, m.create(table))
	case other == table: // as an online migration tool does
		return []string{"DROP TABLE IF EXISTS ghost", "CREATE TABLE ghost (id int PRIMARY KEY, c int DEFAULT 4)",
			"INSERT INTO ghost (id) SELECT DISTINCT id FROM " + table, rename(table, "former"), rename("ghost", table), "DROP TABLE former"}
	case chance < 2:
		return []string{"DROP TABLE " + other}
	case m.Source.Engine.IsMySQL():
		return []string{fmt.Sprintf("RENAME TABLE %s TO tt, %s TO %[1]s, tt TO %[2]s", table, other)}
	}
	return []string{rename(table, "tt"), rename(other, table), rename("tt", other)}
}

func (m *migrator) alter(table string) []string {
	columns := m.columns(table)
	free := slices.DeleteFunc(slices.Clone(columnNames), func(name string) bool { return slices.Contains(columns, name) })
	if len(columns) == 0 {
		return []string{"ALTER TABLE " + table + " ADD a int"}
	}
	m.serial++
	names := strings.NewReplacer("@", "ALTER TABLE "+table+" ", "$table", table, "$old", pick(m, columns...), "$other", pick(m, columns...),
		"$new", pick(m, append(free, "f")...), "$type", m.columnType(), "$index", fmt.Sprint("x", m.random.IntN(3)), "$check", fmt.Sprint("k", m.random.IntN(2)))
	choices := []string{
		"@ADD $new $type", "@ADD $new $type DEFAULT 7", "@ADD $new varchar(10) NOT NULL DEFAULT '8'", "@ADD $new int; UPDATE $table SET $new = id",
		"@DROP COLUMN $old", "@DROP COLUMN $old; @ADD $old $type DEFAULT 9",
		"@RENAME COLUMN $old TO $new", "@RENAME COLUMN $old TO $new; @ADD $old $type",
		"@RENAME COLUMN $old TO z; @RENAME COLUMN $other TO $old; @RENAME COLUMN z TO $other",
		"CREATE UNIQUE INDEX $table_$index ON $table ($old)", "CREATE INDEX $table_$index ON $table ($old, id)",
	}
	both := []string{"@ADD CONSTRAINT $table_$check CHECK ($old IS NOT NULL OR id % 7 <> 0)", "@DROP CONSTRAINT $table_$check", "@ADD PRIMARY KEY (id)",
		"@ALTER $old SET DEFAULT 5", "TRUNCATE $table"}
	switch {
	case m.Source.Engine.IsPostgres():
		choices = slices.Concat(choices, both, []string{
			"DROP INDEX $table_$index", "@DROP CONSTRAINT $table_pkey", "@ALTER $old SET NOT NULL", "@ALTER $old DROP NOT NULL",
			"@ALTER $old TYPE $type", "@ALTER $old TYPE bigint USING id * 2", "@ADD $new int DEFAULT (random() * 50)::int",
			"@ADD $new int DEFAULT 1; @ALTER $new SET DEFAULT 2",
		})
	case m.Source.Engine.IsMySQL():
		choices = slices.Concat(choices, both, []string{
			"@DROP INDEX $table_$index", "@DROP PRIMARY KEY", "@MODIFY $old $type", "@MODIFY $old $type NOT NULL", "@MODIFY $old $type FIRST",
			"@CHANGE $old $new $type", "@ADD $new int NOT NULL AFTER id", "@DROP COLUMN $old, ADD $new int DEFAULT 3", "@FORCE",
		})
	default:
		choices = append(choices, "DROP INDEX $table_$index")
	}
	return strings.Split(names.Replace(pick(m, choices...)), "; ")
}
