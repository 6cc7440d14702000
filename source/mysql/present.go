package mysql

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect/mysql"
	"github.com/sqlsync-io/sqlsync/source"
	"github.com/sqlsync-io/sqlsync/source/mysql/internal/binlog"
	"github.com/sqlsync-io/sqlsync/source/mysql/internal/cursor"
	"github.com/sqlsync-io/sqlsync/source/mysql/internal/statement"
)

// Present implements source.Presenter.
func (c *Connector) Present(ctx context.Context, like event.Position) (event.Position, error) {
	return connected(ctx, c, func(conn *mysql.Conn) (event.Position, error) {
		server, err := readSettings(ctx, conn)
		if err != nil {
			return 0, err
		}
		scheme := server.scheme()
		if cursor.IsOffset(like) { // a stream that began without GTIDs stays so
			scheme = cursor.Offsets
		}
		end, err := logEnd(ctx, conn, scheme)
		if err != nil {
			return 0, err
		}
		return end.Position(), nil
	})
}

// peekTimeout bounds the reading of a log that holds only other tables' changes.
const peekTimeout = time.Minute

// NothingAfter implements source.Peeker. It reads the log from the checkpoint to its present end.
func (c *Connector) NothingAfter(ctx context.Context, applied source.Checkpoint) bool {
	at, err := cursor.Parse(applied.State)
	if err != nil {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, peekTimeout)
	defer cancel()
	nothing, err := connected(ctx, c, func(conn *mysql.Conn) (bool, error) {
		server, err := readSettings(ctx, conn)
		if err == nil {
			err = prove(ctx, conn, server, at)
		}
		if err != nil {
			return false, err
		}
		end, err := logEnd(ctx, conn, at.Scheme)
		if err != nil {
			return false, err
		}
		s := &stream{connector: c, database: conn.Database, cursor: at, maps: tableMaps{database: conn.Database, selection: c.selection}}
		if s.dump, err = openDump(ctx, conn.Endpoint, at.Request()); err != nil {
			return false, err
		}
		defer s.dump.close()
		defer context.AfterFunc(ctx, s.dump.close)()
		return s.nothingBefore(end.Position()), nil
	})
	return err == nil && nothing
}

func (s *stream) nothingBefore(end event.Position) bool {
	reading := assembler{log: s.dump.Reader, maps: &s.maps, between: s.passOver}
	for s.cursor.Position() < end {
		txn, err := reading.next()
		if err != nil {
			break
		}
		if txn.letGo || txn.ending == commitsPrepared || slices.ContainsFunc(txn.held, s.mayConcern) || s.cursor.Pass(txn.id, txn.last) != nil {
			return false
		}
	}
	return s.cursor.Position() >= end
}

// mayConcern is false only for a statement that is sure to leave the captured databases alone.
func (s *stream) mayConcern(e heldEvent) bool {
	if e.Class() != binlog.Statement {
		return true
	}
	q, err := e.Query()
	if err != nil {
		return true
	}
	parsed := statement.Parse(string(q.Text), string(q.Database), q.SQLMode)
	return parsed.Mentions != nil || slices.ContainsFunc(parsed.Effects, func(effect statement.Effect) bool {
		return slices.ContainsFunc(s.connector.selection.databases(s.database), func(database string) bool {
			return strings.EqualFold(database, effect.Name.Database) || strings.EqualFold(database, effect.To.Database)
		})
	})
}
