package postgres

import (
	"context"
	"maps"
	"slices"

	"github.com/sqlsync-io/sqlsync/event"
	pg "github.com/sqlsync-io/sqlsync/internal/dialect/postgres"
)

// captured lists the tables by the names that the stream has come to. One that is renamed or dropped
// in a later revision still has its old name, so that listeners follow that and do not copy it.
func (s *session) captured(l *ledger, except []event.TableName) []event.TableName {
	names := map[uint32]event.TableName{}
	var again []event.TableName // of tables whose capture ended, and began anew
	for _, t := range l.Tables {
		names[t.oid()] = t.TableName
	}
	for _, r := range slices.Backward(l.after(s.passed)) {
		for _, c := range r.Changes {
			later, goesOn := names[c.Was.oid()]
			if goesOn && c.Now == nil {
				again = append(again, later)
			}
			if c.Dropped || goesOn {
				names[c.Was.oid()] = c.Was.TableName
			}
		}
	}
	all := slices.SortedFunc(slices.Values(slices.AppendSeq(again, maps.Values(names))), event.TableName.Compare)
	return slices.DeleteFunc(slices.Compact(all), func(name event.TableName) bool { return !s.tables.Matches(name) || slices.Contains(except, name) })
}

// announce tells the sink which tables are captured, unless the stream has not begun.
func (s *session) announce(ctx context.Context, conn *pg.Conn, l *ledger, broken []event.TableName) error {
	if s.slot.Load() == nil {
		return nil
	}
	slot, err := s.readSlot(ctx, conn)
	if err != nil {
		return err
	}
	s.listing.Lock()
	defer s.listing.Unlock()
	return s.list(s.captured(l, broken), slot.head)
}

func (s *session) list(names []event.TableName, since event.Position) error {
	if s.listed != nil && slices.Equal(s.listed, names) {
		return nil
	}
	if err := s.sink.Capturing(names, since); err != nil {
		return err
	}
	s.listed = append([]event.TableName{}, names...)
	return nil
}

// pass follows the names in revisions that the sink has had, at a position. A name that has gone
// to another table is captured anew.
func (s *session) pass(revisions []*revision, position event.Position) error {
	var ended []event.TableName
	for _, r := range revisions {
		for _, c := range r.Changes {
			if c.Dropped || c.Now != nil && c.Now.TableName != c.Was.TableName {
				ended = append(ended, c.Was.TableName)
			}
		}
	}
	s.listing.Lock()
	defer s.listing.Unlock()
	if s.passed = max(s.passed, revisions[len(revisions)-1].Number); ended == nil {
		return nil
	}
	l := s.ledger.Load()
	if err := s.list(s.captured(l, ended), position-1); err != nil {
		return err
	}
	return s.list(s.captured(l, nil), position-1)
}
