package testdb

import (
	"context"
	"database/sql"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/lib/pq"
)

type postgresFlavor struct{}

func (postgresFlavor) daemon() string { return "postgres" }
func (postgresFlavor) scheme() string { return "postgres" }

// An immediate shutdown forces crash recovery as SIGKILL does, but leaves no backends behind.
func (postgresFlavor) signals() (stop, crash syscall.Signal) { return syscall.SIGINT, syscall.SIGQUIT }

func (postgresFlavor) initialize(s *Instance) error {
	passwordFile := filepath.Join(s.dir, "password")
	if err := os.WriteFile(passwordFile, []byte(Password), 0o644); err != nil {
		return err
	}
	return s.runAsOwner("initdb", "--pgdata", s.DataDir, "--username", User, "--pwfile", passwordFile,
		"--auth=scram-sha-256", "--encoding=UTF8", "--locale=C", "--no-sync")
}

func (postgresFlavor) arguments(s *Instance) ([]string, error) {
	settings := map[string]string{
		"listen_addresses":          loopback,
		"port":                      strconv.Itoa(s.Port),
		"unix_socket_directories":   "",
		"wal_level":                 "logical",
		"max_connections":           "200",
		"max_replication_slots":     "64",
		"max_wal_senders":           "64",
		"max_prepared_transactions": "16",
	}
	if !s.Options.Durable {
		maps.Copy(settings, map[string]string{"fsync": "off", "shared_buffers": "32MB", "wal_init_zero": "off"})
	}
	maps.Copy(settings, s.Options.Settings)
	// A setting that is given as empty is left to the server's own files.
	maps.DeleteFunc(settings, func(name, value string) bool { _, given := s.Options.Settings[name]; return given && value == "" })
	args := []string{"-D", s.DataDir}
	for name, value := range settings {
		args = append(args, "-c", name+"="+value)
	}
	return args, nil
}

func (postgresFlavor) source(s *Instance, database string) (driver, dsn string) {
	if database == "" {
		database = "postgres"
	}
	return "postgres", s.URL(database) + "?sslmode=disable"
}

func (postgresFlavor) client(s *Instance, database string) (*exec.Cmd, error) {
	path, err := s.Engine.Program("psql")
	if err != nil {
		return nil, err
	}
	return exec.Command(path, "--no-psqlrc", "--quiet", "--no-align", "--tuples-only", "--field-separator=\t",
		"--pset=null=NULL", "--set=ON_ERROR_STOP=1", s.URL(database)+"?client_encoding=UTF8"), nil
}

func (postgresFlavor) drop(ctx context.Context, admin *sql.DB, database string) error {
	// Dropping a database drops its slots, but is refused while one is in use.
	const release = "SELECT pg_terminate_backend(active_pid) FROM pg_replication_slots WHERE database = $1"
	if _, err := admin.ExecContext(ctx, release, database); err != nil {
		return err
	}
	_, err := admin.ExecContext(ctx, "DROP DATABASE IF EXISTS "+pq.QuoteIdentifier(database)+" WITH (FORCE)")
	return err
}
