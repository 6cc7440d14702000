package dbsync

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/dbsync/internal/verify"
	"github.com/sqlsync-io/sqlsync/event"
)

// mender repairs one table. It implements verify.Mender.
type mender struct {
	verifier *verifier
	// writer is nil if no listener has copied the table.
	writer *writer
	source event.TableName
	pair   *verify.Pair
	report *TableReport
}

// Mend connects as the table's own listener, so that a node which takes over ends this session as
// it would a predecessor's. It never claims the checkpoint: it only holds its lock.
func (m *mender) Mend(ctx context.Context, running bool, decide func() ([]*verify.Fix, error)) error {
	arrived, err := m.verifier.awaitWaysBack(ctx, m.source)
	if err != nil {
		return err
	}
	params := m.verifier.Params
	if w := m.writer; w != nil {
		params.Stream, params.Name, w.impersonated = w.ledger.stream, w.ledger.listener, true
	}
	s, err := newSynchronizer(ctx, params)
	if err != nil {
		return err
	}
	session, err := s.db.Connect(ctx)
	if err != nil {
		return fmt.Errorf("target: %w", err)
	}
	defer session.Close() //nolint:errcheck // what matters is committed
	// The repair is marked as the listener's copies are, so that no stream takes it back to the source.
	if s.compass.keep(m.verifier.sourceIdentity); m.writer != nil {
		if err := s.findUpstream(ctx, session); err != nil {
			return err
		}
	}
	place := m.verifier.place(m.source)
	found, err := session.Describe(ctx, []event.TableName{place})
	if err != nil {
		return err
	}
	if found[place] == nil || !sameColumns(found[place].Table, m.verifier.targets[m.source]) {
		return fmt.Errorf("table %s %w", place, errRedefined)
	}
	f := &fixer{s: s, session: session, table: &target.Table{Name: place, Columns: m.pair.Columns, Key: m.pair.Key, Description: found[place]}}
	return s.transact(ctx, session, func() error {
		r, err := m.holdStream(ctx, f, running)
		if err != nil {
			return err
		}
		fixes, err := decide()
		if err != nil || len(fixes) == 0 {
			return err
		}
		if !arrived {
			m.withhold(fixes, errWayBack, "rows were left as they are, since a stream from the target to the source did not catch up: "+
				"let it, or if it has ended for good, delete its row in sqlsync_checkpoints on the source")
			return nil
		}
		// The log is asked after the rows were read, so that it has all that led to them.
		if r != nil && !running && m.writer.followed {
			if behind, err := m.hasBacklog(ctx, f, *r); err != nil {
				return err
			} else if behind {
				m.withhold(fixes, errBacklog, "rows were left as they are, since the stream is not running and may have changes to apply: "+
					"start the stream, and repair beside it")
				return nil
			}
		}
		return f.apply(ctx, fixes)
	})
}

func sameColumns(a, b *event.Table) bool {
	return slices.EqualFunc(a.Columns, b.Columns, func(a, b event.Column) bool { return a.Name == b.Name && a.Type.Native == b.Type.Native })
}

// holdStream locks the checkpoint, as each of the stream's transactions does first, and returns the
// table's record. Of a stream that is taken not to run, it proves that none has since.
func (m *mender) holdStream(ctx context.Context, f *fixer, running bool) (*record, error) {
	w, l := m.writer, &f.s.ledger
	if w == nil {
		return nil, nil
	}
	var err error
	if l.token = w.ledger.token; running {
		err = fenced(l.exec(ctx, f.session, "UPDATE "+l.checkpoints()+" SET applied = applied"+l.mine()))
	} else if err = l.move(ctx, f.session, w.applied, event.Batch{}); errors.Is(err, errFenced) {
		err = verify.ErrOvertaken
	}
	if err != nil {
		return nil, err
	}
	records, err := l.readRecords(ctx, f.session)
	if err != nil {
		return nil, err
	}
	seen := w.records[f.table.Name]
	i := slices.IndexFunc(records, func(r record) bool { return r.Definition.TableName == seen.Definition.TableName })
	if i < 0 || !records[i].continues(seen) || running && records[i].Phase == loading {
		return nil, errDisturbed
	}
	return &records[i], nil
}

var errBacklog = errors.New("the stream has changes to apply first")

// hasBacklog reports whether a stopped stream may have changes left to apply. Today's rows would be
// ahead of those, which would then set them back, double them or be refused.
func (m *mender) hasBacklog(ctx context.Context, f *fixer, r record) (bool, error) {
	if r.Phase == loading { // a new copy comes first
		return false, nil
	}
	at, err := f.s.ledger.read(ctx, f.session)
	if err != nil {
		return false, err
	}
	if r.Snapshot > at.position {
		at.position, at.proof = r.Snapshot, r.Proof
	}
	present, err := m.writer.Present(ctx)
	if err != nil || present <= at.position {
		return false, err
	}
	return !m.verifier.Log.NothingAfter(ctx, m.writer.ledger.stream, at.position, at.proof), nil
}

// withhold leaves all the fixes undone.
func (m *mender) withhold(fixes []*verify.Fix, cause error, remedy string) {
	for _, fix := range fixes {
		fix.Refusal = cause
	}
	m.report.Note(remedy)
}
