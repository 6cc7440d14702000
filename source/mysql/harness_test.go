package mysql

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/source"
)

func TestMain(m *testing.M) { testdb.Main(m) }

const createKV = "CREATE TABLE kv (id INT PRIMARY KEY, v INT);"

var must = testdb.Must

func onBoth(t *testing.T, test func(*testing.T, *testdb.Database)) {
	for _, engine := range []testdb.Engine{testdb.MySQL, testdb.MariaDB} {
		t.Run(string(engine), func(t *testing.T) { test(t, testdb.New(t, engine)) })
	}
}

// onEachScheme gives the test a server of its own for each way of naming transactions.
func onEachScheme(t *testing.T, test func(*testing.T, *testdb.Database)) {
	for name, engine := range map[string]testdb.Engine{"mysql": testdb.MySQL, "offsets": testdb.MySQL, "mariadb": testdb.MariaDB} {
		t.Run(name, func(t *testing.T) {
			options := testdb.Options{Settings: map[string]string{"log-slave-updates": "ON"}}
			if name == "offsets" {
				options.Settings["gtid-mode"] = "OFF"
			}
			test(t, testdb.Start(t, engine, options).NewDatabase(t))
		})
	}
}

// pick chooses between what MySQL and MariaDB need.
func pick(db *testdb.Database, mysql, mariadb string) string {
	if db.Engine == testdb.MySQL {
		return mysql
	}
	return mariadb
}

// numbers is a derived table whose column n counts from 1.
func numbers(count int) string {
	digits := "(SELECT 0 d" + strings.Repeat(" UNION ALL SELECT %d", 9) + ")"
	digits = fmt.Sprintf(digits, 1, 2, 3, 4, 5, 6, 7, 8, 9)
	sum, from := "1", []string{}
	for power := 1; power < count; power *= 10 {
		sum, from = fmt.Sprintf("%s + %d * t%[2]d.d", sum, power), append(from, fmt.Sprintf("%s t%d", digits, power))
	}
	return fmt.Sprintf("(SELECT %s AS n FROM %s WHERE %[1]s <= %[3]d) numbers", sum, strings.Join(from, ", "), count)
}

// recorder is a Sink that checks the contract, and keeps what is committed.
type recorder struct {
	t     testing.TB
	onAdd func()

	mu               sync.Mutex
	txn              event.Transaction
	open, events     []event.Event
	written, flushed source.Checkpoint
	captured         []event.TableName
}

func (r *recorder) Begin(txn event.Transaction) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if txn.Position <= r.written.Position || txn.CommitMicros == 0 {
		r.t.Errorf("transaction %v begins at position %d", txn, r.written.Position)
	}
	r.txn, r.open = txn, nil
}

func (r *recorder) Add(e *event.Event) error {
	if r.onAdd != nil {
		r.onAdd()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	renamedTo := func(earlier event.Event) bool {
		return earlier.Op == event.OpSchemaChange && earlier.Alteration().NewName(event.TableName{}) == e.Table.TableName
	}
	if e.Op != event.OpSchemaChange && !slices.Contains(r.captured, e.Table.TableName) && !slices.ContainsFunc(r.open, renamedTo) {
		r.t.Errorf("an event of %s came before its capture was reported", e.Table)
	}
	kept := *e
	kept.Before, kept.After, kept.Transaction = slices.Clone(e.Before), slices.Clone(e.After), r.txn
	r.open = append(r.open, kept)
	return nil
}

func (r *recorder) Commit(state []byte) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.events, r.open = append(r.events, r.open...), nil
	r.written = source.Checkpoint{Position: r.txn.Position, State: slices.Clone(state)}
	return nil
}

func (r *recorder) Advance(to source.Checkpoint) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if to.Position < max(r.written.Position, 1) || r.open != nil {
		r.t.Errorf("advance from %d to %d with %d open events", r.written.Position, to.Position, len(r.open))
	}
	r.written = to
	return nil
}

func (r *recorder) Flush() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.flushed = r.written
	return nil
}

func (r *recorder) Capturing(tables []event.TableName, _ event.Position) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.captured = tables
	return nil
}

func (r *recorder) CapturedSince() map[event.TableName]event.Position {
	r.mu.Lock()
	defer r.mu.Unlock()
	since := map[event.TableName]event.Position{}
	for _, name := range r.captured {
		since[name] = 1
	}
	return since
}

func (r *recorder) checkpoint() source.Checkpoint {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.flushed
}

// follower runs a connector into a recorder.
type follower struct {
	*Connector
	*recorder
	config source.Config
	cancel context.CancelFunc
	ended  chan error
}

func newFollower(t testing.TB, url string, patterns ...string) *follower {
	t.Helper()
	f := &follower{recorder: &recorder{t: t}, config: source.Config{URL: url, Log: slog.New(slog.DiscardHandler)}}
	for _, text := range patterns {
		pattern, err := event.ParsePattern(text)
		must(t, err)
		f.config.Tables = append(f.config.Tables, pattern)
	}
	t.Cleanup(f.stop)
	return f
}

func follow(t testing.TB, db *testdb.Database, patterns ...string) *follower {
	t.Helper()
	f := newFollower(t, db.URL, patterns...)
	must(t, f.start())
	return f
}

// start resumes with a new connector, as a new process would.
func (f *follower) start() (err error) {
	f.stop()
	if f.Connector, err = New(f.config); err != nil {
		return err
	}
	return f.reconnect()
}

