package dbsync

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

const (
	passingGuard = "UPDATE guard SET n = n + 1"
	failingGuard = passingGuard + " WHERE n < 0"
)

// pipelining is a table t on a session that is outside a transaction.
func pipelining(t *testing.T, db *testdb.Database, columns string, key []int) (writing, func(guard string) target.Pipeline) {
	db.Exec(t, "CREATE TABLE guard (n int); INSERT INTO guard VALUES (0)")
	w := beginWriting(t, db, columns, key)
	must(t, w.Rollback(t.Context()))
	return w, func(guard string) target.Pipeline {
		return w.Session.(target.Pipeliner).BeginPipeline(t.Context(), guard)
	}
}

func eachPostgres(t *testing.T, test func(t *testing.T, db *testdb.Database)) {
	for _, engine := range []testdb.Engine{testdb.Postgres, testdb.OldestPostgres} {
		t.Run(string(engine), func(t *testing.T) { test(t, testdb.New(t, engine)) })
	}
}

func TestPipelineWritesOrSaysWhyNot(t *testing.T) {
	eachPostgres(t, func(t *testing.T, db *testdb.Database) {
		key, ctx := []int{0}, t.Context()
		w, begin := pipelining(t, db, "id int PRIMARY KEY, a varchar(9) UNIQUE, day date", key)
		rows := func(texts ...string) []event.Row { return rowsOf(db.Engine, texts...) }
		names := []event.TableName{w.table.Name, {Schema: "public", Name: "missing"}}
		attempt := func(guard, inserted, updated string, deleted int) error {
			p := begin(guard)
			p.Insert(w.table, rows("1,x,2020-01-01", "2,y,infinity", inserted))
			p.Update(w.table, key, []int{1}, rows(updated), rows(updated))
			p.Delete(w.table, key, rows("3,?,?", "9,?,?"), deleted)
			p.UpdateExact(w.table, rows("2,y,infinity")[0], rows("4,y,infinity")[0])
			stamps, err := p.Finish(names)
			if err != nil {
				must(t, w.Rollback(ctx))
				return err
			}
			if alone, err := w.Stamps(ctx, names); err != nil || stamps[0] != alone[0] || stamps[0].Birth == "" || stamps[1].Birth+stamps[1].Shape != "" {
				t.Errorf("the stamps are %v, and alone %v, %v", stamps, alone, err)
			}
			return w.Commit(ctx)
		}
		// Each failure skips statements that a later attempt needs to have prepared.
		if err := attempt(failingGuard, "3,z,-", "1,w,?", 1); w.db.Classify(err) != target.BadData {
			t.Errorf("the guard gave %v", err)
		}
		if err := attempt(passingGuard, "3,x,-", "1,w,?", 1); w.db.Classify(err) != target.Duplicate || !strings.Contains(err.Error(), "table public.t") {
			t.Errorf("the duplicate gave %v", err)
		}
		for _, err := range []error{attempt(passingGuard, "3,z,-", "7,w,?", 1), attempt(passingGuard, "3,z,-", "1,w,?", 2)} {
			if !errors.Is(err, target.ErrUnexpected) {
				t.Errorf("a missing row gave %v", err)
			}
		}
		must(t, attempt(passingGuard, "3,z,-", "1,w,?", 1))
		expectRows(t, db, "SELECT id, a, day::text, n FROM t, guard", "1,w,2020-01-01,1", "4,y,infinity,1")
	})
}

func TestPipelineIsNotBlockedByNotices(t *testing.T) {
	db := testdb.New(t, testdb.Postgres)
	db.Exec(t, "CREATE FUNCTION loud(a text) RETURNS bool LANGUAGE plpgsql AS $$ BEGIN RAISE NOTICE '%', a; RETURN true; END $$")
	w, begin := pipelining(t, db, "id int, a text CHECK (loud(a))", nil)
	texts := make([]string, 250)
	for i := range texts {
		texts[i] = fmt.Sprint(i, ",", strings.Repeat("x", 100_000))
	}
	p := begin(passingGuard)
	p.Insert(w.table, rowsOf(db.Engine, texts...))
	_, err := p.Finish(nil)
	must(t, errors.Join(err, w.Commit(t.Context())))
	expectRows(t, db, "SELECT count(*) FROM t", "250")
}

func TestPlanForANearlyEmptyTableStillProbesOnceItHasGrown(t *testing.T) {
	for _, size := range []int{1, 100} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			eachPostgres(t, func(t *testing.T, db *testdb.Database) { probeGrownTable(t, db, size) })
		})
	}
}

