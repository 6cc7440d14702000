// Package privileges tests, through the built binary, that the privileges in the manual are enough,
// over TLS with certificate checks and passwords.
package privileges

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/internal/testnode"
)

func TestMain(m *testing.M) { testnode.Main(m) }

const reader, writer = "sqlsync_reader", "sqlsync_writer"

// documented returns the manual's block of SQL whose first comment starts so.
func documented(t *testing.T, comment string) string {
	t.Helper()
	page, err := os.ReadFile("../../docs/databases.md")
	block := regexp.MustCompile("(?s)```sql\n-- " + regexp.QuoteMeta(comment) + "[^\n]*\n(.*?)\n```").FindSubmatch(page)
	if block == nil {
		t.Fatalf("the manual has no SQL for %q: %v", comment, err)
	}
	return strings.ReplaceAll(string(block[1]), "choose-one", testdb.Password)
}

// site is a server with the manual's two databases and two users.
type site struct {
	authority  *testdb.Authority
	shop, copy *testdb.Database
	// asOwner starts statements that are to run as the application's.
	asOwner string
}

func newSite(t *testing.T, engine testdb.Engine) *site {
	s := &site{authority: testdb.NewAuthority(t)}
	server := testdb.StartSecure(t, engine, s.authority)
	for _, name := range []string{"shop", "shop_copy"} {
		server.Database(t, "").Exec(t, "CREATE DATABASE "+name)
	}
	s.shop, s.copy = server.Database(t, "shop"), server.Database(t, "shop_copy")
	if engine.IsMySQL() {
		s.shop.Exec(t, documented(t, "A MySQL or MariaDB source"))
		s.copy.Exec(t, documented(t, "A MySQL or MariaDB target"))
		if engine == testdb.MariaDB {
			s.shop.Exec(t, "REVOKE LOCK TABLES ON shop.* FROM "+reader)
		} else if plugins := s.shop.Value(t, "SELECT GROUP_CONCAT(DISTINCT plugin) FROM mysql.user WHERE user LIKE 'sqlsync%'"); plugins != "caching_sha2_password" {
			t.Fatalf("the users log in with %s", plugins)
		}
		return s
	}
	s.asOwner = "SET ROLE shop_owner;"
	s.shop.Exec(t, "REVOKE CREATE ON SCHEMA public FROM PUBLIC; CREATE ROLE shop_owner; GRANT CREATE ON SCHEMA public TO shop_owner;"+documented(t, "A PostgreSQL source"))
	s.copy.Exec(t, "REVOKE CREATE ON SCHEMA public FROM PUBLIC;"+documented(t, "A PostgreSQL target"))
	return s
}

// url returns an address that checks the server's name, and its certificate against an authority.
func url(db *testdb.Database, user string, authority *testdb.Authority) string {
	if db.Engine.IsMySQL() {
		return db.URLAs(user, testdb.Password) + "?ssl-mode=verify_identity&ssl-ca=" + authority.File
	}
	return db.URLAs(user, testdb.Password) + "?sslmode=verify-full&channel_binding=require&sslrootcert=" + authority.File
}

func (s *site) source() string { return url(s.shop, reader, s.authority) }
func (s *site) target() string { return url(s.copy, writer, s.authority) }

func (s *site) change(t *testing.T, statements string) {
	t.Helper()
	s.shop.Exec(t, s.asOwner+statements)
}

const tables = `
CREATE TABLE parents (id %[1]s PRIMARY KEY, name varchar(20) UNIQUE);
CREATE TABLE children (id %[1]s PRIMARY KEY, parent int, v int, FOREIGN KEY (parent) REFERENCES parents (id) ON DELETE CASCADE);
CREATE INDEX by_v ON children (v); CREATE TABLE log (v int);
INSERT INTO parents (name) VALUES ('a'), ('b'), ('c'); DELETE FROM parents WHERE id = 3;
INSERT INTO children (parent, v) VALUES (1, 1), (2, 2); INSERT INTO log VALUES (1), (1)`

func TestTheManualsPrivilegesAreEnoughOverTLS(t *testing.T) {
	testdb.OnEngines(t, testdb.UsualAnd([]testdb.Engine{testdb.Postgres, testdb.MySQL}, testdb.OldestPostgres, testdb.MariaDB), func(t *testing.T, engine testdb.Engine) {
		s := newSite(t, engine)
		s.change(t, fmt.Sprintf(tables, map[bool]string{true: "serial", false: "int AUTO_INCREMENT"}[engine.IsPostgres()]))
		s.refusesImpostors(t)
		s.servesAStream(t)
		if engine.IsPostgres() {
			s.servesOwnTablesBehindAPooler(t)
		}
	})
}

