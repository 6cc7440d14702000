package dbsync

import (
	"context"
	"errors"
	"fmt"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/dbsync/internal/verify"
	"github.com/sqlsync-io/sqlsync/event"
)

// Where a stream runs from the target to the source, what was written on the target is newer than the
// source's row until that stream has brought it there.

var errWayBack = errors.New("it may have been written on the target, and not have reached the source yet")

// due is a stream that is waited for whether or not it is seen to run.
type due struct{ *writer }

func (due) Running(context.Context) (bool, error) { return true, nil }

// readWaysBack finds the streams from the target, which are writers of the source.
func (v *verifier) readWaysBack(ctx context.Context, targetIdentity string) error {
	db, err := open(target.Config{URL: v.SourceURL, Dir: v.Params.Dir})
	if err != nil {
		return err
	}
	back := &verifier{Comparer: &verify.Comparer{Target: v.Source}, sync: &Synchronizer{db: db, ledger: ledger{db: db}}}
	back.Log = v.LogOf(v.sync.settings.Target, v.sync.settings.Password)
	if err := back.readWriters(ctx); failed(classify(db, err), target.Refused) {
		return nil // they are another user's
	} else if err != nil {
		return fmt.Errorf("source: %w", err)
	}
	known := origins{Homes: []string{event.HopName(targetIdentity)}}
	for _, w := range v.writers {
		known.Homes, known.Outgoing = append(known.Homes, w.origins.Homes...), append(known.Outgoing, w.origins.Outgoing...)
	}
	for _, w := range back.writers {
		if w.followed && known.leftTarget(event.Hop{Stream: event.HopName(w.ledger.stream), Source: w.origins.Source}) {
			w.stream.Progress, v.waysBack = due{w}, append(v.waysBack, w)
		}
	}
	return nil
}

// awaitWaysBack reports whether all that was written to a table on the target has reached the source.
func (v *verifier) awaitWaysBack(ctx context.Context, source event.TableName) (arrived bool, _ error) {
	for _, w := range v.waysBack {
		if _, writes := w.records[source]; !writes {
			continue
		}
		if err := w.stream.Await(ctx, v.Timeout); errors.Is(err, verify.ErrUnsettled) {
			return false, nil
		} else if err != nil {
			return false, fmt.Errorf("the stream from the target to the source: %w", err)
		}
	}
	return true, nil
}
