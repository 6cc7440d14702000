package postgres

import (
	"errors"
	"testing"

	"github.com/sqlsync-io/sqlsync/event"
	pg "github.com/sqlsync-io/sqlsync/internal/dialect/postgres"
	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

func TestPackedRowsGoOnAfterEveryChunk(t *testing.T) {
	db := testdb.New(t, testdb.Postgres)
	// The heap is read in steps, some of them empty, until its last rows turn out too large for that.
	db.Exec(t, `CREATE TABLE sparse (id int, pad char(500) DEFAULT '', large text) WITH (fillfactor = 10);
		INSERT INTO sparse (id, large) SELECT g, repeat('x', CASE WHEN g > 2150 THEN 100000 ELSE 1900 END) FROM generate_series(1, 2300) g;
		DELETE FROM sparse WHERE id BETWEEN 100 AND 400; CREATE TABLE twin (LIKE sparse)`)
	r := newRig(t, db, "*")
	r.config.CopyOnly = true
	r.renew()
	view := r.snapshot("sparse").(*snapshot)
	table := view.Tables()[0]
	_, spans, err := view.Spans(t.Context(), table)
	must(t, err)
	same(t, view.heaps[table.TableName][0].bytes >= partBytes, true)
	writer, err := r.server.Connect(t.Context(), "test")
	must(t, err)
	defer writer.Close()

	interrupted, chunks := errors.New("interrupted"), 0
	for _, span := range spans {
		for err = interrupted; errors.Is(err, interrupted); {
			err = view.ReadPacked(t.Context(), table, span, func(rows []event.Row, rest string) error {
				data := []byte(pg.CopyHeader)
				for _, row := range rows {
					data = append(data, row.At(0).Data...)
				}
				must(t, writer.CopyFrom(t.Context(), pg.Statement{SQL: "COPY twin FROM STDIN (FORMAT binary)", Input: func(to []byte) ([]byte, bool) {
					return append(append(to, data...), pg.CopyTrailer...), false
				}}))
				span, chunks = rest, chunks+1
				return interrupted
			})
		}
		must(t, err)
	}
	same(t, chunks > 2, true)
	same(t, db.Value(t, "SELECT count(*) FROM ((TABLE sparse EXCEPT ALL TABLE twin) UNION ALL (TABLE twin EXCEPT ALL TABLE sparse)) differing"), "0")
}
