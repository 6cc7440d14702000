package mysql

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect/mysql"
)

// enumColumns names the columns to which a statement gives the invalid enum value. Only a lenient
// sql_mode stores that value, with a warning. Any other warning is still an error.
type enumColumns []string

// invalidEnums leaves out a column that is also given an unknown label, which would be stored as
// the invalid value with the same warning.
func (t *table) invalidEnums(places []int, rows []event.Row) (columns enumColumns) {
	for _, place := range places {
		c := &t.Columns[place]
		if c.Type.Kind != event.KindEnum || slices.Contains(c.Type.Labels, "") {
			continue
		}
		invalid := func(row event.Row) bool { v := row.At(place); return v.HasData() && len(v.Data) == 0 }
		unknown := func(row event.Row) bool {
			v := row.At(place)
			return len(v.Data) > 0 && !slices.Contains(c.Type.Labels, string(v.Data))
		}
		if slices.ContainsFunc(rows, invalid) && !slices.ContainsFunc(rows, unknown) {
			columns = append(columns, c.Name)
		}
	}
	return columns
}

func (e enumColumns) explains(warning string) bool {
	return slices.ContainsFunc(e, func(name string) bool {
		return strings.HasPrefix(strings.ToLower(warning), "data truncated for column '"+strings.ToLower(name)+"' at row ")
	})
}

// limit lowers a statement's rows, so that the server lists all of its warnings.
func (e enumColumns) limit(maxRows int) int {
	const warnings = 1000
	if e == nil {
		return maxRows
	}
	return max(1, min(maxRows, warnings/len(e)))
}

// store queues a statement that stores values. One with invalid enum values among them runs at
// once, and leniently.
func (s *session) store(ctx context.Context, b *statement, lenient enumColumns, found *int) error {
	if lenient == nil {
		return s.queue(ctx, b, nil, nil, addRowsTo(found))
	}
	if err := s.flush(ctx); err != nil {
		return err
	}
	if err := s.exec(ctx, "SET SESSION sql_mode = '"+mysql.LenientSQLMode+"'"); err != nil {
		return err
	}
	o, err := s.run(ctx, b, lenient, nil)
	*found += o.rows
	return cmp.Or(s.exec(ctx, "SET SESSION sql_mode = '"+mysql.SQLMode+"'"), err)
}
