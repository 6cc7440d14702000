package sqlite

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/sqlsync-io/sqlsync/event"
)

func TestValuesKeepTheirStorageClass(t *testing.T) {
	s := capture(t, `CREATE TABLE "new"(id INTEGER PRIMARY KEY, n INTEGER, r REAL, d DATETIME, "x""y", g AS (id * 2))`)
	s.expect(`INSERT INTO "new" VALUES (9007199254740993, 2.5, 1, '2020-01-02T03:04:05Z', x''), (2, 'n/a', -9e999, NULL, 'a'||char(0)||'z');
		UPDATE "new" SET id = 3, r = 0.1 + 0.2, "x""y" = 1.0 WHERE id = 2; DELETE FROM "new" WHERE id = 3`,
		"new >9007199254740993,2.5r,1r,'2020-01-02T03:04:05Z',x,18014398509481986",
		"new >2,'n/a',-Infinityr,NULL,'a\x00z',4",
		"new 2,'n/a',-Infinityr,NULL,'a\x00z',4>3,'n/a',0.30000000000000004r,NULL,1r,6",
		"new 3,'n/a',0.30000000000000004r,NULL,1r,6>")

	s.db.Client(t, `UPDATE "new" SET n = 1`)
	e := s.drain()[0]
	if row, err := s.FetchRow(t.Context(), e.Table, e.Before); err != nil || !slices.Equal(row, e.After) {
		t.Errorf("fetched %s, %v", showRow(row), err)
	}
}

func TestReplaceDeletesEachDisplacedRowOnce(t *testing.T) {
	for _, recursive := range []string{"OFF", "ON"} {
		s := capture(t, "CREATE TABLE tag(id INTEGER PRIMARY KEY, s TEXT UNIQUE); INSERT INTO tag VALUES (-1,'m'), (1,'a'), (5,'e'), (6,'f')")
		pragma := "PRAGMA recursive_triggers = " + recursive + ";"
		s.expect(pragma+"REPLACE INTO tag VALUES (2,'a')", "tag 1,'a'>", "tag >2,'a'")
		s.expect(pragma+"REPLACE INTO tag VALUES (2,'a')", "tag 2,'a'>", "tag >2,'a'")
		s.expect(pragma+"UPDATE OR REPLACE tag SET id = 5, s = 'f' WHERE id = 2", "tag 5,'e'>", "tag 6,'f'>", "tag 2,'a'>5,'f'")
		s.expect(pragma+"INSERT OR IGNORE INTO tag VALUES (7,'f'); REPLACE INTO tag(s) VALUES ('g')", "tag >6,'g'")
		s.expect(pragma+"INSERT INTO tag VALUES (8,'g') ON CONFLICT (s) DO UPDATE SET s = 'h'", "tag 6,'g'>6,'h'")
	}
}

func TestApplicationSeesItsOwnCounts(t *testing.T) {
	s := capture(t, "CREATE TABLE t(id INTEGER PRIMARY KEY)")
	if got := s.db.Client(t, "INSERT INTO t VALUES (70), (80); SELECT changes(), last_insert_rowid()"); got != "2\t80" {
		t.Errorf("got %q", got)
	}
}

func TestTriggerThatTouchesItsOwnRowFollowsTheChange(t *testing.T) {
	s := capture(t, "CREATE TABLE t(id INTEGER PRIMARY KEY, v, edits DEFAULT 0); INSERT INTO t(id) VALUES (1)")
	s.expect(`BEGIN; CREATE TRIGGER touch AFTER UPDATE OF v ON t BEGIN UPDATE t SET edits = edits + 1 WHERE id = NEW.id; END;
		UPDATE t SET v = 'a'; COMMIT`, "t 1,NULL,0>1,'a',0", "t 1,'a',0>1,'a',1")
	s.expect("UPDATE t SET v = 'b'", "t 1,'a',1>1,'b',1", "t 1,'b',1>1,'b',2")
}

