package postgres

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect"
	"github.com/sqlsync-io/sqlsync/internal/dialect/postgres"
)

// pipeline sends writes while the server works on those before them.
type pipeline struct {
	session *session
	wire    *postgres.Pipeline
	// sent has, for each statement, the write that it is a part of, or nil.
	sent []*write
	// probing is set while the planner is held to probing indexes.
	probing bool
	// misses is set if a write was left out.
	misses bool
}

// write counts the rows of one call's statements.
type write struct {
	table           *target.Table
	expected, found int
}

func (s *session) pipeline(ctx context.Context) *pipeline {
	return &pipeline{session: s, wire: s.Pipeline(ctx)}
}

// alone waits for one write, and returns how many rows it found.
func (s *session) alone(ctx context.Context, send func(*pipeline) *write) (int, error) {
	p := s.pipeline(ctx)
	w := send(p)
	_, err := p.finish()
	return w.found, err
}

func (p *pipeline) send(w *write, statement postgres.Statement) {
	p.sent = append(p.sent, w)
	p.wire.Send(statement)
}

// run sends statements whose text recurs, and whose results do not matter.
func (p *pipeline) run(statements ...string) {
	for _, statement := range statements {
		p.send(nil, postgres.Statement{SQL: statement, Recurs: true})
	}
}

