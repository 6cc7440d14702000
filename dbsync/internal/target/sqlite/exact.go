package sqlite

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect/sqlite"
)

const (
	// fewRows are looked for one by one, which can use an index; more share one scan.
	fewRows = 4
	// sieveColumns is how many columns SQLite compares in that scan before a row is read.
	sieveColumns = 16
)

var errAllFound = errors.New("all rows are found")

func (s *session) UpdateExact(ctx context.Context, t *target.Table, old, row event.Row) (bool, error) {
	w, err := s.writer(ctx, t)
	if err != nil {
		return false, err
	}
	where, places, err := w.whereExact()
	if err != nil {
		return false, err
	}
	changed, err := w.run(ctx, w.updateSet(w.all)+where, 1, func(int) {
		w.bind(row, w.all)
		w.bind(old, places)
	})
	return changed > 0, err
}

func (s *session) DeleteExact(ctx context.Context, t *target.Table, rows []event.Row) (int, error) {
	w, err := s.writer(ctx, t)
	if err != nil {
		return 0, err
	}
	where, places, err := w.whereExact()
	if err != nil {
		return 0, err
	}
	if len(rows) <= fewRows || w.definition.WithoutRowID { // the latter has a primary key to search
		return w.run(ctx, "DELETE FROM "+w.name+where, len(rows), func(i int) { w.bind(rows[i], places) })
	}
	rowID := w.definition.Locator()[0]
	ids, err := w.findAll(ctx, rowID, rows)
	if err != nil {
		return 0, err
	}
	return w.run(ctx, "DELETE FROM "+w.name+" WHERE "+rowID+" = ?", len(ids), func(i int) { w.args = append(w.args, sqlite.Integer(ids[i])) })
}

// whereExact matches one row that is the same in every column. It returns the columns to bind.
func (w *tableWriter) whereExact() (where string, places []int, err error) {
	locator := strings.Join(w.definition.Locator(), ", ")
	if locator == "" {
		return "", nil, fmt.Errorf("%w %q: its columns hide the rowid; give it a primary key", errUnwritable, w.table.Name)
	}
	var conditions []string
	for place, name := range w.each(w.qualified(), w.all) {
		conditions, places = append(conditions, name+" IS ?"), append(places, place)
		column := w.stored(place)
		if column.Collation != "" {
			conditions, places = append(conditions, name+" IS ? COLLATE BINARY"), append(places, place)
		}
		if w.affinity(place) == "BLOB" { // only here can 1 and 1.0 both occur
			conditions, places = append(conditions, "typeof("+name+") = typeof(?)"), append(places, place)
		}
	}
	return fmt.Sprintf(" WHERE (%s) = (SELECT %[1]s FROM %s WHERE %s LIMIT 1)", locator, w.name, sqlite.All(conditions)), places, nil
}

// stored returns a column as the file declares it.
func (w *tableWriter) stored(place int) event.Column {
	for _, column := range w.definition.Columns {
		if sqlite.SameName(column.Name, w.table.Columns[place].Name) {
			return column
		}
	}
	return w.table.Columns[place]
}

func (w *tableWriter) affinity(place int) string {
	return sqlite.Affinity(w.stored(place).Type.Native, w.definition.Strict)
}

// findAll returns the rowid of one identical row for each given row that has one, in one scan.
// The rows pass through a temporary table, which converts their values as the table would.
func (w *tableWriter) findAll(ctx context.Context, rowID string, rows []event.Row) ([]int64, error) {
	var declared, indexed, sieve []string
	scratch := "sqlsync_wanted_"
	for place, name := range w.each(w.qualified(), w.all) {
		affinity := w.affinity(place)
		scratch += affinity[:1]
		declared = append(declared, fmt.Sprintf("c%d %s", place, affinity))
		if place < sieveColumns {
			indexed = append(indexed, fmt.Sprintf("c%d", place))
			sieve = append(sieve, fmt.Sprintf("sqlsync_wanted.c%d IS +%s", place, name))
		}
	}
	_, err := w.conn.ExecContext(ctx, fmt.Sprintf(
		"CREATE TEMP TABLE IF NOT EXISTS %s (%s); CREATE INDEX IF NOT EXISTS temp.%[1]s_index ON %[1]s (%[3]s); DELETE FROM temp.%[1]s",
		scratch, strings.Join(declared, ", "), strings.Join(indexed, ", ")))
	if err != nil {
		return nil, err
	}
	if err := w.insert(ctx, "INSERT INTO temp."+scratch, rows); err != nil {
		return nil, err
	}
	wanted := make(map[string]int, len(rows))
	err = w.conn.Each(ctx, func(row event.Row) error {
		wanted[string(row)]++
		return nil
	}, "SELECT * FROM temp."+scratch)
	if err != nil {
		return nil, err
	}

	ids := make([]int64, 0, len(rows))
	err = w.conn.Each(ctx, func(row event.Row) error {
		id, row := sqlite.NextInteger(row)
		if wanted[string(row)] == 0 {
			return nil
		}
		wanted[string(row)]--
		if ids = append(ids, id); len(ids) == len(rows) {
			return errAllFound
		}
		return nil
	}, fmt.Sprintf("SELECT %s, %s FROM %s WHERE (SELECT 1 FROM temp.%s AS sqlsync_wanted WHERE %s)",
		rowID, w.list(w.qualified(), w.all), w.name, scratch, sqlite.All(sieve)))
	if errors.Is(err, errAllFound) {
		err = nil
	}
	return ids, err
}
