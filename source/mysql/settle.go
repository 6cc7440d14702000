package mysql

import (
	"context"
	"slices"
	"time"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/source"
)

// reportAhead reports a change just before the table's first rows after it, which show its columns.
func (s *stream) reportAhead(c *change, logged *event.Table) error {
	today, _ := s.captured.get(c.Table)
	s.unreported.put(&change{Table: c.Table, Listed: c.Table, After: c.After, Cause: c.Cause, RowsFollowed: true, due: c.due})
	return s.reportChange(c, c.alteration(logged, today.Table, false))
}

func (s *stream) reportChange(c *change, a event.Alteration) error {
	if d := &s.delivery; c.Listed != c.Table {
		d.gone, d.come = append(d.gone, c.Listed), append(d.come, c.Table)
	} else if !a.Recopy && len(a.Added)+len(a.Renamed)+len(a.Removed) == 0 {
		a.After = d.before // it is the same to a copy that holds it already
	}
	return s.addAlteration(c.Listed, a)
}

func (s *stream) isDue(position event.Position) bool {
	return s.unreported.isDue(position) || len(s.strangers) > 0 && position >= s.backlogEnd
}

// settle reports the changes whose tables are, after the transaction in hand, as they were described.
func (s *stream) settle(ctx context.Context) error {
	d := &s.delivery
	if !s.isDue(d.txn.Position) {
		return nil
	}
	for _, c := range s.unreported.takeDue(d.txn.Position) {
		today, _ := s.captured.get(c.Table)
		var err error
		if today.Table == nil || today.Columns == nil { // it is no table, or the user may no longer see it
			s.captured.remove(c.Table)
			d.gone = append(d.gone, c.Listed)
			d.come = slices.DeleteFunc(d.come, func(name event.TableName) bool { return name == c.Table })
		} else if err = s.vet(today); err == nil && c.Cause != "" {
			err = s.reportChange(c, c.alteration(today.Table, today.Table, true))
		}
		if err != nil {
			return err
		}
	}
	if d.txn.Position < s.backlogEnd {
		return nil
	}
	strangers := slices.DeleteFunc(s.strangers, func(t description) bool { return s.captured.isListed(t.TableName) })
	s.strangers = nil
	return s.admit(strangers, d.before)
}

// settleBetween is for a log whose position also rises between transactions, as at a new file.
func (s *stream) settleBetween(ctx context.Context) error {
	position := s.cursor.Position()
	if position <= s.told || !s.isDue(position) {
		return nil
	}
	s.delivery.reset(position-1, event.Transaction{Position: position, CommitMicros: time.Now().UnixMicro()})
	return s.commit(ctx)
}

// resumeCapture tells the sink what is captured at the stream's start, given today's tables. If
// some have gone since, the new ones wait until the log has shown which are the same under other names.
func (s *stream) resumeCapture(today []description) error {
	saved, err := parseChanges(s.cursor.Unreported)
	if err != nil {
		return broken("the saved position holds schema changes that cannot be read: %w", err)
	}
	var earlier map[event.TableName]event.Position
	if store, remembers := s.sink.(capturedStore); remembers {
		earlier = store.CapturedSince()
	}
	at, selected := s.cursor.Position(), s.connector.selection.matches
	s.captured = &captured{sink: s.sink, tables: map[event.TableName]description{}, listed: map[event.TableName]bool{}}
	described := map[event.TableName]description{}
	for _, d := range today {
		described[d.TableName] = d
	}
	missing := false
	keep := func(name, listed event.TableName) description {
		d, exists := described[name]
		if !exists {
			d, missing = description{s.nameOnly(name), at, s.backlogEnd}, true
			s.unreported.open(name, at, d.asOf)
		}
		s.captured.tables[name], s.captured.listed[listed] = d, true
		return d
	}
	for _, c := range saved {
		if selected(c.Table) && selected(c.Listed) {
			c.due = keep(c.Table, c.Listed).asOf
			s.unreported.put(c)
		}
	}
	for name := range earlier {
		_, exists := described[name]
		_, kept := s.captured.tables[name]
		if selected(name) && !kept && !s.captured.listed[name] && (exists || at < s.backlogEnd) {
			keep(name, name)
		}
	}
	for _, d := range today {
		if _, kept := s.captured.tables[d.TableName]; kept || s.captured.listed[d.TableName] {
			continue
		} else if missing && at < s.backlogEnd {
			s.strangers = append(s.strangers, d)
		} else {
			keep(d.TableName, d.TableName)
		}
	}
	if s.cursor.Unreported == tooMany {
		for name, d := range s.captured.tables {
			c := s.unreported.open(name, 0, d.asOf)
			c.Cause, c.Doubt = lostChanges, lostChanges
		}
	}
	s.noteOwed(true)
	return s.captured.relist(nil, nil, at)
}

const lostChanges = "may have been altered together with more tables than sqlsync keeps track of through a restart"

// capturedStore is a sink that remembers what an earlier stream captured.
type capturedStore interface {
	CapturedSince() map[event.TableName]event.Position
}

// owed tells other goroutines how far schema changes have been reported.
type owed struct {
	// after lies before the first statement that is not, or is zero if all are.
	after event.Position
	// last is at or past the latest report.
	last event.Position
}

// noteOwed publishes what waits. Until the transaction in hand is done, all that waited before still does.
func (s *stream) noteOwed(done bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !done {
		s.owed.after = earliest(s.owed.after, s.delivery.before)
		return
	}
	s.owed = owed{last: s.cursor.Position()}
	for _, c := range s.unreported.changes {
		if c.due > s.owed.last {
			s.owed.after = earliest(s.owed.after, max(c.After, 1))
		}
	}
	s.awaited.Store(max(s.awaited.Load(), uint64(s.owed.last)))
}

func earliest(unlessZero, other event.Position) event.Position {
	if unlessZero == 0 {
		return other
	}
	return min(unlessZero, other)
}

// reportPoll is how often Reported looks.
const reportPoll = 5 * time.Millisecond

var _ source.Deferrer = (*Connector)(nil)

// Reported implements source.Deferrer.
func (c *Connector) Reported(ctx context.Context, barrier event.Position) (event.Position, error) {
	for {
		s := c.stream.Load()
		if s == nil {
			return 0, errNotStarted
		}
		s.mu.Lock()
		owed := s.owed
		s.mu.Unlock()
		if owed.after == 0 || owed.after >= barrier {
			return max(barrier, owed.last), nil
		}
		if err := connection.Sleep(ctx, reportPoll); err != nil {
			return 0, err
		}
	}
}