func (p *pipeline) finish() ([]postgres.Result, error) {
	p.probe(false) // after a failure, the rollback does this
	results, err := p.wire.Finish()
	for i, result := range results {
		if w := p.sent[i]; w != nil {
			w.found += result.Count
		}
	}
	return results, err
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

// sendArrays sends the statement that build makes of some arrays.
func (p *pipeline) sendArrays(w *write, build func(*arrays) string) {
	a := &arrays{table: w.table, buffer: p.session.buffer[:0], asOneRow: p.probing}
	statement := build(a)
	p.send(w, postgres.Statement{SQL: statement, Parameters: a.parameters, Recurs: p.probing})
	p.session.keep(a.buffer)
}

// keep holds on to a buffer for the next statement, unless a rare huge row has made it.
func (s *session) keep(buffer []byte) {
	if cap(buffer) <= 8*largestPieceBytes {
		s.buffer = buffer
	}
}

var probeSettings = map[bool]string{true: plannerSettings("'off'", "'force_generic_plan'"), false: plannerSettings("NULL", "NULL")}

// plannerSettings sets whether plans may read a whole table, and how they are kept. NULL is the default.
func plannerSettings(enable, cacheMode string) string {
	statement := fmt.Sprintf("SELECT pg_catalog.set_config('plan_cache_mode', %s, true)", cacheMode)
	for _, plan := range []string{"hashjoin", "mergejoin", "material", "seqscan"} {
		statement += fmt.Sprintf(", pg_catalog.set_config('enable_%s', %s, true)", plan, enable)
	}
	return statement
}

// probe holds the planner to probing indexes, or frees it. Probing in key order beats reading a
// whole table at any size of batch, but the planner takes the probes for random reads.
func (p *pipeline) probe(only bool) {
	if only != p.probing {
		p.probing = only
		p.run(probeSettings[only])
	}
}

// Planning costs as much as writing dozens of rows, so plans are kept. One that was made for a nearly
// empty table may read all of it, so they last only for a while, and while little is added.
const (
	plansLast      = 5 * time.Second
	plansOutgrowAt = 1000
)

func (p *pipeline) renewPlans(t *target.Table) {
	if s := p.session; s.Direct && (s.added[t] >= plansOutgrowAt || time.Since(s.planned) >= plansLast) {
		clear(s.added)
		s.planned = time.Now()
		p.run("DISCARD PLANS")
	}
}

// lookUp sends a write that finds rows by some columns. build makes the statement for a piece of them.
func (p *pipeline) lookUp(t *target.Table, by []int, rows []event.Row, build func(a *arrays, from, to int) string) *write {
	w := &write{table: t, expected: len(rows)}
	serves := func(index event.Index) bool {
		return index.Unique && index.Columns != nil && !slices.ContainsFunc(index.Columns, func(name string) bool {
			return !slices.ContainsFunc(by, func(column int) bool { return t.Columns[column].Name == name })
		})
	}
	p.probe(!t.Description.Reacts && slices.ContainsFunc(t.Description.Indexes, serves))
	send := func(from, to int) { p.sendArrays(w, func(a *arrays) string { return build(a, from, to) }) }
	if p.probing {
		p.renewPlans(t)
		p.inPieces(rows, send)
	} else {
		send(0, len(rows)) // each piece might read the whole table
	}
	return w
}

// directSession is one without a pooler, which might lose track of a COPY within a pipeline.
type directSession struct{ *session }

// BeginPipeline implements target.Pipeliner. Dividing by zero is how plain SQL fails on purpose.
func (s directSession) BeginPipeline(ctx context.Context, guard string) target.Pipeline {
	p := s.beginning(ctx)
	p.send(nil, postgres.Statement{SQL: "WITH guard AS (" + guard + " RETURNING 1) SELECT 1 / pg_catalog.count(*) FROM guard"})
	return p
}

func (p *pipeline) Insert(t *target.Table, rows []event.Row) {
	w := &write{table: t, expected: anyNumber}
	p.session.added[t] += len(rows)
	// Rows that refer to each other pass only in one statement, and a binary one may end early.
	if t.Description.Reacts {
		p.probe(false)
	} else if encoders := encodersOf(t); encoders != nil {
		header := postgres.CopyHeader
		p.send(w, postgres.Statement{SQL: copySQL(t, "binary"), Input: func(to []byte) ([]byte, bool) {
			if to, header = append(to, header...), ""; len(rows) > 0 {
				if longer := appendTuple(to, encoders, rows[0]); longer != nil {
					rows = rows[1:]
					return longer, true
				}
			}
			return append(to, postgres.CopyTrailer...), false
		}})
	}
	if len(rows) > 0 {
		p.send(w, postgres.Statement{SQL: copySQL(t, "text"), Input: func(to []byte) ([]byte, bool) {
			to, rows = textCopy(to, t, rows[:1]), rows[1:]
			return to, len(rows) > 0
		}})
	}
}

// anyNumber is expected of a write that cannot miss a row.
const anyNumber = -1

func (p *pipeline) Update(t *target.Table, by, set []int, olds, news []event.Row) {
	if ordinary, identities := splitIdentities(t, set); ordinary != nil {
		p.update(t, by, ordinary, identities, olds, news)
	} else {
		p.misses = true
	}
}

func (p *pipeline) Delete(t *target.Table, by []int, rows []event.Row, expected int) {
	p.delete(t, by, rows).expected = expected
}

func (p *pipeline) DeleteExact(t *target.Table, rows []event.Row, expected int) {
	p.deleteExact(t, rows).expected = expected
}

func (p *pipeline) UpdateExact(t *target.Table, old, row event.Row) {
	if set, identities := exactSet(t, old, row); len(identities) == 0 {
		p.updateExact(t, set, old, row)
	} else {
		p.misses = true
	}
}

func (p *pipeline) Finish(stamped []event.TableName) ([]dialect.Stamp, error) {
	p.askStamps(stamped)
	results, err := p.finish()
	if err != nil {
		if failed := len(results); failed < len(p.sent) && p.sent[failed] != nil {
			err = fmt.Errorf("table %s: %w", p.sent[failed].table.Name, err)
		}
		return nil, err
	}
	missed := func(w *write) bool { return w != nil && w.expected != anyNumber && w.found != w.expected }
	if p.misses || slices.ContainsFunc(p.sent, missed) {
		return nil, target.ErrUnexpected
	}
	return stampsOf(stamped, results[len(results)-1])
}
