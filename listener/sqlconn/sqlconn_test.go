package sqlconn_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"regexp"
	"testing"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/listener"
	"github.com/sqlsync-io/sqlsync/listener/listenertest"
	"github.com/sqlsync-io/sqlsync/listener/sqlconn"
)

func TestMain(m *testing.M) { testdb.Main(m) }

// onEngines gives a test a table with no key, in which a repeat shows.
func onEngines(t *testing.T, test func(*testing.T, *testdb.Database), engines ...testdb.Engine) {
	t.Parallel()
	engines = append(engines, testdb.Postgres, testdb.MariaDB)
	if testdb.Full() {
		engines = append(engines, testdb.MySQL)
	}
	for _, engine := range engines {
		t.Run(string(engine), func(t *testing.T) {
			t.Parallel()
			db := testdb.New(t, engine)
			db.Exec(t, "CREATE TABLE seen (n INTEGER)")
			test(t, db)
		})
	}
}

func expectSeen(t *testing.T, db *testdb.Database, want string) {
	t.Helper()
	if got := fmt.Sprint(db.Rows(t, "SELECT n FROM seen ORDER BY n")); got != want {
		t.Fatalf("the table holds %s, want %s", got, want)
	}
}

var numbers = listenertest.NewTable("numbers", listenertest.Column("n", event.KindInt))

func number(n int) listenertest.Change { return numbers.Insert(listenertest.Row{"n": n}) }

// recorder calls after, once, when it has written a batch.
type recorder struct {
	*sqlconn.Store
	after func() error
}

func (r *recorder) ProcessEvents(ctx context.Context, batch event.Batch) error {
	return r.Apply(ctx, batch, func(tx *sql.Conn) error {
		for _, e := range batch.Events {
			args, err := r.Args(e.New().Fields()...)
			if err == nil {
				_, err = tx.ExecContext(ctx, "INSERT INTO "+r.Quote("seen")+" VALUES ("+r.Placeholder(1)+")", args...)
			}
			if err != nil {
				return listener.BadEvent(&e, err)
			}
		}
		after := r.after
		if r.after = nil; after != nil {
			return after()
		}
		return nil
	})
}

func record(t *testing.T, config sqlconn.Config) (*listenertest.Harness, *recorder) {
	h := listenertest.New(t, func(_ context.Context, params listener.Params) (listener.Listener, error) {
		store, err := sqlconn.NewStore(params, config)
		return &recorder{Store: store}, err
	}, "")
	return h, h.Listener.(*recorder)
}

func TestEachTransactionIsAppliedOnceAndWhole(t *testing.T) {
	onEngines(t, func(t *testing.T, db *testdb.Database) {
		h, r := record(t, sqlconn.Config{URL: db.URL})
		h.BatchSize = 1
		testdb.Must(t, h.Copy(numbers, listenertest.Row{"n": 1}))
		for _, failure := range []func() error{
			func() error { return errors.New("refused") },
			func() error { panic("slipped") },
		} {
			r.after = func() error {
				r.after = failure // in the second part
				return nil
			}
			if h.Commit(number(2), number(3)) == nil {
				t.Fatal("the failure was lost")
			}
			expectSeen(t, db, "[[1]]")
		}
		testdb.Must(t, h.Takeover())
		testdb.Must(t, h.Takeover())
		expectSeen(t, db, "[[1] [2] [2] [3] [3]]")
	}, testdb.SQLite)
}

func TestAFormerHolderIsShutOut(t *testing.T) {
	onEngines(t, func(t *testing.T, db *testdb.Database) {
		h, _ := record(t, sqlconn.Config{URL: db.URL})
		testdb.Must(t, h.Commit(number(1)))
		_, successor := record(t, sqlconn.Config{URL: db.URL})
		if at, err := successor.Resume(t.Context(), listener.Claim{Epoch: 2, Holder: "b"}); err != nil || at.Position == 0 {
			t.Fatalf("the successor found %+v, %v", at, err)
		}
		if h.Commit(number(2)) == nil {
			t.Error("the former holder wrote")
		}
		if err := h.Retry(); !errors.Is(err, listener.SupersededError{Epoch: 2}) || !connection.IsFatal(err) {
			t.Errorf("its next claim: %v", err)
		}
		expectSeen(t, db, "[[1]]")
	}, testdb.SQLite)
}

