// Package publish is the source whose changes are upserts and deletes that clients send to the node.
//
// The publishers play the part of a database's log: each keeps its writes until they are
// acknowledged, which is when the group would let a database forget them.
package publish

import (
	"context"
	"sort"
	"sync"
	"time"

	"github.com/sqlsync-io/sqlsync/client/wire"
	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/flow"
	"github.com/sqlsync-io/sqlsync/source"
)

// Source is the connector. Its methods may be called from any goroutine.
type Source struct {
	tables   map[string]*table
	selected []event.TableName
	unknown  error // a table that is selected but not declared
	// tasks run on the goroutine of Traverse, which owns the sink.
	tasks chan func(*traversal) error

	mu      sync.Mutex
	current *traversal // nil between traversals
	safe    event.Position
	changed flow.Signal
}

// traversal is one call of Traverse. A position that it gave out means nothing after it has ended,
// unless it was safe by then.
type traversal struct {
	sink source.Sink
	// These change under the Source's lock.
	position   event.Position
	publishers publishers
}

// New is the source.Factory. It returns a *Source.
func New(_ context.Context, given source.Params) (source.Source, error) {
	var params Params
	if err := given.Decode(&params); err != nil {
		return nil, err
	}
	tables, declared, err := params.defineAll(given.Tables)
	if err != nil {
		return nil, err
	}
	s := &Source{tables: tables, tasks: make(chan func(*traversal) error)}
	s.selected, s.unknown = source.Select(given.Tables, declared)
	return s, nil
}

// DefaultID implements source.Connector.
func (s *Source) DefaultID() string { return "publish" }

// Tables implements source.Lister.
func (s *Source) Tables(context.Context) ([]event.TableName, error) { return s.selected, s.unknown }

// Init implements source.Connector.
func (s *Source) Init(_ context.Context, from source.Checkpoint, sink source.Sink) error {
	if s.unknown != nil {
		return connection.Fatal(s.unknown)
	}
	if from.Position == 0 {
		// Starting from the clock keeps the bookmarks of an earlier stream from fitting this one.
		from = source.Checkpoint{Position: event.Position(time.Now().UnixMicro()), State: publishers{}.encode()}
		if err := sink.Advance(from); err != nil {
			return err
		}
	}
	if _, err := decodePublishers(from.State, from.Position); err != nil {
		return connection.Fatal(err)
	}
	return sink.Capturing(s.selected, from.Position)
}

// Traverse implements source.Connector.
func (s *Source) Traverse(ctx context.Context, from source.Checkpoint, sink source.Sink) error {
	known, err := decodePublishers(from.State, from.Position)
	if err != nil {
		return connection.Fatal(err)
	}
	t := &traversal{sink: sink, position: from.Position, publishers: known}
	s.update(func() { s.current = t })
	defer s.update(func() { s.current = nil })
	for {
		if err := sink.Flush(); err != nil {
			return err
		}
		select {
		case task := <-s.tasks:
			if err := task(t); err != nil {
				return err
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// SaveCheckpoint implements source.Connector. It acknowledges the writes up to safe.
func (s *Source) SaveCheckpoint(_ context.Context, safe source.Checkpoint, _ bool) error {
	s.update(func() { s.safe = max(s.safe, safe.Position) })
	return nil
}

// SaveInterval implements source.SavePacer: publishers wait for each save.
func (s *Source) SaveInterval() time.Duration { return 0 }

// Destroy implements source.Connector.
func (s *Source) Destroy() error { return nil }

func (s *Source) update(edit func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	edit()
	s.changed.Raise()
}

var errIdle = refuse(wire.Unavailable, "the group takes no writes at the moment: try again, or see sqlsync status")

// Received returns the highest sequence number that the group has taken from a publisher.
func (s *Source) Received(name string) (uint64, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.current == nil {
		return 0, errIdle
	}
	return s.current.publishers[name].sequence, nil
}

// Barrier implements source.Barrierer.
func (s *Source) Barrier(context.Context) (event.Position, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.current == nil {
		return 0, errIdle
	}
	return s.current.position, nil
}

// Commit is a publish that the group has taken, and may still lose.
type Commit struct {
	wire.Receipt
	source    *Source
	traversal *traversal
	position  event.Position
}

// Publish takes the lines of body as one transaction, or none of them. With a publisher's name it
// leaves out those whose sequence numbers it has had. Errors are a *wire.Error.
func (s *Source) Publish(ctx context.Context, name string, body []byte) (*Commit, error) {
	writes, err := parse(s.tables, body, name != "")
	if err != nil {
		return nil, err
	}
	c := &Commit{source: s}
	return c, s.do(ctx, func(t *traversal) (refusal, failure error) {
		last, now := t.publishers[name], time.Now()
		if name != "" {
			c.Repeated = sort.Search(len(writes), func(i int) bool { return writes[i].sequence > last.sequence })
		}
		fresh := writes[c.Repeated:]
		c.traversal, c.position, c.Written = t, last.position, len(fresh)
		if refusal = rejection(fresh); refusal != nil || len(fresh) == 0 {
			return refusal, nil
		}
		c.position = t.position + 1
		s.update(func() {
			if name != "" {
				if refusal = t.publishers.makeRoom(name, now); refusal != nil {
					return
				}
				t.publishers[name] = publisher{fresh[len(fresh)-1].sequence, hourOf(now), c.position}
			}
			t.position = c.position
		})
		if refusal != nil {
			return refusal, nil
		}
		return nil, t.commit(fresh, now)
	})
}

func (t *traversal) commit(writes []write, now time.Time) error {
	t.sink.Begin(event.Transaction{Position: t.position, CommitMicros: now.UnixMicro()})
	var e event.Event
	for _, w := range writes {
		if e = (event.Event{Op: event.OpUpdate, Table: w.table.Table, After: w.row}); w.deletes {
			e.Op, e.Before, e.After = event.OpDelete, w.row, nil
		}
		if err := t.sink.Add(&e); err != nil {
			return err
		}
	}
	return t.sink.Commit(t.publishers.encode())
}

// Retire forgets a publisher that will send nothing more.
func (s *Source) Retire(ctx context.Context, name string) error {
	return s.do(ctx, func(t *traversal) (refusal, failure error) {
		if _, known := t.publishers[name]; !known {
			return nil, nil
		}
		s.update(func() {
			delete(t.publishers, name)
			t.position++
		})
		return nil, t.sink.Advance(source.Checkpoint{Position: t.position, State: t.publishers.encode()})
	})
}

var errUnsure = refuse(wire.NotPersisted, "the writes are not persisted yet, since the queue is full, or they have reached neither the standby nor every listener: send them again with the same sequence numbers")

// do runs a task in the traversal. A refusal is for the caller; a failure also ends the traversal.
func (s *Source) do(ctx context.Context, task func(*traversal) (refusal, failure error)) error {
	answer := make(chan error, 1)
	run := func(t *traversal) error {
		refusal, failure := task(t)
		if failure != nil {
			refusal = errUnsure
		}
		answer <- refusal
		return failure
	}
	select {
	case s.tasks <- run:
	case <-ctx.Done():
		return errIdle
	}
	select {
	case err := <-answer:
		return err
	case <-ctx.Done():
		return errUnsure
	}
}

// Persisted waits until no crash or takeover can lose the writes, repeated ones included.
func (c *Commit) Persisted(ctx context.Context) error {
	for s := c.source; ; {
		s.mu.Lock()
		current, safe, changed := s.current, s.safe, s.changed.Next()
		s.mu.Unlock()
		switch {
		case current != c.traversal:
			return errUnsure
		case safe >= c.position:
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return errUnsure
		}
	}
}
