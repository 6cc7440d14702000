package postgres

import (
	"context"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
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

// write counts the rows of one call's statements. Only a batch minds what was expected.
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
