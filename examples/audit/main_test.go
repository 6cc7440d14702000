package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/internal/testnode"
	"github.com/sqlsync-io/sqlsync/listener/listenertest"
)

func TestMain(m *testing.M) { testnode.MainOfExample(m, main) }

// expectLog leaves out each line's time and id.
func expectLog(t *testing.T, dir, want string) {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(dir, "audit.log"))
	if got := regexp.MustCompile(`(?m)^\S+ \S+ `).ReplaceAllString(string(text), ""); err != nil || got != want {
		t.Errorf("the log holds:\n%s%v", got, err)
	}
}

func TestWithoutADatabase(t *testing.T) {
	orders := listenertest.NewTable("orders", listenertest.Key("id", event.KindInt), listenertest.Column("note", event.KindText))
	h := listenertest.New(t, newAudit, "path: audit.log")
	if err := h.Commit(orders.Update(listenertest.Row{"id": 1, "note": nil}, listenertest.Row{"id": 1, "note": "a\nb"})); err != nil {
		t.Fatal(err)
	}
	if err := h.Takeover(); err != nil {
		t.Fatal(err)
	}
	const line = `updated orders id="1" note:NULL->"a\nb"`
	expectLog(t, h.Params.Dir, line+"\n"+line+" (may be a repeat)\n")
}

func TestWithItsConfigFile(t *testing.T) {
	config, err := os.ReadFile("sqlsync.yaml")
	if err != nil {
		t.Fatal(err)
	}
	shop, node := testdb.New(t, testdb.SQLite), testnode.NewExample(t)
	shop.Exec(t, "CREATE TABLE orders (id INTEGER PRIMARY KEY, status TEXT, card_number TEXT); INSERT INTO orders VALUES (1, 'new', '4111')")
	process := node.Run(t, regexp.MustCompile(`sqlite:\S+`).ReplaceAllLiteralString(string(config), fmt.Sprintf("%q", shop.URL)))
	process.Settle(t)
	shop.Exec(t, "INSERT INTO orders VALUES (2, 'paid', '4222')")
	process.Settle(t)
	process.Stop(t)
	expectLog(t, node.Dir, `found orders id="1" status="new"`+"\n"+`inserted orders id="2" status="paid"`+"\n")
}
