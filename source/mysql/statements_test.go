package mysql

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	driver "github.com/go-sql-driver/mysql"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

func TestHarmlessStatementsCostNoCopy(t *testing.T) {
	onBoth(t, func(t *testing.T, db *testdb.Database) {
		db.Exec(t, createKV+"INSERT INTO kv VALUES (1, 1); CREATE TABLE pa (id INT PRIMARY KEY); INSERT INTO pa VALUES (1)")
		f := follow(t, db, "kv")
		db.Exec(t, `CREATE INDEX i ON kv (v); ALTER TABLE kv ADD UNIQUE u (v, id), DROP INDEX i, COMMENT 'DROP, x', ALGORITHM=COPY;
			DROP INDEX u ON kv; ANALYZE TABLE kv; OPTIMIZE TABLE kv; ALTER TABLE kv ENGINE=InnoDB; ALTER TABLE kv ALTER v SET DEFAULT 3;
			CREATE TABLE IF NOT EXISTS kv (id INT); GRANT SELECT ON kv TO admin; FLUSH TABLES kv;
			CREATE TABLE side AS SELECT * FROM kv; CREATE TRIGGER kv_t BEFORE INSERT ON kv FOR EACH ROW SET NEW.v = 1;
			ALTER TABLE side ADD kv INT; CREATE VIEW seen AS SELECT * FROM kv; ALTER TABLE kv ADD CONSTRAINT f FOREIGN KEY (v) REFERENCES pa (id);
			SET binlog_format = STATEMENT; INSERT INTO side (id) SELECT id FROM kv; UPDATE side SET kv = 1; DELETE FROM side WHERE id IN (SELECT id FROM kv);
			DROP TABLE side`)
		for _, e := range f.drain() {
			if got := spellAlteration(e); e.Op != event.OpSchemaChange || got != " (id,v)" {
				t.Errorf("got %c%s: %s", e.Op, got, e.Cause())
			}
		}
		db.Exec(t, "ALTER TABLE kv DROP FOREIGN KEY f")
		f.expect("s kv (id,v)")
		db.Exec(t, "INSERT INTO kv VALUES (2, 0)")
		f.expect("c kv 2,1")
	})
}

func TestUnloggedChangesAreReported(t *testing.T) {
	onBoth(t, func(t *testing.T, db *testdb.Database) {
		db.Exec(t, createKV+`CREATE TABLE side (id INT PRIMARY KEY); CREATE TABLE feeder (id INT); CREATE VIEW seen AS SELECT * FROM kv;
			CREATE TRIGGER feed AFTER INSERT ON feeder FOR EACH ROW DELETE FROM kv;
			CREATE FUNCTION wipe() RETURNS INT DETERMINISTIC BEGIN DELETE FROM kv; RETURN 1; END`)
		file := filepath.Join(t.TempDir(), "rows")
		must(t, os.WriteFile(file, []byte("7\t7\n"), 0o600))
		driver.RegisterLocalFile(file)
		f := follow(t, db, "kv", "side")
		const unlogged = "SET binlog_format = STATEMENT;"
		for _, c := range [][2]string{
			{unlogged + "/* job */ INSERT /*! IGNORE */ kv VALUES (1, 1)", "binlog_format"},
			{unlogged + "USE mysql; UPDATE `" + db.Name + "` . `kv` SET v = 2", "binlog_format"},
			{unlogged + "UPDATE seen SET v = 3", "binlog_format"},
			{unlogged + "INSERT INTO feeder VALUES (1)", "binlog_format"},
			{unlogged + "SET GLOBAL local_infile = ON; LOAD DATA LOCAL INFILE '" + file + "' INTO TABLE kv", "binlog_format"},
			{unlogged + "DO wipe()", "binlog_format"},
			{pick(db, "", "SET STATEMENT lock_wait_timeout = 5 FOR ") + "ALTER TABLE kv ADD w INT DEFAULT (id + 1)", "column w"},
			{"SET sql_mode = 'ANSI_QUOTES'; ALTER TABLE \"kv\" MODIFY w INT NOT NULL", "column w"},
			{"ALTER TABLE kv ADD CONSTRAINT f FOREIGN KEY (v) REFERENCES side (id) ON DELETE SET NULL", "FOREIGN KEY"},
			{"ALTER TABLE kv DROP FOREIGN KEY f", "cascading"},
			{"ALTER TABLE kv DROP PRIMARY KEY PARTITION BY RANGE (id) (PARTITION lo VALUES LESS THAN (5), PARTITION hi VALUES LESS THAN MAXVALUE)", "PRIMARY KEY"},
			{"ALTER TABLE kv TRUNCATE PARTITION lo", "TRUNCATE PARTITION"},
			{"ALTER TABLE kv DROP PARTITION lo", "DROP PARTITION"},
			{"CREATE TABLE kv_n (id INT PRIMARY KEY); RENAME TABLE kv TO kv_o, kv_n TO kv", "replaced by the table kv_n"},
		} {
			db.Exec(t, c[0])
			if events := f.expect("s kv"); len(events) != 1 || !strings.Contains(events[0].Cause(), c[1]) {
				t.Errorf("%s: want a cause with %q", c[0], c[1])
			}
		}
	})
}

