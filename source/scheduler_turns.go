package source

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"github.com/sqlsync-io/sqlsync/connection"
)

// Traverse implements Connector.
func (s *Scheduler) Traverse(ctx context.Context, _ Checkpoint, sink Sink) error {
	watched := sink.(*watchedSink)
	for {
		full, err := s.awaitTurn(ctx)
		if err != nil {
			return err
		}
		s.fetches.doubt(s.ledger)
		finished := true
		if full {
			finished, err = s.traverseAll(ctx)
		} else {
			err = s.traverseChanges(ctx)
		}
		switch l := s.ledger; {
		case err == nil && finished:
			if err := cmp.Or(l.tidy(), l.queue.Sync()); err != nil {
				return err
			}
			watched.succeeded()
		case err == nil:
			continue
		case ctx.Err() != nil:
			return err
		case s.Once:
			return connection.Fatal(err)
		case s.schedule.OnError != CarryOn || connection.IsFatal(err) || l.broken != nil || l.atomic:
			return err
		default:
			watched.failed(err)
		}
		if s.nextChange = time.Now().Add(s.schedule.Interval); full {
			s.nextFull = time.Now().Add(s.schedule.FullInterval)
		}
		if s.Once {
			s.desk.finish(s.ledger.position)
		}
	}
}

// awaitTurn waits until a traversal is due, or asked for.
func (s *Scheduler) awaitTurn(ctx context.Context) (full bool, err error) {
	for ctx.Err() == nil {
		if s.desk.wanted() {
			return true, nil
		}
		var due <-chan time.Time
		if !s.desk.finished() {
			wait := time.Until(s.nextFull)
			if wait <= 0 {
				return true, nil
			}
			if s.schedule.Interval > 0 {
				if wait = min(wait, time.Until(s.nextChange)); wait <= 0 {
					return s.ledger.incomplete(), nil
				}
			}
			due = time.After(wait)
		}
		s.described = false
		select {
		case <-due:
		case <-s.desk.bell:
		case <-ctx.Done():
		}
	}
	return false, ctx.Err()
}

func (s *Scheduler) traverseChanges(ctx context.Context) error {
	t := &Traversal{Tables: s.ledger.catalog.definitions(), ctx: ctx, ledger: s.ledger}
	err := guarded(func() error { return s.Traverser.(Incremental).TraverseChanges(ctx, t) })
	return cmp.Or(s.ledger.commitProgress(), err)
}

// traverseAll reports whether it has done all that was due. The rest of an interrupted traversal
// does not answer those who need the present state of every row.
func (s *Scheduler) traverseAll(ctx context.Context) (finished bool, err error) {
	l, began := s.ledger, time.Now()
	requests := s.desk.take()
	defer func() {
		for _, r := range requests {
			r.answer(ctx, l, err)
		}
	}()
	if !s.described || len(requests) > 0 {
		tables, err := s.describe(ctx)
		if err == nil {
			_, err = s.track(tables)
		}
		if err != nil {
			return false, err
		}
	}
	s.described = false
	resumed, err := l.beginPass(!s.Resend)
	if err != nil {
		return false, err
	}
	t := &Traversal{Tables: l.catalog.definitions(), ctx: ctx, ledger: l, full: true, whole: !resumed}
	if resumed {
		s.Log.Info("resuming a full traversal")
		s.desk.putBack(requests)
		requests = nil
	}
	for _, r := range requests {
		if r.begin(s.folder(), t.Tables); r.spool != nil {
			t.spools = append(t.spools, r.spool)
		}
	}
	level := slog.LevelDebug
	if l.incomplete() {
		level = slog.LevelInfo
	}
	fetcher, _ := s.Traverser.(Fetcher)
	err = guarded(func() error {
		if err := s.Traverser.TraverseAll(ctx, t); err != nil {
			return err
		}
		// A connector that stops when told to has not listed all rows, whatever it returns.
		if err := ctx.Err(); err != nil {
			return err
		}
		return t.sweep(fetcher)
	})
	if err != nil {
		return false, cmp.Or(l.commitProgress(), err)
	}
	s.Log.Log(ctx, level, "finished a full traversal", "rows", t.rows, "took", time.Since(began).Round(time.Millisecond))
	return !resumed || !s.Once, nil
}
