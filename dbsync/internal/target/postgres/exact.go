package postgres

import (
	"context"
	"fmt"
	"slices"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/event"
)

// exactRows returns a query for the addresses of one table row for each given row. Rows are compared
// by their text, because some types have no equality, and others call different values equal.
func exactRows(a *arrays, rows []event.Row) string {
	t, first := a.table, len(a.values)
	names := a.add(all(t), rows)
	given := list(all(t), func(i, _ int) string { return names[i] + "::" + t.Columns[i].Type.Native })
	stored := list(all(t), func(i, _ int) string { return "t." + quote.Name(t.Columns[i].Name) })
	narrowed := "true"
	if column := narrowingColumn(t, a.typed[first:], rows); column >= 0 {
		narrowed = "t." + quote.Name(t.Columns[column].Name) + " = ANY (" + a.typed[first+column] + ")"
	}
	return fmt.Sprintf(`SELECT relation, address FROM (
		SELECT t.tableoid AS relation, t.ctid AS address, given.copies, pg_catalog.row_number() OVER (PARTITION BY given.image) AS copy
		FROM %s t JOIN (SELECT ROW(%s)::text AS image, pg_catalog.count(*) AS copies FROM %s GROUP BY 1) given ON ROW(%s)::text = given.image
		WHERE %s) found WHERE copy <= copies`, relation(t), given, a.from(), stored, narrowed)
}

// narrowingColumn picks a column by which an index, or a cheap test, can pass over most rows.
func narrowingColumn(t *target.Table, typed []string, rows []event.Row) int {
	best := -1
	for column, c := range t.Columns {
		if typed[column] == "" || c.Type.Kind == event.KindBool || slices.ContainsFunc(rows, func(r event.Row) bool { return !r.At(column).HasData() }) {
			continue
		}
		if slices.ContainsFunc(t.Description.Indexes, func(i event.Index) bool { return i.Columns != nil && i.Columns[0] == c.Name }) {
			return column
		}
		if best < 0 {
			best = column
		}
	}
	return best
}

// exact sends a write that finds its rows by exactRows.
func (p *pipeline) exact(t *target.Table, rows int, build func(*arrays) string) *write {
	w := &write{table: t, expected: rows}
	p.probe(false)
	p.sendArrays(w, "", build)
	return w
}

func (s *session) DeleteExact(ctx context.Context, t *target.Table, rows []event.Row) (int, error) {
	return s.alone(ctx, func(p *pipeline) *write { return p.deleteExact(t, rows) })
}

func (p *pipeline) deleteExact(t *target.Table, rows []event.Row) *write {
	return p.exact(t, len(rows), func(a *arrays) string {
		return fmt.Sprintf("DELETE FROM %s WHERE (tableoid, ctid) IN (%s)", relation(t), exactRows(a, rows))
	})
}

// exactSet returns the columns that replacing a row sets, and those of them that are always identities.
func exactSet(t *target.Table, old, row event.Row) (set, identities []int) {
	if set, identities = splitIdentities(t, all(t)); set != nil {
		identities = slices.DeleteFunc(identities, func(column int) bool { return slices.Equal(old.At(column).Data, row.At(column).Data) })
	}
	return append(set, identities...), identities
}

func (s *session) UpdateExact(ctx context.Context, t *target.Table, old, row event.Row) (bool, error) {
	set, identities := exactSet(t, old, row)
	found, err := s.overridingIdentities(ctx, t, identities, func() (int, error) {
		return s.alone(ctx, func(p *pipeline) *write { return p.updateExact(t, set, old, row) })
	})
	return found > 0, err
}

func (p *pipeline) updateExact(t *target.Table, set []int, old, row event.Row) *write {
	return p.exact(t, 1, func(a *arrays) string {
		assignments := a.assign(set, []event.Row{row})
		from := a.from()
		return fmt.Sprintf("UPDATE %s t SET %s FROM %s WHERE (t.tableoid, t.ctid) IN (%s)", relation(t), assignments, from, exactRows(a, []event.Row{old}))
	})
}
