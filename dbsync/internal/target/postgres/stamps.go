package postgres

import (
	"context"
	"strings"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect"
	"github.com/sqlsync-io/sqlsync/internal/dialect/postgres"
)

// stampsQuery hides the length of its arrays, so that one plan serves all. It needs no privilege.
const stampsQuery = `
SELECT c.oid, pg_catalog.concat(relpersistence, (
	SELECT pg_catalog.array_agg((attname, atttypid, atttypmod, attcollation, attgenerated, attidentity, atthasdef) ORDER BY attnum)::pg_catalog.text
	FROM pg_catalog.pg_attribute WHERE attrelid = c.oid AND attnum > 0))
FROM ROWS FROM (pg_catalog.unnest((SELECT $1::pg_catalog.text[])), pg_catalog.unnest((SELECT $2::pg_catalog.text[]))) WITH ORDINALITY wanted(space, name, place)
LEFT JOIN LATERAL (SELECT oid, relpersistence FROM pg_catalog.pg_class WHERE relname = name::pg_catalog.name
	AND relnamespace = (SELECT oid FROM pg_catalog.pg_namespace WHERE nspname = space::pg_catalog.name) OFFSET 0) c ON true
ORDER BY place`

func (s *session) Stamps(ctx context.Context, names []event.TableName) ([]dialect.Stamp, error) {
	p := s.pipeline(ctx)
	p.askStamps(names)
	results, err := p.finish()
	if err != nil {
		return nil, err
	}
	return stampsOf(names, results[0])
}

func (p *pipeline) askStamps(names []event.TableName) {
	schemas, tables := make([]event.Value, len(names)), make([]event.Value, len(names))
	for i, name := range names {
		schemas[i], tables[i] = event.Value{Class: event.Plain, Data: []byte(name.Schema)}, event.Value{Class: event.Plain, Data: []byte(name.Name)}
	}
	text := binaryTypes["text"]
	p.probe(false)
	p.send(nil, postgres.Statement{SQL: stampsQuery, Parameters: [][]byte{appendArray(nil, text, schemas), appendArray(nil, text, tables)}, Recurs: true})
}

func stampsOf(names []event.TableName, result postgres.Result) ([]dialect.Stamp, error) {
	stamps := make([]dialect.Stamp, len(names))
	for i, row := range result.Rows {
		if stamps[i] = (dialect.Stamp{Birth: row[0], Shape: row[1]}); strings.HasPrefix(stamps[i].Shape, "u") {
			return nil, refuseUnlogged(quote.Table(names[i]))
		}
	}
	return stamps, nil
}
