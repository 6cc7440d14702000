// Package dashboard_test uses the dashboard of real nodes in a real browser.
package dashboard_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"syscall"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/internal/testnode"
)

const (
	replica = "[data-listener=replica]"
	markup  = "<img src=x onerror=document.title=1>"
)

func groups(s testnode.Shop) string {
	return fmt.Sprintf(`groups:
  shop:
    source: %q
    listeners:
      replica: {type: dbsync, tables: ["*"], on_error: dead_letter, error_tries: 1, params: {target: %q}}
      audit: {type: jsonl, tables: [orders], params: {path: audit.jsonl}}
`, s.Source.URL, s.Target.URL)
}

func TestAnOperatorRunsAClusterFromTheDashboard(t *testing.T) {
	s, b := testnode.NewShop(t, testdb.Postgres), newBrowser(t)
	s.Source.Exec(t, `CREATE TABLE "`+markup+"\x1b[31m\u202e"+`" (id int PRIMARY KEY); INSERT INTO "`+markup+"\x1b[31m\u202e"+`" VALUES (1)`)
	cluster, nodes := testnode.NewCluster(t, "a", "b"), map[string]*testnode.Process{}
	for name := range cluster.Binds {
		nodes[name] = testnode.New(t).Run(t, cluster.Member(name)+groups(s))
	}
	nodes["a"].Wait(t)
	watched := nodes[nodes["a"].WaitRedundant(t).Standby]
	b.visit(watched.Addr(t))
	b.shows(".members", cluster.Binds["a"], cluster.Binds["b"], "shop: active", "shop: standby")
	b.shows(".top .badge", "ok")

	t.Log("rates are charted, and tables counted")
	next := 10
	testdb.Eventually(t, "a rate above zero", func() error {
		next++
		s.Source.Exec(t, fmt.Sprintf("INSERT INTO orders VALUES (%d, 1, '')", next))
		if !evaluate[bool](b, `document.querySelector(".chart .line.series-0").getBBox().height > 0`) {
			return fmt.Errorf("the page shows: %s", b.text(".charts"))
		}
		return nil
	})
	b.press(replica, "2 tables")
	b.shows(".counts", markup+`\u001b[31m\u202e 1 0`, fmt.Sprintf("orders 1 %d 0", next-10))
	b.enter("[type=search]", "ord")
	b.awaits(`document.querySelectorAll(".counts tbody tr").length === 1`)

	t.Log("a listener is stopped and started")
	b.press(replica, "Stop")
	b.shows(replica, "stopped")
	s.Source.Exec(t, "INSERT INTO orders VALUES (2, 2, 'queued')")
	b.shows(replica, "Queued 1 ")
	b.awaits(`!document.title.startsWith("ok")`)
	b.press(replica, "Start")
	b.shows(replica, "running", "Queued 0 ")

	t.Log("a dead letter is shown as text, refused again, and then replayed")
	s.Source.Exec(t, "INSERT INTO orders VALUES (3, -3, '"+markup+"')")
	b.press(replica, "1 dead letter")
	b.shows(".letters", "positive")
	b.inspect("dead-letter")
	b.press(".letters", "Replay")
	b.shows(".notice", "Replay failed", "stays parked")
	s.Mend()
	b.press(".panel", "Replay all")
	b.awaits(`!document.querySelector(".letters")`)
	s.Equal("orders")
	b.awaits(`!document.querySelector("main img")`)

	t.Log("the group is handed over")
	standby := nodes["a"].WaitRedundant(t).Standby
	b.shows(".roles", "standby on "+standby+" · redundant")
	b.press(".group", "Hand over")
	b.shows(".roles", "active on "+standby)

	t.Log("a frozen node does not look healthy")
	b.shows(".top .badge", "ok")
	watched.Signal(t, syscall.SIGSTOP)
	b.shows("[role=alert]", "The node does not answer")
	b.shows(".top .badge", "unknown")
	watched.Signal(t, syscall.SIGCONT)
	b.awaits(`!document.querySelector(".stale")`)
}

func TestACopyShowsItsProgress(t *testing.T) {
	s, b := testnode.NewShop(t, testdb.Postgres), newBrowser(t)
	s.Source.Exec(t, "INSERT INTO orders SELECT g, g, repeat('x', 100) FROM generate_series(2, 50000) g; ANALYZE orders")
	process := s.Sync("--copy-rate", "100KB/s")
	b.visit(process.Addr(t))
	b.shows(".copy", "of about 50,000 rows", "0 of 1 table", " left")
	b.inspect("copy")
}

func TestOnlyThePageItselfWithTheTokenSeesOrChangesAnything(t *testing.T) {
	s, b := testnode.NewShop(t, testdb.SQLite), newBrowser(t)
	const token = "a-token-of-sufficient-length"
	locked := testnode.New(t).Run(t, "  http_token: "+token+"\n"+groups(s))
	b.visit(locked.Addr(t))
	b.shows(".sign-in", "Enter the node's http_token")
	b.enter("#token", "wrong\r")
	b.shows(".sign-in", "That token is wrong")
	if text := b.text("body"); strings.Contains(text, "shop") {
		t.Fatalf("the page shows a group without the token: %s", text)
	}
	evaluate[string](b, `document.querySelector("#token").value = ""`)
	b.enter("#token", token+"\r")
	b.shows(replica, "running")

	s = testnode.NewShop(t, testdb.SQLite)
	open := testnode.New(t).Run(t, groups(s))
	open.Settle(t)
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprint(w, "<!doctype html><p>Another site") // the visit fails otherwise
	}))
	defer other.Close()
	b.visit(other.Listener.Addr().String())
	api := "http://" + open.Addr(t) + "/v1/"
	if got := evaluate[string](b, `fetch(%q).then((r) => r.text(), () => "refused")`, api+"status"); got != "refused" {
		t.Errorf("another site read the status: %s", got)
	}
	evaluate[string](b, `fetch(%q, {method: "POST", mode: "no-cors"}).then((r) => r.type, String)`, api+"groups/shop/listeners/replica/stop")
	for _, l := range open.Status(t).Groups[0].Listeners {
		if l.State != "running" {
			t.Errorf("another site stopped listener %s", l.Name)
		}
	}
}
