package main

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/node"
	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

const nodeSection = "node: {name: a, http: '" + anyPort + "'}\ngroups:\n"

func group(name string, source *testdb.Database) string {
	return fmt.Sprintf("  %s:\n    source: %s\n    listeners:\n", name, source.URL)
}

func replica(name, tables string, target *testdb.Database) string {
	return fmt.Sprintf("      %s:\n        type: dbsync\n        tables: [%s]\n        params: {target: '%s'}\n", name, tables, target.URL)
}

func TestRunServesSeveralGroupsAndListeners(t *testing.T) {
	f := newFolder(t)
	east, west := f.shop(), f.shop()
	all, orders, visits := f.emptyDatabase(), f.emptyDatabase(), f.emptyDatabase()
	f.write("etc/node.yaml", nodeSection+
		group("east", east)+replica("all", `"*"`, all)+replica("orders", "orders", orders)+
		group("west", west)+replica("visits", "{name: visits}", visits))
	tradeAnd := func(args ...string) {
		t.Helper()
		east.Exec(t, trade)
		west.Exec(t, trade+";"+trade)
		f.run(args...).exits(0)
		f.expectEqual(east, all, "orders", "visits")
		f.expectEqual(east, orders, "orders")
		f.expectEqual(west, visits, "visits")
	}
	tradeAnd("run", "-c", "etc/node.yaml", "--once")
	running := f.run("run", "-c", "etc/node.yaml")
	address := running.address()
	tradeAnd("wait", "--addr", address)
	f.run("status", "--json", "--addr", address).exits(0, `{"node":"a","groups":[{"name":"east"`,
		`"active":"a","standby":"","redundant":false,"epoch":1`,
		`{"name":"visits","state":"running","connection":"alive","queued_events":0,"lag_seconds":0,"dead_letters":0`)
	ready, err := http.Get("http://" + address + "/readyz")
	f.must(err)
	f.must(ready.Body.Close())
	if ready.StatusCode != http.StatusOK || !f.has("etc/sqlsync-data") {
		t.Errorf("readyz: %s; data directory beside the file: %v", ready.Status, f.has("etc/sqlsync-data"))
	}
	running.terminate().exits(0)

	f.run("teardown", east.URL, "--data-dir", "etc/sqlsync-data", "--yes").exits(2, "east, west")
	f.run("teardown", "-c", "etc/node.yaml", "--group", "west", "--yes").exits(0)
	f.expectTouched(west, false)
	f.expectTouched(east, true)
	f.run("teardown", "-c", "etc/node.yaml", "--yes").exits(0)
	f.expectTouched(east, false)
}

func TestRunOutlivesADeadListenerAndADeadSource(t *testing.T) {
	f := newFolder(t)
	source, gone, target := f.shop(), f.shop(), f.emptyDatabase()
	f.must(os.Remove(gone.Name))
	dead := group("gone", gone) + replica("a", "orders", f.emptyDatabase()) + group("shop", source) + replica("occupied", "orders", f.shop())
	f.write("node.yaml", nodeSection+dead)
	f.run("run", "-c", "node.yaml").exits(1, "source of group gone", "listener shop/occupied")

	f.write("node.yaml", nodeSection+dead+replica("good", "orders", target))
	running := f.run("run", "-c", "node.yaml")
	address := running.address()
	source.Exec(t, trade)
	f.run("wait", "--addr", address).exits(1, "source of group gone", "listener shop/occupied")
	f.expectEqual(source, target, "orders")
	groups := f.status(address).Groups
	if s, l := groups[0].Source, groups[1].Listeners; s.Connection != "dead" || s.Error == "" || l[0].Connection != "dead" || l[0].Error == "" || l[1].State != "running" {
		t.Errorf("%+v", groups)
	}
	running.terminate().exits(0)
}

func TestListenerTakenOutOfTheConfigKeepsItsPlaceUntilRemoved(t *testing.T) {
	f := newFolder(t)
	source, second := f.shop(), f.emptyDatabase()
	one := nodeSection + group("shop", source) + replica("first", "orders", f.emptyDatabase())
	f.write("one.yaml", one)
	f.write("two.yaml", one+replica("second", "orders", second))
	f.run("run", "-c", "two.yaml", "--once").exits(0)
	source.Exec(t, trade)
	f.run("run", "-c", "one.yaml", "--once").exits(0, "listener remove shop/second")
	if again := f.run("run", "-c", "two.yaml", "--once").exits(0); strings.Contains(again.String(), "copied") {
		t.Errorf("the listener lost its place: %s", again)
	}
	f.expectEqual(source, second, "orders")

	address := f.run("run", "-c", "one.yaml").address()
	source.Exec(t, "DELETE FROM orders WHERE id = 1")
	f.awaitStatus(address, "an event to queue for the stopped listener", func(s node.Status) bool {
		l := s.Groups[0].Listeners[1]
		return l.Name == "second" && l.State == "stopped" && l.QueuedEvents == 1
	})
	f.run("listener", "remove", "shop/first", "--addr", address).exits(1, "is in the configuration")
	f.run("listener", "remove", "shop/second", "--addr", address).exits(0)
	f.run("listener", "remove", "shop/second", "--addr", address).exits(1, "has no listener")
	if listeners := f.status(address).Groups[0].Listeners; len(listeners) != 1 {
		t.Errorf("%+v", listeners)
	}
}

func TestMistakesFoundAtStartGiveTheLine(t *testing.T) {
	f := newFolder(t)
	valid := nodeSection + group("shop", f.shop()) + replica("a", "orders", f.emptyDatabase())
	for _, c := range [][3]string{
		{"[orders]", "[ordres]", `node.yaml:8: table "ordres" is not on the source: did you mean "orders"?`},
		{"{target", "{traget", `node.yaml:9: unknown key "traget" in params: did you mean "target"?`},
		{"'sqlite:", "'" + password, "node.yaml:6: listener a:"},
	} {
		f.write("node.yaml", strings.Replace(valid, c[0], c[1], 1))
		f.run("run", "-c", "node.yaml").exits(2, c[2])
	}
}
