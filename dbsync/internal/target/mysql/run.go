package mysql

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"slices"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/event"
)

// Limits of one statement. Larger ones are no faster.
const (
	statementSize = 1 << 20
	listRows      = 2000 // where the server handles each row once
	branchRows    = 100  // where it tries the rows in turn, as in CASE and OR
)

// inBatches calls write for each run of rows that fits a statement, and sums the results. The
// lists are equally long, and each of them adds to the statement's size.
func (s *session) inBatches(t *table, maxRows int, write func(from, to int) (int, error), lists ...[]event.Row) (total int, err error) {
	// Escaping can double a value, and a statement can hold it up to three times.
	const growth, syntax = 6, 96
	overhead := 0
	for _, name := range t.names {
		overhead += 2*len(name) + syntax
	}
	for from, count := 0, len(lists[0]); from < count; {
		to, data := from, 0
		for ; to < min(count, from+maxRows); to++ {
			for _, rows := range lists {
				data += len(rows[to])
			}
			if to > from && (data > statementSize || growth*data+(to-from+1)*overhead > s.MaxPacket/2) {
				break
			}
		}
		n, err := write(from, to)
		if err != nil {
			return 0, err
		}
		total, from = total+n, to
	}
	return total, nil
}

// report follows every statement in the same round trip, because the driver drops the count of
// warnings. In MySQL a SELECT clears the warnings, and SHOW the count of rows; hence the order.
const report = ";GET DIAGNOSTICS @sqlsync_rows=ROW_COUNT;SHOW WARNINGS;SELECT @sqlsync_rows,LAST_INSERT_ID(),@@warning_count"

// aboutSyntax lists the warnings that are not about data: deprecated, and unsafe to log as text.
var aboutSyntax = []int{1287, 1592, 1681}

func (b *statement) packetSize() int {
	const header = 4
	return header + len(b.sql) + len(report)
}

func (s *session) fits(b *statement) bool { return b.packetSize() <= s.MaxPacket }

type outcome struct {
	rows    int    // found or written
	counter uint64 // LAST_INSERT_ID()
}

// run sends a statement. For a query, scan is called for each row. A warning is an error, unless
// it is for the invalid value of one of the lenient columns.
func (s *session) run(ctx context.Context, b *statement, lenient enumColumns, scan func(*sql.Rows) error) (o outcome, err error) {
	if !s.fits(b) {
		return o, failure{target.BadData, fmt.Sprintf(
			"a row of %s needs a statement of %d bytes, but the target's max_allowed_packet is %d; raise that setting and restart the listener",
			b.Name, b.packetSize(), s.MaxPacket)}
	}
	b.add(report)
	rows, err := s.QueryContext(ctx, string(b.sql))
	if err != nil {
		return o, err
	}
	defer rows.Close()

	var listed, warnings int
	var warning error
	readers := []func(*sql.Rows) error{
		scan,
		func(rows *sql.Rows) error {
			var level, message string
			var code int
			err := rows.Scan(&level, &code, &message)
			if listed++; warning == nil && !slices.Contains(aboutSyntax, code) && !lenient.explains(message) {
				warning = failure{target.BadData, fmt.Sprintf("%s %d: %s", level, code, message)}
			}
			return err
		},
		func(rows *sql.Rows) error { return rows.Scan(&o.rows, &o.counter, &warnings) },
	}
	if scan == nil {
		readers = readers[1:]
	}
	for i, read := range readers {
		if i > 0 && !rows.NextResultSet() {
			return o, cmp.Or(rows.Err(), sql.ErrNoRows)
		}
		for rows.Next() {
			if err := read(rows); err != nil {
				return o, err
			}
		}
	}
	if warning == nil && warnings > listed {
		warning = failure{target.BadData, fmt.Sprintf(
			"the target gave %d warnings but shows %d; raise its max_error_count to 1024", warnings, listed)}
	}
	return o, cmp.Or(rows.Err(), warning)
}

// change runs a statement that returns no rows, and returns how many it found or wrote.
func (s *session) change(ctx context.Context, b *statement, lenient enumColumns) (int, error) {
	o, err := s.run(ctx, b, lenient, nil)
	return o.rows, err
}
