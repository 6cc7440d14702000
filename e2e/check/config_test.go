package check

import (
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/sqlsync-io/sqlsync/crypto"
	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/internal/testnode"
)

func TestEveryMistakeIsNamedAtOnce(t *testing.T) {
	t.Parallel()
	source, node := shop(t), testnode.New(t)
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	testdb.Must(t, err)
	defer taken.Close()
	testnode.Write(t, node.Dir, "node.yaml", fmt.Sprintf(`node: {http: %s, nome: a}
groups:
  shop:
    source: %s
    max_queue_disk: 100000TB
    retention: 7
    listeners:
      a: {type: jsonl, tabels: [orders], batch_size: 0}
      b:
        type: jsonl
        tables:
          - ordres
          - customers
          - {name: orders, exclude: [card]}
        params: {path: node.yaml/events}
      c:
        type: dbsync
        params:
          existing: replace
          target: mysql://user@/db
      d: {type: exec, params: {command: [./missing]}}
`, taken.Addr(), source.URL))
	var c checkup
	unchanged(t, func() string { return files(t, node.Dir) }, func() { c = check(t, node, 2, "-c", "node.yaml") })
	testnode.Mentions(t, c.said("config"), `:1: unknown key "nome"`, ":6: retention", `:8: unknown key "tabels"`, ":8: batch_size")
	testnode.Mentions(t, c.said("node"), "cannot serve HTTP", "max_queue_disk: ")
	testnode.Mentions(t, c.said("source"), `:12: table "ordres"`, `:13: table "customers"`)
	testnode.Mentions(t, c.said("shop/b"), ":14:", "card", "cannot write the file")
	testnode.Mentions(t, c.said("shop/c"), ":20: listener c: target: invalid MySQL URL")
	testnode.Mentions(t, c.said("shop/d"), "cannot start the child")
	if line := c.Subjects[0].Findings[1].Line; line != 6 {
		t.Errorf("the second mistake is on line %d", line)
	}

	testnode.Write(t, node.Dir, "node.yaml", "groups:\n  shop:\n    source: ${ONE}\n    listeners: {a: {type: jsonl, conflat: true, params: {path: a}}}\n    arbiter: ${TWO}\n")
	if c = check(t, node, 2, "-c", "node.yaml"); c.Problems != 3 {
		t.Errorf("not the two variables and the key: %s", c.said("config"))
	}
}

