package sqlite

import (
	"testing"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/source"
)

func TestGivingUpFreesTheLogAndBreaksEveryTable(t *testing.T) {
	s := capture(t, "CREATE TABLE t (id INTEGER PRIMARY KEY, v)")
	backlog := func() int64 {
		bytes, err := s.Backlog(t.Context())
		must(t, err)
		return bytes
	}
	s.stop()
	behind := s.recorder.reached()
	s.db.Client(t, "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1000) INSERT INTO t SELECT i, zeroblob(1000) FROM n")
	if bytes := backlog(); bytes < 500_000 || bytes > 2_000_000 {
		t.Errorf("a megabyte was measured as %d bytes", bytes)
	}
	must(t, s.GiveUpBacklog(t.Context()))
	if bytes := backlog(); bytes > 1000 {
		t.Errorf("%d bytes are left", bytes)
	}
	must(t, s.Prove(t.Context(), behind, behind))

	must(t, s.start())
	s.expect("INSERT INTO t VALUES (0, 0)", "t "+source.GivenUp, "t >0,0")
	since := s.recorder.captured[event.TableName{Name: "t"}]
	if since < behind.Position+2000 {
		t.Errorf("the table counts as captured since %d", since)
	}
	s.stop()
	must(t, s.start())
	if s.expect("DELETE FROM t WHERE id = 0", "t 0,0>"); s.recorder.captured[event.TableName{Name: "t"}] != since {
		t.Error("a restart broke the capture again")
	}
}
