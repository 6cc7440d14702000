package sqlite

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect/sqlite"
	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

const kv = "CREATE TABLE kv(id int PRIMARY KEY, v int);"

func TestSchemaChangesWhileStopped(t *testing.T) {
	for name, c := range map[string]struct {
		statements string
		want       []string
		broken     bool
	}{
		"added column": {"ALTER TABLE kv ADD w text DEFAULT 7", []string{"kv =kv(id,v,w) +w='7'"}, false},
		"added and written": {"ALTER TABLE kv ADD w int; INSERT INTO kv VALUES (1,1,5), (2,2,NULL)",
			[]string{"kv >1,1", "kv >2,2", "kv =kv(id,v,w) +w=NULL", "kv 1,1,NULL>1,1,5", "kv =kv(id,v,w)"}, false},
		"added, generated": {"ALTER TABLE kv ADD w AS (v + 1)", []string{"kv got a generated column"}, false},
		"renamed column":   {"ALTER TABLE kv RENAME v TO w; INSERT INTO kv VALUES (1,1)", []string{"kv >1,1", "kv =kv(id,w) v>w"}, false},
		"name used again": {"ALTER TABLE kv RENAME v TO old_v; ALTER TABLE kv ADD v int; INSERT INTO kv VALUES (2,20,21)",
			[]string{"kv >2,20", "kv =kv(id,old_v,v) v>old_v +v=NULL", "kv 2,20,NULL>2,20,21", "kv =kv(id,old_v,v)"}, false},
		"dropped column": {"INSERT INTO kv VALUES (1,1); ALTER TABLE kv DROP v; REPLACE INTO kv VALUES (1)",
			[]string{"kv >1,1", "kv =kv(id) -v", "kv 1>", "kv >1", "kv =kv(id)"}, false},
		"dropped and added again": {"ALTER TABLE kv DROP v; ALTER TABLE kv ADD v int", []string{`kv may have had its column "v" dropped and added again`}, false},
		"replaced column": {"ALTER TABLE kv ADD w text; ALTER TABLE kv DROP v; ALTER TABLE kv RENAME w TO v; INSERT INTO kv VALUES (1,1)",
			[]string{"kv was written while sqlsync's triggers may have taken one column for another", `kv had its column "v" dropped, and the name used again`}, false},
		"busy elsewhere":  {"CREATE TABLE t(a); DROP TABLE t; INSERT INTO kv VALUES (1,NULL)", []string{"kv >1,NULL"}, false},
		"rebuilt":         {"CREATE TABLE t(id int PRIMARY KEY, v int); DROP TABLE kv; ALTER TABLE t RENAME TO kv", []string{"kv was made anew, or lost sqlsync's triggers"}, true},
		"swapped":         {"ALTER TABLE kv RENAME TO old;" + kv, []string{`kv was renamed to "old"`}, true},
		"unique, written": {"CREATE UNIQUE INDEX u ON kv(v); INSERT INTO kv VALUES (1,1)", []string{"kv >1,1", "kv got a unique index, on which REPLACE may have deleted rows unseen"}, false},
		"unique, unused":  {"CREATE UNIQUE INDEX u ON kv(v)", []string{"kv =kv(id,v)"}, false},
		"harmless":        {"CREATE INDEX i ON kv(v); INSERT INTO kv VALUES (1,1); VACUUM; ANALYZE", []string{"kv >1,1", "kv =kv(id,v)"}, false},
		"hiding trigger": {"CREATE TRIGGER h AFTER INSERT ON kv WHEN NEW.id = 1 BEGIN SELECT RAISE(IGNORE); END; INSERT INTO kv VALUES (1,1)",
			[]string{`kv got the trigger "h", which may have hidden changes`}, false},
	} {
		t.Run(name, func(t *testing.T) {
			s, table := capture(t, kv+"INSERT INTO kv VALUES (7,7)"), event.TableName{Name: "kv"}
			s.stop()
			since := s.recorder.captured[table]
			s.db.Client(t, c.statements)
			must(t, s.start())
			s.expect("", c.want...)
			if broken := s.recorder.captured[table] != since; broken != c.broken {
				t.Errorf("a break in capture: %v", broken)
			}
			s.db.Client(t, "INSERT INTO kv(id) VALUES (9)")
			if events := s.drain(); len(events) != 1 || events[0].Op != event.OpInsert {
				t.Errorf("afterwards, an insert gave %d events", len(events))
			}
		})
	}
}

