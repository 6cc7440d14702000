package sqlite

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/source"
)

// failer is what both testing and rapid provide.
type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

func must(t failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// recorder is a Sink that keeps committed events.
type recorder struct {
	mu         sync.Mutex
	txn        event.Transaction
	open, sent []event.Event
	checkpoint source.Checkpoint
	boundaries []event.Position
	captured   map[event.TableName]event.Position
}

func (r *recorder) Begin(txn event.Transaction) { r.txn, r.open = txn, nil }

func (r *recorder) Add(e *event.Event) error {
	r.open = append(r.open, event.Event{Op: e.Op, Table: e.Table, Before: slices.Clone(e.Before), After: slices.Clone(e.After), Transaction: r.txn})
	return nil
}

func (r *recorder) Commit(state []byte) error {
	r.mu.Lock()
	r.sent = append(r.sent, r.open...)
	r.mu.Unlock()
	return r.Advance(source.Checkpoint{Position: r.txn.Position, State: state})
}

func (r *recorder) Advance(to source.Checkpoint) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if to.Position <= r.checkpoint.Position {
		return errors.New("the position did not rise")
	}
	r.checkpoint, r.boundaries = to, append(r.boundaries, to.Position)
	return nil
}

func (r *recorder) Flush() error { return nil }

func (r *recorder) Capturing(tables []event.TableName, since event.Position) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.captured, func(name event.TableName, _ event.Position) bool { return !slices.Contains(tables, name) })
	for _, name := range tables {
		if _, ok := r.captured[name]; !ok {
			r.captured[name] = since
		}
	}
	return nil
}

func (r *recorder) reached() source.Checkpoint {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.checkpoint
}

// stream is a connector on a file, with what it has sent.
type stream struct {
	*Connector
	recorder
	t    *testing.T
	db   *testdb.Database
	stop func()
}

func newStream(t *testing.T, db *testdb.Database, id string, patterns ...string) *stream {
	config := source.Config{URL: db.URL, Stream: id}
	for _, text := range patterns {
		pattern, err := event.ParsePattern(text)
		must(t, err)
		config.Tables = append(config.Tables, pattern)
	}
	connector, err := New(config)
	must(t, err)
	s := &stream{Connector: connector, t: t, db: db, stop: func() {}}
	s.recorder.captured = map[event.TableName]event.Position{}
	t.Cleanup(func() { s.stop() })
	return s
}

// capture follows all tables of a new file.
func capture(t *testing.T, schema string) *stream {
	db := testdb.New(t, testdb.SQLite)
	db.Client(t, schema)
	s := newStream(t, db, "ab12", "*")
	must(t, s.start())
	return s
}

func (s *stream) start() error {
	if err := s.Init(context.Background(), s.recorder.reached(), &s.recorder); err != nil {
		return errors.Join(err, s.Destroy())
	}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		if err := s.Traverse(ctx, s.recorder.reached(), &s.recorder); ctx.Err() == nil {
			s.t.Errorf("Traverse: %v", err)
		}
	})
	s.stop = sync.OnceFunc(func() {
		cancel()
		running.Wait()
		must(s.t, errors.Join(s.SaveCheckpoint(context.Background(), s.recorder.reached(), true), s.Destroy()))
	})
	return nil
}

// drain returns the events since the last call, once all that is committed has arrived.
func (s *stream) drain() []event.Event {
	s.t.Helper()
	position, err := s.Barrier(context.Background())
	must(s.t, err)
	testdb.Eventually(s.t, "the stream reaches the barrier", func() error {
		if at := s.recorder.reached().Position; at < position && !s.t.Failed() {
			return fmt.Errorf("it is at %d of %d", at, position)
		}
		return nil
	})
	s.recorder.mu.Lock()
	defer s.recorder.mu.Unlock()
	sent := s.sent
	s.sent = nil
	return sent
}

// expect runs statements in another process, and compares the events since the last call.
func (s *stream) expect(statements string, want ...string) {
	s.t.Helper()
	s.db.Client(s.t, statements)
	var got []string
	for _, e := range s.drain() {
		got = append(got, showEvent(e))
	}
	if !slices.Equal(got, want) {
		s.t.Errorf("%s\ngot  %q\nwant %q", statements, got, want)
	}
}

func showEvent(e event.Event) string {
	if e.Op == event.OpSchemaChange {
		return e.Table.Name + " " + showAlteration(e.Alteration())
	}
	return fmt.Sprintf("%s %s>%s", e.Table.Name, showRow(e.Before), showRow(e.After))
}

// showAlteration gives the cause of a new copy or a drop, and else as in "=kv(id,b,c) a>b +c=1 -d".
func showAlteration(a event.Alteration) string {
	if a.Recopy || a.Dropped {
		return a.Cause
	}
	var names []string
	var changes string
	for _, c := range a.Definition.Columns {
		names = append(names, c.Name)
		if old, existed := a.Origin(c.Name); !existed {
			changes += " +" + c.Name + "=" + showRow(event.Row(nil).Append(a.Added[c.Name]))
		} else if old != c.Name {
			changes += " " + old + ">" + c.Name
		}
	}
	for _, name := range a.Removed {
		changes += " -" + name
	}
	return fmt.Sprintf("=%s(%s)%s", a.Definition.Name, strings.Join(names, ","), changes)
}

func showRow(row event.Row) string {
	formats := map[event.Class]string{event.Null: "NULL%s", event.Integer: "%s", event.Real: "%sr", event.Text: "'%s'", event.Blob: "x%x"}
	var texts []string
	for _, v := range row.Values(nil) {
		texts = append(texts, fmt.Sprintf(formats[v.Class], v.Data))
	}
	return strings.Join(texts, ",")
}

// model counts the rows of all tables.
type model map[string]int

func modelOf(t failer, snapshot source.Snapshot) model {
	m := model{}
	for _, table := range snapshot.Tables() {
		must(t, snapshot.Read(context.Background(), table, 0, func(rows []event.Row) error {
			for _, row := range rows {
				m[table.Name+" "+showRow(row)]++
			}
			return nil
		}))
	}
	must(t, snapshot.Close())
	return m
}

// copyAll returns the rows of a new snapshot, and its position.
func (s *stream) copyAll(t failer) (model, event.Position) {
	tables, err := s.Tables(context.Background())
	must(t, err)
	snapshot, err := s.Snapshot(context.Background(), tables)
	must(t, err)
	return modelOf(t, snapshot), snapshot.Position()
}

// apply fails unless the event's old row is there and its key is free.
func (m model) apply(t failer, e event.Event, keys map[string]bool) {
	key := func(row event.Row) (text string) {
		for _, place := range e.Table.Key {
			text += showRow(event.Row(nil).Append(row.At(place))) + ","
		}
		return e.Table.Name + text
	}
	if e.Op == event.OpSchemaChange {
		t.Fatalf("unexpected: %s", showEvent(e))
	}
	if e.Before != nil {
		row := e.Table.Name + " " + showRow(e.Before)
		if m[row]--; m[row] < 0 {
			t.Fatalf("the old row is not there: %s", showEvent(e))
		} else if m[row] == 0 {
			delete(m, row)
		}
		delete(keys, key(e.Before))
	}
	if e.After != nil {
		if keys[key(e.After)] {
			t.Fatalf("the key is taken: %s", showEvent(e))
		}
		m[e.Table.Name+" "+showRow(e.After)]++
		keys[key(e.After)] = len(e.Table.Key) > 0
	}
}
