package main

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sqlsync-io/sqlsync/internal/dialect"
	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

// SQLite has no replica of its own. So the peer is the application: the time that it takes to make
// the same changes in a file that nothing captures.

var sqliteWorkloads = []workload{
	withSQLite(testdb.SQLite, testdb.SQLite), withSQLite(testdb.SQLite, testdb.Postgres), withSQLite(testdb.Postgres, testdb.SQLite),
}

const (
	sqliteRows, sqliteChanges = 200_000, 40_000
	bulkTransaction           = 1000 // changes
	sqliteProbes              = 300
)

// withSQLite catches up through a backlog of small transactions, one of large ones and one of a
// single change, and then measures how long a commit takes to show.
func withSQLite(from, to testdb.Engine) workload {
	return workload{fmt.Sprintf("sqlite/%s-%s", from, to), func(t *trial) (results []result) {
		source, target := t.anySource(from), t.anyTarget(to)
		captured, plain := newBank(source), newBank(t.anySource(testdb.SQLite))
		source.exec(createMarker)
		t.syncOnce(source, target)
		catchUp := func() cost {
			for _, d := range []*database{source, target} {
				d.writeOut()
			}
			return t.syncOnce(source, target)
		}
		for _, size := range []int{1, bulkTransaction} {
			changes := t.scaled(sqliteChanges)
			r := result{variant: fmt.Sprintf("transactions of %d", size), peer: "the application"}
			r.peerElapsed = timed(func() { t.check(plain.commit(changes, size)) })
			if slowed := timed(func() { t.check(captured.commit(changes, size)) }); from == testdb.SQLite {
				r.note = fmt.Sprintf("a change takes the application %.1f µs, and %.1f µs under capture",
					1e6*r.peerElapsed.Seconds()/float64(changes), 1e6*slowed.Seconds()/float64(changes))
			}
			r.sqlsync = catchUp()
			t.requireEqual("sqlsync", accountsOf(target), accountsOf(source))
			results = append(results, r)
		}
		t.check(captured.commit(1, 1))
		results = append(results, result{variant: "one change", sqlsync: catchUp()}, captured.timeCommits(target))
		t.syncOnce(source, target)
		t.requireEqual("sqlsync", accountsOf(target), accountsOf(source))
		return results
	}}
}

// bank is an application with one connection and prepared statements, which does not wait for its
// disk. It updates and inserts accounts in turn.
type bank struct {
	*database
	conn                       *sql.Conn
	begin, end, update, insert *sql.Stmt
	dice                       dice
	changes                    int
}

func newBank(d *database) *bank {
	t := d.t
	b := &bank{database: d, dice: dice{rand.New(rand.NewPCG(1, 1)), t.scaled(sqliteRows)}}
	d.exec("CREATE TABLE accounts (id integer PRIMARY KEY, branch integer NOT NULL, balance integer NOT NULL, note text)",
		fmt.Sprintf(`WITH RECURSIVE n(i) AS (SELECT cast(1 AS bigint) UNION ALL SELECT i + 1 FROM n WHERE i < %d)
			INSERT INTO accounts SELECT i, i * 7919 %% 100003, 0, 'opened at the counter, under the number ' || i FROM n`, b.dice.rows),
		"CREATE INDEX accounts_branch ON accounts (branch)")
	var err error
	b.conn, err = d.pool.Conn(t.ctx)
	t.check(err)
	t.cleanups = append(t.cleanups, b.conn.Close)
	begin, relax := "BEGIN", "SET synchronous_commit = off"
	if d.Instance == nil {
		begin, relax = "BEGIN IMMEDIATE", "PRAGMA synchronous = NORMAL"
	}
	_, err = b.conn.ExecContext(t.ctx, relax)
	t.check(err)
	prepare := func(query string) *sql.Stmt {
		statement, err := b.conn.PrepareContext(t.ctx, query)
		t.check(err)
		return statement
	}
	b.begin, b.end = prepare(begin), prepare("COMMIT")
	b.update = prepare("UPDATE accounts SET balance = $1 WHERE id = $2")
	b.insert = prepare("INSERT INTO accounts VALUES ($1, $2, 0, 'opened by telephone')")
	return b
}

// commit makes so many changes, in transactions of a size.
func (b *bank) commit(changes, size int) (err error) {
	run := func(statement *sql.Stmt, args ...any) {
		if err == nil {
			_, err = statement.Exec(args...)
		}
	}
	for ; changes > 0 && err == nil; changes -= size {
		if size > 1 {
			run(b.begin)
		}
		for range min(size, changes) {
			if b.changes++; b.changes%2 == 0 {
				run(b.insert, b.dice.rows+b.changes, b.dice.key())
			} else {
				run(b.update, b.changes, b.dice.key())
			}
		}
		if size > 1 {
			run(b.end)
		}
	}
	return err
}

// timeCommits gives the 99th percentile of the time until a commit shows on the target, beside a steady load.
func (b *bank) timeCommits(target *database) result {
	t := b.t
	running := t.startSync(b.database, target, "--http", "off")
	probe := func(id int) time.Duration {
		b.exec(fmt.Sprintf("INSERT INTO marker VALUES (%d)", id))
		return timed(func() { target.awaitRow(fmt.Sprint("marker WHERE id = ", id), 500*time.Microsecond) })
	}
	probe(0)
	ctx, stop := context.WithCancel(t.ctx)
	defer stop()
	var load errgroup.Group
	load.Go(func() (err error) {
		for due := time.Now(); err == nil && ctx.Err() == nil; due = due.Add(time.Second / steadyRate) {
			time.Sleep(time.Until(due))
			err = b.commit(1, 1)
		}
		return err
	})
	waits := make([]time.Duration, t.scaled(sqliteProbes))
	for i := range waits {
		time.Sleep(5 * time.Millisecond)
		waits[i] = probe(i + 1).Round(100 * time.Microsecond)
	}
	stop()
	t.check(load.Wait())
	slices.Sort(waits)
	used := running.stop()
	used.elapsed = waits[len(waits)*99/100]
	return result{variant: "commit to visible", sqlsync: used, note: fmt.Sprintf("median %s and p99 %s", waits[len(waits)/2], used.elapsed)}
}

// writeOut is settle, also for SQLite.
func (d *database) writeOut() {
	if d.Instance != nil {
		d.settle()
		return
	}
	d.exec("PRAGMA wal_checkpoint(TRUNCATE)")
}

// accountsOf is a digest of the bank's table. SQLite has no hash function of its own.
func accountsOf(d *database) string {
	sum, count := sha256.New(), 0
	var text []byte
	d.t.check(dialect.EachRow(d.t.ctx, d.pool, func(rows *sql.Rows) error {
		count++
		err := rows.Scan(&text)
		sum.Write(text)
		return err
	}, "SELECT concat_ws('|', id, branch, balance, note, '') FROM accounts ORDER BY id"))
	return fmt.Sprintf("  accounts: %d rows, digest %x\n", count, sum.Sum(nil))
}
