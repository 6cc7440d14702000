package postgres

import (
	"context"
	"fmt"

	"github.com/lib/pq"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/finding"
)

// emitQuery names the function that writes to the log, whose arguments depend on the version.
const emitQuery = `
SELECT pg_catalog.has_function_privilege(oid, 'EXECUTE'), pg_catalog.format('GRANT EXECUTE ON FUNCTION %s TO %I;', oid::pg_catalog.regprocedure, current_user)
FROM pg_catalog.pg_proc WHERE proname = 'pg_logical_emit_message' AND proargtypes[2] = 'pg_catalog.text'::pg_catalog.regtype`

// allowUnmarked lets a user go on who may not mark transactions, unless a stream would miss the marks.
func (s *session) allowUnmarked(ctx context.Context, grant string) error {
	streams, err := s.Streams(ctx)
	if err != nil || len(streams) == 0 {
		return err
	}
	return connection.Rejected(fmt.Errorf("the database is also the source of a stream, and this user may not mark its writes, "+
		"so they could be sent back to where they came from: run %w", finding.SQL(grant)))
}

func (p *pipeline) mark(trail event.Trail) {
	if p.session.marks && !trail.IsZero() {
		p.run("SELECT pg_catalog.pg_logical_emit_message(true, '" + trail.Mark() + "', ''::pg_catalog.text)")
	}
}

// Streams goes by slots, which a clone of the server does not have.
func (s *session) Streams(ctx context.Context) (streams []string, err error) {
	err = s.QueryRowContext(ctx, `SELECT ARRAY(SELECT pg_catalog.substring(slot_name, '^`+event.OwnPrefix+`([0-9a-f]+)$') id
		FROM pg_catalog.pg_replication_slots WHERE database = pg_catalog.current_database() EXCEPT SELECT NULL)`).Scan(pq.Array(&streams))
	return streams, err
}
