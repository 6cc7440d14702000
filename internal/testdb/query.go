package testdb

import (
	"context"
	"database/sql"
	"fmt"
	"strings"
	"testing"
)

// Null stands for SQL's NULL in the results of Rows and Value.
const Null = "<NULL>"

// Query returns a query's rows as text, with [Null] for NULL. The driver formats times, booleans
// and floats, so cast them to text where the server's spelling matters. It suits [Eventually].
func (d *Database) Query(query string) ([][]string, error) {
	return queryRows(context.Background(), d.unpooled, query)
}

// Rows is Query that fails the test on an error.
func (d *Database) Rows(t testing.TB, query string) [][]string {
	t.Helper()
	rows, err := d.Query(query)
	if err != nil {
		t.Fatalf("%s: %v\n%.2000s", d.Engine, err, query)
	}
	return rows
}

// Value returns the result of a query that must give one row of one column.
func (d *Database) Value(t testing.TB, query string) string {
	t.Helper()
	rows := d.Rows(t, query)
	if len(rows) != 1 || len(rows[0]) != 1 {
		t.Fatalf("%s: want one value, got %q\n%s", d.Engine, rows, query)
	}
	return rows[0][0]
}

// Text returns a query's result with commas between the values, and spaces between the rows.
func (d *Database) Text(t testing.TB, query string) string {
	t.Helper()
	var rows []string
	for _, row := range d.Rows(t, query) {
		rows = append(rows, strings.Join(row, ","))
	}
	return strings.Join(rows, " ")
}

// Expect fails the test, which goes on, unless a query has the wanted [Database.Text].
func (d *Database) Expect(t testing.TB, query, want string) {
	t.Helper()
	if got := d.Text(t, query); got != want {
		t.Errorf("%s: %s\n got: %.500s\nwant: %s", d.Engine, query, got, want)
	}
}

// Await returns once a query gives one row, whose first value is the wanted one.
func (d *Database) Await(t testing.TB, query, want string) {
	t.Helper()
	Eventually(t, query+" to give "+want, func() error {
		rows, err := d.Query(query)
		if err == nil && (len(rows) != 1 || rows[0][0] != want) {
			return fmt.Errorf("it gives %q", rows)
		}
		return err
	})
}

// Series returns SQL for a table whose column g counts from first to last.
func (d *Database) Series(first, last int) string {
	switch d.Engine {
	case SQLite:
		return fmt.Sprintf("(WITH RECURSIVE s(g) AS (SELECT %d UNION ALL SELECT g + 1 FROM s WHERE g < %d) SELECT g FROM s) s", first, last)
	case MariaDB:
		return fmt.Sprintf("(SELECT seq AS g FROM seq_%d_to_%d) s", first, last)
	case MySQL:
		return fmt.Sprintf("(SELECT g + %d AS g FROM JSON_TABLE(CONCAT('[0', REPEAT(',0', %d), ']'), '$[*]' COLUMNS (g FOR ORDINALITY)) j) s",
			first-1, last-first)
	default:
		return fmt.Sprintf("generate_series(%d, %d) g", first, last)
	}
}

func queryRows(ctx context.Context, db *sql.DB, query string) ([][]string, error) {
	rows, err := db.QueryContext(ctx, query)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	columns, err := rows.Columns()
	if err != nil {
		return nil, err
	}
	values, targets := make([]sql.NullString, len(columns)), make([]any, len(columns))
	for i := range values {
		targets[i] = &values[i]
	}
	var result [][]string
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return nil, err
		}
		row := make([]string, len(values))
		for i, value := range values {
			row[i] = Null
			if value.Valid {
				row[i] = value.String
			}
		}
		result = append(result, row)
	}
	return result, rows.Err()
}
