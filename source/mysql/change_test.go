package mysql

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/source"
	"github.com/sqlsync-io/sqlsync/source/mysql/internal/cursor"
)

func TestChangesMadeWhileStopped(t *testing.T) {
	onBoth(t, func(t *testing.T, db *testdb.Database) {
		f := follow(t, db, "kv*")
		for _, c := range []struct{ statements, events, captured string }{
			{"ALTER TABLE kv ADD w INT DEFAULT 7; ALTER TABLE kv ALTER w SET DEFAULT 8", "s kv (id,v,w) +w=7", "kv"},
			{"ALTER TABLE kv ADD w INT AFTER id; INSERT INTO kv VALUES (2, 5, 20); ALTER TABLE kv MODIFY v INT AFTER id; INSERT INTO kv VALUES (3, 30, 6)",
				"s kv (id,w,v) +w=NULL; c kv 2,5,20; s kv (id,v,w); c kv 3,30,6; s kv (id,v,w)", "kv"},
			{"ALTER TABLE kv RENAME COLUMN v TO old_v; ALTER TABLE kv ADD v INT", "s kv (id,old_v,v) v>old_v +v=NULL", "kv"},
			{"ALTER TABLE kv CHANGE id v INT, CHANGE v id INT", "s kv (v,id) id>v v>id", "kv"},
			{"ALTER TABLE kv DROP v; ALTER TABLE kv ADD v INT NOT NULL", "s kv (id,v) +v=0 -v", "kv"},
			{"ALTER TABLE kv ADD w INT DEFAULT 1; ALTER TABLE kv CHANGE W x INT; ALTER TABLE kv DROP v", "s kv", "kv"},
			{"ALTER TABLE kv ADD w INT DEFAULT 1; ALTER TABLE kv RENAME COLUMN W TO x; ALTER TABLE kv DROP v", "s kv (id,x) +x=1 -v", "kv"},
			{"ALTER TABLE kv MODIFY v FLOAT; ALTER TABLE kv MODIFY v BIGINT", "s kv", "kv"},
			{"ALTER TABLE kv ADD w INT DEFAULT 1; TRUNCATE kv", "t kv; s kv (id,v,w) +w=1", "kv"},
			{"RENAME TABLE kv TO kv2; ALTER TABLE kv2 ADD w INT, RENAME kv3", "s kv >kv3 (id,v,w) +w=NULL", "kv3"},
			{"RENAME TABLE kv TO kv2; INSERT INTO kv2 VALUES (1, 1);" + createKV, "s kv dropped; s kv2; c kv2 1,1", "kv kv2"},
			{"RENAME TABLE kv TO kv2; INSERT INTO kv2 VALUES (1, 1)", "s kv >kv2 (id,v); c kv2 1,1; s kv2 (id,v)", "kv2"},
			{"RENAME TABLE kv TO kv2; RENAME TABLE kv2 TO kv", "s kv (id,v)", "kv"},
			{"RENAME TABLE kv TO kv2; DROP TABLE kv2", "s kv dropped", ""},
			{"RENAME TABLE kv TO other", "s kv dropped", ""},
			{"CREATE TABLE other LIKE kv; RENAME TABLE kv TO kv2, other TO kv", "s kv2; s kv", "kv kv2"},
			{"CREATE TABLE kv2 LIKE kv; RENAME TABLE kv TO other, kv2 TO kv, other TO kv2", "s kv2; s kv", "kv kv2"},
			{"DROP TABLE kv;" + createKV + "INSERT INTO kv VALUES (9, 9)", "s kv dropped; c kv 9,9", "kv"},
		} {
			db.Exec(t, "DROP TABLE IF EXISTS kv, kv2, kv3, other;"+createKV)
			f.drain()
			f.stop()
			db.Exec(t, c.statements)
			must(t, f.start())
			f.expect(strings.Split(c.events, "; ")...)
			if got := fmt.Sprint(f.captured); t.Failed() || got != "["+c.captured+"]" {
				t.Fatalf("%s: captured %s", c.statements, got)
			}
		}
	})
}

