package client_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/internal/testnode"
)

const declaredConfig = `groups:
  shop:
    source:
      type: publish
      params:
        tables:
          - {name: orders, key: [id], columns: [{name: id, type: int}%s]}
          - {name: items, key: [id], columns: [{name: id, type: int}]}
    listeners:
      replica: {type: dbsync, params: {target: %q}}
`

func TestAPublishedTableGainsAColumnAndKeepsItsRows(t *testing.T) {
	t.Parallel()
	target, want, home := testdb.New(t, testdb.SQLite), testdb.New(t, testdb.SQLite), testnode.New(t)
	node := home.Run(t, fmt.Sprintf(declaredConfig, "", target.URL))
	command := func(args ...string) { node.Command(t, args...).Expect(t, 0) }
	upsert := func(table, row string) {
		testdb.Eventually(t, "the write to be taken", func() error {
			write := fmt.Sprintf(`{"op":"upsert","table":%q,"row":%s}`, table, row)
			answer, err := http.Post("http://"+node.Addr(t)+"/v1/groups/shop/events", "", strings.NewReader(write))
			if err != nil {
				return err
			}
			if answer.Body.Close(); answer.StatusCode != http.StatusOK {
				return fmt.Errorf("the status is %d", answer.StatusCode)
			}
			return nil
		})
	}
	upsert("orders", `{"id":1}`)
	upsert("items", `{"id":1}`)
	node.Wait(t)

	home.Configure(t, fmt.Sprintf(declaredConfig, ", {name: note, type: text}", target.URL))
	command("reload")
	upsert("orders", `{"id":2,"note":"new"}`)
	upsert("items", `{"id":2}`)
	node.WaitHolding(t, `column "note"`, "alter orders on the target", "listener resync")
	target.Exec(t, "ALTER TABLE orders ADD note TEXT")
	command("listener", "resync", "shop/replica")
	node.Wait(t)

	want.Exec(t, `CREATE TABLE orders (id INTEGER PRIMARY KEY, note TEXT); INSERT INTO orders VALUES (1, NULL), (2, 'new');
		CREATE TABLE items (id INTEGER PRIMARY KEY); INSERT INTO items VALUES (1), (2)`)
	testnode.Equal(t, want, target)
}
