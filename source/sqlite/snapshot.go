package sqlite

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect/sqlite"
	"github.com/sqlsync-io/sqlsync/source"
)

type snapshot struct {
	position int64
	state    []byte
	tables   []*event.Table
	conns    []*sqlite.Conn
	free     chan *sqlite.Conn
}

// Snapshot implements source.Database. Each table is one part, and tables are read side by side.
func (c *Connector) Snapshot(ctx context.Context, tables []event.TableName) (source.Snapshot, error) {
	s := &snapshot{free: make(chan *sqlite.Conn, source.Readers)}
	if err := c.openSnapshot(ctx, s, tables); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (c *Connector) openSnapshot(ctx context.Context, s *snapshot, tables []event.TableName) (err error) {
	// Each connection parses every table's triggers, if only to pass over them, so many tables get few.
	const parsedTables = 400
	readers := max(1, min(len(tables), source.Readers, parsedTables/max(len(tables), 1)))
	if c.config.CopyOnly {
		readers = 1 // only the write lock could give several the same view
	}
	for range readers {
		conn, err := sqlite.OpenSkimmed(ctx, c.path)
		if err != nil {
			return err
		}
		s.conns = append(s.conns, conn)
		s.free <- conn
	}
	if c.config.CopyOnly {
		err = c.beginUnmarked(ctx, s)
	} else {
		err = c.beginMarked(ctx, s)
	}
	if err == nil {
		s.tables, err = sqlite.Describe(ctx, s.conns[0], tables)
	}
	// Counting decodes no row, and the file has no estimate that can be trusted.
	for i := 0; i < len(s.tables) && err == nil; i++ {
		s.tables[i].EstimatedRows, err = number(ctx, s.conns[0], "SELECT count(*) FROM "+quote.Table(s.tables[i].TableName))
	}
	return err
}

// beginMarked starts reading while nobody can commit, at a marker where the stream will be cut.
func (c *Connector) beginMarked(ctx context.Context, s *snapshot) error {
	defer c.wake.Ring()
	return c.connected(ctx, func(conn *sqlite.Conn) error {
		return c.writeVerified(ctx, conn, func() (err error) {
			if s.position, err = c.note(ctx, conn, opMarker); err != nil {
				return err
			}
			marker, err := c.anchorAt(ctx, conn, s.position)
			if err != nil {
				return err
			}
			s.state = marker.checkpoint().State
			return s.begin(ctx)
		})
	})
}

func (c *Connector) beginUnmarked(ctx context.Context, s *snapshot) error {
	wal, err := isWAL(ctx, s.conns[0])
	if err != nil {
		return err
	}
	if !wal {
		c.log.Warn("the source is not in WAL mode, so other processes cannot write to it while it is read; PRAGMA journal_mode = WAL avoids that")
	}
	return s.begin(ctx)
}

// begin starts the read transactions, which take their view at the first read.
func (s *snapshot) begin(ctx context.Context) error {
	for _, conn := range s.conns {
		if _, err := conn.ExecContext(ctx, "BEGIN; PRAGMA schema_version"); err != nil {
			return err
		}
	}
	return nil
}

func (s *snapshot) Position() event.Position { return event.Position(s.position) }

func (s *snapshot) State() []byte { return s.state }

func (s *snapshot) Tables() []*event.Table { return s.tables }

func (s *snapshot) Parts(*event.Table) int { return 1 }

func (s *snapshot) Read(ctx context.Context, table *event.Table, _ int, emit func([]event.Row) error) error {
	return s.read(ctx, table, emit, "", nil)
}

// withConn waits for a free connection.
func (s *snapshot) withConn(ctx context.Context, read func(*sqlite.Conn) error) error {
	select {
	case conn := <-s.free:
		defer func() { s.free <- conn }()
		return read(conn)
	case <-ctx.Done():
		return ctx.Err()
	}
}

// read passes on, in chunks, the rows that a clause selects with each list of parameters.
func (s *snapshot) read(ctx context.Context, table *event.Table, emit func([]event.Row) error, clause string, parameters ...[]event.Value) error {
	chunker := source.Chunker{Emit: emit}
	take := func(row event.Row) error {
		chunker.Buffer = append(chunker.Buffer, row...)
		return chunker.EndRow()
	}
	return s.withConn(ctx, func(conn *sqlite.Conn) error {
		statement, err := conn.Prepare(selectFrom(table) + clause)
		if err != nil {
			return err
		}
		defer statement.Close()
		for _, values := range parameters {
			if err := statement.Each(ctx, take, values...); err != nil {
				return err
			}
		}
		return chunker.Flush()
	})
}

func (s *snapshot) Close() (err error) {
	for _, conn := range s.conns {
		err = errors.Join(err, conn.Close())
	}
	s.conns = nil
	return err
}

func selectFrom(table *event.Table) string {
	return sqlite.SelectAll(table.Columns) + quote.Table(table.TableName) + " AS t"
}

// FetchRow implements source.Database.
func (c *Connector) FetchRow(ctx context.Context, table *event.Table, row event.Row) (found event.Row, err error) {
	if len(table.Key) == 0 {
		return nil, fmt.Errorf("table %q has no key by which to fetch a row", table.Name)
	}
	key := make([]event.Value, len(table.Key))
	for i, place := range table.Key {
		key[i] = row.At(place)
	}
	err = c.connected(ctx, func(conn *sqlite.Conn) error {
		return conn.Each(ctx, func(row event.Row) error {
			found = slices.Clone(row)
			return nil
		}, selectFrom(table)+whereKey(table), key...)
	})
	return found, err
}
