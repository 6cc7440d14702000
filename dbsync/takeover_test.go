package dbsync

import (
	"context"
	"errors"
	"log/slog"
	"strconv"
	"testing"
	"time"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/listener"
)

// elsewhere is a source that is not the target.
type elsewhere struct{ listener.Source }

func (elsewhere) Identity(context.Context) (string, error) { return "elsewhere", nil }

// holder is one node's DBSynchronizer.
type holder struct {
	*Synchronizer
	t     *testing.T
	claim listener.Claim
}

func newHolder(t *testing.T, url, name string, epoch uint64) holder {
	made, err := New(t.Context(), listener.Params{Name: "copy", Stream: "ab12", Source: elsewhere{}, Log: slog.New(slog.DiscardHandler),
		Decode: func(into any) error { into.(*settings).Target = url; return nil }})
	must(t, err)
	all, err := event.ParsePattern("*")
	must(t, err)
	h := holder{made.(*Synchronizer), t, listener.Claim{Epoch: epoch, Holder: name, Attached: event.Selection{all}}}
	t.Cleanup(func() { must(t, h.Close()) })
	return h
}

func (h holder) resumeAt(want event.Position) {
	h.t.Helper()
	began := time.Now()
	at, err := h.Resume(h.t.Context(), h.claim)
	h.t.Logf("%s resumed in %v", h.claim.Holder, time.Since(began))
	if must(h.t, err); at.Position != want {
		h.t.Fatalf("resumed at %d, want %d", at.Position, want)
	}
}

func (h holder) expectSupersededBy(epoch uint64) {
	h.t.Helper()
	_, err := h.Resume(h.t.Context(), h.claim)
	if by, ok := errors.AsType[listener.SupersededError](err); !ok || by.Epoch != epoch || !connection.IsFatal(err) {
		h.t.Fatalf("want a fatal error with epoch %d, got %v", epoch, err)
	}
}

func idTable(name string) *event.Table {
	id := event.Column{Name: "id", Type: event.Type{Kind: event.KindInt, Size: 32, Native: "integer", Base: "integer"}, NotNull: true}
	return &event.Table{TableName: event.TableName{Schema: "public", Name: name}, Engine: event.Postgres, Columns: []event.Column{id},
		Key: []int{0}, Indexes: []event.Index{{Name: name + "_pkey", Columns: []string{"id"}, Primary: true, Unique: true, Constraint: true, Native: "PRIMARY KEY (id)"}}}
}

var idsTable = idTable("ids")

func (h holder) startCopy(table *event.Table) error {
	_, err := h.BeginCopy(h.t.Context(), listener.Copy{Tables: []*event.Table{table}, Snapshot: 1, Attached: []event.TableName{table.TableName}})
	return err
}

func (h holder) copyNothing() {
	h.t.Helper()
	must(h.t, h.startCopy(idsTable))
	must(h.t, h.FinishTable(h.t.Context(), idsTable))
}

// send writes the ids from first to last, as a chunk of a copy or as the transaction at first.
func (h holder) send(op event.Op, first, last int, continues bool) error {
	batch := event.Batch{Continues: continues}
	for id := first; id <= last; id++ {
		batch.Events = append(batch.Events, event.Event{Op: op, Table: idsTable,
			After: event.Row(nil).AppendString(event.Plain, strconv.Itoa(id)), Transaction: event.Transaction{Position: event.Position(first)}})
	}
	if op != event.OpRead && !continues {
		batch.Position = event.Position(first)
	}
	return h.ProcessEvents(h.t.Context(), batch)
}

func (h holder) insert(id int) error { return h.send(event.OpInsert, id, id, false) }

func eachServer(t *testing.T, test func(t *testing.T, db *testdb.Database)) {
	for _, engine := range []testdb.Engine{testdb.Postgres, testdb.OldestPostgres, testdb.MySQL, testdb.MariaDB} {
		t.Run(string(engine), func(t *testing.T) { test(t, testdb.New(t, engine)) })
	}
}

