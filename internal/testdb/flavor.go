package testdb

import (
	"context"
	"database/sql"
	"os/exec"
	"syscall"
)

// The superuser of every server. The password is distinctive so that tests can look for leaks.
const (
	User     = "admin"
	Password = "s3cret-test-pw"
)

// flavor is what differs between the families of servers.
type flavor interface {
	// daemon names the server program.
	daemon() string
	// initialize fills the data directory.
	initialize(s *Instance) error
	// arguments returns the server program's command line.
	arguments(s *Instance) ([]string, error)
	// signals returns the signals for a clean shutdown and for a crash.
	signals() (stop, crash syscall.Signal)
	// scheme is the URL scheme that sqlsync takes.
	scheme() string
	// source returns the database/sql driver and its data source. No database means the default one.
	source(s *Instance, database string) (driver, dsn string)
	// client returns the command-line client, ready to read SQL from standard input.
	client(s *Instance, database string) (*exec.Cmd, error)
	// drop removes a database, ending whatever still uses it.
	drop(ctx context.Context, admin *sql.DB, database string) error
}

func (e Engine) flavor() flavor {
	switch e {
	case Postgres, OldestPostgres:
		return postgresFlavor{}
	case MySQL:
		return mysqlFlavor{server: "mysqld", cli: "mysql"}
	case MariaDB:
		return mysqlFlavor{server: "mariadbd", cli: "mariadb"}
	default:
		return nil
	}
}
