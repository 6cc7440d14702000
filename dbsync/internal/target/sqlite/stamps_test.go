package sqlite

import (
	"testing"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect"
)

func TestStampsChangeOnlyForTablesThatMayHave(t *testing.T) {
	file, s, _ := begin(t, "CREATE TABLE t(x); CREATE TABLE u(x); CREATE TABLE v(x)")
	ctx, names := t.Context(), []event.TableName{{Name: "t"}, {Name: "U"}, {Name: "v"}, {Name: "w"}}
	db, err := New(target.Config{URL: file.URL})
	must(t, err)
	read := func(s target.Session) []dialect.Stamp {
		stamps, err := s.Stamps(ctx, names)
		must(t, err)
		return stamps
	}
	before := read(s)
	must(t, s.Commit(ctx))
	for _, step := range []struct{ foreign, own, reborn, reshaped string }{
		{own: "CREATE TABLE w(x); CREATE INDEX i ON t(x); DROP INDEX i", reborn: "w", reshaped: "w"},
		{foreign: "DROP TABLE w; CREATE TABLE w(x)", reborn: "w"}, // in the same place
		{foreign: "DROP TABLE w; CREATE TABLE w(x); VACUUM", reborn: "vw"},
		{own: "ALTER TABLE u ADD y", reshaped: "U"},
		{foreign: "DROP TABLE t; CREATE TABLE t(x)", own: "CREATE TABLE other(x)", reborn: "tw"},
		{foreign: "CREATE TRIGGER log AFTER INSERT ON V BEGIN SELECT 1; END", reshaped: "v"},
	} {
		if step.foreign != "" {
			file.Exec(t, step.foreign)
		}
		must(t, s.Begin(ctx))
		_, err := s.ExecContext(ctx, step.own)
		must(t, err)
		within := read(s)
		must(t, s.Commit(ctx))
		fresh, err := db.Connect(ctx)
		must(t, err)
		after := read(fresh)
		must(t, fresh.Close())
		var reborn, reshaped string
		for i, name := range names {
			if after[i] != within[i] {
				t.Errorf("%+v: %s has the stamp %v, and %v in a new session", step, name, within[i], after[i])
			}
			if after[i].Birth != before[i].Birth {
				reborn += name.Name
			}
			if after[i].Shape != before[i].Shape {
				reshaped += name.Name
			}
		}
		if before = after; reborn != step.reborn || reshaped != step.reshaped {
			t.Errorf("%+v: the births of %q changed, and the shapes of %q", step, reborn, reshaped)
		}
	}
}
