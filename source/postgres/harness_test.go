package postgres

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/source"
)

const (
	createKV = "CREATE TABLE kv (id int PRIMARY KEY, v int);"
	// big is a value that the server stores out of line.
	big = "(SELECT string_agg(md5(g::text), '') FROM generate_series(1, 2000) g)"
)

func TestMain(m *testing.M) { testdb.Main(m) }

var must = testdb.Must

func same[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got  %.2000s\nwant %.2000s", fmt.Sprintf("%+v", got), fmt.Sprintf("%+v", want))
	}
}

func refused(t *testing.T, err error, marked func(error) bool, words string) {
	t.Helper()
	if err == nil || !marked(err) || !strings.Contains(err.Error(), words) || strings.Contains(err.Error(), testdb.Password) {
		t.Fatalf("want a marked error with %q, got %v", words, err)
	}
}

func onEachVersion(t *testing.T, test func(*testing.T, *testdb.Database)) {
	for _, engine := range []testdb.Engine{testdb.Postgres, testdb.OldestPostgres} {
		t.Run(string(engine), func(t *testing.T) { test(t, testdb.New(t, engine)) })
	}
}

func await(t *testing.T, db *testdb.Database, condition string) {
	t.Helper()
	testdb.Eventually(t, condition, func() error {
		if rows, err := db.Query("SELECT " + condition); err != nil || len(rows) == 0 || rows[0][0] != "true" {
			return fmt.Errorf("%v: %w", rows, err)
		}
		return nil
	})
}

func showRow(row event.Row) string {
	var texts []string
	for _, v := range row.Values(nil) {
		switch {
		case v.Class == event.Null:
			texts = append(texts, "NULL")
		case v.Class == event.Absent:
			texts = append(texts, "?")
		case len(v.Data) > 1000:
			texts = append(texts, fmt.Sprintf("<%d>", len(v.Data)))
		default:
			texts = append(texts, string(v.Data))
		}
	}
	return "(" + strings.Join(texts, ",") + ")"
}

// recorder is a sink that keeps each event as a line, and checks the rules of source.Sink.
type recorder struct {
	gate sync.RWMutex // locked to block Add

	mu                    sync.Mutex
	open                  *event.Transaction
	pending               []string
	lines                 []string
	positions             []event.Position // of lines
	pendingEvents, events []event.Event
	tables                map[string]*event.Table
	commits               map[event.Position]source.Checkpoint
	written               source.Checkpoint
	flushed               source.Checkpoint
	captured              []string // each call's tables
	violations            []string
	log                   bytes.Buffer
}

func (r *recorder) with(do func()) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	do()
	return nil
}

func (r *recorder) Write(p []byte) (int, error) { return len(p), r.with(func() { r.log.Write(p) }) }

func (r *recorder) Begin(txn event.Transaction) {
	_ = r.with(func() {
		if r.open != nil || txn.Position <= r.written.Position || time.Since(txn.CommitTime()).Abs() > time.Hour {
			r.violations = append(r.violations, fmt.Sprintf("began %v after %d", txn, r.written.Position))
		}
		r.open, r.pending, r.pendingEvents = &txn, nil, nil
	})
}

func (r *recorder) Add(e *event.Event) error {
	r.gate.RLock()
	defer r.gate.RUnlock()
	line := string(e.Op) + " " + e.Table.Name
	if e.Op == event.OpSchemaChange {
		line += " " + showAlteration(e.Table.TableName, e.Alteration())
	}
	for _, row := range []event.Row{e.Before, e.After} {
		if row != nil && e.Op != event.OpSchemaChange {
			line += " " + showRow(row)
		}
	}
	return r.with(func() {
		if r.pending = append(r.pending, line); e.Op != event.OpSchemaChange {
			r.tables[e.Table.Name] = e.Table
		}
		kept := *e
		kept.Before, kept.After, kept.Transaction = slices.Clone(e.Before), slices.Clone(e.After), *r.open
		r.pendingEvents = append(r.pendingEvents, kept)
	})
}

// showAlteration gives the cause of a new copy in brackets, and otherwise the new columns with what
// became of them, after an equals sign if the definition is whole.
func showAlteration(name event.TableName, a event.Alteration) string {
	if a.Dropped {
		return "gone (" + a.Cause + ")"
	} else if a.Recopy {
		return "(" + a.Cause + ")"
	}
	var words []string
	if a.Whole {
		words = append(words, "=")
	}
	if a.Definition.TableName != name {
		words = append(words, a.Definition.String()+":")
	}
	for _, c := range a.Definition.Columns {
		word := c.Name
		if old, existed := a.Origin(c.Name); !existed {
			word = "+" + word + showRow(event.Row(nil).Append(a.Added[c.Name]))
		} else if old != c.Name {
			word = old + ">" + word
		}
		if c.Type.Labels != nil {
			word += fmt.Sprint(c.Type.Labels)
		}
		words = append(words, word)
	}
	for _, column := range a.Removed {
		words = append(words, "-"+column)
	}
	return strings.Join(words, " ")
}

func (r *recorder) Commit(state []byte) error {
	return r.with(func() {
		r.lines, r.events = append(r.lines, r.pending...), append(r.events, r.pendingEvents...)
		r.positions = append(r.positions, slices.Repeat([]event.Position{r.open.Position}, len(r.pending))...)
		r.written, r.open = source.Checkpoint{Position: r.open.Position, State: state}, nil
		r.commits[r.written.Position] = r.written
	})
}

func (r *recorder) Advance(to source.Checkpoint) error {
	return r.with(func() {
		if r.open != nil || to.Position < r.written.Position {
			r.violations = append(r.violations, fmt.Sprintf("advanced to %d after %d", to.Position, r.written.Position))
		}
		r.written = to
	})
}

