package postgres

import (
	"context"
	"database/sql"
	"fmt"
	"strings"

	"github.com/lib/pq"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect"
)

// countersQuery finds identity columns, and those whose default is a sequence's next value as it is.
const countersQuery = `
SELECT place, attname, format('%I.%I', nspname, relname), seqincrement, seqmin, seqmax,
	CASE WHEN has_sequence_privilege(seqrelid, 'SELECT') AND has_sequence_privilege(seqrelid, 'UPDATE') THEN ''
		ELSE format('GRANT SELECT, UPDATE ON SEQUENCE %I.%I TO %I;', nspname, relname, current_user) END
FROM unnest($1::text[]::regclass[]) WITH ORDINALITY wanted(id, place), LATERAL (
	SELECT refobjsubid, objid FROM pg_depend
	WHERE refclassid = 'pg_class'::regclass AND refobjid = id AND classid = 'pg_class'::regclass AND deptype = 'i'
	UNION ALL
	SELECT adnum, refobjid FROM pg_attrdef d JOIN pg_depend ON classid = d.tableoid AND objid = d.oid
	WHERE adrelid = id AND refclassid = 'pg_class'::regclass
		AND pg_get_expr(adbin, adrelid) ~ '^[(]?nextval[(]''([^'']|'''')+''::regclass[)]([)]::[a-z0-9(,)]+)?$'
	OFFSET 0
) fed(number, sequence)
JOIN pg_sequence ON seqrelid = sequence JOIN pg_class c ON c.oid = seqrelid JOIN pg_namespace n ON n.oid = relnamespace
JOIN pg_attribute ON attnum = number
WHERE attrelid = id ORDER BY place, attnum`

// readCounters takes the tables' quoted names, and their descriptions in the same order.
func (s *session) readCounters(ctx context.Context, quoted pq.StringArray, descriptions []*target.Description) error {
	return dialect.EachRow(ctx, s, func(rows *sql.Rows) error {
		var place int
		var c target.Counter
		if err := rows.Scan(&place, &c.Column, &c.Sequence, &c.Step, &c.Min, &c.Max, &c.Grant); err != nil {
			return err
		}
		descriptions[place-1].Counters = append(descriptions[place-1].Counters, c)
		return nil
	}, countersQuery, quoted)
}

func (s *session) Issued(ctx context.Context, _ event.TableName, c *target.Counter) (int64, bool, error) {
	var id sql.NullInt64
	err := s.QueryRowContext(ctx, fmt.Sprintf(`SELECT CASE WHEN pg_catalog.has_sequence_privilege(%s, 'SELECT, USAGE')
		THEN pg_catalog.pg_sequence_last_value(%[1]s) END`, quote.Literal(c.Sequence))).Scan(&id)
	return id.Int64, id.Valid, err
}

// advanceSQL moves a sequence by whole steps, so one that gives odd ids goes on doing that. setval
// could undo another session's nextval, so a short way, in which that may come between, is walked.
const advanceSQL = `
SELECT CASE WHEN steps + (NOT is_called)::int <= 256 AND (SELECT seqcache = 1 FROM pg_catalog.pg_sequence WHERE seqrelid = %[2]s::regclass)
	THEN (SELECT count(pg_catalog.nextval(%[2]s)) FROM pg_catalog.generate_series(1, (steps + (NOT is_called)::int)::int))
	ELSE pg_catalog.setval(%[2]s, (last_value + steps * (%[4]d))::bigint) END
FROM (SELECT last_value, is_called, (%[3]d)::numeric - last_value AS way FROM %[1]s) now, pg_catalog.div(way, %[4]d) steps
WHERE way * (%[4]d) >= 0 AND (steps > 0 OR NOT is_called);`

// advance is where a sequence is to be moved.
type advance struct{ id, step int64 }

// Advance leaves the work to Commit, which has a round trip to make anyway.
func (s *session) Advance(_ context.Context, _ event.TableName, c *target.Counter, id int64) error {
	if earlier, due := s.advances[c.Sequence]; !due || c.Later(id, earlier.id) {
		s.advances[c.Sequence] = advance{id, c.Step}
	}
	return nil
}

func (s *session) advancesSQL() string {
	var statements strings.Builder
	for sequence, to := range s.advances {
		fmt.Fprintf(&statements, advanceSQL, sequence, quote.Literal(sequence), to.id, to.step)
	}
	return statements.String()
}
