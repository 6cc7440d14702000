package schema

import (
	"context"
	"sync"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

var fromMySQL = testdb.UsualAnd([]direction{{ma, ma}, {ma, pg}}, direction{my, my}, direction{my, pg}, direction{my, li})

func TestMySQLCheapMigrationsAreFollowedInPlace(t *testing.T) {
	const setup = kvRows + `CREATE TABLE paint (id int PRIMARY KEY, h enum('red'), name varchar(3) NOT NULL UNIQUE, spare int);
		INSERT INTO paint VALUES (1, 'red', 'one', 0)`
	migrations(t, fromMySQL, setup, func(p *pair, migrate func(string) string) {
		p.expectNoCopy(migrate("INSERT INTO kv VALUES (3, 30); ALTER TABLE kv ADD w int DEFAULT 7 AFTER id; ALTER TABLE kv ALTER w SET DEFAULT 8; " +
			"INSERT INTO kv VALUES (4, 5, 40); ALTER TABLE kv MODIFY v bigint AFTER id; INSERT INTO kv VALUES (5, 5000000000, 6); " +
			"ALTER TABLE kv RENAME COLUMN v TO old_v; /* job */ ALTER TABLE kv ADD v int; INSERT INTO kv (id, old_v, v) VALUES (6, 60, 61); CREATE INDEX by_w ON kv (w); " +
			"ALTER TABLE paint MODIFY h enum('teal', 'red'), MODIFY name varchar(9), DROP spare; INSERT INTO paint VALUES (2, 'teal', 'ninechars'); " +
			"ALTER TABLE paint DROP INDEX name; INSERT INTO paint (id, name) VALUES (3, NULL), (4, 'one')"))
		p.Expect("SELECT id, old_v, w, coalesce(v, 0) FROM kv ORDER BY id", "1,10,7,0 2,20,7,0 3,30,7,0 4,40,5,0 5,5000000000,6,0 6,60,8,61")

		// No row follows these.
		p.expectNoCopy(migrate("OPTIMIZE TABLE kv; ALTER TABLE kv ADD note varchar(9) NOT NULL DEFAULT 'none'; RENAME TABLE paint TO colours"))
		p.Expect("SELECT DISTINCT note FROM kv", "none")
		p.expectTables("colours kv")
		p.expectNoCopy(migrate("RENAME TABLE colours TO hues; INSERT INTO hues (id) VALUES (5); ALTER TABLE kv ADD x int DEFAULT 1; TRUNCATE kv; INSERT INTO kv (id) VALUES (1)"))
	})
}

func TestMySQLRewrittenRowsAreCopiedAgain(t *testing.T) {
	const setup = kvRows + `CREATE TABLE lg (id int PRIMARY KEY) PARTITION BY RANGE (id)
		(PARTITION lo VALUES LESS THAN (50), PARTITION mid VALUES LESS THAN (70), PARTITION hi VALUES LESS THAN MAXVALUE); INSERT INTO lg VALUES (5), (60), (80)`
	migrations(t, fromMySQL, setup, func(p *pair, migrate func(string) string) {
		migrate("ALTER TABLE kv ADD u varchar(40) DEFAULT (concat('n', id)), ADD at datetime DEFAULT CURRENT_TIMESTAMP; ALTER TABLE kv MODIFY v varchar(9); " +
			"INSERT INTO kv (id, v) VALUES (3, 'x'); ALTER TABLE lg DROP PARTITION lo")
		p.Expect("SELECT id FROM lg ORDER BY id", "60 80")
		migrate("ALTER TABLE kv DROP PRIMARY KEY, ADD PRIMARY KEY (id, v); INSERT INTO kv (id, v) VALUES (3, 'y'); UPDATE kv SET u = 'z' WHERE v = 'x'; " +
			"ALTER TABLE lg TRUNCATE PARTITION mid; CREATE TABLE swap (id int PRIMARY KEY); INSERT INTO swap VALUES (90); ALTER TABLE lg EXCHANGE PARTITION hi WITH TABLE swap")
		p.Expect("SELECT lg.id, swap.id FROM lg, swap", "90,80")
	})
}

func TestMySQLTargetFitsItsIndexesToNewTypes(t *testing.T) {
	const setup = "CREATE TABLE kv (id int PRIMARY KEY, v text NOT NULL, w int); CREATE INDEX by_w ON kv (w, id); INSERT INTO kv VALUES (1, 'one', 10)"
	migrations(t, testdb.UsualAnd([]direction{{li, ma}}, direction{li, my}), setup, func(p *pair, migrate func(string) string) {
		migrate("BEGIN IMMEDIATE;ALTER TABLE kv RENAME TO former;CREATE TABLE kv (id int PRIMARY KEY, v text NOT NULL, w text);" +
			"INSERT INTO kv SELECT id, v, 'ten' FROM former;DROP TABLE former;COMMIT")
		p.Expect("SELECT id, v, w FROM kv", "1,one,ten")
		migrate("BEGIN IMMEDIATE;DROP TABLE kv;CREATE TABLE kv (id int, v text NOT NULL, w text, PRIMARY KEY (id, v));" +
			"INSERT INTO kv VALUES (1, 'one', 'a'), (1, 'uno', 'b');COMMIT")
		p.Expect("SELECT v, w FROM kv ORDER BY v", "one,a uno,b")
	})
}

func TestMySQLTablesAreReplacedUnderTheirNames(t *testing.T) {
	migrations(t, fromMySQL, kvRows, func(p *pair, migrate func(string) string) {
		// As gh-ost does it.
		migrate("CREATE TABLE _kv_gho LIKE kv; ALTER TABLE _kv_gho ADD w int DEFAULT 4; INSERT INTO _kv_gho (id, v) SELECT id, v FROM kv; " +
			"CREATE TABLE _kv_del (id int); DROP TABLE _kv_del; RENAME TABLE kv TO _kv_del, _kv_gho TO kv; INSERT INTO kv VALUES (3, 30, 5); DROP TABLE _kv_del")
		p.Expect("SELECT id, w FROM kv ORDER BY id", "1,4 2,4 3,5")

		// As pt-online-schema-change does it.
		migrate("CREATE TABLE _kv_new LIKE kv; ALTER TABLE _kv_new CHANGE w x bigint; " +
			"CREATE TRIGGER pt_ins AFTER INSERT ON kv FOR EACH ROW REPLACE INTO _kv_new VALUES (NEW.id, NEW.v, NEW.w); INSERT INTO kv VALUES (4, 40, 6); " +
			"INSERT IGNORE INTO _kv_new SELECT * FROM kv")
		migrate("RENAME TABLE kv TO _kv_old, _kv_new TO kv; DROP TABLE _kv_old; UPDATE kv SET x = x + 1")
		p.Expect("SELECT id, x FROM kv ORDER BY id", "1,5 2,5 3,6 4,7")

		truncate := "TRUNCATE kv"
		if p.Source.Engine == ma {
			truncate = "SET STATEMENT lock_wait_timeout = 5 FOR " + truncate
		}
		migrate("CREATE TABLE side AS SELECT * FROM kv; CREATE TRIGGER side_t BEFORE INSERT ON side FOR EACH ROW SET NEW.v = 1; " + truncate)
		migrate("DROP TABLE kv; CREATE TABLE kv (id int PRIMARY KEY, v int); INSERT INTO kv VALUES (9, 9)")
		p.Expect("SELECT id, v FROM kv", "9,9")
	})
}

// The stream is behind when it reads each statement, so the reports come at later positions.
func TestWaitCoversAMySQLChangeOnABusyServer(t *testing.T) {
	inDirections(t, testdb.UsualAnd([]direction{{ma, li}}, direction{my, li}), func(p *pair) {
		p.Source.Exec(p, kvRows+"CREATE TABLE noise (n int)")
		p.Follow("--tables", "kv")
		ctx, stop := context.WithCancel(p.Context())
		var writing sync.WaitGroup
		defer writing.Wait()
		defer stop()
		writing.Go(func() {
			for ctx.Err() == nil {
				_, _ = p.Source.DB.ExecContext(ctx, "INSERT INTO noise VALUES (1)") // only the log's growth matters
			}
		})
		p.withoutCopy(func() {
			for _, column := range []string{"a", "b", "c", "d"} {
				p.Source.Exec(p, "ALTER TABLE kv ADD "+column+" int DEFAULT 3")
				p.Process.Wait(p)
				p.Equal("kv")
			}
		})
	})
}
