package dbsync

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

func TestMain(m *testing.M) { testdb.Main(m) }

var must = testdb.Must

// eachTarget runs one test against every engine.
func eachTarget(t *testing.T, test func(t *testing.T, db *testdb.Database)) {
	for _, engine := range []testdb.Engine{testdb.Postgres, testdb.OldestPostgres, testdb.MySQL, testdb.MariaDB, testdb.SQLite} {
		t.Run(string(engine), func(t *testing.T) { test(t, testdb.New(t, engine)) })
	}
}

// rowsOf makes rows of an integer and texts from "1,a,b". "-" is NULL and "?" is absent.
func rowsOf(engine testdb.Engine, texts ...string) (rows []event.Row) {
	for _, text := range texts {
		var row event.Row
		for column, value := range strings.Split(text, ",") {
			class := event.Plain
			if engine == testdb.SQLite {
				class = []event.Class{event.Integer, event.Text}[min(column, 1)]
			}
			if missing, is := map[string]event.Class{"-": event.Null, "?": event.Absent}[value]; is {
				class, value = missing, ""
			}
			row = row.AppendString(class, value)
		}
		rows = append(rows, row)
	}
	return rows
}

func expectRows(t *testing.T, db *testdb.Database, query string, want ...string) {
	t.Helper()
	var got []string
	for _, row := range db.Rows(t, query) {
		got = append(got, strings.ReplaceAll(strings.Join(row, ","), testdb.Null, "-"))
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		t.Fatalf("%s gave %q, want %q", query, got, want)
	}
}

// writing is an open transaction on one table t.
type writing struct {
	target.Session
	db    target.Database
	table *target.Table
}

func beginWriting(t *testing.T, db *testdb.Database, columns string, key []int) writing {
	db.Exec(t, "CREATE TABLE t ("+columns+")")
	database, err := open(target.Config{URL: db.URL, Owner: digest(t.Name())[:16]})
	must(t, err)
	session, err := database.Connect(t.Context())
	must(t, err)
	t.Cleanup(func() { must(t, session.Close()) })
	name := database.Place(event.TableName{Name: "t"})
	found, err := session.Describe(t.Context(), []event.TableName{name})
	must(t, err)
	must(t, session.Begin(t.Context()))
	return writing{session, database, &target.Table{Name: name, Columns: found[name].Columns, Key: key, Description: found[name]}}
}

func counted(t *testing.T, want int) func(int, error) {
	return func(got int, err error) {
		t.Helper()
		if must(t, err); got != want {
			t.Fatalf("counted %d rows, want %d", got, want)
		}
	}
}

func TestWritersChangeRowsByKey(t *testing.T) {
	eachTarget(t, func(t *testing.T, db *testdb.Database) {
		w, ctx, key := beginWriting(t, db, "id int NOT NULL PRIMARY KEY, a varchar(9), b varchar(9) UNIQUE", []int{0}), t.Context(), []int{0}
		rows := func(texts ...string) []event.Row { return rowsOf(db.Engine, texts...) }
		must(t, w.Insert(ctx, w.table, rows("1,x,p", "2,,-", "3,x,-", "4,-,q")))
		must(t, w.InsertMissing(ctx, w.table, rows("4,lost,-", "5,y,-")))
		updates := rows("1,x,?", "2,z,?", "9,z,?")
		counted(t, 2)(w.Update(ctx, w.table, key, []int{1}, updates, updates))
		counted(t, 1)(w.Update(ctx, w.table, key, []int{0, 2}, rows("4,?,?"), rows("40,?,r")))
		found, err := w.Select(ctx, w.table, []int{1}, []int{0, 2}, rows("?,x,?"), target.NoLimit)
		slices.SortFunc(found, slices.Compare)
		if must(t, err); !slices.EqualFunc(found, rows("1,?,p", "3,?,-"), slices.Equal) {
			t.Fatalf("selected %q", found)
		}
		counted(t, 1)(w.Delete(ctx, w.table, key, rows("3,?,?", "9,?,?")))

		_, err = w.ExecContext(ctx, "SAVEPOINT s")
		must(t, err)
		for row, want := range map[string]target.Failure{"1,x,-": target.Duplicate, "7,x,p": target.Duplicate, "-,x,-": target.BadData} {
			if err := w.Insert(ctx, w.table, rows("6,x,-", row)); err == nil || w.db.Classify(err) != want {
				t.Fatalf("inserting %s gave %v", row, err)
			}
			_, err = w.ExecContext(ctx, "ROLLBACK TO SAVEPOINT s")
			must(t, err)
		}
		must(t, w.Commit(ctx))
		expectRows(t, db, "SELECT * FROM t", "1,x,p", "2,z,-", "40,-,r", "5,y,-")

		must(t, w.Begin(ctx))
		must(t, w.Truncate(ctx, []*target.Table{w.table}))
		must(t, w.Rollback(ctx))
		expectRows(t, db, "SELECT count(*) FROM t", "4")
	})
}

