package dbsync

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect"
	"github.com/sqlsync-io/sqlsync/listener"
)

// A table takes its staged rows by plain DELETE and INSERT in one transaction. So it stays the table
// that grants, views, foreign keys and other streams know, and no reader sees it in between.

// swap is the replacement of one table's rows by those of its staging table.
type swap struct {
	*Synchronizer
	earlier, staged *table
	there           *target.Description
	// live, stage and kept are quoted tables. The last holds key and own while live is emptied.
	live, stage, kept string
	// own are the columns that only the target has, and key those by which their values are carried over.
	key, own []string
	// drops is set if the columns that the table no longer shows must go.
	drops, reshapes bool
}

// Adopt implements listener.Stager.
func (s *Synchronizer) Adopt(ctx context.Context, from listener.Stage, at event.Position, proof string) error {
	return s.sessions.explain(ctx, s.adopt(ctx, from.(*stage), at, proof))
}

func (s *Synchronizer) adopt(ctx context.Context, st *stage, at event.Position, proof string) error {
	if err := s.ensureAlive(ctx); err != nil {
		return err
	}
	var adopted []record
	var swaps []*swap
	for _, name := range st.tableNames() {
		t := st.tables[name]
		if t.Phase == loading || t.Staged && (s.tables[name] == nil || s.tables[name].Dropped) {
			continue
		}
		r := t.record
		if t.Staged {
			w, err := s.prepareSwap(ctx, st.db.(stagingDatabase), t)
			if err != nil {
				return fmt.Errorf("table %s: preparing it for the rows of its new copy: %w", name, err)
			}
			r, swaps = w.record(), append(swaps, w)
		}
		r.Phase, r.Snapshot, r.Proof, r.copying = copied, at, proof, copying{Served: true}
		adopted = append(adopted, r)
	}
	return s.fencedTransact(ctx, func(session target.Session) error {
		for _, w := range swaps {
			if err := w.run(ctx, session); err != nil {
				return fmt.Errorf("table %s: replacing its rows on the target by those of its new copy: %w", w.staged.Definition, err)
			}
		}
		for _, r := range adopted {
			name := r.Definition.TableName
			err := s.ledger.save(ctx, session, r)
			if t := st.tables[name]; err == nil && t.Staged {
				err = st.void(ctx, session, t) // it stays until its staging table is dropped
			} else if err == nil {
				err = st.ledger.forget(ctx, session, name)
			}
			if err == nil {
				err = s.adoptBirth(ctx, session, name)
			}
			if err != nil {
				return err
			}
		}
		return st.ledger.clearSpans(ctx, session)
	})
}

// prepareSwap runs the statements that MySQL would commit by themselves.
func (s *Synchronizer) prepareSwap(ctx context.Context, db stagingDatabase, staged *table) (w *swap, err error) {
	name := staged.Definition.TableName
	earlier, kept := s.tables[name], db.own("kept", name)
	w = &swap{
		Synchronizer: s, earlier: earlier, staged: staged, live: s.db.Table(s.db.Place(name)), stage: s.db.Table(db.Place(name)), kept: s.db.Table(kept),
		drops: hides(staged.Hidden, earlier.Definition), reshapes: s.needsReshape(earlier.record, staged.Definition),
	}
	if earlier.Keep && !mayOverwrite(&staged.plan) {
		return nil, errNoKeyToKeep(name)
	}
	if err := s.returned.refuseSwap(name); err != nil {
		return nil, err
	}
	if err := s.makeWay(ctx, []*event.Table{staged.Definition}); err != nil {
		return nil, err
	}
	if w.there, err = s.describeOne(ctx, name); err != nil {
		return nil, err
	}
	if err := w.keepFormerRows(ctx); err != nil {
		return nil, err
	}
	if w.findOwn(); w.own != nil {
		// An empty table may have left its own values there, in an earlier attempt.
		filled, err := s.holdsRows(ctx, name)
		if err == nil && filled {
			err = s.drop(ctx, kept)
		}
		if err == nil {
			err = s.alter(ctx, fmt.Sprintf("CREATE TABLE IF NOT EXISTS %s AS SELECT %s FROM %s WHERE 1 = 0", w.kept, w.list("", w.key, w.own), w.live))
		}
		if err != nil {
			return nil, err
		}
	}
	if engine := w.there.Engine; !w.reshapes || engine == event.Postgres || engine == event.SQLite {
		return w, nil
	}
	w.reshapes = false
	reshape := func(session target.Session) error { return w.reshapeLive(ctx, session) }
	if err = s.fencedTransact(ctx, reshape); !rowsDoNotFit(err) || earlier.Keep {
		return w, err
	}
	s.log.Warn("the table's old rows do not fit its new definition, so it is empty until it has the new ones", "table", name.String(), "error", err)
	if err := s.fencedTransact(ctx, func(session target.Session) error { return w.clear(ctx, session) }); err != nil {
		return nil, err
	}
	return w, s.fencedTransact(ctx, reshape)
}

