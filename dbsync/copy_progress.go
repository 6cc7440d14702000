package dbsync

import (
	"context"
	"crypto/rand"
	"database/sql"
	"fmt"
	"slices"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect"
	"github.com/sqlsync-io/sqlsync/listener"
)

// scansBeforeIndex is how many lots of rows are removed from a table that has no indexes yet.
const scansBeforeIndex = 3

// spansTable has a row for each span from which a copy has loaded rows.
var spansTable = event.TableName{Name: event.OwnPrefix + "spans"}

// copying is what a table's record says of the way in which it is copied.
type copying struct {
	// Progress is set if the copy can go on after an interruption. Its spans are as they began; the
	// rows of spansTable with the id Attempt say what is left of them.
	Progress *listener.Progress `json:"progress,omitempty"`
	Attempt  string             `json:"attempt,omitempty"`
	// Served is set once a copy has been whole, so that readers may rely on the table.
	Served bool `json:"served,omitempty"`
	// Staged is set if the rows are in a staging table.
	Staged bool `json:"staged,omitempty"`
	// Hidden lists the source's columns that the options leave out.
	Hidden []string `json:"hidden,omitempty"`

	resumed, indexed bool
	removals         int
}

// begin gives a new record its progress, which may be that of an earlier one.
func (c *copying) begin(progress listener.Progress, earlier *table) {
	if c.resumed = progress.Rows > 0; c.resumed {
		c.Progress, c.Attempt = earlier.Progress, earlier.Attempt
	} else {
		c.Progress, c.Attempt = &progress, rand.Text()
	}
}

// hides reports whether an earlier copy had a column that is now left out on purpose.
func hides(hidden []string, earlier *event.Table) bool {
	return slices.ContainsFunc(hidden, func(name string) bool { return earlier.ColumnIndex(name) >= 0 })
}

// resumable reports whether a bound table's rows can be removed and restored by key, to no other effect.
func (s *Synchronizer) resumable(t *table) bool {
	acts := t.plan.Description.Referenced && s.sessions.main.Server().ChecksStayOn
	return mayOverwrite(&t.plan) && !t.Keep && !t.plan.Description.Reacts && !acts
}

func (l *ledger) spans() string { return l.db.Table(l.db.Place(spansTable)) }

func (l *ledger) saveSpan(ctx context.Context, session target.Session, attempt string, chunk listener.Chunk) error {
	id, rest := l.db.Literal(attempt), l.db.Literal(chunk.Rest)
	found, err := l.exec(ctx, session, fmt.Sprintf("UPDATE %s SET rest = %s, loaded = loaded + %d%s AND id = %s AND span = %d",
		l.spans(), rest, chunk.Rows, l.mine(), id, chunk.Span))
	if err == nil && found == 0 {
		_, err = l.exec(ctx, session, fmt.Sprintf("INSERT INTO %s (owner, id, span, rest, loaded) VALUES (%s, %s, %d, %s, %d)",
			l.spans(), l.db.Literal(l.owner), id, chunk.Span, rest, chunk.Rows))
	}
	return err
}

func (l *ledger) clearSpans(ctx context.Context, session target.Session) error {
	_, err := l.exec(ctx, session, "DELETE FROM "+l.spans()+l.mine())
	return err
}

