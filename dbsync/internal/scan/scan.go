// Package scan reads the tables of a source or target, whole or by key. It changes nothing, takes
// no lock that a writer waits for, and gives values the forms of package event.
package scan

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect"
)

// partRows is the fewest rows that are worth a connection of their own.
const partRows = 25_000

// everyRow is the condition that reads a table whole.
const everyRow = "1 = 1"

// Config is what a Database is opened from.
type Config struct {
	URL string
	// Password, if set, replaces the URL's.
	Password string
	// Dir is the folder that a relative path in the URL starts from.
	Dir string
	// Readers is the most connections that read one table at once.
	Readers int
}

// Query names what to read of a table.
type Query struct {
	Table   *event.Table
	Columns []event.Column
	// Opaque marks the columns whose values may come in any form that is equal just for equal values.
	Opaque []bool
}

// Emit takes a row, which is valid until it returns.
type Emit func(row event.Row) error

// Catalog is a connection that knows an engine. Its queries see what is committed.
type Catalog interface {
	dialect.Querier
	dialect.Quoter
	// Identity is equal for two databases exactly when they are the same.
	Identity(ctx context.Context) (string, error)
	// Describe returns those of the tables that exist.
	Describe(ctx context.Context, names []event.TableName) ([]*event.Table, error)
	// HasWriter reports whether a DBSynchronizer is seen to be connected.
	HasWriter(ctx context.Context, owner string) (bool, error)
	Close() error

	// split returns up to so many conditions, of which each row meets one, or none to read the table whole.
	split(ctx context.Context, table *event.Table, most int) ([]string, error)
	// literal returns SQL that compares equal to a column's value.
	literal(c event.Column, v event.Value) string
	connect(ctx context.Context) (reader, error)
}

// reader is a connection that reads rows.
type reader interface {
	// begin starts a transaction. Where the engine allows, it sees what the peer's does, if one is given.
	begin(ctx context.Context, peer reader) error
	read(ctx context.Context, q Query, where string, emit Emit) error
	end(ctx context.Context) error
	Close() error
}

// Database is for one goroutine at a time.
type Database struct {
	Catalog
	most    int
	readers []reader
}

// Open connects to a database that exists.
func Open(ctx context.Context, c Config) (*Database, error) {
	engine, err := dialect.EngineOf(c.URL)
	if err != nil {
		return nil, err
	}
	d := &Database{most: c.Readers}
	switch engine {
	case event.Postgres:
		d.Catalog, err = openPostgres(ctx, c)
	case event.SQLite:
		d.Catalog, err = openSQLite(ctx, c)
	default:
		d.Catalog, err = openMySQL(ctx, c)
	}
	if err != nil {
		return nil, err
	}
	return d, nil
}

// Close ends all connections.
func (d *Database) Close() error {
	d.dropReaders()
	return d.Catalog.Close()
}

func (d *Database) dropReaders() {
	for _, r := range d.readers {
		_ = r.Close() // it only read, and may be lost already
	}
	d.readers = nil
}

// Scan reads all rows, in ranges side by side. It asks newEmit, on the caller's goroutine, for each range's Emit.
func (d *Database) Scan(ctx context.Context, q Query, newEmit func() Emit) error {
	ranges, err := d.split(ctx, q.Table, d.most)
	if err != nil {
		return fmt.Errorf("dividing table %s: %w", q.Table, err)
	}
	if len(ranges) == 0 {
		ranges = []string{everyRow}
	}
	return d.read(ctx, q, ranges, newEmit)
}

// Find reads the rows whose by columns equal those of one of the keys, which hold just these
// columns and no NULL. The column's collation decides what is equal.
func (d *Database) Find(ctx context.Context, q Query, by []event.Column, keys []event.Row, emit Emit) error {
	matches, terms := make([]string, len(keys)), make([]string, len(by))
	for i, key := range keys {
		for j, v := range key.Values(nil) {
			if terms[j] = d.literal(by[j], v); len(by) > 1 {
				terms[j] = d.Name(by[j].Name) + " = " + terms[j]
			}
		}
		matches[i] = strings.Join(terms, " AND ")
	}
	where := "((" + strings.Join(matches, ") OR (") + "))"
	if len(by) == 1 {
		where = d.Name(by[0].Name) + " IN (" + strings.Join(matches, ", ") + ")"
	}
	return d.read(ctx, q, []string{where}, func() Emit { return emit })
}

func (d *Database) read(ctx context.Context, q Query, conditions []string, newEmit func() Emit) error {
	err := d.begin(ctx, len(conditions))
	if err == nil {
		reading, ctx := errgroup.WithContext(ctx)
		for i, where := range conditions {
			emit := newEmit()
			reading.Go(func() error {
				if err := d.readers[i].read(ctx, q, where, emit); err != nil {
					return err
				}
				return d.readers[i].end(ctx)
			})
		}
		err = reading.Wait()
	}
	if err != nil {
		d.dropReaders()
		return fmt.Errorf("reading table %s: %w", q.Table, err)
	}
	return nil
}

// begin connects first, so that the transactions start close together.
func (d *Database) begin(ctx context.Context, count int) error {
	for len(d.readers) < count {
		r, err := d.connect(ctx)
		if err != nil {
			return err
		}
		d.readers = append(d.readers, r)
	}
	err := d.readers[0].begin(ctx, nil)
	for _, r := range d.readers[1:count] {
		err = errors.Join(err, r.begin(ctx, d.readers[0]))
	}
	return err
}

// between returns the conditions for the ranges that rising bounds cut a column into. It must hold no NULL.
func between(column string, bounds []string) (conditions []string) {
	if len(bounds) == 0 {
		return nil
	}
	from := ""
	for _, bound := range bounds {
		conditions, from = append(conditions, from+column+" < "+bound), column+" >= "+bound+" AND "
	}
	return append(conditions, strings.TrimSuffix(from, " AND "))
}

// evenly returns the bounds of up to so many ranges between two numbers, each at least least wide.
func evenly(low, high, least int64, most int, format string) (bounds []string) {
	width := uint64(high - low)
	parts := min(width/uint64(least), uint64(most))
	for i := uint64(1); i < parts; i++ {
		bounds = append(bounds, fmt.Sprintf(format, low+int64(width/parts*i)))
	}
	return bounds
}
