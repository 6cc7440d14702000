package mysql

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect/mysql"
	"github.com/sqlsync-io/sqlsync/source"
	"github.com/sqlsync-io/sqlsync/source/mysql/internal/binlog"
	"github.com/sqlsync-io/sqlsync/source/mysql/internal/cursor"
)

// advanceInterval is how often the position moves over log that holds nothing to capture.
const advanceInterval = time.Second

// stream is one pass over the log, from Init until Destroy.
type stream struct {
	connector *Connector
	settings  settings
	engine    event.Engine
	database  string // the URL's
	endpoint  mysql.Endpoint
	identity  string
	dump      *dump
	captured  *captured
	// backlogEnd is where the log ended when the stream was opened.
	backlogEnd event.Position
	// awaited is the highest position that a barrier or snapshot has returned.
	awaited atomic.Uint64

	mu    sync.Mutex
	state []byte // of the cursor, whenever the sink has all that lies before it
	owed  owed

	// The rest belongs to the goroutine that runs the stream.
	cursor     *cursor.Cursor
	sink       source.Sink
	maps       tableMaps
	prepared   preparedSet
	programs   programs
	delivery   delivery
	unreported unreported
	// strangers are new tables that wait for the backlog to show where they come from.
	strangers []description
	told      event.Position // the last that the sink was given
	moved     bool           // since then
	unflushed bool
	advanced  time.Time
}

func (c *Connector) openStream(ctx context.Context, conn *mysql.Conn, from source.Checkpoint, sink source.Sink) (s *stream, err error) {
	s = &stream{connector: c, engine: conn.Engine, database: conn.Database, endpoint: conn.Endpoint, identity: conn.Identity, sink: sink}
	resuming := from.Position != 0
	if resuming {
		if s.cursor, err = cursor.Parse(from.State); err != nil {
			return nil, broken("%w", err)
		}
		if s.cursor.Database != s.databaseSum() {
			return nil, connection.Fatal(fmt.Errorf(
				"this data directory was made for another source than the database %q: correct the URL, or use another data directory", s.database))
		}
	}
	if s.settings, err = readSettings(ctx, conn); err != nil {
		return nil, err
	}
	scheme := s.settings.scheme()
	if resuming {
		scheme = s.cursor.Scheme
	}
	// The catalog holds all that lies before this place. What keeps it from being read, the survey names better.
	present, unreadable := logEnd(ctx, conn, scheme)
	found, err := c.survey(ctx, conn, resuming && s.cursor.Selection == c.selection.checksum())
	if err == nil && resuming {
		err = prove(ctx, conn, s.settings, s.cursor)
	} else {
		s.cursor = present
	}
	if err = cmp.Or(err, unreadable); err != nil {
		return nil, err
	}
	end, err := logEnd(ctx, conn, s.cursor.Scheme)
	if err != nil {
		return nil, err
	}
	s.backlogEnd = end.Position()
	request := s.cursor.Request()
	request.ReplicaID = c.replicaID
	if s.dump, err = openDump(ctx, conn.Endpoint, request); err != nil {
		return nil, explain(err, s.cursor)
	}
	if err := s.start(descriptions(found.tables, present.Position(), s.backlogEnd), resuming); err != nil {
		s.dump.close()
		return nil, err
	}
	return s, nil
}

func (s *stream) databaseSum() uint32 { return crc32.ChecksumIEEE([]byte(s.database)) }

// start ties the cursor to the open log, and tells the sink what is captured.
func (s *stream) start(tables []description, resuming bool) error {
	at, server := s.cursor, s.settings.serverName()
	if resuming && at.Server != server || at.File != s.dump.File {
		if err := at.Enter(s.dump.File, s.dump.Created, binlog.FirstOffset); err != nil {
			return broken("%w", err)
		}
	}
	at.Server, at.Created, at.Selection = server, s.dump.Created, s.connector.selection.checksum()
	at.Database = s.databaseSum()
	s.maps = tableMaps{database: s.database, selection: s.connector.selection}
	s.told = at.Position()
	s.move()
	if !resuming {
		if err := cmp.Or(s.advance(), s.sink.Flush()); err != nil {
			return err
		}
	}
	return s.resumeCapture(tables)
}

func (s *stream) run(ctx context.Context, sink source.Sink) error {
	defer context.AfterFunc(ctx, s.dump.close)()
	s.sink = sink
	s.dump.BeforeWaiting(func() error { return s.beforeWaiting(ctx) })
	reading := assembler{log: s.dump.Reader, maps: &s.maps, between: s.passOver}
	for {
		txn, err := reading.next()
		if err == nil {
			err = s.finish(ctx, txn)
		}
		if errors.Is(err, io.EOF) {
			err = errors.New("the server stopped sending its log")
		}
		if err != nil {
			return cmp.Or(ctx.Err(), explain(err, s.cursor))
		}
	}
}

