package arbiter

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/sqlsync-io/sqlsync/internal/dialect"
)

const (
	// statementTimeout leaves the holder time to try again before its lease lapses.
	statementTimeout = time.Second
	ddlTimeout       = 5 * time.Second
	connectTimeout   = 5 * time.Second
)

// conn is a connection whose calls end with their context.
type conn interface {
	dialect.Querier
	io.Closer
}

// use runs one statement. After a failure the next connects anew, and so finds a new primary.
func (a *Arbiter) use(ctx context.Context, timeout time.Duration, statement func(context.Context, conn) error) (err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.conn == nil {
		connecting, cancel := context.WithTimeout(ctx, connectTimeout)
		defer cancel()
		c, err := a.connect(connecting)
		if err != nil {
			return fmt.Errorf("arbiter %s: %w", a.address, err)
		}
		a.conn = c
	}
	bounded, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if err = statement(bounded, a.conn); err == nil {
		return nil
	}
	kind := a.kind(err)
	if kind != noTable && kind != duplicate || bounded.Err() != nil {
		_ = a.disconnect() // the statement's error says more
	}
	if errors.Is(bounded.Err(), context.DeadlineExceeded) {
		return fmt.Errorf("arbiter %s gave no answer in %s: check the network, the database's load, and that nothing locks the table %s", a.address, timeout, table)
	}
	return fmt.Errorf("arbiter %s: %w; %s", a.address, err, remedies[kind])
}

func (a *Arbiter) exec(ctx context.Context, timeout time.Duration, statement string) (rows int64, err error) {
	err = a.use(ctx, timeout, func(ctx context.Context, c conn) error {
		result, err := c.ExecContext(ctx, a.durably+statement)
		if err == nil {
			rows, err = result.RowsAffected()
		}
		return err
	})
	return rows, err
}

// Close ends the connection.
func (a *Arbiter) Close() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.disconnect()
}

func (a *Arbiter) disconnect() error {
	c := a.conn
	if a.conn = nil; c == nil {
		return nil
	}
	return c.Close()
}

// failure is a kind of error that all engines have.
type failure int

const (
	other failure = iota
	noTable
	duplicate
	denied
	readOnly
	locked
)

const elsewhere = ", or set the group's arbiter to another database"

var remedies = map[failure]string{
	other:     "check that the database is running and can be reached",
	noTable:   "the table " + table + " was dropped, and will be made again",
	duplicate: "another node was first",
	denied:    "let the user create and drop the table " + table + ", and SELECT, INSERT, UPDATE and DELETE in it" + elsewhere,
	readOnly:  "the lease needs a database that can be written: name the primary in the URL" + elsewhere,
	locked:    "end the transaction that holds the lock" + elsewhere,
}
