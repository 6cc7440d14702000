package main

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/internal/testnode"
)

const nodeSection = "node: {name: a, http: '" + anyPort + "'}\ngroups:\n"

func group(name string, source *testdb.Database) string {
	return fmt.Sprintf("  %s:\n    source: %s\n    listeners:\n", name, source.URL)
}

func replica(name, tables string, target *testdb.Database) string {
	return fmt.Sprintf("      %s:\n        type: dbsync\n        tables: [%s]\n        params: {target: '%s'}\n", name, tables, target.URL)
}

func TestRunServesSeveralGroupsAndListeners(t *testing.T) {
	n := newNode(t)
	east, west := shop(t), shop(t)
	all, orders, visits := empty(t), empty(t), empty(t)
	write(t, n, "etc/node.yaml", nodeSection+
		group("east", east)+replica("all", `"*"`, all)+replica("orders", "orders", orders)+
		group("west", west)+replica("visits", "{name: visits}", visits))
	tradeAnd := func(args ...string) {
		t.Helper()
		east.Exec(t, trade)
		west.Exec(t, trade+";"+trade)
		n.Command(t, args...).Expect(t, 0)
		testnode.Equal(t, east, all, "orders", "visits")
		testnode.Equal(t, east, orders, "orders")
		testnode.Equal(t, west, visits, "visits")
	}
	tradeAnd("run", "-c", "etc/node.yaml", "--once")
	running := n.Start(t, "run", "-c", "etc/node.yaml")
	address := running.Addr(t)
	tradeAnd("wait", "--addr", address)
	n.Command(t, "status", "--json", "--addr", address).Expect(t, 0, `{"node":"a","groups":[{"name":"east"`,
		`"active":"a","standby":"","redundant":false,"epoch":1`,
		`{"name":"visits","state":"running","connection":"alive","queued_events":0,"lag_seconds":0,"dead_letters":0`)
	ready, err := http.Get("http://" + address + "/readyz")
	must(t, err)
	must(t, ready.Body.Close())
	if ready.StatusCode != http.StatusOK {
		t.Errorf("readyz: %s", ready.Status)
	}
	running.Stop(t)

	n.Command(t, "teardown", east.URL, "--data-dir", "etc/sqlsync-data", "--yes").Expect(t, 2, "east, west")
	n.Command(t, "teardown", "-c", "etc/node.yaml", "--group", "west", "--yes").Expect(t, 0)
	expectTouched(t, west, false)
	expectTouched(t, east, true)
	n.Command(t, "teardown", "-c", "etc/node.yaml", "--yes").Expect(t, 0)
	expectTouched(t, east, false)
}

func TestRunOutlivesADeadListenerAndADeadSource(t *testing.T) {
	n := newNode(t)
	source, gone, target := shop(t), shop(t), empty(t)
	must(t, os.Remove(gone.Name))
	dead := group("gone", gone) + replica("a", "orders", empty(t)) + group("shop", source) + replica("occupied", "orders", shop(t))
	write(t, n, "node.yaml", nodeSection+dead)
	n.Command(t, "run", "-c", "node.yaml").Expect(t, 1, "source of group gone", "listener shop/occupied")

	write(t, n, "node.yaml", nodeSection+dead+replica("good", "orders", target))
	running := n.Start(t, "run", "-c", "node.yaml")
	address := running.Addr(t)
	source.Exec(t, trade)
	n.Command(t, "wait", "--addr", address).Expect(t, 1, "source of group gone", "listener shop/occupied")
	testnode.Equal(t, source, target, "orders")
	groups := running.Status(t).Groups
	if s, l := groups[0].Source, groups[1].Listeners; s.Connection != "dead" || s.Error == "" || l[0].Connection != "dead" || l[0].Error == "" || l[1].State != "running" {
		t.Errorf("%+v", groups)
	}
	running.Stop(t)
}

func TestListenerTakenOutOfTheConfigKeepsItsPlaceUntilRemoved(t *testing.T) {
	n := newNode(t)
	source, second := shop(t), empty(t)
	one := nodeSection + group("shop", source) + replica("first", "orders", empty(t))
	write(t, n, "one.yaml", one)
	write(t, n, "two.yaml", one+replica("second", "orders", second))
	n.Command(t, "run", "-c", "two.yaml", "--once").Expect(t, 0)
	source.Exec(t, trade)
	n.Command(t, "run", "-c", "one.yaml", "--once").Expect(t, 0, "listener remove shop/second")
	if again := n.Command(t, "run", "-c", "two.yaml", "--once").Expect(t, 0); strings.Contains(again.Stderr, "copied") {
		t.Errorf("the listener lost its place: %s", again.Stderr)
	}
	testnode.Equal(t, source, second, "orders")

	running := n.Start(t, "run", "-c", "one.yaml")
	address := running.Addr(t)
	source.Exec(t, "DELETE FROM orders WHERE id = 1")
	running.WaitStatus(t, "an event to queue for the stopped listener", func(s testnode.Status) bool {
		l := s.Groups[0].Listeners[1]
		return l.Name == "second" && l.State == "stopped" && l.QueuedEvents == 1
	})
	n.Command(t, "listener", "remove", "shop/first", "--addr", address).Expect(t, 1, "is in the configuration")
	n.Command(t, "listener", "remove", "shop/second", "--addr", address).Expect(t, 0)
	n.Command(t, "listener", "remove", "shop/second", "--addr", address).Expect(t, 1, "has no listener")
	if listeners := running.Status(t).Groups[0].Listeners; len(listeners) != 1 {
		t.Errorf("%+v", listeners)
	}
}

func TestMistakesFoundAtStartGiveTheLine(t *testing.T) {
	n := newNode(t)
	valid := nodeSection + group("shop", shop(t)) + replica("a", "orders", empty(t))
	for _, c := range [][3]string{
		{"[orders]", "[ordres]", `node.yaml:8: table "ordres" is not on the source: did you mean "orders"?`},
		{"{target", "{traget", `node.yaml:9: unknown key "traget" in params: did you mean "target"?`},
		{"'sqlite:", "'" + password, "node.yaml:9: listener a:"},
	} {
		write(t, n, "node.yaml", strings.Replace(valid, c[0], c[1], 1))
		n.Command(t, "run", "-c", "node.yaml").Expect(t, 2, c[2])
	}
}