// findOwn chooses the columns whose values are to outlast the swap.
func (w *swap) findOwn() {
	was, is, staging := w.earlier.Definition, w.staged.Definition, w.staged.plan.Description.Table
	for _, c := range w.there.Columns {
		if c.Generated == "" && findColumn(staging, c.Name) < 0 && (was.ColumnIndex(c.Name) < 0 || !w.drops && w.settings.Schema != mirrorSchema) {
			w.own = append(w.own, c.Name)
		}
	}
	w.key = was.ColumnNames(was.Key)
	stays := func(name string) bool {
		old, now := findColumn(w.there.Table, name), findColumn(staging, name)
		return old >= 0 && now >= 0 && is.ColumnIndex(name) >= 0 && w.there.Columns[old].Type.Kind == staging.Columns[now].Type.Kind &&
			w.there.Columns[old].Collation == staging.Columns[now].Collation
	}
	if w.own != nil && (len(w.key) == 0 || slices.ContainsFunc(w.key, func(name string) bool { return !stays(name) })) {
		w.log.Warn("no key leads from the table's old rows to its new ones, so the columns that only the target has get their defaults", "table", is.String(), "columns", w.own)
		w.own = nil
	}
}

// record returns the table's record after the swap.
func (w *swap) record() record {
	was, is := w.earlier.record, w.staged.record
	r := record{Definition: is.Definition, View: is.View, Written: is.Written || was.Keep, Created: was.Created, Keep: was.Keep, Birth: was.Birth}
	retired := slices.Clone(was.Retired)
	for _, c := range was.Definition.Columns {
		if !w.drops && w.settings.Schema != mirrorSchema {
			retired = append(retired, c.Name)
		}
	}
	r.Retired = slices.DeleteFunc(retired, func(name string) bool { return is.Definition.ColumnIndex(name) >= 0 })
	return r
}

func (w *swap) reshapeLive(ctx context.Context, session target.Session) error {
	return w.reshape(ctx, session, w.db.Place(w.staged.Definition.TableName), w.earlier.record, w.staged.Definition, w.drops)
}

// list quotes columns, each after the prefix.
func (w *swap) list(prefix string, names ...[]string) string {
	quoted := slices.Concat(names...)
	for i, name := range quoted {
		quoted[i] = prefix + w.db.Name(name)
	}
	return strings.Join(quoted, ", ")
}

// only names the live table without those that inherit from it.
func (w *swap) only() string {
	if w.there.Engine == event.Postgres && !w.there.Partitioned {
		return "ONLY " + w.live
	}
	return w.live
}

// among is the condition that another table has a row with the same key, or has none.
func (w *swap) among(alias, other string, key []string, wanted bool) string {
	not := " NOT"
	if wanted {
		not = ""
	}
	// Each engine has a fast plan for only one of the two forms.
	if w.there.Engine == event.Postgres {
		return fmt.Sprintf("%s EXISTS (SELECT FROM %s o WHERE (%s) = (%s))", not, other, w.list("o.", key), w.list(alias+".", key))
	}
	if w.there.Engine == event.SQLite && !wanted { // NOT IN would scan for NULLs at each key of several columns that it misses
		return " CASE WHEN" + w.among(alias, other, key, true) + " THEN 0 ELSE 1 END"
	}
	return fmt.Sprintf(" (%s)%s IN (SELECT %s FROM %s o)", w.list(alias+".", key), not, w.list("o.", key), other)
}

func (w *swap) exec(ctx context.Context, session target.Session, statements ...string) error {
	for _, statement := range statements {
		if _, err := w.ledger.exec(ctx, session, statement); err != nil {
			return err
		}
	}
	return nil
}

