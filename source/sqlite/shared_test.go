package sqlite

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

// sharingNodes returns two nodes of one stream, at its start. Only the first runs.
func sharingNodes(t *testing.T) (first, second *stream) {
	db := testdb.New(t, testdb.SQLite)
	db.Client(t, kv)
	first, second = newStream(t, db, "ab12", "*"), newStream(t, db, "ab12", "*")
	first.config.Shared, second.config.Shared = true, true
	must(t, first.start())
	first.drain()
	second.checkpoint = first.recorder.reached()
	return first, second
}

func TestNodesAgreeOnPositions(t *testing.T) {
	first, second := sharingNodes(t)
	placed := func(s *stream) (lines []string) {
		for _, e := range s.drain() {
			lines = append(lines, fmt.Sprint(e.Transaction, showEvent(e)))
		}
		return lines
	}
	var live []string
	for id := range 60 {
		first.db.Exec(t, fmt.Sprintf("INSERT INTO kv VALUES (%d, 0)", id))
		if id%20 == 19 {
			live = append(live, placed(first)...)
		}
	}
	must(t, second.start())
	if late := placed(second); len(live) != 60 || !slices.Equal(late, live) {
		t.Errorf("one node read %q, and the other %q", live, late)
	}
	second.stop()
}

func TestNoMarkerPartsAChangeFromTheSchemaChangeBeforeIt(t *testing.T) {
	first, _ := sharingNodes(t)
	first.stop()
	must(t, first.Init(t.Context(), first.checkpoint, &first.recorder))
	first.db.Client(t, "ALTER TABLE kv ADD COLUMN more; INSERT INTO kv VALUES (1, 2, 3)")
	must(t, (&poller{Connector: first.Connector}).mark(t.Context()))
	must(t, first.Destroy())
	must(t, first.start())
	if events := first.drain(); len(events) < 2 || events[0].Transaction != events[len(events)-1].Transaction {
		t.Errorf("got %v", events)
	}
}

func TestAPollNoticesWhatAnotherNodeReleased(t *testing.T) {
	first, second := sharingNodes(t)
	must(t, second.Init(t.Context(), second.checkpoint, &second.recorder))
	first.expect("INSERT INTO kv VALUES (1,1)", "kv >1,1")
	first.stop()
	first.db.Client(t, "INSERT INTO kv VALUES (2,2)")
	err := second.Traverse(t.Context(), second.checkpoint, &second.recorder)
	if !connection.IsFatal(err) || !strings.Contains(err.Error(), "another node has released") || len(second.sent) > 0 {
		t.Errorf("got %v after %d events", err, len(second.sent))
	}
	must(t, second.Destroy())
}
