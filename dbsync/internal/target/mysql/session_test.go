package mysql_test

import (
	"errors"
	"testing"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

func TestTruncateRollsBackAndNeverCascades(t *testing.T) {
	onBoth(t, func(f fixture) {
		table := f.create(`(id int PRIMARY KEY); INSERT INTO t VALUES (1);
			CREATE TABLE child (id int, FOREIGN KEY (id) REFERENCES t (id) ON DELETE CASCADE); INSERT INTO child VALUES (1)`)
		if d := table.Description; !d.Referenced || d.Reacts {
			f.Errorf("referenced is %v, reacts is %v", d.Referenced, d.Reacts)
		}
		f.ok(f.Truncate(f.Context(), []*target.Table{table}))
		f.expect("SELECT CONCAT((SELECT COUNT(*) FROM t), (SELECT COUNT(*) FROM child))", "01")
		f.ok(f.Rollback(f.Context()))
		f.expect("SELECT COUNT(*) FROM t", "1")
	})
}

func TestUpdateFiresNoInsertTrigger(t *testing.T) {
	onBoth(t, func(f fixture) {
		table := f.create(`(id int PRIMARY KEY, v int);
			CREATE TRIGGER counting BEFORE INSERT ON t FOR EACH ROW SET @inserts = COALESCE(@inserts, 0) + 1`)
		if d := table.Description; d.Referenced || !d.Reacts {
			f.Errorf("referenced is %v, reacts is %v", d.Referenced, d.Reacts)
		}
		rows := numbered(0, 20, "#", "0")
		f.ok(f.Insert(f.Context(), table, rows))
		f.counts(20)(f.Update(f.Context(), table, []int{0}, []int{1}, rows, rows))
		f.expect("SELECT @inserts", "20")
	})
}

func TestUnfitTablesAreRefused(t *testing.T) {
	onBoth(t, func(f fixture) {
		table := f.create("(id int)")
		f.db.Exec(f.T, "DROP TABLE t; CREATE TABLE old (id int) ENGINE=MyISAM")
		f.fails(f.Insert(f.Context(), table, numbered(0, 1, "#")), target.Refused, "exist")
		_, err := f.Describe(f.Context(), []event.TableName{{Name: "old"}})
		f.fails(err, target.Refused, "ALTER TABLE `old` ENGINE=InnoDB")
	})
}

func TestEndRivalsFreesLocksWithoutPrivileges(t *testing.T) {
	onBoth(t, func(admin fixture) {
		t, db, ctx := admin.T, admin.db, admin.Context()
		admin.ok(admin.Close())
		db.Exec(t, "CREATE USER "+db.Name+" IDENTIFIED BY 'pw'; GRANT ALL ON "+db.Name+".* TO "+db.Name)
		url := db.URLAs(db.Name, "pw")
		writer, builder, stranger := open(t, db, url, owner), open(t, db, url, owner), open(t, db, url, "ffffffffffffffff")
		table := writer.create("(id int PRIMARY KEY)")
		writer.ok(writer.Insert(ctx, table, numbered(0, 1, "#")))
		built := make(chan error)
		go func() {
			_, err := builder.ExecContext(ctx, "CREATE TABLE slow AS SELECT SLEEP(600) AS n")
			built <- err
		}()
		testdb.Eventually(t, "the DDL to start", func() error {
			if db.Value(t, "SELECT COUNT(*) FROM information_schema.PROCESSLIST WHERE INFO LIKE 'CREATE TABLE slow%'") == "0" {
				return errors.New("not running")
			}
			return nil
		})

		f := open(t, db, url, owner)
		f.ok(f.EndRivals(ctx))
		f.fails(<-built, target.Lost, "")
		f.fails(writer.Commit(ctx), target.Lost, "")
		f.ok(stranger.Ping(ctx))
		f.ok(f.Insert(ctx, table, numbered(0, 1, "#")))
		f.ok(f.EndRivals(ctx))
	})
}

func TestHalfOpenSessionIsLostAndReplaced(t *testing.T) {
	onBoth(t, func(direct fixture) {
		t, db, ctx := direct.T, direct.db, direct.Context()
		t.Parallel()
		proxy := testdb.NewProxy(t, db.Server.Addr)
		writing, idle := open(t, db, db.URLVia(proxy), owner), open(t, db, db.URLVia(proxy), owner)
		table := writing.create("(id int PRIMARY KEY)")
		writing.ok(writing.Insert(ctx, table, numbered(0, 1, "#")))
		proxy.Freeze()
		pinged := make(chan error)
		go func() { pinged <- idle.Ping(ctx) }()
		writing.fails(writing.Insert(ctx, table, numbered(1, 2, "#")), target.Lost, "")
		idle.fails(<-pinged, target.Lost, "")

		direct.ok(direct.EndRivals(ctx))
		direct.ok(direct.Insert(ctx, table, numbered(0, 2, "#")))
	})
}
