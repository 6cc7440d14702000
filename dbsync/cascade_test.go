package dbsync

import (
	"context"
	"fmt"
	"testing"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/plan"
	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

// watchedSession notes the most rows that one Select returned.
type watchedSession struct {
	target.Session
	most int
}

func (s *watchedSession) Select(ctx context.Context, t *target.Table, by, wanted []int, rows []event.Row, limit int) ([]event.Row, error) {
	found, err := s.Session.Select(ctx, t, by, wanted, rows, limit)
	s.most = max(s.most, len(found))
	return found, err
}

func TestCascadeKeepsOnlyAPageOfChildren(t *testing.T) {
	eachTarget(t, func(t *testing.T, db *testdb.Database) {
		w := beginWriting(t, db, "id int NOT NULL PRIMARY KEY, parent int, UNIQUE (parent, id)", []int{0})
		const children = cascadePage + 100
		// The first and the last child have one of their own. One row is unrelated.
		texts := []string{"-1,1", fmt.Sprint("-2,", children), "-3,-9"}
		for id := range children {
			texts = append(texts, fmt.Sprint(id+1, ",0"))
		}
		must(t, w.Insert(t.Context(), w.table, rowsOf(db.Engine, texts...)))

		tree := &plan.Table{Table: w.table}
		tree.Links = []plan.Link{{Child: tree, ParentColumns: []int{0}, ChildColumns: []int{1}, OnDelete: event.Cascade}}
		session := &watchedSession{Session: w.Session}
		var a applier
		a.start(&Synchronizer{db: w.db}, session)
		must(t, a.cascade(t.Context(), tree, tree.Links, rowsOf(db.Engine, "0,-"), nil, 1))
		must(t, w.Commit(t.Context()))
		expectRows(t, db, "SELECT id FROM t", "-3")
		if session.most > cascadePage {
			t.Errorf("%d children were read at once", session.most)
		}
	})
}