// reconnect resumes with the same connector, as a process does after a failure.
func (f *follower) reconnect() error {
	f.stop()
	f.open = nil
	if err := f.Init(f.t.Context(), f.written, f.recorder); err != nil {
		return errors.Join(err, f.Destroy())
	}
	ctx, cancel := context.WithCancel(context.Background())
	f.cancel, f.ended = cancel, make(chan error, 1)
	go func(from source.Checkpoint, ended chan<- error) {
		ended <- f.Traverse(ctx, from, f.recorder)
		close(ended)
	}(f.written, f.ended)
	return nil
}

func (f *follower) stop() {
	if f.cancel != nil {
		f.cancel()
		_ = f.failure() // the end of ctx, unless it failed before
		must(f.t, f.Destroy())
		f.cancel = nil
	}
}

// failure waits for the stream to fail.
func (f *follower) failure() (err error) {
	f.t.Helper()
	testdb.Eventually(f.t, "the stream to fail", func() error {
		select {
		case err = <-f.ended:
			return nil
		default:
			return errors.New("it runs")
		}
	})
	return err
}

func (f *follower) await(what string, reached func(source.Checkpoint) bool) {
	f.t.Helper()
	testdb.Eventually(f.t, what, func() error {
		select {
		case err := <-f.ended:
			f.t.Fatalf("the stream failed: %v", err)
		default:
		}
		if at := f.checkpoint(); !reached(at) {
			return fmt.Errorf("the stream is at %d, %s", at.Position, at.State)
		}
		return nil
	})
}

// drain returns the events up to now that it has not returned before.
func (f *follower) drain() []event.Event {
	f.t.Helper()
	barrier, err := f.Barrier(f.t.Context())
	must(f.t, err)
	f.await("the barrier", func(at source.Checkpoint) bool { return at.Position >= barrier })
	barrier, err = f.Reported(f.t.Context(), barrier)
	must(f.t, err)
	f.await("the reports", func(at source.Checkpoint) bool { return at.Position >= barrier })
	f.mu.Lock()
	defer f.mu.Unlock()
	events := f.events
	f.events = nil
	return events
}

// expect checks the events up to now, written as "u kv 1,2>1,3", or as spellAlteration does.
func (f *follower) expect(want ...string) []event.Event {
	f.t.Helper()
	events := f.drain()
	var got []string
	for _, e := range events {
		line := fmt.Sprintf("%c %s", e.Op, e.Table)
		if e.Op == event.OpSchemaChange {
			line += spellAlteration(e)
		} else if e.Op != event.OpTruncate {
			line += " " + strings.Trim(spell(e.Before)+">"+spell(e.After), ">")
		}
		got = append(got, line)
	}
	if !slices.Equal(got, want) {
		f.t.Errorf("got events %.200q, want %.200q", got, want)
	}
	return events
}

// spellAlteration returns nothing for a new copy, and else as in " >name (id,b,c) +c=1 a>b -d".
func spellAlteration(e event.Event) string {
	a := e.Alteration()
	if a.Recopy {
		return ""
	} else if a.Dropped {
		return " dropped"
	}
	var names, changes []string
	for _, c := range a.Definition.Columns {
		names = append(names, c.Name)
		if old, existed := a.Origin(c.Name); !existed {
			changes = append(changes, " +"+c.Name+"="+spell(event.Row(nil).Append(a.Added[c.Name])))
		} else if old != c.Name {
			changes = append(changes, " "+old+">"+c.Name)
		}
	}
	for _, name := range a.Removed {
		changes = append(changes, " -"+name)
	}
	text := " (" + strings.Join(names, ",") + ")" + strings.Join(changes, "")
	if name := a.Definition.TableName; name != e.Table.TableName {
		return " >" + name.String() + text
	}
	return text
}

func spell(row event.Row) string {
	var parts []string
	for _, v := range row.Values(nil) {
		parts = append(parts, map[event.Class]string{event.Null: "NULL", event.Absent: "?"}[v.Class]+string(v.Data))
	}
	return strings.Join(parts, ",")
}

// copyOf reads one table from a snapshot, all parts at once.
func copyOf(t testing.TB, c *Connector, name string) (source.Snapshot, []event.Row) {
	t.Helper()
	snapshot, err := c.Snapshot(t.Context(), []event.TableName{{Name: name}})
	must(t, err)
	defer func() { must(t, snapshot.Close()) }()
	table := snapshot.Tables()[0]
	parts := make([][]event.Row, snapshot.Parts(table))
	var reading sync.WaitGroup
	for part := range parts {
		reading.Go(func() {
			err := snapshot.Read(t.Context(), table, part, func(rows []event.Row) error {
				for _, row := range rows {
					parts[part] = append(parts[part], slices.Clone(row))
				}
				return nil
			})
			if err != nil {
				t.Error(err)
			}
		})
	}
	reading.Wait()
	return snapshot, slices.Concat(parts...)
}

func wantError(t testing.TB, err error, marked func(error) bool, phrases ...string) {
	t.Helper()
	if err == nil || !marked(err) {
		t.Fatalf("got the error %v, or one with the wrong mark", err)
	}
	for _, phrase := range phrases {
		if !strings.Contains(err.Error(), phrase) {
			t.Errorf("the error lacks %q: %v", phrase, err)
		}
	}
}

func wantBroken(t testing.TB, err error, cause string) {
	t.Helper()
	wantError(t, err, connection.IsFatal, cause, "sqlsync teardown")
}

func retriable(err error) bool { return !connection.IsFatal(err) && !connection.IsRejected(err) }