func TestOldRowsKeepTheirOwnColumns(t *testing.T) {
	onBoth(t, func(t *testing.T, db *testdb.Database) {
		db.Exec(t, createKV)
		f := follow(t, db, "kv")
		f.stop()
		db.Exec(t, `INSERT INTO kv VALUES (1, 10); ALTER TABLE kv ADD w INT AFTER id; INSERT INTO kv VALUES (2, 5, 20);
			SET GLOBAL binlog_row_metadata = MINIMAL; DELETE FROM kv; SET GLOBAL binlog_row_metadata = FULL; DROP TABLE kv`)
		must(t, f.start())
		events := f.expect("c kv 1,10", "s kv (id,w,v) +w=NULL", "c kv 2,5,20", "s kv", "s kv dropped")
		if events[0].Table.ColumnIndex("v") != 1 || events[2].Table.ColumnIndex("v") != 2 {
			t.Error("rows were given another time's columns")
		}
	})
}

func TestNewTablesAreCaptured(t *testing.T) {
	onBoth(t, func(t *testing.T, db *testdb.Database) {
		other := testdb.New(t, db.Engine)
		f := follow(t, db, "*", other.Name+".k*")
		db.Exec(t, pick(db, "", "CREATE SEQUENCE counter; DO NEXTVAL(counter);")+`CREATE TABLE empty_one (id INT); CREATE TABLE sqlsync_own (id INT);
			INSERT INTO sqlsync_own VALUES (1); DROP TABLE IF EXISTS never; SET NAMES latin1; CREATE TABLE caf`+"\xe9"+` AS SELECT 1 AS id; TRUNCATE caf`+"\xe9; DROP TABLE caf\xe9")
		other.Exec(t, createKV+"INSERT INTO kv VALUES (1, 1); CREATE TABLE unwanted AS SELECT 1 AS id")
		f.expect("c café 1", "t café", "s café dropped", "c "+other.Name+".kv 1,1")
		if want := []event.TableName{{Name: "empty_one"}, {Schema: other.Name, Name: "kv"}}; !slices.Equal(f.captured, want) {
			t.Errorf("captured %v, want %v", f.captured, want)
		}
		other.Exec(t, "DROP DATABASE "+other.Name)
		f.expect("s " + other.Name + ".kv dropped")
	})
}

func TestRefusedSelections(t *testing.T) {
	onBoth(t, func(t *testing.T, db *testdb.Database) {
		db.Exec(t, createKV+"CREATE TABLE ch (p INT, FOREIGN KEY (p) REFERENCES kv (id) ON DELETE CASCADE)")
		wantError(t, newFollower(t, db.URL, "kw").start(), connection.IsRejected, `did you mean "kv"`)
		wantError(t, newFollower(t, db.URL, "ch").start(), connection.IsRejected, "attach kv too")
		wantError(t, newFollower(t, db.URL, db.Name+".kv").start(), retriable, `write just "kv"`)
		f := follow(t, db, "kv")
		f.config = newFollower(t, db.URL, "kv", "kw").config
		wantError(t, f.start(), connection.IsRejected, `"kw"`)
	})
}

func TestAllThatIsWrongIsNamedAtOnce(t *testing.T) {
	onBoth(t, func(t *testing.T, db *testdb.Database) {
		db.Exec(t, createKV+"CREATE USER weak IDENTIFIED BY 'pw'; GRANT INSERT ON kv TO weak")
		defer db.Exec(t, "DROP USER weak; SET GLOBAL binlog_format = ROW, GLOBAL binlog_row_image = FULL, GLOBAL binlog_row_metadata = FULL")
		db.Exec(t, "SET GLOBAL binlog_format = MIXED, GLOBAL binlog_row_image = MINIMAL, GLOBAL binlog_row_metadata = MINIMAL")
		f := newFollower(t, db.URLAs("weak", "pw"), "kv")
		err := f.start()
		wantError(t, err, connection.IsRejected, "binlog_format", "binlog_row_image", "binlog_row_metadata", "REPLICATION SLAVE", "REPLICATION CLIENT", "SELECT")
		for _, remedy := range regexp.MustCompile(`(SET|GRANT) .*?;`).FindAllString(err.Error(), -1) {
			db.Exec(t, strings.Replace(remedy, "PERSIST", "GLOBAL", 1))
		}
		must(t, f.start())
		db.Exec(t, "INSERT INTO kv VALUES (1, 1)")
		f.expect("c kv 1,1")
		if _, rows := copyOf(t, f.Connector, "kv"); len(rows) != 1 {
			t.Errorf("copied %d rows", len(rows))
		}
		must(t, f.start())
	})
}
