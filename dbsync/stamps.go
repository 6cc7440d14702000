package dbsync

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect"
)

// Values are checked against the target's table as it was described, and anyone may alter or replace
// it. So each transaction compares the stamps of the tables that it wrote, whose locks it then holds.

const (
	// reviewEvery is the least time between two looks at all tables. With many it is reviewShare
	// times what a look takes.
	reviewEvery = 3 * time.Second
	reviewShare = 100
)

var errRedefined = errors.New("was altered or replaced on the target while it was written")

func (s *Synchronizer) stamps(ctx context.Context, session target.Session, sources []event.TableName) ([]dialect.Stamp, error) {
	if len(sources) == 0 {
		return nil, nil
	}
	stamps, err := session.Stamps(ctx, s.places(sources))
	return stamps, classify(s.db, err)
}

// compareStamps fails with errRedefined unless the tables are as they were described.
func (s *Synchronizer) compareStamps(ctx context.Context, session target.Session, tables map[event.TableName]*table) error {
	names := slices.Collect(maps.Keys(tables))
	stamps, err := s.stamps(ctx, session, names)
	if err != nil {
		return err
	}
	return sameStamps(session, tables, names, stamps)
}

// sameStamps judges the stamps that the named tables have now.
func sameStamps(session target.Session, tables map[event.TableName]*table, names []event.TableName, stamps []dialect.Stamp) error {
	for i, now := range stamps {
		t := tables[names[i]]
		if t.Phase == loading && session.Server().Engine == event.SQLite {
			now.Birth = t.stamp.Birth // others' DDL may change it, and is no reason to begin the copy again
		}
		if now != t.stamp {
			return fmt.Errorf("table %s %w", names[i], errRedefined)
		}
	}
	return nil
}

// confirmChunk is the last step of a transaction that wrote a chunk of a copy.
func (s *Synchronizer) confirmChunk(ctx context.Context, session target.Session, t *table) error {
	t.loaded.Store(true)
	return s.compareStamps(ctx, session, map[event.TableName]*table{t.Definition.TableName: t})
}

// confirmBatch follows the writes of a batch, within their transaction.
func (s *Synchronizer) confirmBatch(ctx context.Context, session target.Session, written map[event.TableName]*table) error {
	if err := s.noteWritten(ctx, session, written); err != nil {
		return err
	}
	return s.compareStamps(ctx, session, written)
}

// noteWritten records the first write to a table since its copy.
func (s *Synchronizer) noteWritten(ctx context.Context, session target.Session, written map[event.TableName]*table) error {
	var records []record
	for _, t := range written {
		if !t.Written {
			records = append(records, t.record)
			records[len(records)-1].Written = true
		}
	}
	return s.ledger.save(ctx, session, records...)
}

// reviewTables now and then looks at all tables, for the sake of those that no change touches.
func (s *Synchronizer) reviewTables(ctx context.Context) error {
	began := time.Now()
	if began.Before(s.stream.nextReview) {
		return nil
	}
	err := s.compareStamps(ctx, s.sessions.main, s.tables)
	s.stream.nextReview = time.Now().Add(max(reviewEvery, reviewShare*time.Since(began)))
	if errors.Is(err, errRedefined) {
		return s.rejoin(ctx)
	}
	return err
}
