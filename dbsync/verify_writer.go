package dbsync

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/verify"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect"
)

// writer is a listener that has a checkpoint on the target, as a verification sees it. It
// implements verify.Progress.
type writer struct {
	verifier *verifier
	// ledger has the token, and applied the position, that the checkpoint was first seen with.
	ledger  ledger
	applied event.Position
	origins origins
	// records holds its tables, by their names on the target.
	records map[event.TableName]record
	// followed is not set after a copy that no stream follows.
	followed bool
	stream   verify.Stream

	// moved is set once the checkpoint has changed, and running also while a session is seen.
	moved, running bool
	// impersonated is set once a repair has connected in its name, after which sessions tell nothing.
	impersonated bool
}

// readWriters brings the list of writers up to date.
func (v *verifier) readWriters(ctx context.Context) error {
	db, names := v.sync.db, &v.sync.ledger
	if found, err := v.Target.Describe(ctx, []event.TableName{db.Place(checkpointsTable), db.Place(recordsTable)}); err != nil || len(found) < 2 {
		return err
	}
	byOwner := map[string]*writer{}
	err := dialect.EachRow(ctx, v.Target, func(rows *sql.Rows) error {
		w, format := &writer{verifier: v, ledger: ledger{db: db}}, 0
		var originsText []byte
		if err := rows.Scan(&w.ledger.owner, &w.ledger.stream, &w.ledger.listener, &format, &w.ledger.token, &w.applied, &originsText); err != nil {
			return err
		} else if format != ledgerFormat {
			return fmt.Errorf("a checkpoint has format %d, and this sqlsync reads %d: upgrade sqlsync", format, ledgerFormat)
		}
		_ = json.Unmarshal(originsText, &w.origins) // they may be NULL
		if i := slices.IndexFunc(v.writers, func(known *writer) bool { return known.ledger.owner == w.ledger.owner }); i >= 0 {
			w = v.writers[i]
		} else {
			w.stream.Progress, w.followed, v.writers = w, w.applied > 0, append(v.writers, w)
		}
		w.records, byOwner[w.ledger.owner] = map[event.TableName]record{}, w
		return nil
	}, "SELECT owner, stream, listener, format, token, applied, origins FROM "+names.checkpoints())
	if err != nil {
		return fmt.Errorf("reading %s: %w", checkpointsTable, err)
	}
	return dialect.EachRow(ctx, v.Target, func(rows *sql.Rows) error {
		var owner string
		var text []byte
		var r record
		if err := rows.Scan(&owner, &text); err != nil {
			return err
		} else if json.Unmarshal(text, &r) != nil || r.Definition == nil {
			return fmt.Errorf("a row of %s is damaged: delete it, and drop the table that it describes", recordsTable)
		}
		if w := byOwner[owner]; w != nil && !r.Staged { // a staging table is not the one that is compared
			w.records[db.Place(r.Definition.TableName)], w.followed = r, w.followed || r.Proof != "" || r.NoRows
		}
		return nil
	}, "SELECT owner, record FROM "+names.records())
}

// writersOf returns those that have copied a table, the likeliest to be meant first.
func (v *verifier) writersOf(ctx context.Context, place event.TableName) (found []*writer, err error) {
	for _, w := range v.writers {
		r, copied := w.records[place]
		if !copied {
			continue
		}
		// Asking is put off where the answer cannot matter yet.
		if len(v.writers) > 1 || r.Phase == loading {
			if _, err := w.Running(ctx); err != nil {
				return nil, err
			}
		}
		found = append(found, w)
	}
	rank := func(w *writer) (rank int) {
		if !w.running {
			rank += 2
		}
		if w.ledger.listener != v.Params.Name {
			rank++
		}
		return rank
	}
	slices.SortStableFunc(found, func(a, b *writer) int { return rank(a) - rank(b) })
	return found, nil
}

// Running notices a stream that starts later by its claim.
func (w *writer) Running(ctx context.Context) (_ bool, err error) {
	if !w.moved {
		if _, err := w.Applied(ctx); err != nil {
			return false, err
		}
	}
	if w.moved {
		w.running = true
	} else if !w.impersonated {
		w.running, err = w.verifier.Target.HasWriter(ctx, w.ledger.owner)
	}
	return w.running, err
}

func (w *writer) Present(ctx context.Context) (event.Position, error) {
	like := w.applied
	for _, r := range w.records {
		like = max(like, r.Snapshot)
	}
	return w.verifier.Log.Present(ctx, w.ledger.stream, like)
}

func (w *writer) Applied(ctx context.Context) (applied event.Position, err error) {
	var token string
	if err := w.verifier.Target.QueryRowContext(ctx, "SELECT token, applied FROM "+w.ledger.checkpoints()+w.ledger.mine()).Scan(&token, &applied); err != nil {
		return 0, fmt.Errorf("reading the target's checkpoint: %w", err)
	}
	w.moved = w.moved || token != w.ledger.token || applied != w.applied
	return applied, nil
}

// undisturbed fails if the stream has begun to alter a table, or to copy it again, since it had a record.
// The checkpoint moves on meanwhile, and so says nothing of that table's rows.
func (w *writer) undisturbed(ctx context.Context, seen record) error {
	var text []byte
	var now record
	l := &w.ledger
	err := w.verifier.Target.QueryRowContext(ctx, "SELECT record FROM "+l.records()+l.mine()+" AND id = "+l.id(seen.Definition.TableName)).Scan(&text)
	if err != nil && !errors.Is(err, sql.ErrNoRows) {
		return fmt.Errorf("target: reading %s: %w", recordsTable, err)
	}
	if json.Unmarshal(text, &now) != nil || !now.continues(seen) {
		return errDisturbed
	}
	return nil
}

var errDisturbed = fmt.Errorf("%w: the stream has begun to alter the table, or to copy it again", verify.ErrUnsettled)

// continues reports whether nothing but rows has reached the table since an earlier record.
func (r record) continues(seen record) bool {
	return r.Snapshot == seen.Snapshot && r.View == seen.View && r.Altered == seen.Altered && r.Pending == nil && (r.Phase == loading) == (seen.Phase == loading)
}
