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