func (w *swap) newKey() []string { return w.staged.columnNames(w.staged.plan.Key) }

// clear deletes the old rows, but for the values that are to be kept.
func (w *swap) clear(ctx context.Context, session target.Session) error {
	var statements []string
	if w.own != nil {
		statements = append(statements, fmt.Sprintf("INSERT INTO %s SELECT %s FROM %s", w.kept, w.list("", w.key, w.own), w.only()))
	}
	remove := "DELETE FROM " + w.only()
	if w.earlier.Keep {
		w.log.Warn("the target's table has rows of its own, so copying it again leaves any that the source has deleted meanwhile", "table", w.staged.Definition.String())
		remove += " WHERE" + w.among(w.live, w.stage, w.newKey(), true)
	}
	return w.exec(ctx, session, append(statements, remove)...)
}

// run makes the swap, within the session's transaction.
func (w *swap) run(ctx context.Context, session target.Session) (err error) {
	// Deleting a row would set off the foreign keys that others have to it.
	merges := w.there.Referenced && session.Server().ChecksStayOn && mayOverwrite(&w.staged.plan)
	if !merges {
		err = w.clear(ctx, session)
	}
	if err == nil && w.reshapes {
		err = w.reshapeLive(ctx, session)
	}
	if err != nil {
		return err
	}
	columns, err := w.written(ctx, session)
	if err != nil {
		return err
	}
	insert := func(own []string, from string) string {
		values, overriding := w.list("s.", columns), ""
		if own != nil {
			values += ", " + w.list("k.", own)
		}
		if w.there.Engine == event.Postgres {
			overriding = " OVERRIDING SYSTEM VALUE"
		}
		return fmt.Sprintf("INSERT INTO %s (%s)%s SELECT %s FROM %s s%s", w.live, w.list("", columns, own), overriding, values, w.stage, from)
	}
	switch {
	case merges:
		return w.exec(ctx, session, append(w.merge(columns), insert(nil, " WHERE"+w.among("s", w.only(), w.newKey(), false)))...)
	case w.own != nil:
		return w.exec(ctx, session,
			insert(w.own, fmt.Sprintf(" JOIN %s k ON (%s) = (%s)", w.kept, w.list("k.", w.key), w.list("s.", w.key))),
			insert(nil, " WHERE"+w.among("s", w.kept, w.key, false)))
	}
	return w.exec(ctx, session, insert(nil, ""))
}

// merge returns PostgreSQL's statements that delete the rows which are gone, and update the others.
func (w *swap) merge(columns []string) (statements []string) {
	key := w.newKey()
	if !w.earlier.Keep {
		statements = append(statements, fmt.Sprintf("DELETE FROM %s t WHERE%s", w.only(), w.among("t", w.stage, key, false)))
	}
	if !w.staged.plan.KeyLoose {
		columns = slices.DeleteFunc(slices.Clone(columns), func(name string) bool { return slices.Contains(key, name) })
	}
	if len(columns) == 0 {
		return statements
	}
	return append(statements, fmt.Sprintf("UPDATE %s t SET (%s) = ROW(%s) FROM %s s WHERE (%s) = (%s) AND ROW(%s)::text <> ROW(%[3]s)::text",
		w.only(), dialect.NameList(w.db, columns), w.list("s.", columns), w.stage, w.list("t.", key), w.list("s.", key), w.list("t.", columns)))
}

// written returns the columns that take the staged values, each of which they must hold exactly.
func (w *swap) written(ctx context.Context, session target.Session) (columns []string, _ error) {
	there, err := w.describeWithin(ctx, session, w.db.Place(w.staged.Definition.TableName))
	if err != nil {
		return nil, err
	}
	for _, c := range w.staged.plan.Description.Columns {
		place := findColumn(there.Table, c.Name)
		if place < 0 && c.Generated != "" || place >= 0 && there.Columns[place].Generated != "" {
			continue
		}
		if place < 0 {
			return nil, fmt.Errorf("the target's table has no column %q: add it there, or exclude it", c.Name)
		}
		own := there.Columns[place].Type
		if own.Native != c.Type.Native && !own.Widens(c.Type) {
			return nil, fmt.Errorf("column %q is %s on the target, and its new values are %s: give it that type there", c.Name, own.Native, c.Type.Native)
		}
		columns = append(columns, c.Name)
	}
	return columns, nil
}
