package main

import (
	"database/sql"
	"fmt"
	"maps"
	"syscall"
	"time"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

const databaseName = "bench"

type settings map[string]string

// sizes are the same for every source and target. Flushing stays as each engine has it by default.
var sizes = map[testdb.Engine]settings{
	testdb.Postgres: {"shared_buffers": "1GB", "max_wal_size": "8GB"},
	testdb.MariaDB:  {"innodb_buffer_pool_size": "1G", "innodb_log_file_size": "1G"},
	testdb.MySQL:    {"innodb_buffer_pool_size": "1G", "innodb_redo_log_capacity": "1G"},
}

// sourceSettings keep a source from working in the background while a contender is timed.
var sourceSettings = map[testdb.Engine]settings{testdb.Postgres: {"autovacuum": "off"}}

// targetSettings undo what only a source needs, and so restore the engine's defaults.
var targetSettings = map[testdb.Engine]settings{
	testdb.Postgres: {"wal_level": "replica"},
	testdb.MariaDB:  {"skip-log-bin": ""},
	testdb.MySQL:    {"binlog_row_metadata": "MINIMAL"},
}

// database is the one database on a server of its own.
type database struct {
	*testdb.Instance
	t    *trial
	url  string
	pool *sql.DB
}

func (t *trial) source(engine testdb.Engine) *database {
	return t.launch(engine, sourceSettings[engine])
}

func (t *trial) target(engine testdb.Engine, tuning ...settings) *database {
	return t.launch(engine, append(tuning, targetSettings[engine])...)
}

func (t *trial) launch(engine testdb.Engine, extra ...settings) *database {
	all := maps.Clone(sizes[engine])
	for _, s := range extra {
		maps.Copy(all, s)
	}
	server, err := testdb.Launch(engine, testdb.Options{Durable: true, Settings: all})
	t.check(err)
	t.cleanups = append(t.cleanups, server.Close)
	d := &database{Instance: server, t: t, url: server.URL(databaseName)}
	d.connect("")
	d.exec("CREATE DATABASE " + databaseName)
	d.connect(databaseName)
	return d
}

func (d *database) connect(name string) {
	pool, err := d.Open(name)
	d.t.check(err)
	d.t.cleanups = append(d.t.cleanups, func() error {
		_ = pool.Close() // fails where the server was stopped under it
		return nil
	})
	d.pool = pool
}

// exec runs statements one by one in one session.
func (d *database) exec(statements ...string) {
	conn, err := d.pool.Conn(d.t.ctx)
	d.t.check(err)
	defer conn.Close()
	for _, statement := range statements {
		if _, err := conn.ExecContext(d.t.ctx, statement); err != nil {
			d.t.check(fmt.Errorf("%.200s: %w", statement, err))
		}
	}
}

func (d *database) value(query string) (value string) {
	if err := d.pool.QueryRowContext(d.t.ctx, query).Scan(&value); err != nil {
		d.t.check(fmt.Errorf("%s: %w", query, err))
	}
	return value
}

// awaitRow polls until "SELECT FROM from" has a row. Each poll is a transaction of its own,
// because one long snapshot on a target would slow its replication down.
func (d *database) awaitRow(from string, interval time.Duration) {
	d.t.await("a row in "+from, interval, func() bool { return d.value("SELECT count(*) FROM "+from) != "0" })
}

// settle writes out what earlier work left in memory, so that the next contender does not pay for it.
func (d *database) settle(tables ...table) {
	if d.Engine.IsPostgres() {
		d.exec("CHECKPOINT")
	} else {
		for _, table := range tables {
			d.exec("FLUSH TABLES "+table.name+" FOR EXPORT", "UNLOCK TABLES")
		}
	}
	syscall.Sync()
}

// retire ends a contender's server, so that its background work does not slow the next contender.
func (d *database) retire() { d.t.check(d.Crash()) }
