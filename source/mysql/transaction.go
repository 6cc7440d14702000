package mysql

import (
	"context"
	"fmt"
	"slices"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect/mysql"
	"github.com/sqlsync-io/sqlsync/source"
	"github.com/sqlsync-io/sqlsync/source/mysql/internal/binlog"
)

// maxHeldBytes is the most of one transaction that is kept in memory. Only its end tells which of
// its rows count, so a larger one is read from the server a second time.
const (
	maxHeldBytes  = 8 << 20
	eventOverhead = 72
)

// skipTable is the application's own. An insert into it marks its transaction.
var skipTable = event.TableName{Name: source.SkipMark}

type ending uint8

const (
	unfinished ending = iota
	commits
	prepares
	commitsPrepared
	rollsBackPrepared
)

// span is a run of a transaction's events, which are numbered from its opening.
type span struct{ from, to int }

type heldEvent struct {
	binlog.Event
	number int
}

// transaction is one group of the log's events.
type transaction struct {
	id     binlog.GTID
	ending ending
	xid    string
	// last is valid until more of the log is read.
	last *binlog.Event

	// The place and checksum of its opening, and the number of its last event.
	file   string
	start  uint64
	sum    uint32
	length int

	begun      bool
	savepoints map[string]int
	undone     []span // in order; their rows were rolled back
	// marked is the number of the first event by which the application asks that it be skipped.
	marked int

	// held is the events that may concern attached tables, unless they were let go.
	held  []heldEvent
	arena []byte
	letGo bool
}

func (t *transaction) size() int { return len(t.arena) + len(t.held)*eventOverhead }

func (t *transaction) hold(e *binlog.Event) {
	if t.letGo = t.letGo || t.size()+len(e.Body) > maxHeldBytes; t.letGo {
		t.held, t.arena = nil, nil
		return
	}
	start := len(t.arena)
	if start+len(e.Body) > cap(t.arena) {
		t.grow(len(e.Body))
	}
	t.arena = append(t.arena, e.Body...)
	t.held = append(t.held, heldEvent{*e, t.length})
	t.held[len(t.held)-1].Body = slices.Clip(t.arena[start:])
}

// grow moves the held events to a larger arena, or they would keep alive each one that they outgrew.
func (t *transaction) grow(room int) {
	t.arena = slices.Grow(t.arena, room)
	rest := t.arena
	for i := range t.held {
		n := len(t.held[i].Body)
		t.held[i].Body, rest = rest[:n:n], rest[n:]
	}
	clear(t.held[len(t.held):cap(t.held)])
}

func (t *transaction) undo(from int) {
	if t.marked >= from {
		t.marked = 0
	}
	for len(t.undone) > 0 && t.undone[len(t.undone)-1].from >= from {
		t.undone = t.undone[:len(t.undone)-1]
	}
	t.undone = append(t.undone, span{from, t.length})
}

// replay visits the events again, without the rows that were rolled back. Statements stay, since
// they may have changed tables that cannot roll back.
func (t *transaction) replay(ctx context.Context, server mysql.Endpoint, visit func(*binlog.Event) error) error {
	undone := t.undone
	offer := func(e *binlog.Event, number int) error {
		for len(undone) > 0 && undone[0].to < number {
			undone = undone[1:]
		}
		if len(undone) > 0 && undone[0].from <= number && e.Class() == binlog.RowChanges {
			return nil
		}
		return visit(e)
	}
	if t.letGo {
		return t.reread(ctx, server, offer)
	}
	for i := range t.held {
		if err := offer(&t.held[i].Event, t.held[i].number); err != nil {
			return err
		}
	}
	return nil
}

func (t *transaction) reread(ctx context.Context, server mysql.Endpoint, offer func(*binlog.Event, int) error) error {
	return withDump(ctx, server, t.file, t.start, func(log *binlog.Reader) error {
		for number := 0; number <= t.length; {
			e, err := log.Next()
			switch {
			case err != nil:
				return err
			case e.Class() == binlog.Inert:
				continue
			case number == 0 && e.Sum != t.sum:
				return fmt.Errorf("the transaction at %s:%d has changed since it was first read", t.file, t.start)
			}
			if err := offer(e, number); err != nil {
				return err
			}
			number++
		}
		return nil
	})
}

// trail reads what a DBSynchronizer leaves in the log, as the name of a savepoint.
func (t *transaction) trail() event.Trail {
	for name := range t.savepoints {
		if trail := event.ParseTrail(name); !trail.IsZero() {
			return trail
		}
	}
	return event.Trail{}
}
