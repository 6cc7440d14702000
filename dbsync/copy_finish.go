package dbsync

import (
	"context"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/event"
)

// FinishTable implements listener.Copier.
func (s *Synchronizer) FinishTable(ctx context.Context, definition *event.Table) error {
	t := s.tables[definition.TableName]
	t.Written = t.Keep && !t.NoRows || t.loaded.Load()
	return s.sessions.explain(ctx, s.finish(ctx, t))
}

func (s *Synchronizer) finish(ctx context.Context, t *table) error {
	if done, err := s.finishSmall(ctx, t); done || err != nil {
		return err
	}
	if err := s.index(ctx, t); err != nil {
		return err
	}
	return s.enter(ctx, copied, t)
}

// enter records that tables have reached a phase.
func (s *Synchronizer) enter(ctx context.Context, reached phase, tables ...*table) error {
	return s.fencedTransact(ctx, func(session target.Session) error {
		for _, t := range tables {
			if t.Phase = reached; reached == ready {
				t.copying = copying{Served: true}
			}
		}
		if err := s.ledger.save(ctx, session, recordsOf(tables)...); err != nil || reached != ready {
			return err
		}
		return s.ledger.clearSpans(ctx, session)
	})
}

// Settle implements listener.Copier. Foreign keys can hold only now that the tables agree.
func (s *Synchronizer) Settle(ctx context.Context) error {
	if err := s.levelCounters(ctx); err != nil {
		return s.sessions.explain(ctx, err)
	}
	var unsettled []*table
	for _, t := range s.tables {
		if t.Phase == copied {
			unsettled = append(unsettled, t)
		}
	}
	if len(unsettled) == 0 {
		return nil
	}
	var err error
	for _, t := range unsettled {
		if err == nil && t.Served && t.Pending == nil { // an adopted copy may have brought new ones
			err = s.buildIndexes(ctx, t)
		}
	}
	if err == nil {
		err = s.addForeignKeys(ctx)
	}
	if err == nil {
		err = s.enter(ctx, ready, unsettled...)
	}
	if err == nil {
		err = s.reloadTables(ctx)
	}
	return s.sessions.explain(ctx, err)
}

// index builds a table's indexes, once. A staging table needs only that of its key.
func (s *Synchronizer) index(ctx context.Context, t *table) (err error) {
	if t.indexed {
		return nil
	}
	built := t
	if t.Staged {
		built = &table{record: t.record, plan: t.plan}
		built.Definition = bare(t.Definition)
	}
	err = s.buildIndexes(ctx, built)
	t.indexed = err == nil
	return err
}

// sortMemorySQL lets an index be sorted in a quarter of the memory that the server has for its buffers,
// up to 512 MB, unless someone has chosen a limit. The default of 64 MB spills a million rows to disk.
const sortMemorySQL = `SELECT pg_catalog.set_config(name, LEAST(room, 512 * 1024)::pg_catalog.text, true)
FROM pg_catalog.pg_settings, (SELECT pg_catalog.pg_size_bytes(pg_catalog.current_setting('shared_buffers')) / 1024 / 4) kilobytes(room)
WHERE name = 'maintenance_work_mem' AND source = 'default' AND room > pg_catalog.pg_size_bytes(pg_catalog.current_setting('maintenance_work_mem')) / 1024;`

// withSortMemory prepares a statement that builds an index after a copy.
func (s *Synchronizer) withSortMemory(statement string) string {
	if s.sessions.main.Server().Engine != event.Postgres {
		return statement
	}
	return sortMemorySQL + statement
}
