package check

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/internal/testnode"
)

func TestPrintedSQLMendsPostgres(t *testing.T) {
	t.Parallel()
	server := testdb.Start(t, testdb.Postgres, testdb.Options{Settings: map[string]string{"autovacuum": "off", "wal_level": "", "max_replication_slots": "", "max_wal_senders": ""}})
	source, target := server.NewDatabase(t), server.NewDatabase(t)
	source.Exec(t, `CREATE ROLE app; CREATE ROLE reader LOGIN PASSWORD '`+testdb.Password+`'; CREATE ROLE writer LOGIN PASSWORD '`+testdb.Password+`';
		CREATE TABLE orders (id bigint PRIMARY KEY, note text, total numeric(12,2)); INSERT INTO orders VALUES (5000000000, NULL, 1.25), (2, 'a long note', 2);
		ALTER TABLE orders OWNER TO app;
		CREATE SCHEMA billing; CREATE TABLE billing."Odd ""name""" (id int PRIMARY KEY); ALTER TABLE billing."Odd ""name""" ENABLE ROW LEVEL SECURITY;
		CREATE TABLE keyless (v int); INSERT INTO keyless VALUES (1), (1);
		CREATE UNLOGGED TABLE cache (id int PRIMARY KEY); ALTER TABLE cache OWNER TO app`)
	target.Exec(t, "CREATE TABLE orders (id int PRIMARY KEY, note varchar(3) NOT NULL); GRANT SELECT ON orders TO writer")
	source.Client(t, "ALTER SYSTEM SET max_replication_slots = 1; ALTER SYSTEM SET max_wal_senders = 1;")
	server.Restart(t)
	urls := []string{source.URLAs("reader", testdb.Password), target.URLAs("writer", testdb.Password)}
	node := testnode.New(t)
	state := func() string {
		return files(t, node.Dir) + source.Client(t, "SELECT pg_snapshot_xmax(pg_current_snapshot()), (SELECT count(*) FROM pg_replication_slots)")
	}

	var printed testnode.Result
	unchanged(t, state, func() { printed = node.Command(t, append([]string{"check"}, urls...)...) })
	printed.Expect(t, 1, "wal_level = logical", "max_replication_slots", "max_wal_senders", "max_slot_wal_keep_size", "REPLICATION", "GRANT CREATE ON DATABASE",
		`GRANT "app" TO "reader"`, "BYPASSRLS", "SET LOGGED", `"public.keyless" has no key`,
		`CREATE SCHEMA "billing"`, "GRANT CREATE ON SCHEMA", "GRANT INSERT, UPDATE, DELETE, TRUNCATE", `ADD COLUMN "total"`, `"id" TYPE bigint`, "DROP NOT NULL")
	mend(t, printed.Stdout, "source", source)
	mend(t, printed.Stdout, "listener", target)
	server.Restart(t)

	unchanged(t, state, func() { check(t, node, 0, urls...).expectNoSQL(t) })
	node.Once(t, urls[0], urls[1]).Expect(t, 0)
	testnode.Equal(t, source, target)

	check(t, node, 0, urls...).expectNoSQL(t)
	testnode.Mentions(t, check(t, testnode.New(t), 1, urls...).said("listener"), "the target is not empty")
	source.Exec(t, "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots")
	testnode.Mentions(t, check(t, node, 1, urls...).said("source"), "replication slot", "is not on the source")

	server.Options.Settings["wal_level"] = "replica"
	server.Restart(t)
	testnode.Mentions(t, check(t, testnode.New(t), 1, urls[0]).said("source"), "command line sets wal_level")
}

func TestPrintedSQLMendsMySQL(t *testing.T) {
	t.Parallel()
	engines := testdb.UsualAnd([]testdb.Engine{testdb.MariaDB}, testdb.MySQL)
	for _, engine := range engines {
		t.Run(string(engine), func(t *testing.T) { mendMySQL(t, testdb.Start(t, engine, testdb.Options{})) })
	}
}

