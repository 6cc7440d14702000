package postgres

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect/postgres"
)

// Probing an index in key order beats reading a whole table at any size of batch, but the planner
// takes the probes for random reads. So it is left no other plan, and that plan is kept.

// lookUp sends a write that finds rows by some columns. build makes the statement for a piece of them.
func (p *pipeline) lookUp(t *target.Table, by []int, rows []event.Row, build func(a *arrays, from, to int) string) *write {
	w, probed := &write{table: t, expected: len(rows)}, probedColumn(t, by)
	send := func(from, to int) { p.sendArrays(w, probed, func(a *arrays) string { return build(a, from, to) }) }
	if p.probe(probed != ""); !p.probing {
		send(0, len(rows)) // each piece might read the whole table
		return w
	}
	if t != p.probed {
		p.probed = t
		p.send(nil, postgres.Statement{SQL: allowIndexScans, Parameters: [][]byte{[]byte(quote.Table(t.Name))}, Recurs: true})
	}
	p.inPieces(rows, send)
	return w
}

// probedColumn returns the first column of a unique index that finds rows by the given ones, or "".
// An index with a collation of its own finds none, and triggers' own queries must be planned freely.
func probedColumn(t *target.Table, by []int) string {
	lacks := func(name string) bool {
		return !slices.ContainsFunc(by, func(column int) bool { return t.Columns[column].Name == name })
	}
	for _, index := range t.Description.Indexes {
		usable := index.Unique && index.Columns != nil && !strings.Contains(index.Native, " COLLATE ")
		if usable && !slices.ContainsFunc(index.Columns, lacks) && !t.Description.Reacts {
			return index.Columns[0]
		}
	}
	return ""
}

// allowIndexScans leaves only bitmap scans to a table that its statistics call nearly empty. These
// need a condition, whereas an index scan might then go through the whole index for each row.
const allowIndexScans = `SELECT pg_catalog.set_config('enable_indexscan', (reltuples >= 100)::pg_catalog.text, true)
FROM pg_catalog.pg_class WHERE oid = pg_catalog.to_regclass($1::pg_catalog.text)`

var probeSettings = map[bool]string{true: plannerSettings("'off'", "'force_generic_plan'"), false: plannerSettings("NULL", "NULL")}

// plannerSettings sets whether plans may read a whole table, and how they are kept. NULL is the default.
func plannerSettings(enable, cacheMode string) string {
	statement := fmt.Sprintf("SELECT pg_catalog.set_config('plan_cache_mode', %s, true)", cacheMode)
	for _, plan := range []string{"hashjoin", "mergejoin", "material", "seqscan", "indexscan"} {
		statement += fmt.Sprintf(", pg_catalog.set_config('enable_%s', %s, true)", plan, enable)
	}
	return statement
}

// probe holds the planner to probing indexes, or frees it.
func (p *pipeline) probe(only bool) {
	if only != p.probing {
		p.probing, p.probed = only, nil
		p.run(probeSettings[only])
	}
}

// The first piece of a long list of rows is small, so that the server starts early. The largest
// still fits a processor's cache, and a socket's buffer.
const (
	firstPieceBytes   = 32 << 10
	largestPieceBytes = 512 << 10
)

// inPieces cuts rows into pieces that grow, until the pipeline fails.
func (p *pipeline) inPieces(rows []event.Row, send func(from, to int)) {
	for from, limit := 0, firstPieceBytes; from < len(rows) && !p.wire.Failed(); limit = min(2*limit, largestPieceBytes) {
		to := from
		for size := 0; to < len(rows) && size < limit; to++ {
			size += len(rows[to])
		}
		send(from, to)
		from = to
	}
}
