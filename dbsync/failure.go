package dbsync

import (
	"errors"
	"fmt"
	"strings"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/plan"
	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/listener"
)

// serverError is an error that a session returned, as opposed to one that sqlsync found.
type serverError struct {
	error
	failure target.Failure
}

func (e *serverError) Unwrap() error { return e.error }

// classify wraps the error of a call on a session, and leaves nil alone.
func classify(db target.Database, err error) error {
	if err == nil {
		return nil
	}
	return &serverError{err, db.Classify(err)}
}

// failed reports whether the error came from a session, with the given meaning.
func failed(err error, failure target.Failure) bool {
	e, ok := errors.AsType[*serverError](err)
	return ok && e.failure == failure
}

// badData is a fault that sqlsync found in a change, and that trying again cannot mend.
type badData struct{ error }

func (e badData) Unwrap() error { return e.error }

// isBadData reports whether the error is due to the changes, not to the target's state of health.
func isBadData(err error) bool {
	return errors.As(err, new(badData)) || failed(err, target.BadData) || failed(err, target.Duplicate)
}

// badChange is bad data that has been traced to one transaction.
type badChange struct {
	error
	position event.Position
	table    *plan.Table // nil if it is not known
}

func (e *badChange) Unwrap() error { return e.error }

var verbs = map[event.Op]string{event.OpRead: "copy", event.OpInsert: "insert", event.OpUpdate: "update", event.OpDelete: "delete"}

// blame names the table and key of the event that failed.
func blame(t *plan.Table, e *event.Event, cause error) error {
	err := fmt.Errorf("table %s: cannot truncate it: %w", e.Table, cause)
	if e.Op != event.OpTruncate {
		err = fmt.Errorf("table %s, %s: cannot %s the row: %w", e.Table, identify(e), verbs[e.Op], cause)
	}
	return &badChange{badData{err}, e.Transaction.Position, t}
}

// identify shows an event's key, or the start of its row.
func identify(e *event.Event) string {
	row, label, columns := e.After, "key", e.Table.Key
	if row == nil {
		row = e.Before
	} else if e.Before != nil {
		row = event.Row(nil).AppendMerged(e.Before, row)
	}
	if columns == nil {
		label, columns = "row", []int{0, 1, 2}[:min(3, len(e.Table.Columns))]
	}
	parts := make([]string, len(columns))
	for i, column := range columns {
		c, v := e.Table.Columns[column], row.At(column)
		switch {
		case !v.HasData():
			parts[i] = c.Name + "=NULL"
		case v.Class == event.Integer || v.Class == event.Plain && c.Type.Kind == event.KindInt:
			parts[i] = c.Name + "=" + string(v.Data)
		default:
			parts[i] = fmt.Sprintf("%s=%.64q", c.Name, v.Data)
		}
	}
	return label + " (" + strings.Join(parts, ", ") + ")"
}

// offerToPark marks an error as a transaction's own, unless the stream cannot go on without that
// transaction: later rows would have other columns, or be written over the row that was in the way.
func (s *Synchronizer) offerToPark(err error) error {
	bad, known := errors.AsType[*badChange](err)
	if !known || bad.position == 0 || bad.table != nil && bad.table.KeyMayMerge && failed(err, target.Duplicate) {
		return err
	}
	return &listener.DataError{Position: bad.position, Err: err}
}
