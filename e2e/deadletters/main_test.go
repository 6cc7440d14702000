// Package deadletters_test parks transactions that a target refuses, and manages them through the
// binary, on one node and in a cluster.
package deadletters_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/internal/testnode"
)

func TestMain(m *testing.M) { testnode.Main(m) }

const listener = "shop/replica"

// shop has a column more on its source, which its listener leaves out.
type shop struct{ testnode.Shop }

func newShop(t *testing.T) shop {
	s := shop{testnode.NewShop(t, testdb.Postgres)}
	s.Source.Exec(t, "ALTER TABLE orders ADD card text; UPDATE orders SET card = 'hidden card'")
	return s
}

func (s shop) groups() string {
	return fmt.Sprintf(`groups:
  shop:
    source: %q
    reconnect: {max_delay: 100ms}
    listeners:
      replica:
        type: dbsync
        tables: [{name: orders, exclude: [card]}]
        on_error: dead_letter
        error_tries: 1
        params: {target: %q}
`, s.Source.URL, s.Target.URL)
}

func (s shop) equal() {
	s.Helper()
	const digest = "SELECT count(*) || ' rows, ' || md5(string_agg((id, amount, note)::text, ',' ORDER BY id)) FROM orders"
	if want, got := s.Source.Value(s, digest), s.Target.Value(s, digest); got != want {
		s.Fatalf("the target has %s, and the source %s", got, want)
	}
}

type letter struct {
	ID         string    `json:"id"`
	Cause      string    `json:"cause"`
	ParkedAt   time.Time `json:"parked_at"`
	EventCount int       `json:"event_count"`
}

// node is a directory, and the process that runs in it, if one does.
type node struct {
	*testnode.Process
	t    *testing.T
	home *testnode.Node
}

func (n *node) letters(verb string, args ...string) testnode.Result {
	n.t.Helper()
	return n.Command(n.t, append([]string{"dead-letters", verb, listener}, args...)...)
}

// awaitLetters returns the list once it has so many, with their events.
func (n *node) awaitLetters(count int) []letter {
	n.t.Helper()
	var answer struct {
		Result struct {
			Letters []letter `json:"dead_letters"`
		} `json:"result"`
	}
	testdb.Eventually(n.t, fmt.Sprint(count, " dead letters"), func() error {
		response, err := http.Get("http://" + n.Addr(n.t) + "/v1/groups/shop/listeners/replica/dead-letters")
		if err != nil {
			return err
		}
		defer response.Body.Close()
		answer.Result.Letters = nil
		if err := json.NewDecoder(response.Body).Decode(&answer); err != nil {
			return err
		}
		if list := answer.Result.Letters; list == nil || len(list) != count || slices.ContainsFunc(list, func(l letter) bool { return l.EventCount == 0 }) {
			return fmt.Errorf("%s: %+v", response.Status, list)
		}
		return nil
	})
	return answer.Result.Letters
}
