// Command synchronizer is sqlsync with one more type of listener, "synchronizer", which keeps equal
// tables that already exist in another database. It reconnects, takes an encrypted password, and
// applies each change exactly once. Unlike the built-in dbsync, it writes row by row.
package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"

	"github.com/sqlsync-io/sqlsync"
	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/listener"
	"github.com/sqlsync-io/sqlsync/listener/sqlconn"
)

func main() {
	listener.Register("synchronizer", newSynchronizer)
	sqlsync.Main()
}

// synchronizer gets Resume, Report and Close from the Store.
type synchronizer struct{ *sqlconn.Store }

func newSynchronizer(_ context.Context, params listener.Params) (listener.Listener, error) {
	var settings struct{ Target, Password string }
	// Decode decrypts a password that is written as enc:….
	if err := params.Decode(&settings); err != nil {
		return nil, err
	}
	announce := connection.StateFuncs{Alive: func(old connection.State, c *connection.Connection) {
		params.Log.Info("connected to the target", "target", c.Name(), "was", old)
	}}
	store, err := sqlconn.NewStore(params, sqlconn.Config{
		URL: settings.Target, Password: settings.Password, States: []connection.StateListener{announce},
	})
	if err != nil {
		return nil, fmt.Errorf("target: %w", err)
	}
	return synchronizer{store}, nil
}

// ProcessEvents commits the rows together with the checkpoint.
func (s synchronizer) ProcessEvents(ctx context.Context, batch event.Batch) error {
	return s.Apply(ctx, batch, func(tx *sql.Conn) error {
		for _, e := range batch.Events {
			if err := s.write(ctx, tx, &e); err != nil {
				return fmt.Errorf("table %s: %w", e.Table, err)
			}
		}
		return nil
	})
}

func (s synchronizer) write(ctx context.Context, tx *sql.Conn, e *event.Event) error {
	table := s.Quote(e.Table.Name)
	switch {
	case e.Op == event.OpSchemaChange:
		if a := e.Alteration(); !a.Recopy && !a.MovesColumns() && a.NewName(e.Table.TableName) == e.Table.TableName {
			return nil // a new index, say, or a drop
		}
		return fmt.Errorf("it %s, which this listener cannot follow: adapt and empty it on the target, and run listener resync", e.Cause())
	case len(e.Table.Key) == 0:
		return errors.New("it has no key")
	case e.Op == event.OpTruncate:
		return s.statement("DELETE FROM "+table).run(ctx, tx)
	case e.Op == event.OpUpdate:
		key := e.Key()
		if e.KeyChanged() {
			key = e.Old().Key()
		}
		return s.statement("UPDATE "+table).with(" SET ", e.New().Fields(), ", ").with(" WHERE ", key, " AND ").run(ctx, tx)
	case e.Op == event.OpDelete, e.Op == event.OpRead: // a copy that was interrupted begins again
		err := s.statement("DELETE FROM "+table).with(" WHERE ", e.Key(), " AND ").run(ctx, tx)
		if err != nil || e.Op == event.OpDelete {
			return err
		}
	}
	insert := &statement{db: s.DB, fields: e.New().Fields()}
	var names, places []string
	for i, f := range insert.fields {
		names, places = append(names, s.Quote(f.Name())), append(places, s.Placeholder(i+1))
	}
	insert.text = fmt.Sprintf("INSERT INTO %s (%s) VALUES (%s)", table, strings.Join(names, ", "), strings.Join(places, ", "))
	return insert.run(ctx, tx)
}

// statement is SQL and its arguments.
type statement struct {
	db     *sqlconn.DB
	text   string
	fields []event.Field
}

func (s synchronizer) statement(text string) *statement { return &statement{db: s.DB, text: text} }

// with adds a clause of the form "a = ?, b = ?".
func (s *statement) with(keyword string, fields []event.Field, separator string) *statement {
	var terms []string
	for _, f := range fields {
		s.fields = append(s.fields, f)
		terms = append(terms, s.db.Quote(f.Name())+" = "+s.db.Placeholder(len(s.fields)))
	}
	s.text += keyword + strings.Join(terms, separator)
	return s
}

func (s *statement) run(ctx context.Context, tx *sql.Conn) error {
	args, err := s.db.Args(s.fields...)
	if err == nil {
		_, err = tx.ExecContext(ctx, s.text, args...)
	}
	return err
}