func TestWritersTellEqualRowsApart(t *testing.T) {
	eachTarget(t, func(t *testing.T, db *testdb.Database) {
		w, ctx := beginWriting(t, db, "n int, a varchar(9)", nil), t.Context()
		rows := func(texts ...string) []event.Row { return rowsOf(db.Engine, texts...) }
		must(t, w.Insert(ctx, w.table, rows("1,x", "1,x", "1,x", "1,X", "1,x ", "-,-", "-,-", "-,")))
		counted(t, 3)(w.DeleteExact(ctx, w.table, rows("1,x", "-,-", "1,x", "2,x")))
		counted(t, 1)(w.DeleteExact(ctx, w.table, rows("1,x ", "1,x ")))
		for old, want := range map[string]bool{"-,-": true, "3,x": false} {
			if found, err := w.UpdateExact(ctx, w.table, rows(old)[0], rows("4,y")[0]); err != nil || found != want {
				t.Fatalf("updating %s gave %v, %v", old, found, err)
			}
		}
		must(t, w.Commit(ctx))
		expectRows(t, db, "SELECT * FROM t", "-,", "1,X", "1,x", "4,y")
	})
}

func TestWritersTakeMoreValuesThanAStatementHasParameters(t *testing.T) {
	eachTarget(t, func(t *testing.T, db *testdb.Database) {
		const count = 35_000
		w, ctx := beginWriting(t, db, "id int NOT NULL PRIMARY KEY, a varchar(9)", []int{0}), t.Context()
		rows := func(value string) []event.Row {
			texts := make([]string, count)
			for i := range texts {
				texts[i] = fmt.Sprint(i, ",", value)
			}
			return rowsOf(db.Engine, texts...)
		}
		must(t, w.Insert(ctx, w.table, rows("old")))
		news := rows("new")
		counted(t, count)(w.Update(ctx, w.table, []int{0}, []int{1}, news, news))
		counted(t, count-1)(w.Delete(ctx, w.table, []int{0}, news[:count-1]))
		must(t, w.Commit(ctx))
		expectRows(t, db, "SELECT * FROM t", strconv.Itoa(count-1)+",new")
	})
}

func TestPostgresProbesATableThatItsStatisticsCallEmpty(t *testing.T) {
	for _, engine := range []testdb.Engine{testdb.Postgres, testdb.OldestPostgres} {
		db, key := testdb.New(t, engine), []int{0}
		w := beginWriting(t, db, "id int PRIMARY KEY, a text", key)
		_, err := w.ExecContext(t.Context(), `INSERT INTO t SELECT g, '' FROM generate_series(-5000, 0) g; DELETE FROM t WHERE id < -1;
			ANALYZE t; INSERT INTO t SELECT g, '' FROM generate_series(1, 5000) g`)
		must(t, err)
		var updates []event.Row
		for id := range 2000 {
			updates = append(updates, rowsOf(engine, fmt.Sprint(id+1, ",x"))...)
		}
		entriesRead := func() (n int) {
			rows, err := w.QueryContext(t.Context(), "SELECT pg_stat_get_xact_tuples_returned('t_pkey'::regclass)")
			must(t, err)
			defer rows.Close()
			rows.Next()
			must(t, errors.Join(rows.Scan(&n), rows.Err()))
			return n
		}
		before := entriesRead()
		counted(t, len(updates))(w.Update(t.Context(), w.table, key, []int{1}, updates, updates))
		if read := entriesRead() - before; read < len(updates) || read > 2*len(updates) {
			t.Errorf("%s read %d index entries to update %d rows", engine, read, len(updates))
		}
	}
}

func TestLargeValuesTakeLZ4UnlessAMethodWasChosen(t *testing.T) {
	for _, c := range []struct{ name, setting, column, want string }{
		{"nothing chosen", "RESET default_toast_compression", "text", "lz4"},
		{"chosen for the database", "SET default_toast_compression = pglz", "text", "pglz"},
		{"chosen for the column", "RESET default_toast_compression", "text COMPRESSION pglz", "pglz"},
	} {
		t.Run(c.name, func(t *testing.T) {
			db := testdb.New(t, testdb.Postgres)
			db.Exec(t, "ALTER DATABASE "+db.Value(t, "SELECT quote_ident(current_database())")+" "+c.setting)
			w := beginWriting(t, db, "id int PRIMARY KEY, a "+c.column, []int{0})
			must(t, w.Insert(t.Context(), w.table, rowsOf(db.Engine, "1,"+strings.Repeat("large ", 5000))))
			must(t, w.Commit(t.Context()))
			expectRows(t, db, "SELECT pg_column_compression(a) FROM t", c.want)
		})
	}
}