// passOver moves over an event that is part of no transaction.
func (s *stream) passOver(e *binlog.Event) error {
	switch {
	case e.End == 0, e.Type == replication.ROTATE_EVENT:
		return nil
	case e.Type == replication.FORMAT_DESCRIPTION_EVENT:
		if err := s.cursor.Enter(s.dump.File, s.dump.Created, e.End); err != nil {
			return broken("%w", err)
		}
	case e.End <= s.cursor.Offset: // a server that skips by GTID still sends what lies between them
		return nil
	case e.Class() == binlog.Incident:
		return incident(s.dump.File, e)
	case e.Type == replication.PREVIOUS_GTIDS_EVENT && s.cursor.Scheme == cursor.MySQLGTIDs:
		previous, err := e.PreviousGTIDs()
		if err != nil {
			return err
		}
		if !s.cursor.Request().GTIDs.Contain(previous) {
			return broken("%s follows the GTIDs %q, of which some were never in the log, as after loading a dump", s.dump.File, previous)
		}
	}
	s.cursor.Offset = e.End
	s.move()
	return nil
}

// finish passes a whole transaction to the sink.
func (s *stream) finish(ctx context.Context, txn *transaction) error {
	if err := s.settleBetween(ctx); err != nil {
		return err
	}
	before := s.cursor.Position()
	if err := s.cursor.Pass(txn.id, txn.last); err != nil {
		return broken("%w", err)
	}
	s.delivery.reset(before, event.Transaction{
		Position:     s.cursor.Position(),
		CommitMicros: cmp.Or(txn.id.CommitMicros, int64(txn.last.Seconds)*1e6),
		Trail:        txn.trail(),
	})
	var err error
	switch txn.ending {
	case commits:
		err = s.deliver(ctx, txn)
	case prepares:
		s.prepared.keep(txn)
	case commitsPrepared:
		err = s.deliverPrepared(ctx, txn)
	case rollsBackPrepared:
		s.prepared.take(txn.xid)
	}
	if err != nil {
		return err
	}
	return s.commit(ctx)
}

// commit ends the transaction in hand, with the schema changes that can be reported by then.
func (s *stream) commit(ctx context.Context) error {
	if err := s.settle(ctx); err != nil {
		return err
	}
	d, changed := &s.delivery, s.unreported.changed
	if changed {
		s.cursor.Unreported = s.unreported.save()
		s.noteOwed(false)
	}
	if s.move(); d.begun {
		s.told, s.moved, s.unflushed = s.cursor.Position(), false, true
		if err := s.sink.Commit(s.state); err != nil {
			return err
		}
	}
	if len(d.gone)+len(d.come) > 0 {
		if err := s.captured.relist(d.gone, d.come, d.txn.Position-1); err != nil {
			return err
		}
	}
	if changed {
		s.noteOwed(true)
	}
	return nil
}

// move notes that all before the cursor has been dealt with.
func (s *stream) move() {
	s.mu.Lock()
	s.state, s.moved = s.cursor.AppendState(s.state[:0]), true
	s.mu.Unlock()
}

func (s *stream) advance() error {
	s.told, s.moved, s.unflushed, s.advanced = s.cursor.Position(), false, true, time.Now()
	return s.sink.Advance(source.Checkpoint{Position: s.told, State: slices.Clone(s.state)})
}

// beforeWaiting runs at least once a heartbeat, and never while the sink is within a transaction.
func (s *stream) beforeWaiting(ctx context.Context) error {
	if err := s.settleBetween(ctx); err != nil {
		return err
	}
	if s.moved && (s.unflushed || uint64(s.told) < s.awaited.Load() || time.Since(s.advanced) >= advanceInterval) {
		if err := s.advance(); err != nil {
			return err
		}
	}
	if !s.unflushed {
		return nil
	}
	s.unflushed = false
	return s.sink.Flush()
}

// reached returns how far the stream has come, having proved that the connection leads to the
// same history. Any goroutine may call it.
func (s *stream) reached(ctx context.Context, conn *mysql.Conn) (*cursor.Cursor, error) {
	s.mu.Lock()
	at, err := cursor.Parse(s.state)
	s.mu.Unlock()
	if err != nil {
		return nil, err
	}
	server, err := readSettings(ctx, conn)
	if err != nil {
		return nil, err
	}
	return at, prove(ctx, conn, server, at)
}

// await makes the stream report a position as soon as it gets there.
func (s *stream) await(position event.Position) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.awaited.Store(max(s.awaited.Load(), uint64(position)))
}

func (s *stream) barrier(ctx context.Context, conn *mysql.Conn) (event.Position, error) {
	at, err := s.reached(ctx, conn)
	if err != nil {
		return 0, err
	}
	if err := s.admitStrangers(ctx, conn, at.Scheme, at.Position()); err != nil {
		return 0, err
	}
	end, err := logEnd(ctx, conn, at.Scheme)
	if err != nil {
		return 0, err
	}
	position := max(end.Position(), at.Position())
	s.await(position)
	return position, nil
}
