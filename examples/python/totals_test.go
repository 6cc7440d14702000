package python_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/internal/testnode"
)

func TestMain(m *testing.M) { testnode.Main(m) }

func TestTotalsFollowTheOrdersAndABadOneIsParked(t *testing.T) {
	shop, totals, node := testdb.New(t, testdb.SQLite), testdb.New(t, testdb.SQLite), testnode.New(t)
	for _, err := range []error{
		os.CopyFS(node.Dir, os.DirFS(".")),
		os.Symlink(shop.Name, filepath.Join(node.Dir, "shop.db")),
		os.Symlink(totals.Name, filepath.Join(node.Dir, "totals.db")),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	expect := func(want string) {
		t.Helper()
		node.Command(t, "run", "-c", "sqlsync.yaml", "--once").Expect(t, 0)
		if got := fmt.Sprint(totals.Rows(t, "SELECT * FROM totals ORDER BY customer")); got != want {
			t.Fatalf("the totals are %s, want %s", got, want)
		}
	}
	shop.Exec(t, `CREATE TABLE orders (id INTEGER PRIMARY KEY, customer TEXT, cents INTEGER);
		INSERT INTO orders VALUES (1, 'ada', 500), (2, 'ada', 250), (3, 'bo', 100)`)
	expect("[[ada 750] [bo 100]]")

	shop.Exec(t, "UPDATE orders SET id = 9, customer = 'bo' WHERE id = 2; DELETE FROM orders WHERE id = 3")
	expect("[[ada 500] [bo 250]]")

	shop.Exec(t, "INSERT INTO orders VALUES (4, 'eve', -1)")
	expect("[[ada 500] [bo 250]]")
	shop.Exec(t, "INSERT INTO orders VALUES (5, 'eve', 5)")
	expect("[[ada 500] [bo 250] [eve 5]]")
}
