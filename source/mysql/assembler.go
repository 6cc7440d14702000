package mysql

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/sqlsync-io/sqlsync/source/mysql/internal/binlog"
	"github.com/sqlsync-io/sqlsync/source/mysql/internal/statement"
)

// assembler cuts the log into transactions.
type assembler struct {
	log  *binlog.Reader
	maps *tableMaps
	// between is given the events that are part of no transaction.
	between func(*binlog.Event) error
	txn     transaction
}

// next returns the next whole transaction, which is valid until it is called again.
func (a *assembler) next() (*transaction, error) {
	a.maps.trim()
	t, open := &a.txn, false
	for {
		e, err := a.log.Next()
		if err != nil {
			return nil, err
		}
		switch class := e.Class(); {
		case class == binlog.Incident:
			open, err = false, a.between(e)
		case class == binlog.Unknown:
			err = broken("at %s:%d the log holds an event of the unknown type %d, which may change data; a newer sqlsync may know it", a.log.File, e.Start, e.Type)
		case class == binlog.Inert:
			// A crash can leave a file that ends within a transaction, which then never committed.
			if open = open && e.Type != replication.FORMAT_DESCRIPTION_EVENT; !open {
				err = a.between(e)
			}
		case open == (class == binlog.Opening):
			err = fmt.Errorf("%w: %s at %s:%d is out of place", binlog.ErrCorrupt, e.Type, a.log.File, e.Start)
		case class == binlog.Opening:
			*t, open = transaction{file: a.log.File, start: e.Start, sum: e.Sum, held: t.held[:0], arena: t.arena[:0]}, true
			t.id, err = e.GTID()
			t.begun = t.id.Begins
		default:
			t.length++
			if err = a.add(e, class); err == nil && t.ending != unfinished {
				t.last = e
				return t, nil
			}
		}
		if err != nil {
			return nil, err
		}
	}
}

func (a *assembler) add(e *binlog.Event, class binlog.Class) (err error) {
	t := &a.txn
	switch class {
	case binlog.Commit:
		t.ending = commits
	case binlog.Prepare:
		var onePhase bool
		if t.xid, onePhase, err = e.Prepared(); onePhase {
			t.ending = commits
		} else {
			t.ending = prepares
		}
	case binlog.Statement:
		return t.addStatement(e)
	default:
		var table *tableMap
		if table, err = a.maps.of(e); err == nil && table.selected {
			t.hold(e)
		} else if err == nil && t.marked == 0 && table.name == skipTable && e.Inserts() {
			t.marked = t.length
		}
	}
	return err
}

// isControl reports whether a statement only steers its transaction. The server writes these itself.
func isControl(text []byte) bool {
	return slices.ContainsFunc([]string{"BEGIN", "COMMIT", "ROLLBACK", "SAVEPOINT", "XA"}, func(verb string) bool {
		return bytes.HasPrefix(text, []byte(verb)) && (len(text) == len(verb) || text[len(verb)] == ' ')
	})
}

func (t *transaction) addStatement(e *binlog.Event) error {
	q, err := e.Query()
	switch {
	case err != nil:
		return err
	case string(q.Text) == "BEGIN":
		t.begun = true
	case isControl(q.Text):
		return t.steer(string(q.Text), q.SQLMode)
	default:
		t.hold(e)
		if t.begun = t.begun || statement.OpensTransaction(string(q.Text), q.SQLMode); !t.begun {
			t.ending = commits
		}
	}
	return nil
}

func (t *transaction) steer(text string, sqlMode uint64) error {
	words := strings.Fields(text)
	switch verb := strings.Join(words[:min(2, len(words))], " "); {
	case verb == "COMMIT":
		t.ending = commits
	case verb == "ROLLBACK":
		t.undo(0)
		t.ending = commits
	case words[0] == "SAVEPOINT":
		if t.savepoints == nil {
			t.savepoints = map[string]int{}
		}
		t.savepoints[statement.Savepoint(text, sqlMode)] = t.length
	case verb == "ROLLBACK TO":
		from, found := t.savepoints[statement.Savepoint(text, sqlMode)]
		if !found {
			return fmt.Errorf("%w: %s names no savepoint", binlog.ErrCorrupt, text)
		}
		t.undo(from)
	case verb == "XA START", verb == "XA END":
		t.begun = true
	case verb == "XA COMMIT" && len(words) == 3:
		t.ending, t.xid = commitsPrepared, words[2]
	case verb == "XA ROLLBACK" && len(words) == 3:
		t.ending, t.xid = rollsBackPrepared, words[2]
	default:
		return fmt.Errorf("%w: %s is not understood", binlog.ErrCorrupt, verb)
	}
	return nil
}