func TestCascadesFollowTheirParent(t *testing.T) {
	s := capture(t, `CREATE TABLE pa(id int PRIMARY KEY); CREATE TABLE ch(id int PRIMARY KEY, pa REFERENCES pa ON DELETE CASCADE ON UPDATE CASCADE);
		INSERT INTO pa VALUES (1); INSERT INTO ch VALUES (7, 1)`)
	s.expect("PRAGMA foreign_keys = ON; UPDATE pa SET id = 2; DELETE FROM pa", "pa 1>2", "ch 7,1>7,2", "pa 2>", "ch 7,2>")
}

func TestWidestTable(t *testing.T) {
	var columns []string
	for i := range 1999 {
		columns = append(columns, fmt.Sprintf("c%d DEFAULT %[1]d", i))
	}
	s := capture(t, "CREATE TABLE w("+strings.Join(columns, ",")+", u UNIQUE)")
	s.db.Client(t, "INSERT INTO w(u) VALUES (1), (2); UPDATE OR REPLACE w SET u = 1, c1998 = 'z' WHERE u = 2")
	events, replayed := s.drain(), model{}
	for _, e := range events {
		replayed.apply(t, e, map[string]bool{})
	}
	if actual, _ := s.copyAll(t); len(events) != 4 || !maps.Equal(replayed, actual) {
		t.Errorf("%d events do not give the table", len(events))
	}
}

func TestSnapshotsMeetTheStreamWhileAnotherProcessWrites(t *testing.T) {
	s := capture(t, "CREATE TABLE a(id INTEGER PRIMARY KEY); CREATE TABLE b(id INTEGER PRIMARY KEY)")
	var writer sync.WaitGroup
	writer.Go(func() {
		s.db.Client(t, strings.Repeat("BEGIN IMMEDIATE; INSERT INTO a DEFAULT VALUES; INSERT INTO b DEFAULT VALUES; COMMIT;\n", 1000))
	})
	copies := map[event.Position]model{}
	for rows := 0; rows < 2000 && !t.Failed(); {
		copied, position := s.copyAll(t)
		copies[position], rows = copied, len(copied)
	}
	writer.Wait()
	events, replayed, keys := s.drain(), model{}, map[string]bool{}
	s.stop()
	for _, position := range s.boundaries {
		for ; len(events) > 0 && events[0].Transaction.Position == position; events = events[1:] {
			replayed.apply(t, events[0], keys)
		}
		if copied, ok := copies[position]; ok && !maps.Equal(copied, replayed) || len(replayed)%2 != 0 {
			t.Fatalf("at %d the stream has %d rows and the copy %d", position, len(replayed), len(copied))
		}
		delete(copies, position)
	}
	if len(copies) > 0 {
		t.Errorf("%d snapshots lie inside a transaction", len(copies))
	}
}

func TestTriggersNeverScanTheTable(t *testing.T) {
	for name, schema := range schemas {
		if strings.Contains(schema, "TRIGGER") {
			continue // the application's own triggers and foreign keys scan
		}
		s := capture(t, schema)
		s.db.Client(t, "INSERT INTO t(id, a, b) SELECT value, 'a' || value, value FROM generate_series(1, 300)")
		stats := s.db.Client(t, ".stats on\nREPLACE INTO t(id, a, b) VALUES (400, 'a200', 250);")
		_, after, _ := strings.Cut(stats, "Fullscan Steps:")
		if steps, err := strconv.Atoi(strings.Fields(after)[0]); err != nil || steps > 20 {
			t.Errorf("%s: %d steps of full scans, %v", name, steps, err)
		}
	}
}

func TestInsertTakesTheRowidThatItsTriggerFreed(t *testing.T) {
	s := capture(t, `CREATE TABLE t(id INTEGER PRIMARY KEY, v); INSERT INTO t VALUES (1, 'a');
		CREATE TRIGGER keep_last BEFORE INSERT ON t BEGIN DELETE FROM t; END`)
	s.expect("INSERT INTO t(v) VALUES ('b'), ('b')", "t 1,'a'>", "t >1,'b'", "t 1,'b'>", "t >1,'b'")
}
