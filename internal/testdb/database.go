package testdb

import (
	"context"
	"database/sql"
	"fmt"
	"net/url"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	_ "modernc.org/sqlite" // registers the driver
)

// Database is a database that lasts as long as one test.
type Database struct {
	Engine Engine
	Name   string  // for SQLite, the file's path
	URL    string  // as sqlsync takes it, with no query part
	DB     *sql.DB // a pool of the superuser's connections
	Server *Server // nil for SQLite; only a server from [Start] may be stopped

	// unpooled gives every call a new session, so settings do not leak and restarts do no harm.
	unpooled *sql.DB
}

var databaseCount atomic.Int64

// New returns an empty database on a server that the test process shares.
func New(t testing.TB, engine Engine) *Database {
	t.Helper()
	if engine == SQLite {
		return newSQLite(t)
	}
	instance, err := shared[engine]()
	Must(t, err)
	server := &Server{instance}
	name := server.createDatabase(t)
	t.Cleanup(func() {
		admin, err := instance.Open("")
		Must(t, err)
		defer admin.Close()
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		Eventually(t, "dropping database "+name, func() error { return instance.flavor.drop(ctx, admin, name) })
	})
	return server.Database(t, name)
}

// NewDatabase returns an empty database, which lasts as long as the server.
func (s *Server) NewDatabase(t testing.TB) *Database {
	t.Helper()
	return s.Database(t, s.createDatabase(t))
}

func (s *Server) createDatabase(t testing.TB) string {
	t.Helper()
	admin, err := s.Open("")
	Must(t, err)
	defer admin.Close()
	name := fmt.Sprintf("db%d", databaseCount.Add(1))
	_, err = admin.Exec("CREATE DATABASE " + name)
	Must(t, err)
	return name
}

// Database returns a database that was made in some other way, or the default one if name is "".
func (s *Server) Database(t testing.TB, name string) *Database {
	t.Helper()
	d := &Database{Engine: s.Engine, Name: name, URL: s.URL(name), Server: s}
	driver, dsn := s.flavor.source(s.Instance, name)
	d.open(t, driver, dsn)
	return d
}

func newSQLite(t testing.TB) *Database {
	t.Helper()
	d := OpenSQLite(t, filepath.Join(t.TempDir(), "test.db"))
	d.Exec(t, "VACUUM") // writes the file's header
	return d
}

// OpenSQLite returns the database in a file, which its first use makes if need be.
func OpenSQLite(t testing.TB, path string) *Database {
	t.Helper()
	d := &Database{Engine: SQLite, Name: path, URL: "sqlite:" + path}
	dsn := url.URL{Scheme: "file", Path: path, RawQuery: fmt.Sprintf(
		"_txlock=immediate&_pragma=busy_timeout(%d)&_pragma=synchronous(OFF)", patience.Milliseconds())}
	d.open(t, "sqlite", dsn.String())
	return d
}

func (d *Database) open(t testing.TB, driver, dsn string) {
	t.Helper()
	pool := func() *sql.DB {
		db, err := sql.Open(driver, dsn)
		Must(t, err)
		t.Cleanup(func() { _ = db.Close() }) // its server may be down
		return db
	}
	d.DB, d.unpooled = pool(), pool()
	d.unpooled.SetMaxIdleConns(0)
}

// Exec runs statements in one new session. PostgreSQL makes one transaction of them unless they
// say BEGIN and COMMIT; the other engines commit each.
func (d *Database) Exec(t testing.TB, statements string) {
	t.Helper()
	if _, err := d.unpooled.Exec(statements); err != nil {
		t.Fatalf("%s: %v\n%.2000s", d.Engine, err, statements)
	}
}

// Session lends a new connection, and closes it afterwards.
func (d *Database) Session(use func(*sql.Conn) error) error {
	conn, err := d.unpooled.Conn(context.Background())
	if err != nil {
		return err
	}
	defer conn.Close()
	return use(conn)
}

// Client feeds statements to the engine's own command-line client, which stops at the first error.
// The result has a line for each row, tabs between unescaped values, NULL for NULL, no headings
// and no final newline.
func (d *Database) Client(t testing.TB, statements string) string {
	t.Helper()
	cmd, err := d.client()
	Must(t, err)
	var stderr strings.Builder
	cmd.Stdin, cmd.Stderr = strings.NewReader(statements), &stderr
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%.2000s", cmd.Path, err, &stderr, statements)
	}
	return strings.TrimSuffix(string(output), "\n")
}

func (d *Database) client() (*exec.Cmd, error) {
	if d.Engine != SQLite {
		return d.Server.flavor.client(d.Server.Instance, d.Name)
	}
	path, err := SQLite.Program("sqlite3")
	if err != nil {
		return nil, err
	}
	return exec.Command(path, "-init", "/dev/null", "-batch", "-bail", "-separator", "\t", "-nullvalue", "NULL",
		"-cmd", fmt.Sprintf(".timeout %d", patience.Milliseconds()), d.Name), nil
}

// URLAs returns the URL of a server's database for another user.
func (d *Database) URLAs(user, password string) string {
	u := d.Server.url(d.Name)
	u.User = url.UserPassword(user, password)
	return u.String()
}

// URLVia returns the URL of a server's database through a proxy.
func (d *Database) URLVia(proxy *Proxy) string {
	u := d.Server.url(d.Name)
	u.Host = proxy.Addr
	return u.String()
}