func probeGrownTable(t *testing.T, db *testdb.Database, size int) {
	key := []int{0}
	w, begin := pipelining(t, db, "id int PRIMARY KEY, a text", key)
	db.Exec(t, fmt.Sprintf("INSERT INTO t SELECT -g, '' FROM generate_series(1, %d) g; ANALYZE t", size))
	var added []event.Row
	for id := range 2000 {
		added = append(added, rowsOf(db.Engine, fmt.Sprint(id, ",x"))...)
	}
	p := begin(passingGuard)
	for _, rows := range [][]event.Row{added[:1], added[1:]} {
		p.Insert(w.table, rows)
		p.Update(w.table, key, []int{1}, rows, rows)
		p.Delete(w.table, key, rows, len(rows))
	}
	_, err := p.Finish(nil)
	must(t, err)
	var read int
	must(t, w.QueryRowContext(t.Context(), "SELECT pg_stat_get_xact_tuples_returned('t_pkey'::regclass) + pg_stat_get_xact_tuples_returned('t'::regclass)").Scan(&read))
	if read < 2*len(added) || read > 4*len(added) {
		t.Errorf("read %d entries to update and delete %d rows", read, len(added))
	}
}

func TestAnIndexWithItsOwnCollationIsNotProbed(t *testing.T) {
	db, key := testdb.New(t, testdb.Postgres), []int{0}
	w, begin := pipelining(t, db, `id text NOT NULL, a text); CREATE UNIQUE INDEX i ON t (id COLLATE "POSIX"`, key)
	var rows []event.Row
	for id := range 500 {
		rows = append(rows, rowsOf(db.Engine, fmt.Sprint(id, ",x"))...)
	}
	p := begin(passingGuard)
	p.Insert(w.table, rows)
	p.Update(w.table, key, []int{1}, rows, rows)
	_, err := p.Finish(nil)
	must(t, err)
	var read int
	must(t, w.QueryRowContext(t.Context(), "SELECT pg_stat_get_xact_tuples_returned('i'::regclass) + pg_stat_get_xact_tuples_returned('t'::regclass)").Scan(&read))
	if read < len(rows) || read > 2*len(rows) {
		t.Errorf("read %d entries to update %d rows", read, len(rows))
	}
}

func TestNothingStaysInAPoolersSession(t *testing.T) {
	db, key := testdb.New(t, testdb.Postgres).Pooled(t, 1), []int{0}
	w := beginWriting(t, db, "id int PRIMARY KEY, a text", key)
	if _, pipelines := w.Session.(target.Pipeliner); pipelines {
		t.Error("the connection was taken for a direct one")
	}
	rows := rowsOf(db.Engine, "1,x")
	must(t, w.Insert(t.Context(), w.table, rows))
	counted(t, 1)(w.Update(t.Context(), w.table, key, []int{1}, rows, rows))
	must(t, w.Commit(t.Context()))
	expectRows(t, db, "SELECT count(*), current_setting('session_replication_role') FROM pg_prepared_statements", "0,origin")
}

func TestPipelineOnABrokenConnectionIsLost(t *testing.T) {
	db := testdb.New(t, testdb.Postgres)
	w, begin := pipelining(t, db, "id int CHECK (id <> 5 OR pg_terminate_backend(pg_backend_pid())), a text", nil)
	rows := slices.Repeat(rowsOf(db.Engine, "5,"+strings.Repeat("x", 100_000)), 250)
	p := begin(passingGuard)
	p.Insert(w.table, rows)
	if _, err := p.Finish(nil); err == nil || w.db.Classify(err) != target.Lost {
		t.Errorf("got %v", err)
	}
	expectRows(t, db, "SELECT n, (SELECT count(*) FROM t) FROM guard", "0,0")
}

func TestKeptPlansFollowTheTable(t *testing.T) {
	eachPostgres(t, func(t *testing.T, db *testdb.Database) {
		key := []int{0}
		db.Exec(t, "CREATE TYPE mood AS ENUM ('x', 'y')")
		w, begin := pipelining(t, db, "id int PRIMARY KEY, a mood", key)
		for _, change := range []string{
			"SELECT",
			"ALTER TABLE t RENAME TO old; CREATE TABLE t (a mood, id int PRIMARY KEY)",
			"ALTER TYPE mood RENAME TO was; CREATE TYPE mood AS ENUM ('y', 'x'); ALTER TABLE t ALTER a TYPE mood USING 'x'",
		} {
			db.Exec(t, change+"; DELETE FROM t; INSERT INTO t (id, a) VALUES (1, 'x')")
			p, rows := begin(passingGuard), rowsOf(db.Engine, "1,y")
			p.Update(w.table, key, []int{1}, rows, rows)
			_, err := p.Finish(nil)
			must(t, errors.Join(err, w.Commit(t.Context())))
			expectRows(t, db, "SELECT id, a::text FROM t", "1,y")
		}
	})
}