func TestAnotherDatabaseIsRefused(t *testing.T) {
	_, r := record(t, sqlconn.Config{URL: "sqlite:other.db"})
	if _, err := r.Resume(t.Context(), listener.Claim{Epoch: 1, Home: "sqlite:/first.db"}); !connection.IsFatal(err) {
		t.Errorf("got %v", err)
	}
}

func TestBrokenConnectionsAreReplaced(t *testing.T) {
	onEngines(t, func(t *testing.T, db *testdb.Database) {
		proxy := testdb.NewProxy(t, db.Server.Addr)
		var states []connection.State
		note := func(_ connection.State, c *connection.Connection) { states = append(states, c.State()) }
		url := db.URLVia(proxy)
		if db.Engine == testdb.MySQL {
			url += "?ssl-mode=disabled" // so that the proxy can see the COMMIT
		}
		h, r := record(t, sqlconn.Config{URL: url, States: []connection.StateListener{connection.StateFuncs{Alive: note, Polling: note, Dead: note}}})
		testdb.Must(t, h.Commit(number(1)))

		proxy.Freeze()
		testdb.Must(t, h.Commit(number(2)))
		if got := fmt.Sprint(states); got != "[alive polling alive]" {
			t.Errorf("the states around a half-open socket were %s", got)
		}

		h.BatchSize = 1
		r.after = func() error { proxy.Cut(); return nil }
		if err := h.Commit(number(3), number(4)); err == nil || listener.IsBadData(err) || r.Report().Connection != connection.Polling {
			t.Fatalf("an outage gave %v in the state %s", err, r.Report().Connection)
		}
		proxy.Restore()
		testdb.Must(t, h.Retry())

		r.after = func() error { proxy.LoseAnswer(regexp.MustCompile("COMMIT")); return nil }
		if h.Commit(number(5)) == nil {
			t.Fatal("a commit in doubt passed")
		}
		testdb.Must(t, h.Retry())

		// The server still holds this session's lock on the checkpoint.
		conn, err := r.Conn(t.Context())
		testdb.Must(t, err)
		_, err = conn.ExecContext(t.Context(), "BEGIN; UPDATE "+sqlconn.CheckpointTable+" SET proof = 'x'")
		testdb.Must(t, err)
		proxy.Freeze()
		testdb.Must(t, h.Takeover())
		expectSeen(t, db, "[[1] [2] [3] [4] [5]]")
	})
}

func TestArgumentsKeepTheirValues(t *testing.T) {
	table := listenertest.NewTable("t", listenertest.Column("at", event.KindTimestamp), listenertest.Column("price", event.KindDecimal), listenertest.Column("n", event.KindInt))
	row, err := event.NewRow(table.Table, "2024-01-02T03:04:05.5", "1.25", nil)
	testdb.Must(t, err)
	onEngines(t, func(t *testing.T, db *testdb.Database) {
		db.Exec(t, "CREATE TABLE t (at TIMESTAMP(1), price DECIMAL(5, 2), n INTEGER)")
		conn, err := sqlconn.New(listenertest.Params(t, ""), sqlconn.Config{URL: db.URL})
		testdb.Must(t, err)
		defer conn.Close()
		args, err := conn.Args(event.Record{Table: table.Table, Row: row}.Fields()...)
		testdb.Must(t, err)
		testdb.Must(t, conn.Transact(t.Context(), func(tx *sql.Conn) error {
			_, err := tx.ExecContext(t.Context(), fmt.Sprintf("INSERT INTO t VALUES (%s, %s, %s)", conn.Placeholder(1), conn.Placeholder(2), conn.Placeholder(3)), args...)
			return err
		}))
		if db.Value(t, "SELECT count(*) FROM t WHERE at = '2024-01-02 03:04:05.5' AND price = 1.25 AND n IS NULL") != "1" {
			t.Errorf("the table holds %v", db.Rows(t, "SELECT * FROM t"))
		}
	}, testdb.SQLite)
}
