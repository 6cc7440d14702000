package pipeline

import (
	"context"
	"time"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/eventqueue"
	"github.com/sqlsync-io/sqlsync/internal/config"
	"github.com/sqlsync-io/sqlsync/internal/dispatch"
	"github.com/sqlsync-io/sqlsync/internal/flow"
	"github.com/sqlsync-io/sqlsync/source"
)

// copy copies the tables to each listener, without capturing them.
func (p *pipeline) copy(ctx context.Context) error {
	tables, err := p.listTables(ctx)
	if err != nil {
		return p.sourceError(err)
	}
	return flow.Each(p.attached(), func(a *attachment) error {
		err := p.checkListener(ctx, a, tables)
		if err == nil {
			err = a.CopyOnly(ctx, a.among(tables))
		}
		return p.listenerError(a, err)
	})
}

// snapshotPatience is how long a copy waits for a lost source before its listener holds.
const snapshotPatience = 5 * time.Second

// snapshot opens a view for a copy, once capture runs and a successor would go on with it.
func (p *pipeline) snapshot(ctx context.Context, tables []event.TableName) (dispatch.Snapshot, error) {
	if p.Mode != config.CopyOnly {
		patient, cancel := context.WithTimeout(ctx, snapshotPatience)
		defer cancel()
		if err := p.awaitSource(patient); err != nil {
			return nil, err
		}
		select {
		case <-p.proven.Done():
		case <-patient.Done():
			return nil, errNoLease
		}
	}
	return p.source().Snapshot(ctx, tables)
}

func (p *pipeline) proveHistory(ctx context.Context, other, queued eventqueue.Checkpoint) error {
	return p.source().Prove(ctx, source.Checkpoint(other), source.Checkpoint(queued))
}

type snapshotAfter = func(ctx context.Context, tables []event.TableName, after event.Position, noRows bool) (dispatch.Snapshot, error)

// snapshotAfter returns nil unless the source sends the first rows of a table through the queue.
func (p *pipeline) snapshotAfter() snapshotAfter {
	if !p.source().Traversed() {
		return nil
	}
	return func(ctx context.Context, tables []event.TableName, after event.Position, noRows bool) (dispatch.Snapshot, error) {
		patient, cancel := context.WithTimeout(ctx, snapshotPatience)
		defer cancel()
		if err := p.awaitSource(patient); err != nil {
			return nil, err
		}
		if scheduler, is := p.source().Connector.(*source.Scheduler); is {
			return scheduler.SnapshotAfter(ctx, tables, after, noRows)
		}
		return p.snapshot(ctx, tables)
	}
}