// unfinished returns the copies that can go on.
func (s *Synchronizer) unfinished(ctx context.Context) (map[event.TableName]listener.Progress, error) {
	attempts, session := map[string]*listener.Progress{}, s.sessions.main
	for _, t := range s.tables {
		// Elsewhere building an index can change a birth.
		remade := t.Birth != t.stamp.Birth && session.Server().Engine == event.Postgres
		if t.Phase == loading && !t.Voided && t.Progress != nil && !remade {
			progress := *t.Progress
			progress.Spans, progress.Rows, attempts[t.Attempt] = slices.Clone(progress.Spans), 0, &progress
		}
	}
	if len(attempts) == 0 {
		return nil, nil
	}
	err := dialect.EachRow(ctx, session, func(rows *sql.Rows) error {
		var attempt, rest string
		var span int
		var loaded int64
		err := rows.Scan(&attempt, &span, &rest, &loaded)
		if progress := attempts[attempt]; progress != nil && 0 <= span && span < len(progress.Spans) {
			progress.Spans[span], progress.Rows = rest, progress.Rows+loaded
		}
		return err
	}, "SELECT id, span, rest, loaded FROM "+s.ledger.spans()+s.ledger.mine())
	if err != nil {
		return nil, classify(s.db, err)
	}
	unfinished := map[event.TableName]listener.Progress{}
	for name, t := range s.tables {
		if progress := attempts[t.Attempt]; progress != nil && progress.Rows > 0 {
			if filled, err := s.holdsRows(ctx, name); err != nil {
				return nil, err
			} else if filled {
				unfinished[name] = *progress
			}
		}
	}
	return unfinished, nil
}

// RemoveRows implements listener.Resumer.
func (s *Synchronizer) RemoveRows(ctx context.Context, definition *event.Table, by []string, events []event.Event) error {
	t := s.tables[definition.TableName]
	if t.removals++; t.removals > scansBeforeIndex {
		if err := s.indexResumed(ctx, t); err != nil {
			return s.sessions.explain(ctx, err)
		}
	}
	columns := t.plan.Key
	if !slices.Equal(by, definition.ColumnNames(definition.Key)) {
		if columns = t.places(by); slices.Contains(columns, -1) {
			return fmt.Errorf("table %s: the columns %q, by which its changed rows are found, are not written to the target", definition, by)
		}
	}
	var rows []event.Row
	for i := range events {
		if row, misfit := t.fromCopy.Append(nil, events[i].Before); misfit == nil { // or it cannot be on the target
			rows = append(rows, row)
		}
	}
	if rows == nil {
		return nil
	}
	return s.writeResumed(ctx, t, func(session target.Session) error {
		_, err := session.Delete(ctx, t.plan.Table, columns, rows)
		return err
	})
}

// RestoreRows implements listener.Resumer.
func (s *Synchronizer) RestoreRows(ctx context.Context, definition *event.Table, events []event.Event) error {
	t := s.tables[definition.TableName]
	changes, err := new(preparer).prepare(s.tables, events)
	if err == nil {
		err = s.indexResumed(ctx, t)
	}
	if err != nil {
		return s.sessions.explain(ctx, err)
	}
	rows := make([]event.Row, len(changes))
	for i := range changes {
		rows[i] = changes[i].New
	}
	return s.writeResumed(ctx, t, func(session target.Session) error { return session.InsertMissing(ctx, t.plan.Table, rows) })
}

func (s *Synchronizer) writeResumed(ctx context.Context, t *table, write func(target.Session) error) error {
	return s.sessions.explain(ctx, s.fencedTransact(ctx, func(session target.Session) error {
		if err := write(session); err != nil {
			return fmt.Errorf("table %s: taking up the rows that changed while its copy was interrupted: %w", t.Definition, classify(s.db, err))
		}
		return s.confirmChunk(ctx, session, t)
	}))
}

// indexResumed is index for a table that has yet to be written. None of its chunks is under way.
func (s *Synchronizer) indexResumed(ctx context.Context, t *table) error {
	if t.indexed {
		return nil
	}
	if err := s.index(ctx, t); err != nil {
		return err
	}
	return s.sessions.with(ctx, func(session target.Session) error {
		stamps, err := s.stamps(ctx, session, []event.TableName{t.Definition.TableName})
		if err != nil {
			return err
		}
		if stamps[0].Shape != t.stamp.Shape && session.Server().Engine == event.Postgres {
			return fmt.Errorf("table %s %w", t.Definition, errRedefined)
		}
		found, err := session.Describe(ctx, []event.TableName{t.plan.Name})
		if there := found[t.plan.Name]; there != nil {
			t.stamp, t.plan.Description.Indexes = stamps[0], there.Indexes
		}
		return classify(s.db, err)
	})
}
