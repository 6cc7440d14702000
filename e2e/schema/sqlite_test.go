package schema

import (
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

var fromSQLite = testdb.UsualAnd([]direction{{li, li}, {li, pg}}, direction{li, ma}, direction{li, my})

func TestSQLiteCheapMigrationsAreFollowedInPlace(t *testing.T) {
	const setup = kvRows + "CREATE TABLE paint (id integer PRIMARY KEY, spare int NOT NULL, name text); INSERT INTO paint VALUES (1, 0, 'one')"
	migrations(t, fromSQLite, setup, func(p *pair, migrate func(string) string) {
		p.expectNoCopy(migrate("INSERT INTO kv VALUES (3, 30); ALTER TABLE kv RENAME v TO old_v; ALTER TABLE kv ADD v int; INSERT INTO kv VALUES (4, 40, 41); " +
			"BEGIN IMMEDIATE;ALTER TABLE kv ADD w int NOT NULL DEFAULT 7;UPDATE kv SET w = id WHERE id > 2;CREATE INDEX by_w ON kv (w);COMMIT; " +
			"BEGIN IMMEDIATE;INSERT INTO paint VALUES (2, 5, 'two');ALTER TABLE paint DROP COLUMN spare;INSERT INTO paint VALUES (3, 'three');COMMIT"))
		p.Expect("SELECT id, old_v, coalesce(v, 0), w FROM kv ORDER BY id", "1,10,0,7 2,20,0,7 3,30,0,3 4,40,41,4")
		p.Expect("SELECT id, coalesce(spare, -1) FROM paint WHERE id <> 2 ORDER BY id", "1,0 3,-1")

		// No row follows these.
		p.expectNoCopy(migrate("VACUUM; ALTER TABLE kv ADD note text NOT NULL DEFAULT 'none'; ALTER TABLE paint RENAME TO colours"))
		p.Expect("SELECT DISTINCT note FROM kv", "none")
		p.expectTables("colours kv")
		p.expectNoCopy(migrate("BEGIN IMMEDIATE;ALTER TABLE colours RENAME TO hues;INSERT INTO hues VALUES (4, 'four');COMMIT; DELETE FROM hues WHERE id = 1"))
	})
}

func TestSQLiteTablesAndColumnsAreReplacedUnderTheirNames(t *testing.T) {
	migrations(t, fromSQLite, kvRows, func(p *pair, migrate func(string) string) {
		migrate("BEGIN IMMEDIATE;ALTER TABLE kv DROP v;ALTER TABLE kv ADD v int;COMMIT")
		p.Expect("SELECT count(v) FROM kv", "0")
		migrate("BEGIN IMMEDIATE;ALTER TABLE kv ADD n text;UPDATE kv SET n = 'n' || id;ALTER TABLE kv DROP v;ALTER TABLE kv RENAME n TO v;" +
			"INSERT INTO kv VALUES (3, 'three');COMMIT")
		p.Expect("SELECT v FROM kv ORDER BY id", "n1 n2 three")

		// The rebuild that SQLite's manual gives for all other changes.
		migrate("BEGIN IMMEDIATE;CREATE TABLE t (id int, v text, w int DEFAULT 4, PRIMARY KEY (id, v));INSERT INTO t (id, v) SELECT * FROM kv;" +
			"DROP TABLE kv;ALTER TABLE t RENAME TO kv;INSERT INTO kv VALUES (2, 'again', 6);COMMIT; UPDATE kv SET w = 5 WHERE id = 1")
		p.Expect("SELECT id, w FROM kv ORDER BY id, w", "1,5 2,4 2,6 3,4")
		migrate("DROP TABLE kv; CREATE TABLE kv (id int PRIMARY KEY, v int); INSERT INTO kv VALUES (9, 9); CREATE TABLE side AS SELECT * FROM kv")
		p.Expect("SELECT id, v FROM kv", "9,9")
	})
}
