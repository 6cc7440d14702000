package mysql

import "github.com/sqlsync-io/sqlsync/event"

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