func TestASupersededHolderWritesNothingAndEndsNobody(t *testing.T) {
	eachTarget(t, func(t *testing.T, db *testdb.Database) {
		old, next := newHolder(t, db.URL, "a", 1), newHolder(t, db.URL, "b's", 2)
		old.resumeAt(0)
		old.copyNothing()
		must(t, old.insert(10))
		next.resumeAt(10)

		for what, write := range map[string]func() error{
			"a batch":  func() error { return old.insert(11) },
			"a chunk":  func() error { return old.send(event.OpRead, 12, 12, false) },
			"a table":  func() error { return old.startCopy(idTable("stale")) },
			"an index": func() error { return old.alter(t.Context(), "CREATE INDEX stale ON ids (id)") },
		} {
			// With connections that the successor has not ended, only the checkpoint stands in the way.
			must(t, old.sessions.connect(t.Context()))
			old.stream.lastUsed = time.Now().Add(time.Hour)
			if err := write(); !errors.Is(err, errFenced) {
				t.Errorf("writing %s gave %v", what, err)
			}
		}
		if _, err := db.Query("SELECT * FROM stale"); err == nil {
			t.Error("the table was made")
		}

		if db.Engine != testdb.SQLite {
			must(t, next.send(event.OpInsert, 20, 20, true))
		}
		old.expectSupersededBy(2)
		newHolder(t, db.URL, "c", 2).expectSupersededBy(2)
		must(t, next.ProcessEvents(t.Context(), event.Batch{Position: 20}))
		next.resumeAt(20)
		expectRows(t, db, "SELECT id FROM ids WHERE id <> 20", "10")
	})
}

func TestATakeoverEndsAFrozenTransaction(t *testing.T) {
	eachServer(t, func(t *testing.T, db *testdb.Database) {
		old, next := newHolder(t, db.URL, "a", 1), newHolder(t, db.URL, "b", 2)
		old.resumeAt(0)
		old.copyNothing()
		must(t, old.send(event.OpInsert, 10, 11, true))
		next.resumeAt(0)
		must(t, next.insert(10))
		if old.ProcessEvents(t.Context(), event.Batch{Position: 10}) == nil {
			t.Error("the woken holder committed")
		}
		old.expectSupersededBy(2)
		expectRows(t, db, "SELECT id FROM ids", "10")
	})
}

func TestATakeoverEndsAFrozenCopy(t *testing.T) {
	eachServer(t, func(t *testing.T, db *testdb.Database) {
		proxy := testdb.NewProxy(t, db.Server.Addr)
		old, next := newHolder(t, db.URLVia(proxy), "a", 1), newHolder(t, db.URL, "b", 2)
		old.resumeAt(0)
		must(t, old.startCopy(idsTable))

		// A lock stops the chunk at its first statement, so that it freezes there.
		lock, unlock := "LOCK TABLES ids WRITE", "UNLOCK TABLES"
		waiting := "SELECT COUNT(*) FROM information_schema.PROCESSLIST WHERE DB = DATABASE() AND STATE LIKE 'Waiting for table%'"
		if db.Engine.IsPostgres() {
			lock, unlock = "BEGIN; LOCK TABLE ids", "COMMIT"
			waiting = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND query LIKE 'COPY%' AND state = 'active'"
		}
		locker, err := db.DB.Conn(t.Context())
		must(t, err)
		_, err = locker.ExecContext(t.Context(), lock)
		must(t, err)
		sent := make(chan error, 1)
		go func() { sent <- old.send(event.OpRead, 1, 5000, false) }()
		db.Await(t, waiting, "1")
		proxy.Freeze()
		_, err = locker.ExecContext(t.Context(), unlock)
		must(t, errors.Join(err, locker.Close()))

		next.resumeAt(0)
		next.copyNothing()
		must(t, next.insert(1))
		if proxy.Cut(); <-sent == nil {
			t.Error("the frozen chunk was committed")
		}
		expectRows(t, db, "SELECT id FROM ids", "1")
	})
}

func TestWritingFollowsThePrimary(t *testing.T) {
	for _, engine := range []testdb.Engine{testdb.Postgres, testdb.MySQL, testdb.MariaDB} {
		t.Run(string(engine), func(t *testing.T) {
			first := testdb.Start(t, engine, testdb.Options{}).NewDatabase(t)
			second := first.StartReplica(t)
			h := newHolder(t, second.URLWith(first), "a", 1)
			h.resumeAt(0)
			h.copyNothing()
			must(t, h.insert(10))
			first.AwaitReplica(t, second)

			first.Demote(t)
			if h.insert(11) == nil {
				t.Fatal("the demoted server was written to")
			}
			if _, err := h.Resume(t.Context(), h.claim); err == nil || connection.IsFatal(err) {
				t.Fatalf("with no primary, resuming gave %v", err)
			}
			second.Promote(t)
			h.resumeAt(10)
			must(t, h.insert(11))
			expectRows(t, first, "SELECT id FROM ids", "10")
			expectRows(t, second, "SELECT id FROM ids", "10", "11")
		})
	}
}
