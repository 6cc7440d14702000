package mysql

import (
	"bytes"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/source/mysql/internal/binlog"
)

// trail reads what a DBSynchronizer leaves in the log: the name of a savepoint, or the comment
// that starts a statement which commits by itself.
func (t *transaction) trail() event.Trail {
	for name := range t.savepoints {
		if trail := event.ParseTrail(name); !trail.IsZero() {
			return trail
		}
	}
	if t.begun || t.last.Class() != binlog.Statement {
		return event.Trail{}
	}
	q, err := t.last.Query()
	if err != nil {
		return event.Trail{} // delivering the statement reports it
	}
	comment, _, _ := bytes.Cut(q.Text, []byte(" */"))
	return event.ParseTrail(string(bytes.TrimPrefix(comment, []byte("/* "))))
}