func (s *site) refusesImpostors(t *testing.T) {
	other := testdb.NewAuthority(t)
	misnamed := strings.NewReplacer("@127.0.0.1", "@localhost").Replace
	nameless := strings.NewReplacer("verify-full", "verify-ca", "verify_identity", "verify_ca").Replace
	for _, pair := range [][2]string{
		{url(s.shop, reader, other), s.target()}, {s.source(), url(s.copy, writer, other)},
		{misnamed(s.source()), s.target()}, {s.source(), misnamed(s.target())},
		{nameless(url(s.shop, reader, other)), s.target()},
	} {
		testnode.New(t).Once(t, pair[0], pair[1]).Expect(t, 1, "x509: certificate")
	}
	if made, err := testnode.Tables(s.copy); len(made) > 0 || err != nil {
		t.Fatalf("the target has the tables %v: %v", made, err)
	}
}

func (s *site) servesAStream(t *testing.T) {
	node := testnode.New(t)
	config := fmt.Sprintf("groups:\n  shop:\n    source: %s\n    listeners:\n      copy: {type: dbsync, params: {target: %q, schema: mirror}}\n", s.source(), s.target())
	path := node.Configure(t, config)
	node.Command(t, "check", "-c", path).Expect(t, 0)
	process := node.Run(t, config)
	for _, statements := range []string{
		"SELECT 1",
		"INSERT INTO parents (name) VALUES ('d'); UPDATE children SET v = 7; DELETE FROM parents WHERE id = 1; UPDATE log SET v = 2",
		"TRUNCATE log; ALTER TABLE children ADD note varchar(9) DEFAULT 'none'; ALTER TABLE children RENAME COLUMN v TO w; INSERT INTO log VALUES (3)",
		"CREATE TABLE late (id int PRIMARY KEY, v int); INSERT INTO late VALUES (1, 1)",
		"ALTER TABLE late RENAME TO later; ALTER TABLE children DROP COLUMN note; INSERT INTO later VALUES (2, 2)",
	} {
		s.change(t, statements)
		process.Settle(t)
		testnode.Equal(t, s.shop, s.copy)
	}
	process.Command(t, "listener", "resync", "shop/copy").Expect(t, 0)
	process.Settle(t)
	s.copy.Exec(t, "UPDATE later SET v = 9")
	node.Command(t, "verify", "-c", path).Expect(t, 1)
	node.Command(t, "verify", "-c", path, "--repair").Expect(t, 0)

	process.Kill()
	s.change(t, "DROP TABLE later; INSERT INTO log VALUES (4)")
	node.Command(t, "run", "-c", path, "--once").Expect(t, 0)
	testnode.Equal(t, s.shop, s.copy)
	node.Command(t, "teardown", "-c", path, "--yes").Expect(t, 0)
}

func (s *site) servesOwnTablesBehindAPooler(t *testing.T) {
	s.change(t, "CREATE TABLE own (id serial PRIMARY KEY, v int); INSERT INTO own (v) VALUES (1)")
	tableRights, sequenceRights, _ := strings.Cut(documented(t, "Tables of your own"), "\n")
	s.copy.Exec(t, "CREATE TABLE own (id int GENERATED BY DEFAULT AS IDENTITY PRIMARY KEY, v int);"+tableRights)
	if s.copy.Engine != testdb.OldestPostgres {
		s.copy.Exec(t, documented(t, "Optional on a PostgreSQL target"))
	}
	process := testnode.New(t).Sync(t, s.source(), s.copy.PooledAs(t, writer, 3).URL, "--tables", "own")
	process.WaitHolding(t, "GRANT SELECT, UPDATE ON SEQUENCE public.own_id_seq TO "+writer)
	s.copy.Exec(t, sequenceRights)
	s.change(t, "INSERT INTO own (v) VALUES (2), (3)")
	process.Wait(t)
	testnode.Equal(t, s.shop, s.copy, "own")
	if next := s.copy.Value(t, "SELECT nextval('own_id_seq')"); next != "4" {
		t.Errorf("the next id is %s", next)
	}
}
