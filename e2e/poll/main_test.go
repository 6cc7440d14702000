// Package poll_test drives the source of type poll through the built binary.
package poll_test

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/internal/testnode"
)

func TestMain(m *testing.M) { testnode.Main(m) }

// onEngines runs a test on the given engines, and in a full run on all.
func onEngines(t *testing.T, test func(t *testing.T, db *testdb.Database), engines ...testdb.Engine) {
	t.Parallel()
	for _, engine := range testdb.UsualOr(engines, testdb.Engines) {
		t.Run(string(engine), func(t *testing.T) { test(t, testdb.New(t, engine)) })
	}
}

var readers atomic.Int32

// readOnly returns the URL for a user who may only read the tables that exist.
func readOnly(t *testing.T, db *testdb.Database) string {
	user := fmt.Sprint("reader", readers.Add(1))
	switch {
	case db.Engine.IsPostgres():
		db.Exec(t, fmt.Sprintf("CREATE USER %[1]s PASSWORD '%s'; GRANT SELECT ON ALL TABLES IN SCHEMA public TO %[1]s", user, testdb.Password))
	case db.Engine.IsMySQL():
		db.Exec(t, fmt.Sprintf("CREATE USER %[1]s IDENTIFIED BY '%s'; GRANT SELECT ON %s.* TO %[1]s", user, testdb.Password, testnode.Quote(db, db.Name)))
	default:
		return db.URL
	}
	return db.URLAs(user, testdb.Password)
}

// group returns the config of a group that polls a URL, with further params.
func group(url, params string, listeners ...string) string {
	return fmt.Sprintf("groups:\n  shop:\n    source: {type: poll, params: {url: %q, %s}}\n    listeners:\n      %s\n", url, params, strings.Join(listeners, "\n      "))
}

func replica(name string, target *testdb.Database, options ...string) string {
	return fmt.Sprintf("%s: {type: dbsync, params: {target: %q}, %s}", name, target.URL, strings.Join(options, ", "))
}

func journal(name string, options ...string) string {
	return fmt.Sprintf("%[1]s: {type: jsonl, params: {path: %[1]s.jsonl}, %s}", name, strings.Join(options, ", "))
}

func once(t *testing.T, node *testnode.Node, config string) testnode.Result {
	t.Helper()
	return node.Command(t, "run", "--once", "-c", node.Configure(t, config))
}

// changes returns the operation and id of each whole line of a journal, as in "u7".
func changes(t *testing.T, node *testnode.Node, name string) (all []string) {
	t.Helper()
	type change struct {
		Op            string
		Before, After struct{ ID int }
	}
	for _, e := range testnode.Lines[change](t, node.Dir, name+".jsonl") {
		all = append(all, fmt.Sprint(e.Op, max(e.Before.ID, e.After.ID)))
	}
	return all
}

func expectChanges(t *testing.T, node *testnode.Node, name, want string) {
	t.Helper()
	if got := strings.Join(changes(t, node, name), " "); got != want {
		t.Errorf("listener %s got %q, want %q", name, got, want)
	}
}

// fill inserts rows that are numbered from one.
func fill(t *testing.T, db *testdb.Database, table string, rows int, values func(n int) string) {
	t.Helper()
	all := make([]string, rows)
	for i := range all {
		all[i] = "(" + values(i+1) + ")"
	}
	db.Exec(t, "INSERT INTO "+table+" VALUES "+strings.Join(all, ","))
}

// awaitEqual asks for no traversal, as a wait would.
func awaitEqual(t *testing.T, source, target *testdb.Database, tables ...string) {
	t.Helper()
	testdb.Eventually(t, "the target to equal the source", func() error { return testnode.Diff(source, target, tables...) })
}
