package mysql

import (
	"context"
	"slices"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/source/mysql/internal/statement"
)

func (s *stream) addAlteration(table event.TableName, a event.Alteration) error {
	e := a.Event(table)
	return s.add(&e)
}

// report says that a table's rows may have changed in a way that no row event describes.
func (s *stream) report(table event.TableName, cause string) error {
	d := &s.delivery
	if slices.Contains(d.reported, table) {
		return nil
	}
	d.reported = append(d.reported, table)
	a := event.Alteration{Cause: cause, After: d.before, Recopy: true}
	if c := s.unreported.changes[table]; c != nil && c.Listed != table {
		return s.part(c, true)
	} else if c != nil {
		a.After = c.After
		a.Renamed, a.Removed = c.names(nil)
		s.unreported.put(&change{Table: table, Listed: table, After: d.before, due: c.due})
	}
	return s.addAlteration(table, a)
}

// reportAll reports a change that may have reached any table.
func (s *stream) reportAll(cause string) error {
	for _, table := range s.captured.all() {
		if err := s.report(table.TableName, cause); err != nil {
			return err
		}
	}
	return nil
}

// part gives up following a rename: the table starts over under its new name. The old one is
// reported as dropped, if it is vacant.
func (s *stream) part(c *change, vacant bool) error {
	s.unreported.put(&change{Table: c.Table, Listed: c.Table, After: c.After, due: c.due})
	if err := s.captured.relist(nil, []event.TableName{c.Table}, s.delivery.before); err != nil || !vacant {
		return err
	}
	return s.vacate(c.Listed, "was renamed to "+c.Table.Name, c.After)
}

func (s *stream) vacate(listed event.TableName, cause string, after event.Position) error {
	s.delivery.gone = append(s.delivery.gone, listed)
	return s.addAlteration(listed, event.Alteration{Cause: cause, After: after, Dropped: true})
}

func (s *stream) reportDrop(name event.TableName, cause string) error {
	s.maps.forget(name)
	if _, known := s.captured.get(name); !known {
		return s.reportUnknown(event.Alteration{Cause: cause, After: s.delivery.before, Dropped: true}.Event(name))
	}
	s.captured.remove(name)
	c := s.unreported.take(name, s.delivery.before)
	return s.vacate(c.Listed, cause, c.After)
}

// reportUnknown passes on a change to a table that is not captured. After a takeover with an empty
// queue, a listener may have a table that went away before this stream began.
func (s *stream) reportUnknown(e event.Event) error {
	if s.delivery.txn.Position > s.backlogEnd || s.captured.isListed(e.Table.TableName) {
		return nil
	}
	return s.add(&e)
}

// arrive captures a table that takes a selected name. Whoever has another table's rows under that
// name must copy it again.
func (s *stream) arrive(ctx context.Context, name event.TableName, cause string) error {
	s.maps.forget(name)
	if !s.captured.isListed(name) {
		_, _, err := s.discover(ctx, name)
		return err
	}
	after := s.delivery.before
	if c := s.unreported.listedAs(name); c != nil {
		after = c.After
		if err := s.part(c, false); err != nil {
			return err
		}
	}
	if c := s.unreported.take(name, after); c.Listed == name {
		after = c.After
	}
	s.captured.remove(name)
	if _, err := s.refresh(ctx, name); err != nil || slices.Contains(s.delivery.reported, name) {
		return err
	}
	s.delivery.reported = append(s.delivery.reported, name)
	return s.addAlteration(name, event.Alteration{Cause: cause, After: after, Recopy: true, Replaced: true})
}

// move is where a table is after all the renames of one statement.
type move struct{ from, to event.TableName }

func (s *stream) netMoves(renames []statement.Effect) (moves []move) {
	for _, rename := range renames {
		from, to := s.resolve(rename.Name), s.resolve(rename.To)
		if i := slices.IndexFunc(moves, func(m move) bool { return m.to == from }); i >= 0 {
			moves[i].to = to
		} else {
			moves = append(moves, move{from, to})
		}
	}
	return slices.DeleteFunc(moves, func(m move) bool { return m.from == m.to })
}

// deliverRenames follows a table to a new name if no other table had that one, or gets its old one.
// A name that passes from one table to another, as when a migration tool swaps them, is copied again.
func (s *stream) deliverRenames(ctx context.Context, renames []statement.Effect) (err error) {
	moves, selected := s.netMoves(renames), s.connector.selection.matches
	var arrivals []move
	for _, m := range moves {
		_, known := s.captured.get(m.from)
		listed := m.from
		if c := s.unreported.changes[m.from]; c != nil {
			listed = c.Listed
		}
		_, taken := s.captured.get(m.to)
		taken = taken || m.to != listed && s.captured.isListed(m.to)
		switch replaced := slices.ContainsFunc(moves, func(other move) bool { return other != m && other.to == listed }); {
		case known && !replaced && !taken && selected(m.to) && !slices.Contains(s.delivery.reported, m.from):
			if err = s.rename(ctx, m); err != nil {
				return err
			}
			continue
		case known && replaced:
			s.captured.remove(m.from)
			c := s.unreported.take(m.from, s.delivery.before)
			s.unreported.open(listed, c.After, c.due) // for arrive, which reports it
		case selected(m.from):
			err = s.reportDrop(m.from, "was renamed to "+m.to.Name)
		}
		if err != nil {
			return err
		}
		arrivals = append(arrivals, m)
	}
	for _, m := range arrivals {
		if selected(m.to) && err == nil {
			err = s.arrive(ctx, m.to, "was replaced by the table "+m.from.Name)
		}
	}
	return err
}

func (s *stream) rename(ctx context.Context, m move) error {
	c := s.unreported.take(m.from, s.delivery.before)
	c.Table = m.to
	c.note("was renamed to "+m.to.Name, s.delivery.before)
	s.unreported.put(c)
	s.captured.remove(m.from)
	s.maps.forget(m.from)
	_, err := s.refresh(ctx, m.to)
	return err
}