func TestSchemaChangesWhileRunning(t *testing.T) {
	s := capture(t, kv)
	s.expect("CREATE TABLE more(a); CREATE VIRTUAL TABLE f5 USING fts5(a); CREATE VIRTUAL TABLE f4 USING fts4(a); CREATE UNIQUE INDEX u ON kv(v)", "kv =kv(id,v)")
	if len(s.recorder.captured) != 2 {
		t.Errorf("captured: %v", s.recorder.captured)
	}
	s.expect("INSERT INTO more VALUES (1); REPLACE INTO kv VALUES (1,1), (2,1)", "more >1", "kv >1,1", "kv 1,1>", "kv >2,1")
	s.expect("ALTER TABLE more ADD b", "more =more(a,b) +b=NULL")
	s.expect("INSERT INTO more VALUES (2,3); DROP TABLE more", "more >2,3", "more was dropped")
}

func TestNamedTableMustExistOnlyAtFirst(t *testing.T) {
	db := testdb.New(t, testdb.SQLite)
	db.Client(t, kv+"CREATE VIRTUAL TABLE f USING fts5(a)")
	for _, name := range []string{"kw", "f", "f_data"} {
		s := newStream(t, db, "ab12", name)
		if err := s.start(); !connection.IsRejected(err) {
			t.Errorf("capturing %s: %v", name, err)
		}
		if streams, err := s.Streams(t.Context()); err != nil || len(streams) > 0 {
			t.Errorf("a refused start left %v, %v", streams, err)
		}
	}
	s := newStream(t, db, "ab12", "kv")
	must(t, s.start())
	s.expect("DROP TABLE kv", "kv was dropped")
	s.stop()
	must(t, s.start())
	s.expect(kv)
	s.expect("INSERT INTO kv VALUES (1,1)", "kv >1,1")
}

func TestRenamedTableKeepsItsNameUntilTheReport(t *testing.T) {
	s := capture(t, kv)
	s.stop()
	s.db.Client(t, "ALTER TABLE kv RENAME TO kv2; INSERT INTO kv2 VALUES (1,1)")
	must(t, errors.Join(s.Init(t.Context(), s.recorder.reached(), &s.recorder), s.Destroy()))
	if _, listed := s.recorder.captured[event.TableName{Name: "kv"}]; !listed || len(s.recorder.captured) != 1 {
		t.Errorf("before the report, captured: %v", s.recorder.captured)
	}
	s.db.Client(t, "ALTER TABLE kv2 RENAME TO kv3")
	must(t, s.start())
	s.expect("", "kv >1,1", "kv =kv2(id,v)", "kv2 =kv3(id,v)")
	s.stop()
	if since := s.recorder.captured[event.TableName{Name: "kv3"}]; since != s.recorder.reached().Position-1 || len(s.recorder.captured) != 1 {
		t.Errorf("after the report, captured: %v", s.recorder.captured)
	}
}

