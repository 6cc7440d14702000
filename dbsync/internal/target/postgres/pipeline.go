package postgres

import (
	"context"
	"fmt"
	"slices"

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
	// probing is set while the planner is held to probing indexes, and probed is the last table so written.
	probing bool
	probed  *target.Table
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

// sendArrays sends the statement that build makes of some arrays.
func (p *pipeline) sendArrays(w *write, probed string, build func(*arrays) string) {
	a := &arrays{table: w.table, buffer: p.session.buffer[:0], probed: probed}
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
	if t.Description.Reacts {
		p.probe(false)
	}
	copyRows(t, rows, func(statement postgres.Statement) bool {
		p.send(w, statement)
		return true
	})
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
