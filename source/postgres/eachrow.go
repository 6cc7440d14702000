package postgres

import (
	"context"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/sqlsync-io/sqlsync/event"
)

// EachRow is CopyRows for a caller that gathers the rows itself. A row is valid until each returns.
func EachRow(ctx context.Context, conn *pgconn.PgConn, table *event.Table, from string, each func(event.Row)) error {
	r := &rowByRow{each: each}
	return r.run(ctx, conn, table, r, r.statement(table, from))
}

type rowByRow struct {
	copyParser
	each func(event.Row)
}

func (r *rowByRow) Write(line []byte) (int, error) {
	r.chunker.Buffer = r.chunker.Buffer[:0]
	if err := r.addLine(line); err != nil {
		return 0, err
	}
	r.each(r.chunker.Buffer)
	return len(line), nil
}
