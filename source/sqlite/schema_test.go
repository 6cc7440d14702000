package sqlite

import (
	"testing"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

const kv = "CREATE TABLE kv(id int PRIMARY KEY, v int);"

func TestSchemaChangesWhileStopped(t *testing.T) {
	for name, c := range map[string]struct {
		statements string
		want       []string
		broken     bool
	}{
		"added column":    {"ALTER TABLE kv ADD w int; INSERT INTO kv VALUES (1,1,5)", []string{"kv >1,1", "kv had its columns changed"}, false},
		"renamed column":  {"ALTER TABLE kv RENAME v TO w", []string{"kv had its columns changed"}, false},
		"rebuilt":         {"CREATE TABLE t(id int PRIMARY KEY, v int); DROP TABLE kv; ALTER TABLE t RENAME TO kv", []string{"kv was made anew, or lost sqlsync's triggers"}, true},
		"swapped":         {"ALTER TABLE kv RENAME TO old;" + kv, []string{`kv was renamed to "old"`}, true},
		"unique, written": {"CREATE UNIQUE INDEX u ON kv(v); INSERT INTO kv VALUES (1,1)", []string{"kv >1,1", "kv got a unique index, on which REPLACE may have deleted rows unseen"}, false},
		"unique, unused":  {"CREATE UNIQUE INDEX u ON kv(v)", nil, false},
		"harmless":        {"CREATE INDEX i ON kv(v); INSERT INTO kv VALUES (1,1); VACUUM; ANALYZE", []string{"kv >1,1"}, false},
		"hiding trigger": {"CREATE TRIGGER h AFTER INSERT ON kv WHEN NEW.id = 1 BEGIN SELECT RAISE(IGNORE); END; INSERT INTO kv VALUES (1,1)",
			[]string{`kv got the trigger "h", which may have hidden changes`}, false},
	} {
		t.Run(name, func(t *testing.T) {
			s, table := capture(t, kv), event.TableName{Name: "kv"}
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
	s.expect("CREATE TABLE more(a); CREATE VIRTUAL TABLE f5 USING fts5(a); CREATE VIRTUAL TABLE f4 USING fts4(a); CREATE UNIQUE INDEX u ON kv(v)")
	if len(s.recorder.captured) != 2 {
		t.Errorf("captured: %v", s.recorder.captured)
	}
	s.expect("INSERT INTO more VALUES (1); REPLACE INTO kv VALUES (1,1), (2,1)", "more >1", "kv >1,1", "kv 1,1>", "kv >2,1")
	s.expect("ALTER TABLE more ADD b", "more had its columns changed")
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

// SQLite refuses to drop a column that a trigger mentions.
func TestColumnIsDroppedTogetherWithTheTriggers(t *testing.T) {
	s := capture(t, kv)
	drops := s.db.Client(t, "SELECT 'DROP TRIGGER ' || name || ';' FROM sqlite_master WHERE type = 'trigger'")
	s.expect("BEGIN IMMEDIATE;"+drops+"ALTER TABLE kv DROP COLUMN v; COMMIT", "kv was made anew, or lost sqlsync's triggers")
	s.expect("INSERT INTO kv VALUES (1)", "kv >1")
}