func (r *recorder) Flush() error { return r.with(func() { r.flushed = r.written }) }

func (r *recorder) Capturing(tables []event.TableName, _ event.Position) error {
	var names []string
	for _, name := range tables {
		names = append(names, name.Name)
	}
	return r.with(func() { r.captured = append(r.captured, strings.Join(names, ",")) })
}

// rig runs a connector as source.Runner would, but step by step.
type rig struct {
	*Connector
	*recorder
	t      *testing.T
	db     *testdb.Database
	config source.Config
	cancel context.CancelFunc
	ended  chan error
}

func newRig(t *testing.T, db *testdb.Database, patterns ...string) *rig {
	r := &rig{t: t, db: db, recorder: &recorder{tables: map[string]*event.Table{}, commits: map[event.Position]source.Checkpoint{}}}
	r.config = source.Config{
		URL: db.URL, Stream: fmt.Sprintf("%016x", rand.Uint64()),
		Log: slog.New(slog.NewTextHandler(r.recorder, &slog.HandlerOptions{Level: slog.LevelDebug})),
	}
	r.choose(patterns...)
	t.Cleanup(func() {
		r.kill()
		same(t, r.violations, nil)
	})
	return r
}

// capture starts a stream of all tables, after the given statements.
func capture(t *testing.T, db *testdb.Database, statements string) *rig {
	t.Helper()
	db.Exec(t, statements)
	r := newRig(t, db, "*")
	r.start()
	return r
}

func (r *rig) choose(patterns ...string) {
	r.config.Tables = nil
	for _, text := range patterns {
		pattern, err := event.ParsePattern(text)
		must(r.t, err)
		r.config.Tables = append(r.config.Tables, pattern)
	}
	r.renew()
}

// renew makes another connector, as a new process would.
func (r *rig) renew() {
	var err error
	r.Connector, err = New(r.config)
	must(r.t, err)
}

func (r *rig) init() error {
	r.renew()
	r.open = nil
	return r.Init(r.t.Context(), r.written, r.recorder)
}

func (r *rig) start() {
	r.t.Helper()
	must(r.t, r.init())
	r.traverse()
}

func (r *rig) traverse() {
	ctx, cancel := context.WithCancel(r.t.Context())
	connector, from, ended := r.Connector, r.written, make(chan error, 1)
	r.cancel, r.ended = cancel, ended
	go func() {
		ended <- connector.Traverse(ctx, from, r.recorder)
		close(ended)
	}()
}

func (r *rig) halt() {
	if r.cancel != nil {
		r.cancel()
		for err := range r.ended {
			if !errors.Is(err, context.Canceled) {
				r.t.Errorf("the stream ended by itself: %v", err)
			}
		}
	}
}

// kill stops without a last confirmation.
func (r *rig) kill() {
	r.halt()
	must(r.t, r.Destroy())
}

func (r *rig) stop() {
	r.t.Helper()
	r.halt()
	must(r.t, r.SaveCheckpoint(r.t.Context(), r.written, true))
	must(r.t, r.Destroy())
}

func (r *rig) checkpoint() (flushed source.Checkpoint) {
	_ = r.with(func() { flushed = r.flushed })
	return flushed
}

func (r *rig) logged(words string) (found bool) {
	_ = r.with(func() { found = strings.Contains(r.recorder.log.String(), words) })
	return found
}

func (r *rig) reach(position event.Position) {
	r.t.Helper()
	testdb.Eventually(r.t, "the stream reaches "+lsn(position), func() error {
		select {
		case err := <-r.ended:
			r.t.Fatalf("the stream ended: %v", err)
		default:
		}
		if at := r.checkpoint().Position; at < position {
			return fmt.Errorf("it is at %s", lsn(at))
		}
		return nil
	})
}

// take returns the lines since its last call, once all that is committed has arrived.
func (r *rig) take() (lines []string) {
	r.t.Helper()
	position, err := r.Barrier(r.t.Context())
	must(r.t, err)
	r.reach(position)
	_ = r.with(func() { lines, r.lines, r.positions = r.lines, nil, nil })
	return lines
}

func (r *rig) expect(lines ...string) {
	r.t.Helper()
	same(r.t, r.take(), lines)
}

// run executes statements, and expects what they cause.
func (r *rig) run(statements string, lines ...string) {
	r.t.Helper()
	r.db.Exec(r.t, statements)
	r.expect(lines...)
}

func (r *rig) slotHas(condition string) string {
	return condition + " FROM pg_replication_slots WHERE slot_name = '" + r.name + "'"
}

func (r *rig) snapshot(names ...string) source.Snapshot {
	r.t.Helper()
	var tables []event.TableName
	for _, name := range names {
		tables = append(tables, public(name))
	}
	view, err := r.Snapshot(r.t.Context(), tables)
	must(r.t, err)
	r.t.Cleanup(func() { must(r.t, view.Close()) })
	return view
}

func public(name string) event.TableName { return event.TableName{Schema: "public", Name: name} }

// readAll reads the parts of a table side by side, and returns its rows sorted.
func readAll(t *testing.T, view source.Snapshot, table *event.Table) []string {
	t.Helper()
	parts := make([][]string, view.Parts(table))
	var readers sync.WaitGroup
	for part := range parts {
		readers.Go(func() {
			if err := view.Read(t.Context(), table, part, func(rows []event.Row) error {
				for _, row := range rows {
					parts[part] = append(parts[part], showRow(row))
				}
				return nil
			}); err != nil {
				t.Error(err)
			}
		})
	}
	readers.Wait()
	return slices.Sorted(slices.Values(slices.Concat(parts...)))
}