// Whichever column is dropped, by the shell's SQLite or by the driver's, writes go on and are captured.
func TestAnyColumnCanBeDropped(t *testing.T) {
	var columns []string
	for i := range 40 {
		columns = append(columns, fmt.Sprint("c", i))
	}
	wide := strings.Join(columns, ", ")
	for _, c := range []struct{ schema, drop string }{
		{"CREATE TABLE t(id INTEGER PRIMARY KEY, a, b); CREATE UNIQUE INDEX u ON t(a)", "DROP INDEX u; ALTER TABLE t DROP a"},
		{"CREATE TABLE t(id PRIMARY KEY, a, b) WITHOUT ROWID; CREATE UNIQUE INDEX u ON t(json_extract(a, '$.x'), b) WHERE a > 0", "DROP INDEX u; ALTER TABLE t DROP a"},
		{"CREATE TABLE t(id PRIMARY KEY, a, b, g AS (b + 1) UNIQUE)", "ALTER TABLE t DROP a"},
		{"CREATE TABLE t(id PRIMARY KEY, " + wide + ", a, b)", "ALTER TABLE t DROP a"},
	} {
		for _, exec := range []func(*testdb.Database, string){
			func(db *testdb.Database, statements string) { db.Client(t, statements) },
			func(db *testdb.Database, statements string) { db.Exec(t, statements) },
		} {
			s := capture(t, c.schema+"; INSERT INTO t(id, b) VALUES (1, 1), (5, 5), (6, 6)")
			s.stop()
			exec(s.db, c.drop+"; ALTER TABLE t ADD n; REPLACE INTO t(id, b, n) VALUES (1, 2, 3); UPDATE t SET b = 4 WHERE id = 1; DELETE FROM t WHERE id = 5")
			must(t, s.start())
			var ops []byte
			events := s.drain()
			for _, e := range events {
				ops = append(ops, byte(e.Op))
				if e.Op != event.OpSchemaChange && (e.Table.ColumnIndex("a") >= 0 || len(e.Before.Values(nil))%len(e.Table.Columns) != 0) {
					t.Errorf("%s: %s has the dropped column", c.schema, showEvent(e))
				}
			}
			if string(ops) != "sdcudsus" {
				t.Fatalf("%s: got the events %s", c.schema, ops)
			}
			if refill := events[6]; string(refill.After.At(refill.Table.ColumnIndex("n")).Data) != "3" {
				t.Errorf("%s: the new column was refilled by %s", c.schema, showEvent(refill))
			}
		}
	}
}

// A renamed column has no stand-in until the triggers are made anew.
func TestRenamedColumnIsDroppedTogetherWithTheTriggers(t *testing.T) {
	s := capture(t, kv)
	drops := s.db.Client(t, "SELECT 'DROP TRIGGER ' || name || ';' FROM sqlite_master WHERE type = 'trigger' AND tbl_name = 'kv'")
	s.expect("BEGIN IMMEDIATE;"+drops+"ALTER TABLE kv RENAME v TO w; ALTER TABLE kv DROP w; COMMIT", "kv was made anew, or lost sqlsync's triggers")
	s.expect("INSERT INTO kv VALUES (1)", "kv >1")
}

func TestTriggersOfManyTablesAreWrittenAtOnce(t *testing.T) {
	each := func(statement string) string {
		all := "BEGIN;"
		for i := range sqlite.FewTriggers/triggersPerTable + 1 {
			all += fmt.Sprintf(statement, i)
		}
		return all + "COMMIT"
	}
	s := capture(t, each("CREATE TABLE t%d(id INTEGER PRIMARY KEY, v);"))
	s.db.Exec(t, "INSERT INTO t7 VALUES (1,1)")
	s.expect("", "t7 >1,1")
	s.db.Client(t, each("ALTER TABLE t%d ADD w;"))
	if events := s.drain(); len(events) != sqlite.FewTriggers/triggersPerTable+1 {
		t.Errorf("got %d events", len(events))
	}
	s.expect("INSERT INTO t50 VALUES (1,2,3)", "t50 >1,2,3")
	// The connector's connections now lack the triggers, and yet must renew those of one table.
	s.expect("ALTER TABLE t7 DROP v", "t7 =t7(id,w) -v")
	s.expect("INSERT INTO t7 VALUES (2,3)", "t7 >2,3")
	s.stop()
	_, err := s.Teardown(t.Context())
	must(t, err)
	if got := s.db.Client(t, "PRAGMA integrity_check; SELECT count(*) FROM sqlite_master WHERE name LIKE 'sqlsync%'; DELETE FROM t7"); got != "ok\n0" {
		t.Errorf("after teardown: %s", got)
	}
}
