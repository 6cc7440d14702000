package testdb

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// These are no databases, but their programs are found in the same way.
const (
	pgBouncer  Engine = "pgbouncer"
	natsServer Engine = "nats-server"
	prometheus Engine = "prometheus"
)

// ErrNotInstalled means that a server or client program is missing.
var ErrNotInstalled = errors.New("not installed; run scripts/install-servers")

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
		natsServer:     {root + "/nats-server/bin/", "", "/usr/sbin/"},
		prometheus:     {root + "/prometheus/bin/", ""},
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

// Promtool returns the path of Prometheus's tool for checking rules and metrics.
func Promtool(t testing.TB) string {
	t.Helper()
	path, err := prometheus.Program("promtool")
	Must(t, err)
	return path
}
