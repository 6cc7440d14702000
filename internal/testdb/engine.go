// Package testdb runs throwaway database servers on loopback for tests and the benchmark.
//
// Most tests call [New] for an empty database on a server that the test process shares, and
// [Main] from TestMain. Tests that restart a server or change its settings call [Start].
// Programs that are not tests call [Launch]. scripts/install-servers installs the servers.
package testdb

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// Engine is a database product at one version. Its value suits a subtest's name.
type Engine string

// The engines that tests run against.
const (
	Postgres       Engine = "postgres"   // PostgreSQL 18
	OldestPostgres Engine = "postgres14" // the oldest supported PostgreSQL
	MySQL          Engine = "mysql"      // MySQL 8.4
	MariaDB        Engine = "mariadb"    // MariaDB 10.11 or later
	SQLite         Engine = "sqlite"     // a file, with no server
)

// Engines lists each product once.
var Engines = []Engine{Postgres, MySQL, MariaDB, SQLite}

// ErrNotInstalled means that a server or client program is missing.
var ErrNotInstalled = errors.New("not installed; run scripts/install-servers")

// IsPostgres reports whether e is any version of PostgreSQL.
func (e Engine) IsPostgres() bool { return e == Postgres || e == OldestPostgres }

// IsMySQL reports whether e is MySQL or MariaDB.
func (e Engine) IsMySQL() bool { return e == MySQL || e == MariaDB }

// Program returns the path of one of the engine's programs, or an error that wraps [ErrNotInstalled].
func (e Engine) Program(name string) (string, error) {
	root, err := installDir()
	if err != nil {
		return "", err
	}
	// PATH is searched only where the program's name settles the product and any version will do.
	places := map[Engine][]string{
		Postgres:       {root + "/postgresql-18/bin/", "/usr/lib/postgresql/18/bin/"},
		OldestPostgres: {root + "/postgresql-14/bin/", "/usr/lib/postgresql/14/bin/"},
		MySQL:          {root + "/mysql-8.4/bin/"},
		MariaDB:        {root + "/mariadb/bin/", "", "/usr/sbin/"},
		pgBouncer:      {root + "/pgbouncer/bin/", "", "/usr/sbin/"},
		SQLite:         {root + "/sqlite/bin/", ""},
	}
	for _, place := range places[e] {
		if path, err := exec.LookPath(place + name); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("%s: %s is %w", e, name, ErrNotInstalled)
}

// installDir is where scripts/install-servers puts what does not come from the system's packages.
func installDir() (string, error) {
	if dir := os.Getenv("SQLSYNC_TEST_SERVERS"); dir != "" {
		return dir, nil
	}
	if os.Geteuid() == 0 {
		// The servers' unprivileged user cannot enter root's home directory.
		return "/opt/sqlsync-test", nil
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".cache", "sqlsync-test"), err
}