func TestOtherListenersAndSourcesAreTriedWithoutEffects(t *testing.T) {
	t.Parallel()
	source, node, server := shop(t), testnode.New(t), testdb.StartNATS(t)
	source.Exec(t, "CREATE TABLE keyless (v)")
	hook := httptest.NewTLSServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the endpoint got a request") }))
	defer hook.Close()
	testnode.Write(t, node.Dir, "ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: hook.Certificate().Raw})))
	broker, err := kfake.NewCluster(kfake.NumBrokers(1))
	testdb.Must(t, err)
	defer broker.Close()
	closed := testdb.Ports(t)
	file := node.Configure(t, fmt.Sprintf(`groups:
  polled:
    source: {type: poll, params: {url: "%[1]s"}}
    listeners:
      file: {type: jsonl, tables: [orders], params: {path: out/events.jsonl}}
      child: {type: exec, tables: [orders], params: {command: [touch, started]}}
      hook: {type: webhook, tables: [orders], params: {url: "%[2]s", tls_ca: ca.pem, secret: whsec_c2VjcmV0}}
      untrusted: {type: webhook, tables: [orders], params: {url: "%[2]s"}}
      bus: {type: nats, tables: [orders], params: {url: "%[3]s"}}
      streamless: {type: nats, tables: [orders], params: {url: "%[3]s", create_stream: false}}
      log: {type: kafka, tables: [orders], params: {brokers: ["%[4]s"]}}
      down: {type: kafka, tables: [orders], params: {brokers: ["%[5]s"]}}
  keyless:
    source: {type: poll, params: {url: "%[1]s"}}
    subscribers: {tables: [keyless]}
  published:
    source: {type: publish, params: {tables: [{name: t, key: [id], columns: [{name: id, type: int}]}]}}
    listeners:
      replica: {type: dbsync, params: {target: "sqlite:replica.db"}}
`, source.URL, hook.URL, server.URL, broker.ListenAddrs()[0], closed))
	var c checkup
	unchanged(t, func() string { return files(t, node.Dir) }, func() { c = check(t, node, 1, "-c", file) })
	for _, sound := range []string{"polled/file", "polled/child", "polled/hook", "polled/bus", "polled/log", "published/replica"} {
		if said := c.said(sound); said != "" {
			t.Errorf("%s: %s", sound, said)
		}
	}
	testnode.Mentions(t, c.said("polled/untrusted"), "problem: cannot connect", "certificate", "warning: requests are not signed")
	testnode.Mentions(t, c.said("polled/streamless"), "no stream takes")
	testnode.Mentions(t, c.said("polled/down"), "cannot connect")
	testnode.Mentions(t, c.said("source"), "table keyless has no key")

	conn, err := nats.Connect(server.URL)
	testdb.Must(t, err)
	defer conn.Close()
	streams, err := conn.JetStream()
	testdb.Must(t, err)
	for name := range streams.StreamNames() {
		t.Errorf("the stream %s was created", name)
	}
}

func TestCheckAndCompletionBesideARunningCluster(t *testing.T) {
	t.Parallel()
	source, target := testdb.New(t, testdb.Postgres), testdb.New(t, testdb.MariaDB)
	source.Exec(t, "CREATE TABLE orders (id int PRIMARY KEY); INSERT INTO orders VALUES (1)")
	here, there, key := testdb.Ports(t), testdb.Ports(t), crypto.GenerateKey().Reveal()
	member := func(name string, bind fmt.Stringer, key string) string {
		return fmt.Sprintf(`  name: %s
cluster: {bind: "%s", peers: ["%s", "%s"], key: %s}
groups:
  shop:
    source: %s
    listeners:
      replica: {type: dbsync, params: {target: "%s"}}
`, name, bind, here, there, key, source.URL, target.URL)
	}
	a, b := testnode.New(t), testnode.New(t)
	process := a.Run(t, member("a", here, key))
	process.Wait(t)

	testnode.Mentions(t, check(t, a, 0, "-c", "sqlsync.yaml").said("cluster"), "warning: cannot reach the member")
	// A member that has never run learns of the stream from the lease, and so accepts the target's rows.
	if said := check(t, b, 0, "-c", b.Configure(t, member("b", there, key))).said("cluster"); said != "" {
		t.Error(said)
	}
	testnode.Mentions(t, check(t, b, 1, "-c", b.Configure(t, member("a", there, key))).said("cluster"), "is named a too")
	testnode.Mentions(t, check(t, b, 1, "-c", b.Configure(t, member("b", here, key))).said("cluster"), "cannot listen for members")
	if log := process.Log(); strings.Contains(log, "reconnect") || strings.Contains(log, "ERROR") {
		t.Errorf("the node was disturbed:\n%s", log)
	}
	testnode.Mentions(t, check(t, b, 1, "-c", b.Configure(t, member("b", there, crypto.GenerateKey().Reveal()))).said("cluster"), "different keys")
	source.Exec(t, "INSERT INTO orders VALUES (2)")
	process.Wait(t)
	testnode.Equal(t, source, target)

	for _, c := range []struct{ typed, offered string }{
		{"listener stop --addr " + process.Addr(t) + " ", "shop/replica"},
		{"dead-letters list --addr " + process.Addr(t) + " ", "shop/replica"},
		{"handover --addr " + process.Addr(t) + " ", "shop"},
		{"tail --addr " + process.Addr(t) + " --group ", "shop"},
		{"teardown -c sqlsync.yaml --group ", "shop"},
		{"sync --existing ", "replace\nkeep"},
		{"status --log-format ", "text\njson"},
		{"completion ", "bash\nzsh\nfish"},
	} {
		result := a.Command(t, append([]string{"__complete"}, strings.Split(c.typed, " ")...)...).Expect(t, 0)
		if result.Stdout != c.offered+"\n:4\n" {
			t.Errorf("after %q it offers %q", c.typed, result.Stdout)
		}
	}
}
