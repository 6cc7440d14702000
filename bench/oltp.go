package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strconv"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

// oltp is a source for short transactions of four changes: pgbench's on PostgreSQL, and
// sysbench's write-only ones on MariaDB.
type oltp struct {
	*database
	tables []table // the marker among them
	rows   int
}

const oltpClients, oltpScript = 4, "oltp_write_only"

func (t *trial) oltpSource(engine testdb.Engine, rows int) oltp {
	o := oltp{t.source(engine), []table{marker, sbtest}, t.scaled(rows)}
	if engine.IsPostgres() {
		o.tables = append([]table{marker}, pgbenchTables...)
		t.command(t.program(engine, "pgbench"), "--initialize", "--quiet", fmt.Sprint("--scale=", max(1, o.rows/100_000)), o.url)
	} else {
		sysbench(o.database, o.rows, oltpScript, "prepare")
	}
	o.exec(createMarker)
	return o
}

func (o oltp) pgbench(args ...string) []string {
	return append([]string{"--no-vacuum", "--protocol=prepared", fmt.Sprint("--client=", oltpClients)}, args...)
}

// backlog commits so many transactions as fast as it can.
func (o oltp) backlog(transactions int) {
	if o.Engine.IsPostgres() {
		o.t.command(o.t.program(o.Engine, "pgbench"),
			o.pgbench(fmt.Sprint("--transactions=", max(1, transactions/oltpClients)), o.url+"?options=-csynchronous_commit%3Doff")...)
	} else {
		sysbenchBacklog(o.database, o.rows, oltpScript, transactions)
	}
}

// keepBusy commits so many transactions a second, or with 0 as many as it can, until stop.
func (o oltp) keepBusy(perSecond int) (stop func()) {
	args := []string{"--time=86400"}
	if perSecond > 0 {
		args = append(args, fmt.Sprint("--rate=", perSecond))
	}
	program, sessions := "pgbench", "pg_stat_activity WHERE application_name = 'pgbench'"
	if o.Engine.IsPostgres() {
		args = o.pgbench(append(args, o.url)...)
	} else {
		program, sessions = "sysbench", "information_schema.processlist WHERE info LIKE 'COMMIT%'"
		args = sysbenchArguments(o.database, o.rows, oltpScript, append(args, fmt.Sprint("--threads=", oltpClients), "run")...)
	}
	end := o.t.background(o.t.program(o.Engine, program), args...)
	return func() {
		end()
		o.t.await("the load's last commit", markerPoll, func() bool { return o.value("SELECT count(*) FROM "+sessions) == "0" })
	}
}

// commits counts the load's transactions so far.
func (o oltp) commits() int {
	query := "SELECT variable_value FROM information_schema.global_status WHERE variable_name = 'Com_commit'"
	if o.Engine.IsPostgres() {
		query = "SELECT count(*) FROM pgbench_history"
	}
	n, err := strconv.Atoi(o.value(query))
	o.t.check(err)
	return n
}

// background runs a program until stop, which ends the trial if the program has ended by itself.
func (t *trial) background(path string, args ...string) (stop func()) {
	ctx, kill := context.WithCancel(t.ctx)
	cmd, exited := exec.CommandContext(ctx, path, args...), make(chan struct{})
	var output bytes.Buffer
	cmd.Stdout, cmd.Stderr = &output, &output
	var failure error
	go func() {
		defer close(exited)
		if err := cmd.Run(); ctx.Err() == nil {
			failure = errors.Join(fmt.Errorf("%s ended too early\n%s", path, &output), err)
		}
	}()
	end := func() error { kill(); <-exited; return nil }
	t.cleanups = append(t.cleanups, end)
	return func() {
		_ = end()
		t.check(failure)
	}
}