// Whatever value is reported for the existing rows is the one that they have.
func TestDefaultsOfAddedColumns(t *testing.T) {
	exact := []string{
		"INT", "INT DEFAULT NULL", "INT NOT NULL", "BIGINT DEFAULT -12 COMMENT 'x'", "INT UNSIGNED DEFAULT '007'", "BOOL NOT NULL DEFAULT TRUE",
		"DECIMAL(6,2) DEFAULT 1.5", "DECIMAL(6,2) NOT NULL", "DECIMAL(6,2) DEFAULT -.25", "DOUBLE DEFAULT 0.1", "FLOAT DEFAULT 2.5", "YEAR NOT NULL",
		`VARCHAR(20) CHARACTER SET utf8mb4 NOT NULL DEFAULT 'it''s \\ é😀\n\% '`, `CHAR(4) DEFAULT "a""b"`, "VARCHAR(4) DEFAULT ''", "TEXT NOT NULL", "VARBINARY(4) DEFAULT 'ab'",
		"ENUM('a','b') NOT NULL", "ENUM('a','b') DEFAULT 'b'", "SET('a','b') DEFAULT 'a,b'", "SET('a') NOT NULL", "JSON", "TIMESTAMP NULL",
		"DATE DEFAULT '2020-02-03'", "DATETIME DEFAULT '2020-02-03'", "DATETIME(3) DEFAULT '2020-02-03 04:05:06.5'", "TIME DEFAULT '01:02:03'",
	}
	tricky := []string{
		"DECIMAL(6,2) DEFAULT 1.005", "INT DEFAULT 1.6", "INT DEFAULT 1e2", "INT DEFAULT 0x10", "FLOAT DEFAULT 0.1", "FLOAT DEFAULT 16777217", "FLOAT(5,1) DEFAULT 1.25", "YEAR DEFAULT 5",
		"CHAR(4) DEFAULT 'a '", "VARCHAR(4) DEFAULT 007", "VARCHAR(4) DEFAULT 'a' 'b'", "VARCHAR(4) DEFAULT _latin1'é'", "BINARY(4) DEFAULT 'a'", "BINARY(2) NOT NULL", "BIT(3) DEFAULT b'1'", "BIT(3) NOT NULL",
		"ENUM('2','1') DEFAULT 1", "ENUM('a','b') DEFAULT 'B'", "SET('a','b') DEFAULT 'b,a'", "JSON NOT NULL DEFAULT ('[]')", "TIME DEFAULT '1:2'", "DATETIME DEFAULT '2020-02-03 04:05:06.7'",
		"TIMESTAMP NULL DEFAULT '2020-02-03 04:05:06'", "DATETIME DEFAULT CURRENT_TIMESTAMP", "DOUBLE DEFAULT (1 + 1)", "INT DEFAULT 1, ALTER c SET DEFAULT 2", "SERIAL",
	}
	onBoth(t, func(t *testing.T, db *testdb.Database) {
		db.Exec(t, "CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)")
		f := follow(t, db, "t")
		for _, definition := range slices.Concat(exact, tricky) {
			if _, err := db.DB.ExecContext(t.Context(), "SET time_zone = '+03:00'; ALTER TABLE t ADD c "+definition); err != nil {
				if slices.Contains(exact, definition) {
					t.Fatal(err)
				}
				continue // the other server takes it
			}
			events := f.drain()
			if len(events) != 1 {
				t.Fatalf("%s: %d events", definition, len(events))
			}
			if a := events[0].Alteration(); !a.Recopy {
				row, err := f.FetchRow(t.Context(), a.Definition, event.Row(nil).AppendString(event.Plain, "1"))
				must(t, err)
				if got, want := spell(event.Row(nil).Append(a.Added["c"])), spell(event.Row(nil).Append(row.At(1))); got != want {
					t.Errorf("%s: reported %q, but the row has %q", definition, got, want)
				}
			} else if slices.Contains(exact, definition) {
				t.Errorf("%s costs a copy: %s", definition, a.Cause)
			}
			db.Exec(t, "ALTER TABLE t DROP c")
			f.expect("s t (id) -c")
		}
	})
}

func TestColumnThatIsGoneTodayIsDeclaredFromTheLog(t *testing.T) {
	onBoth(t, func(t *testing.T, db *testdb.Database) {
		db.Exec(t, createKV)
		f := follow(t, db, "kv")
		f.stop()
		types := []string{"mediumint unsigned", "decimal(7,2)", "double", "bit(3)", "char(3)", "varchar(9)", "mediumtext", "binary(2)", "varbinary(5)", "blob", "datetime(3)", "date", "enum('a','it''s')"}
		var add, drop []string
		for i, native := range types {
			add, drop = append(add, fmt.Sprintf("ADD c%d %s", i, native)), append(drop, fmt.Sprint("DROP c", i))
		}
		db.Exec(t, "ALTER TABLE kv "+strings.Join(add, ",")+"; INSERT INTO kv (id) VALUES (1); ALTER TABLE kv "+strings.Join(drop, ","))
		must(t, f.start())
		for i, column := range f.drain()[0].Alteration().Definition.Columns[2:] {
			if got := strings.ReplaceAll(column.Type.Native, `\'`, "''"); got != types[i] {
				t.Errorf("declared %s as %s", types[i], got)
			}
		}
	})
}

func TestUnreportedChangeSurvivesARestart(t *testing.T) {
	onEachScheme(t, func(t *testing.T, db *testdb.Database) {
		db.Exec(t, createKV+"CREATE TABLE side (id INT)")
		f := follow(t, db, "*")
		f.stop()
		db.Exec(t, "ALTER TABLE kv CHANGE v w BIGINT, ADD v INT DEFAULT 3, RENAME kv2; INSERT INTO side VALUES (1); INSERT INTO side VALUES (2); FLUSH BINARY LOGS")
		var between source.Checkpoint
		var captured []event.TableName
		f.onAdd = func() {
			if len(f.events) == 1 && captured == nil {
				between, captured = f.written, f.captured
			}
		}
		must(t, f.start())
		const change = "s kv >kv2 (id,w,v) v>w +v=3"
		f.expect("c side 1", "c side 2", change)
		f.stop()
		if at, err := cursor.Parse(between.State); err != nil || at.Unreported == "" {
			t.Fatalf("the state %s holds no change: %v", between.State, err)
		}
		f.written, f.flushed, f.captured = between, between, captured
		must(t, f.start())
		f.expect("c side 2", change)
	})
}

func TestMariaDBSpellings(t *testing.T) {
	db := testdb.New(t, testdb.MariaDB)
	db.Exec(t, createKV)
	f := follow(t, db, "kv")
	for _, c := range [][2]string{
		{"ALTER TABLE kv ADD COLUMN IF NOT EXISTS v INT DEFAULT 1", "s kv (id,v)"},
		{"ALTER TABLE kv ADD COLUMN IF NOT EXISTS w INT DEFAULT 1", "s kv (id,v,w) +w=1"},
		{"SET binlog_alter_two_phase = ON; ALTER TABLE kv CHANGE v w INT, CHANGE w v INT; SET binlog_alter_two_phase = OFF", "s kv (id,w,v) v>w w>v"},
		{"ALTER TABLE kv DROP IF EXISTS W", "s kv (id,v) -w"},
		{"CREATE OR REPLACE TABLE kv (id INT)", "s kv"},
	} {
		db.Exec(t, c[0])
		f.expect(c[1])
	}
}
