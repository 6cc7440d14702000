package demo

import (
	"context"
	"database/sql"
	"fmt"
	"reflect"
)

// compare reads one of the shop's tables on both sides, with none of sqlsync's own code. It
// returns the number of rows, or an error that shows the first difference in value or type.
func compare(ctx context.Context, shop, replica *sql.DB, table string) (int64, error) {
	want, err := readTable(ctx, shop, table)
	if err != nil {
		return 0, fmt.Errorf("cannot read the shop: %w", err)
	}
	got, err := readTable(ctx, replica, table)
	if err != nil {
		return 0, fmt.Errorf("cannot read the replica: %w", err)
	}
	for i := range min(len(want), len(got)) {
		if !reflect.DeepEqual(want[i], got[i]) {
			return 0, fmt.Errorf("%s differs: the shop has %v where the replica has %v", table, want[i], got[i])
		}
	}
	if len(want) != len(got) {
		return 0, fmt.Errorf("%s differs: the shop has %d rows and the replica %d", table, len(want), len(got))
	}
	return int64(len(want)), nil
}

func readTable(ctx context.Context, db *sql.DB, table string) ([][]any, error) {
	rows, err := db.QueryContext(ctx, "SELECT * FROM "+table+" ORDER BY 1, 2, 3")
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	columns, err := rows.Columns()
	if err != nil {
		return nil, err
	}
	var all [][]any
	for rows.Next() {
		row, into := make([]any, len(columns)), make([]any, len(columns))
		for i := range row {
			into[i] = &row[i]
		}
		if err := rows.Scan(into...); err != nil {
			return nil, err
		}
		all = append(all, row)
	}
	return all, rows.Err()
}
