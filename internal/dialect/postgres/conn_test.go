package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

func TestMain(m *testing.M) { testdb.Main(m) }

var must = testdb.Must

func connect(t *testing.T, url string) *Conn {
	t.Helper()
	server, err := Parse(url, "")
	must(t, err)
	conn, err := server.Connect(t.Context(), "test")
	must(t, err)
	t.Cleanup(func() { must(t, conn.Close()) })
	return conn
}

func TestBadURLsAreRefusedWithoutThePassword(t *testing.T) {
	for _, url := range []string{
		"postgres://u:hush@h:port/db", "postgres://u:hush%zz@h/db", "postgres://u:1/hush@h/db", "postgres://u:a@hush@h/db",
		"postgres://u:1?hush@h/db", "postgres://h/db?password=hush&sslmode=odd", "postgres:u:hush@h",
	} {
		if _, err := Parse(url, ""); err == nil || strings.Contains(err.Error(), "hush") {
			t.Errorf("%s: %v", url, err)
		}
	}
	server, err := Parse("postgres://u:hush@a:1,b:2/db", "")
	must(t, err)
	same(t, server.Address(), "postgres://u@a:1,b:2/db")
}

func TestRefusalsNameTheRemedy(t *testing.T) {
	db := testdb.New(t, testdb.Postgres)
	for url, remedy := range map[string]string{
		db.URLAs(testdb.User, "hush"): "check the user and password",
		db.URL + "_missing":           "CREATE DATABASE",
		db.URL + "?sslmode=require":   "ssl = on",
	} {
		server, err := Parse(url, "")
		must(t, err)
		_, err = server.Connect(t.Context(), "test")
		if text := fmt.Sprint(err); !connection.IsRejected(err) || !strings.Contains(text, remedy) ||
			strings.Contains(text, "hush") || strings.Contains(text, testdb.Password) {
			t.Errorf("want %q, got %v", remedy, err)
		}
	}
}

func TestTheHostThatAnswersIsTaken(t *testing.T) {
	db := testdb.New(t, testdb.Postgres)
	down := testdb.NewProxy(t, db.Server.Addr)
	down.Cut()
	direct, err := Identity(t.Context(), connect(t, db.URL))
	must(t, err)
	second, err := Identity(t.Context(), connect(t, strings.Replace(db.URL, "@", "@"+down.Addr+",", 1)))
	must(t, err)
	same(t, second, direct)
}

func TestEndingTheContextCancelsTheStatement(t *testing.T) {
	const sleep = "SELECT pg_sleep(600)"
	t.Run("alone", func(t *testing.T) {
		cancelSleeper(t, func(ctx context.Context, conn *Conn) error {
			_, err := conn.ExecContext(ctx, sleep)
			return err
		})
	})
	t.Run("in a pipeline", func(t *testing.T) {
		cancelSleeper(t, func(ctx context.Context, conn *Conn) error {
			p := conn.Pipeline(ctx)
			p.Send(Statement{SQL: sleep})
			p.Send(Statement{SQL: sleep})
			_, err := p.Finish()
			return err
		})
	})
}

func cancelSleeper(t *testing.T, sleep func(context.Context, *Conn) error) {
	db := testdb.New(t, testdb.Postgres)
	proxy := testdb.NewProxy(t, db.Server.Addr)
	conn := connect(t, db.URLVia(proxy))
	sleepers := func(want string) func() error {
		return func() error {
			if db.Value(t, "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND datname = current_database()") != want {
				return errors.New("not yet")
			}
			return nil
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error)
	go func() { done <- sleep(ctx, conn) }()
	testdb.Eventually(t, "the statement runs", sleepers("1"))
	proxy.Freeze()
	cancel()
	if <-done == nil {
		t.Error("the call succeeded")
	}
	testdb.Eventually(t, "the statement ends", sleepers("0"))
}

func TestHalfOpenSocketsFailAndLongStatementsDoNot(t *testing.T) {
	db := testdb.New(t, testdb.Postgres)
	proxy := testdb.NewProxy(t, db.Server.Addr)
	frozen, slow := connect(t, db.URLVia(proxy)), connect(t, db.URL)
	frozenRaw, idle := connectRaw(t, db.URLVia(proxy)), connectRaw(t, db.URL)
	proxy.Freeze()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	rawDone, pending := make(chan error, 1), make(chan error, 1)
	go func() { rawDone <- frozenRaw.Exec(ctx, "SELECT 1").Close() }()
	go func() { // as the driver's background reader may
		_, err := idle.Conn().Read(make([]byte, 1))
		pending <- err
	}()
	done := make(chan error)
	go func() {
		_, err := slow.ExecContext(ctx, "SELECT pg_sleep(10)")
		done <- err
	}()
	if _, err := frozen.ExecContext(ctx, "SELECT 1"); err == nil || ctx.Err() != nil {
		t.Errorf("the half-open socket gave %v", err)
	}
	if err := <-rawDone; err == nil || ctx.Err() != nil {
		t.Errorf("the raw half-open socket gave %v", err)
	}
	must(t, <-done)
	if len(pending) > 0 {
		t.Errorf("an idle connection was closed: %v", <-pending)
	}
}

func connectRaw(t *testing.T, url string) *pgconn.PgConn {
	server, err := Parse(url, "")
	must(t, err)
	conn, err := server.ConnectRaw(t.Context(), "test", false)
	must(t, err)
	t.Cleanup(func() { _ = conn.Conn().Close() }) // the test may have broken it
	return conn
}
