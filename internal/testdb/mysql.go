package testdb

import (
	"context"
	"database/sql"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"

	_ "github.com/go-sql-driver/mysql" // registers the driver
)

// mysqlFlavor serves MySQL and MariaDB.
type mysqlFlavor struct{ server, cli string }

// createUser runs at every start, and stays out of the binary log.
const createUser = `SET sql_log_bin = 0;
CREATE USER IF NOT EXISTS '` + User + `'@'%' IDENTIFIED BY '` + Password + `';
GRANT ALL ON *.* TO '` + User + `'@'%' WITH GRANT OPTION;
`

// Small redo logs keep the data directory quick to copy.
const (
	smallMySQLRedo   = "--innodb-redo-log-capacity=32M"
	smallMariaDBRedo = "--innodb-log-file-size=32M"
)

func (f mysqlFlavor) daemon() string { return f.server }
func (mysqlFlavor) scheme() string   { return "mysql" }

func (mysqlFlavor) signals() (stop, crash syscall.Signal) { return syscall.SIGTERM, syscall.SIGKILL }

func (f mysqlFlavor) initialize(s *Instance) error {
	if s.Engine == MariaDB {
		return s.runAsOwner("mariadb-install-db", "--no-defaults", "--datadir="+s.DataDir, "--tmpdir="+s.dir,
			"--skip-test-db", "--skip-name-resolve", smallMariaDBRedo)
	}
	err := s.runAsOwner(f.server, "--no-defaults", "--initialize-insecure", "--datadir="+s.DataDir,
		"--tmpdir="+s.dir, "--skip-log-bin", smallMySQLRedo)
	if err != nil {
		return err
	}
	// Without this file every copy makes up a server UUID of its own.
	return os.Remove(filepath.Join(s.DataDir, "auto.cnf"))
}

func (mysqlFlavor) arguments(s *Instance) ([]string, error) {
	initFile := filepath.Join(s.dir, "init.sql")
	if err := os.WriteFile(initFile, []byte(createUser), 0o644); err != nil {
		return nil, err
	}
	port := strconv.Itoa(s.Port)
	args := []string{
		"--no-defaults", "--datadir=" + s.DataDir, "--tmpdir=" + s.dir, "--init-file=" + initFile,
		"--bind-address=" + loopback, "--port=" + port, "--socket=" + filepath.Join(s.dir, "socket"),
		"--skip-name-resolve", "--max-connections=300", "--character-set-server=utf8mb4",
		"--server-id=" + port, "--log-bin=binlog", "--binlog-format=ROW", "--binlog-row-metadata=FULL",
	}
	redo := smallMariaDBRedo
	if s.Engine == MySQL {
		redo = smallMySQLRedo
		args = append(args, "--mysqlx=OFF", "--gtid-mode=ON", "--enforce-gtid-consistency=ON")
	}
	if !s.Options.Durable {
		// Commits still reach the operating system, so they outlive a crash of the server.
		args = append(args, redo, "--innodb-buffer-pool-size=64M", "--innodb-flush-log-at-trx-commit=2",
			"--sync-binlog=0", "--innodb-doublewrite=0", "--innodb-flush-method=nosync")
	}
	// The last mention of an option wins.
	for _, name := range slices.Sorted(maps.Keys(s.Options.Settings)) {
		option := "--" + name
		if value := s.Options.Settings[name]; value != "" || name == "sql_mode" {
			option += "=" + value
		}
		args = append(args, option)
	}
	return args, nil
}

func (mysqlFlavor) source(s *Instance, database string) (driver, dsn string) {
	return "mysql", fmt.Sprintf("%s:%s@tcp(%s)/%s?multiStatements=true", User, Password, s.Addr, database)
}

func (f mysqlFlavor) client(s *Instance, database string) (*exec.Cmd, error) {
	path, err := s.Engine.Program(f.cli)
	if err != nil {
		return nil, err
	}
	return exec.Command(path, "--no-defaults", "--batch", "--raw", "--skip-column-names",
		"--default-character-set=utf8mb4", "--host="+loopback, "--port="+strconv.Itoa(s.Port),
		"--user="+User, "--password="+Password, database), nil
}

func (mysqlFlavor) drop(ctx context.Context, admin *sql.DB, database string) error {
	sessions, err := queryRows(ctx, admin, "SELECT id FROM information_schema.processlist WHERE db = '"+database+"'")
	if err != nil {
		return err
	}
	for _, session := range sessions {
		_, _ = admin.ExecContext(ctx, "KILL "+session[0]) // it may have ended by itself
	}
	_, err = admin.ExecContext(ctx, "SET foreign_key_checks = 0; DROP DATABASE IF EXISTS "+database)
	return err
}