func mendMySQL(t *testing.T, server *testdb.Server) {
	source, target := server.NewDatabase(t), server.NewDatabase(t)
	source.Exec(t, fmt.Sprintf(`CREATE USER reader IDENTIFIED BY '%s'; CREATE USER writer IDENTIFIED BY '%[1]s'; CREATE USER stranger IDENTIFIED BY '%[1]s';
		GRANT SELECT ON %s.* TO reader; GRANT SELECT ON %s.* TO writer;
		CREATE TABLE orders (id bigint PRIMARY KEY, note text, total decimal(12,2)); INSERT INTO orders VALUES (5000000000, NULL, 1.25), (2, 'a long note', 2);
		CREATE TABLE old (id int PRIMARY KEY) ENGINE=MyISAM; CREATE TABLE keyless (v int); INSERT INTO keyless VALUES (1), (1);
		SET GLOBAL binlog_row_image = MINIMAL, GLOBAL binlog_row_metadata = MINIMAL, GLOBAL binlog_expire_logs_seconds = 3600`, testdb.Password, source.Name, target.Name))
	target.Exec(t, "CREATE TABLE orders (id int PRIMARY KEY, note varchar(3) NOT NULL); CREATE TABLE old (id int PRIMARY KEY) ENGINE=MyISAM")
	urls := []string{source.URLAs("reader", testdb.Password), target.URLAs("writer", testdb.Password)}
	node := testnode.New(t)
	state := func() string { return files(t, node.Dir) + source.Client(t, "SHOW BINARY LOGS") }

	var printed testnode.Result
	unchanged(t, state, func() { printed = node.Command(t, append([]string{"check"}, urls...)...) })
	printed.Expect(t, 1, "binlog_row_image", "binlog_row_metadata", "binlog_expire_logs_seconds", "REPLICATION SLAVE", "REPLICATION CLIENT", "ENGINE=InnoDB",
		`"keyless" has no key`, "GRANT INSERT, UPDATE, DELETE, CREATE", "cannot roll back", "ADD COLUMN `total`", "MODIFY `id` bigint", "MODIFY `note` text")
	mend(t, printed.Stdout, "source", source)
	mend(t, printed.Stdout, "listener", target)

	unchanged(t, state, func() { check(t, node, 0, urls...).expectNoSQL(t) })
	node.Once(t, urls[0], urls[1]).Expect(t, 0)
	testnode.Equal(t, source, target, "orders", "old")

	node.Command(t, "check", source.URLAs("reader", "wrong")).Expect(t, 1, "check the user and password")

	// A user without any privilege cannot even log in to the database.
	node, target = testnode.New(t), server.NewDatabase(t)
	urls = []string{source.URLAs("stranger", testdb.Password), target.URLAs("stranger", testdb.Password)}
	printed = node.Command(t, append([]string{"check"}, urls...)...).Expect(t, 1)
	mend(t, printed.Stdout, "source", source)
	mend(t, printed.Stdout, "listener", target)
	check(t, node, 0, urls...).expectNoSQL(t)
	node.Once(t, urls[0], urls[1]).Expect(t, 0)
	testnode.Equal(t, source, target, "orders", "old")
}

func TestCheckLeavesSQLiteFilesAlone(t *testing.T) {
	t.Parallel()
	source, existing, node := shop(t), testdb.New(t, testdb.SQLite), testnode.New(t)
	existing.Exec(t, "CREATE TABLE orders (id INTEGER PRIMARY KEY)")
	state := func() string {
		return files(t, node.Dir) + files(t, filepath.Dir(source.Name)) + files(t, filepath.Dir(existing.Name))
	}
	var printed testnode.Result
	unchanged(t, state, func() {
		check(t, node, 0, source.URL)
		check(t, node, 0, source.URL, "sqlite:new.db")
		testnode.Mentions(t, check(t, node, 1, source.URL, "sqlite:no/such.db").said("listener"), "there is no folder")
		testnode.Mentions(t, check(t, node, 1, "sqlite:missing.db", "sqlite:new.db").said("source"), "there is no SQLite file")
		testnode.Mentions(t, check(t, node, 1, source.URL, source.URL).said("listener"), "is the source itself")
		printed = node.Command(t, "check", source.URL, existing.URL).Expect(t, 1, "no such column")
	})
	mend(t, printed.Stdout, "listener", existing)
	check(t, node, 0, source.URL, existing.URL).expectNoSQL(t)
}

func TestTypesThatMayNotFitAcrossEngines(t *testing.T) {
	t.Parallel()
	pg, maria, node := testdb.New(t, testdb.Postgres), testdb.New(t, testdb.MariaDB), testnode.New(t)
	pg.Exec(t, "CREATE TABLE a (id text PRIMARY KEY, exact numeric, plain int, label varchar(9), at timestamptz)")
	maria.Exec(t, "CREATE TABLE b (id bigint unsigned PRIMARY KEY, day date, note text, plain int, span time)")
	toMaria := check(t, node, 0, pg.URL, maria.URL)
	testnode.Mentions(t, toMaria.said("listener"), "in public.a.id, a value that is too long for varchar(768)",
		"in public.a.exact, a value that would be rounded by decimal(65,30)", "in public.a.at, a value that is not a finite date", "params.types.non_finite")
	testnode.Mentions(t, check(t, node, 0, maria.URL, pg.URL).said("listener"), "in b.day, a value", "zero_dates", "in b.note, a value", "nul_in_text")

	file := node.Configure(t, fmt.Sprintf(`groups:
  shop:
    source: %s
    listeners:
      replica: {type: dbsync, params: {target: "%s", types: {zero_dates: "null", nul_in_text: hold}}}
`, maria.URL, pg.URL))
	if said := check(t, node, 0, "-c", file).said("listener"); said != "" {
		t.Errorf("with the settings that were named, it still says: %s", said)
	}
}
