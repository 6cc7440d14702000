// Package status tests, through the built binary, that trouble shows in the status, the metrics and the log.
package status

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/internal/testnode"
)

func TestMain(m *testing.M) { testnode.Main(m) }

// rig is a group, shop, whose listener, replica, writes to SQLite.
type rig struct {
	*testnode.Pair
	// proxy leads to a source that is a server.
	proxy *testdb.Proxy
}

func onSources(t *testing.T, engines []testdb.Engine, options string, test func(r rig)) {
	if slices.Contains(engines, testdb.MariaDB) {
		engines = testdb.UsualAnd(engines, testdb.MySQL)
	}
	testdb.OnEngines(t, engines, func(t *testing.T, engine testdb.Engine) {
		r := rig{Pair: testnode.NewPair(t, engine, testdb.SQLite)}
		r.Source.Exec(t, "CREATE TABLE items (id integer PRIMARY KEY, note text); INSERT INTO items VALUES (1, 'a'), (2, 'b')")
		if engine != testdb.SQLite {
			r.proxy = testdb.NewProxy(t, r.Source.Server.Addr)
			r.From = r.Source.URLVia(r.proxy)
		}
		r.Start(fmt.Sprintf("groups:\n  shop:\n    source: %q\n    %s\n    listeners:\n      replica: {type: dbsync, params: {target: %q}}\n", r.From, options, r.To))
		r.Process.Settle(t)
		r.awaitHealthy()
		test(r)
	})
}

func (r rig) await(what string, condition func(testnode.Group, testnode.Listener) bool) (testnode.Group, testnode.Listener) {
	r.Helper()
	s := r.Process.WaitStatus(r.T, what, func(s testnode.Status) bool { return condition(s.Groups[0], s.Listener()) })
	return s.Groups[0], s.Listener()
}

func (r rig) awaitHealthy() (testnode.Group, testnode.Listener) {
	r.Helper()
	return r.await("no alarm and no lag", func(g testnode.Group, l testnode.Listener) bool {
		return g.Health == "ok" && l.Health == "ok" && l.LagSeconds == 0 && l.LagBytes == 0
	})
}

func (r rig) command(args ...string) string {
	r.Helper()
	return r.Command(args...).Expect(r.T, 0).Stdout
}

func TestAFullQueueShowsWhatWaitsOnTheSource(t *testing.T) {
	onSources(t, []testdb.Engine{testdb.SQLite, testdb.Postgres, testdb.MariaDB}, "max_queue_disk: 16MiB", func(r rig) {
		r.command("listener", "stop", "shop/replica")
		if g, l := r.await("a stop", func(_ testnode.Group, l testnode.Listener) bool { return l.Raises("listener_stopped") }); g.Health == "ok" || l.Health == "ok" {
			r.Errorf("a stopped listener looks fine: %+v", g)
		}
		const rows, width, unqueued = 350, 60_000, 2 << 20
		random := rand.NewChaCha8([32]byte{})
		for id := range rows {
			note := make([]byte, width/2)
			_, _ = random.Read(note) // never fails
			r.Source.Exec(r.T, fmt.Sprintf("INSERT INTO items VALUES (%d, '%x')", 10+id, note))
		}
		g, l := r.await("lag on the source", func(g testnode.Group, _ testnode.Listener) bool {
			return g.Raises("queue_paused") && g.Source.LagSeconds > 3 && g.Source.LagBytes > unqueued
		})
		if g.Health != "failing" || l.Health != "failing" || l.LagSeconds < g.Source.LagSeconds || l.LagBytes < g.Source.LagBytes ||
			(g.Source.RetainedBytes > unqueued) == r.Source.Engine.IsMySQL() {
			r.Errorf("%+v", g)
		}
		testnode.Mentions(r.T, r.command("status"), "FAILING shop (queue_paused)", "what to do: run: sqlsync listener start shop/replica")
		testnode.Mentions(r.T, r.Process.Metrics(r.T), "sqlsync_health 2", `sqlsync_alarm{alarm="listener_stopped",group="shop",listener="replica",severity="warning"} 1`)

		r.command("listener", "start", "shop/replica")
		r.Process.Wait(r.T)
		if g, l = r.awaitHealthy(); g.Source.CapturedEvents != rows || l.DeliveredEvents != rows {
			r.Errorf("%+v", g)
		}
	})
}

