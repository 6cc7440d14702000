package mysql

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect"
	"github.com/sqlsync-io/sqlsync/internal/dialect/mysql"
	"github.com/sqlsync-io/sqlsync/internal/finding"
	"github.com/sqlsync-io/sqlsync/source"
	"github.com/sqlsync-io/sqlsync/source/mysql/internal/cursor"
)

// A reader waits as long as its consumer takes.
const readerSettings = `SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ;
	SET SESSION net_write_timeout = 31536000, wait_timeout = 2147483`

// snapshot is transactions on several connections that all see the same rows.
type snapshot struct {
	position event.Position
	state    []byte
	tables   []*event.Table
	splits   map[event.TableName]*split
	readers  []*mysql.Conn
	free     chan *mysql.Conn
}

// Snapshot implements source.Database.
func (c *Connector) Snapshot(ctx context.Context, names []event.TableName) (source.Snapshot, error) {
	s := &snapshot{splits: map[event.TableName]*split{}}
	_, err := connected(ctx, c, func(control *mysql.Conn) (struct{}, error) { return struct{}{}, s.open(ctx, c, control, names) })
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *snapshot) open(ctx context.Context, c *Connector, control *mysql.Conn, names []event.TableName) error {
	tables, err := describeForCopy(ctx, control, names)
	if err != nil {
		return err
	}
	for range source.Readers {
		reader, err := c.server.Connect(ctx)
		if err != nil {
			return err
		}
		if s.readers = append(s.readers, reader); reader.Identity != control.Identity {
			return errors.New("connections to the source's address reach different servers: give the address of one server")
		}
		if _, err := reader.ExecContext(ctx, readerSettings); err != nil {
			return err
		}
	}
	aligner := aligner{control: control, readers: s.readers, tables: namesOf(tables), log: c.log}
	var aligned []*mysql.Conn
	if stream := c.stream.Load(); c.copyOnly {
		s.position = 1
		aligned, err = aligner.alignAnywhere(ctx)
	} else if stream == nil {
		return errNotStarted
	} else if aligner.floor, err = stream.reached(ctx, control); err == nil {
		var at *cursor.Cursor
		if aligned, at, err = aligner.align(ctx); err == nil {
			s.position, s.state = at.Position(), at.AppendState(nil)
			stream.await(s.position)
		}
	}
	if err != nil {
		return err
	}
	s.free = make(chan *mysql.Conn, len(aligned))
	for _, reader := range s.readers {
		if !slices.Contains(aligned, reader) {
			_ = reader.Close() // it has read nothing
		}
	}
	s.readers = aligned
	return s.plan(ctx, aligner.tables)
}

// plan fixes the tables' definitions, and splits them. Every reader opens every table now: if it
// did so later it could queue behind an ALTER TABLE that waits for another reader.
func (s *snapshot) plan(ctx context.Context, names []event.TableName) (err error) {
	for _, reader := range s.readers {
		if opened, err := touch(ctx, reader, names...); err != nil {
			return fmt.Errorf("open %s: %w", names[min(opened, len(names)-1)], err)
		}
		s.free <- reader
	}
	if s.tables, err = describeForCopy(ctx, s.readers[0], names); err != nil {
		return err
	}
	for _, table := range s.tables {
		if s.splits[table.TableName], err = newSplit(ctx, s.readers[0], table); err != nil {
			return fmt.Errorf("split %s: %w", table, err)
		}
	}
	return nil
}

func describeForCopy(ctx context.Context, conn *mysql.Conn, names []event.TableName) ([]*event.Table, error) {
	tables, err := mysql.Describe(ctx, conn, names)
	r := refusal{err: err}
	for _, table := range tables {
		if table.Options != "ENGINE=InnoDB" {
			r.add("table %s has %s, which cannot be read consistently without blocking its writers: leave it out, or run %w",
				table, table.Options, finding.SQLf("ALTER TABLE %s ENGINE=InnoDB;", mysql.Quoter.Table(table.TableName)))
		}
	}
	return tables, r.result()
}

func (s *snapshot) Position() event.Position { return s.position }

func (s *snapshot) State() []byte { return s.state }

func (s *snapshot) Tables() []*event.Table { return s.tables }

func (s *snapshot) Parts(table *event.Table) int { return s.splits[table.TableName].parts }

func (s *snapshot) Read(ctx context.Context, table *event.Table, part int, emit func([]event.Row) error) error {
	return s.withReader(ctx, func(reader *mysql.Conn) error {
		span, exists, err := s.splits[table.TableName].span(ctx, reader, part)
		if err != nil || !exists {
			return err
		}
		return readRows(ctx, reader, table, emit, within(table, span))
	})
}

// withReader waits for a free connection.
func (s *snapshot) withReader(ctx context.Context, read func(*mysql.Conn) error) error {
	select {
	case reader := <-s.free:
		defer func() { s.free <- reader }()
		return read(reader)
	case <-ctx.Done():
		return ctx.Err()
	}
}

// readRows passes on, in chunks, the rows that each of the clauses selects.
func readRows(ctx context.Context, reader *mysql.Conn, table *event.Table, emit func([]event.Row) error, clauses ...string) error {
	ctx, abandon := context.WithCancel(ctx)
	defer abandon()
	chunker, scanner := source.Chunker{Emit: emit}, mysql.NewScanner(table.Columns)
	for _, clause := range clauses {
		err := dialect.EachRow(ctx, reader, func(rows *sql.Rows) (err error) {
			if chunker.Buffer, err = scanner.AppendRow(chunker.Buffer, rows); err == nil {
				err = chunker.EndRow()
			}
			if err != nil {
				abandon() // or the rest of the part would be fetched and thrown away
			}
			return err
		}, selectFrom(table)+clause)
		if err != nil {
			return err
		}
	}
	return chunker.Flush()
}

func (s *snapshot) Close() error {
	for _, reader := range s.readers {
		_ = reader.Close() // it only read, and may be lost already
	}
	return nil
}
