package dbsync

import (
	"context"
	"crypto/rand"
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
	var recopies bool
	err = s.transact(ctx, session, func() error {
		r, err := m.holdStream(ctx, f, running)
		if err != nil {
			return err
		}
		fixes, err := decide()
		if err != nil || len(fixes) == 0 {
			return err
		}
		if r != nil && !running && m.writer.followed {
			if recopies, err = m.guardBacklog(ctx, f, *r, fixes); err != nil {
				return err
			}
		}
		return f.apply(ctx, fixes)
	})
	if err == nil && recopies {
		m.writer.ledger.token = s.ledger.token
		m.report.Note("the stream is not running and may have changes left to apply, which cannot safely follow this repair: " +
			"so it will copy the table again when it starts. A repair beside the running stream avoids that")
	}
	return err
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
	if i < 0 || records[i].Snapshot != seen.Snapshot || records[i].View != seen.View || running && records[i].Phase == loading || records[i].Pending != nil {
		return nil, fmt.Errorf("%w: the stream has begun to alter the table, or to copy it again", verify.ErrUnsettled)
	}
	return &records[i], nil
}

// guardBacklog deals with the changes that a stopped stream has yet to apply, of which the fixes may
// be ahead. Applied by key they lead to the same rows again. Where they could instead double a row
// or break a constraint, it has the table copied again, and reports that.
func (m *mender) guardBacklog(ctx context.Context, f *fixer, r record, fixes []*verify.Fix) (recopies bool, err error) {
	if r.Phase == loading || m.convergesByKey(f, fixes) {
		return false, nil
	}
	applied := max(m.writer.applied, r.Snapshot)
	present, err := m.writer.Present(ctx)
	if err != nil || present <= applied {
		return false, err
	}
	if m.verifier.Log.NothingAfter(ctx, m.writer.ledger.stream, applied) {
		return false, nil
	}
	if r.NoRows || r.Keep {
		return false, errors.New("the stream is not running and may have changes left to apply, which cannot safely follow a repair: start it, and repair beside it")
	}
	if err := f.s.void(ctx, f.session, &table{record: r}); err != nil {
		return false, err
	}
	// A node that has only lost its connection must read the records anew.
	l := &f.s.ledger
	l.token = rand.Text()
	return true, fenced(l.exec(ctx, f.session, "UPDATE "+l.checkpoints()+" SET token = "+l.db.Literal(l.token)+l.mine()))
}

// toastBytes is a little under the size from which PostgreSQL may leave a row's values out of an update.
const toastBytes = 1900

// convergesByKey reports whether older changes, applied over the fixes, lead to the same rows again.
func (m *mender) convergesByKey(f *fixer, fixes []*verify.Fix) bool {
	d, key := f.table.Description, slices.Sorted(slices.Values(f.keyNames()))
	otherUnique := func(index event.Index) bool {
		return index.Unique && !slices.Equal(slices.Sorted(slices.Values(index.Columns)), key)
	}
	// A change of key would take such values from whichever row has the old key by then.
	large := func(fix *verify.Fix) bool {
		return m.verifier.sources[m.source].Engine == event.Postgres && (len(fix.Row) > toastBytes || len(fix.Add) > 0 && len(fix.Add[0]) > toastBytes)
	}
	return m.pair.Key != nil && !m.pair.KeyMayMerge && !d.Reacts && !slices.ContainsFunc(d.Indexes, otherUnique) && !slices.ContainsFunc(fixes, large)
}