func TestAnIdleSourceThatFreezesOrGoesAwayShowsLag(t *testing.T) {
	onSources(t, []testdb.Engine{testdb.Postgres, testdb.MariaDB}, "reconnect: {delay: 100ms}", func(r rig) {
		r.proxy.Stall(testdb.Answers)
		r.await("a frozen source", func(g testnode.Group, l testnode.Listener) bool {
			return (g.Raises("source_silent") || g.Raises("source_down")) && l.Health == "failing" && l.LagSeconds > 3
		})
		r.proxy.Cut()
		_, was := r.await("a lost source", func(g testnode.Group, _ testnode.Listener) bool { return g.Raises("source_down") })
		if l := r.Process.Status(r.T).Listener(); l.LagSeconds <= was.LagSeconds || l.Health != "failing" {
			r.Errorf("got %+v, and then %+v", was, l)
		}
		r.proxy.Restore()
		if g, _ := r.awaitHealthy(); g.Source.LastError == nil || g.Source.LastError.Time.IsZero() || g.Source.LastError.Remedy == "" {
			r.Errorf("the last error is %+v", g.Source.LastError)
		}
	})
}

func TestCountsAndTheLastErrorOutlastAHold(t *testing.T) {
	onSources(t, []testdb.Engine{testdb.SQLite}, "reconnect: {delay: 100ms}", func(r rig) {
		r.Target.Exec(r.T, "CREATE UNIQUE INDEX picky ON items (note)")
		r.Source.Exec(r.T, "INSERT INTO items VALUES (3, 'a')")
		r.await("a hold with lag", func(g testnode.Group, l testnode.Listener) bool {
			return l.Raises("listener_holding") && g.Health == "failing" && l.LagSeconds > 0 && l.LagBytes > 0
		})
		r.Target.Exec(r.T, "DROP INDEX picky")
		r.Process.Wait(r.T)
		r.Source.Exec(r.T, "UPDATE items SET note = 'z'; DELETE FROM items WHERE id = 1")
		r.Process.Wait(r.T)
		_, l := r.awaitHealthy()
		if want := []testnode.Table{{Name: "items", Copied: 2, Inserts: 1, Updates: 3, Deletes: 1}}; !slices.Equal(l.Tables, want) || l.LastError == nil {
			r.Fatalf("%+v", l)
		}
		testnode.Mentions(r.T, r.command("status", "--tables"), "ok, as of", "shop/replica last failed at", "UNIQUE", "items  2       1        3        1")
	})
}

func TestWatchShowsRatesAndANodeThatIsFrozen(t *testing.T) {
	onSources(t, []testdb.Engine{testdb.SQLite}, "", func(r rig) {
		watch := r.Node.Start(r.T, "status", "--watch", "--addr", r.Process.Addr(r.T))
		lastShows := func(phrase string) {
			from := len(watch.Output())
			testdb.Eventually(r.T, phrase, func() error {
				if shown := watch.Output()[from:]; !strings.Contains(shown, phrase) {
					return errors.New(shown)
				}
				return nil
			})
		}
		lastShows("2 (0/s)")
		r.Process.Signal(r.T, syscall.SIGSTOP)
		lastShows("FAILING, as of")
		r.Process.Signal(r.T, syscall.SIGCONT)
		lastShows("ok, as of")
		watch.Stop(r.T)
	})
}

func TestEscapesInNamesStayTextInStatusAndLogs(t *testing.T) {
	t.Parallel()
	const name = "a\x1b[2J\u009b"
	source, target, n := testdb.New(t, testdb.SQLite), testdb.New(t, testdb.SQLite), testnode.New(t)
	source.Exec(t, `CREATE TABLE "`+name+`" (id integer PRIMARY KEY, v text); INSERT INTO "`+name+`" VALUES (1, '`+name+`')`)
	p := n.Sync(t, source.URL, target.URL)
	p.Settle(t)
	target.Exec(t, `CREATE UNIQUE INDEX picky ON "`+name+`" (v)`)
	source.Exec(t, `INSERT INTO "`+name+`" VALUES (2, '`+name+`')`)
	p.WaitHolding(t, "UNIQUE")
	text := p.Command(t, "status", "--tables").Expect(t, 0, `a\x1b[2J\u009b`).Stdout
	text += p.Command(t, "status", "--json").Expect(t, 0, `a\u001b[2J\u009b`).Stdout
	p.Stop(t)

	n.Env = []string{"SQLSYNC_LOG_FORMAT=json"}
	log := n.Once(t, source.URL, target.URL, "--log-level", "warn").Expect(t, 1, `"msg":"sqlsync has failed"`, "UNIQUE").Stderr
	for line := range strings.Lines(log) {
		var record struct{ Time, Level, Msg string }
		if err := json.Unmarshal([]byte(line), &record); err != nil || record.Time == "" || record.Level == "INFO" || record.Msg == "" {
			t.Errorf("%q: %v", line, err)
		}
	}
	if all := text + p.Log() + log; strings.ContainsAny(all, "\x1b\u009b") {
		t.Errorf("an escape got through: %q", all)
	}
	n.Command(t, "status", "--log-level", "loud").Expect(t, 2, "debug, info, warn or error")
}
