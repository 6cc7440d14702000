package postgres

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/jackc/pgx/v5/pgconn"

	pg "github.com/sqlsync-io/sqlsync/internal/dialect/postgres"
)

var bulkSettings = []pg.Setting{{Name: "work_mem", Value: "128MB"}, {Name: "idle_session_timeout", Value: "0"}}

// chunkReader is a connection with a temporary slot, from which it has chunks decoded.
type chunkReader struct {
	conn              *pgconn.PgConn
	slot, publication string

	// These are of the call that is under way. The last two are set once it has been decoded.
	decoding sync.WaitGroup
	end      func()
	result   *pgconn.ResultReader
	hasRow   bool
}

func (s *session) newChunkReader(ctx context.Context) (*chunkReader, error) {
	conn, err := s.connectRaw(ctx, "bulk", false, func(version int) string {
		return pg.SetSession(append(pg.Settings(version), bulkSettings...)...)
	})
	if err != nil {
		return nil, err
	}
	return &chunkReader{conn: conn, slot: s.temporaryName("bulk"), publication: s.name}, nil
}

// copySlot makes the reader's slot a copy of another. It leaves the last free slot to snapshots,
// which have no other way.
func (r *chunkReader) copySlot(ctx context.Context, original string) error {
	results, err := r.conn.Exec(ctx, fmt.Sprintf(`
		SELECT pg_catalog.pg_drop_replication_slot(slot_name) FROM pg_catalog.pg_replication_slots WHERE slot_name = '%s';
		SELECT pg_catalog.pg_copy_logical_replication_slot('%s', '%[1]s', true)
		WHERE pg_catalog.current_setting('max_replication_slots')::int > 1 + (SELECT count(*) FROM pg_catalog.pg_replication_slots)`,
		r.slot, original)).ReadAll()
	if err == nil && len(results[1].Rows) == 0 {
		return errors.New("the source has no replication slot to spare; raise max_replication_slots")
	}
	return err
}

// call has the source decode a chunk, and returns at once. If ctx ends before the chunk has been
// read, the connection is closed, even while nobody reads from it.
func (r *chunkReader) call(ctx context.Context, c chunk) {
	const binary = 1
	limit := "NULL"
	if c.onlyFirst {
		limit = "1" // the server looks at it only between transactions
	}
	ctx, cancel := context.WithCancel(ctx)
	socket := r.conn.Conn()
	keepOpen := context.AfterFunc(ctx, func() { socket.Close() })
	r.end = func() { keepOpen(); cancel() }
	r.decoding.Go(func() {
		r.result = r.conn.ExecParams(ctx, fmt.Sprintf(`SELECT data FROM pg_catalog.pg_logical_slot_get_binary_changes('%s', '%s', %s,
			'proto_version', '1', 'publication_names', '%s', 'messages', 'true')`, r.slot, lsn(c.end), limit, r.publication), nil, nil, nil, []int16{binary})
		r.hasRow = r.result.NextRow()
	})
}

// await returns once the chunk has been decoded, and the slot stands at its end.
func (r *chunkReader) await() (empty bool, err error) {
	if r.decoding.Wait(); !r.hasRow {
		_, err = r.result.Close()
	}
	return !r.hasRow, err
}

// each passes on the messages of a chunk that was awaited. After an error the reader must be closed.
func (r *chunkReader) each(handle func(message []byte) error) error {
	for ; r.hasRow; r.hasRow = r.result.NextRow() {
		if err := handle(r.result.Values()[0]); err != nil {
			return err
		}
	}
	_, err := r.result.Close()
	r.end()
	return err
}

// close may be called on nil. The context of any call must have ended.
func (r *chunkReader) close() {
	if r == nil {
		return
	}
	if r.decoding.Wait(); r.result != nil {
		_, _ = r.result.Close() // it is over, or was cut short
	}
	hangUp(r.conn)
}
