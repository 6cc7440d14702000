package dbsync

import (
	"slices"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/schema"
	"github.com/sqlsync-io/sqlsync/event"
)

// A schema change is carried out before its transaction, since MySQL's DDL would commit half of that,
// and PostgreSQL cannot use a label in the transaction that adds it. So a table's record, not the
// checkpoint, says which changes it has had, and rows from before them are brought to the new form.

// history is what schema changes since its copy have left in a table's record.
type history struct {
	authorship
	// Dropped is set if the source's table is gone, and the target's was kept.
	Dropped bool `json:"dropped,omitempty"`
	// Replaced is set if another table has taken the source's name, until the old rows have been seen to.
	Replaced bool `json:"replaced,omitempty"`
	// Retired lists the columns that the source has dropped, and the target has kept.
	Retired []string `json:"retired,omitempty"`
	// Doubted is set while the source has yet to say which constraints the table still has.
	Doubted bool `json:"doubted,omitempty"`
	// Owed is set until the constraints and indexes that came with a change have been tried.
	Owed bool `json:"owed,omitempty"`
	// CopiedAt is the copy's position, once a rename has moved the record's Snapshot on.
	CopiedAt event.Position `json:"copied_at,omitempty"`
	// Altered is the last transaction that changed the table, and Recent what it did.
	Altered event.Position `json:"altered,omitempty"`
	Recent  []step         `json:"recent,omitempty"`
	// Named is the event of that transaction from which on the table has its name.
	Named uint32 `json:"named,omitempty"`
	// Pending is a change that has been begun.
	Pending *migration `json:"pending,omitempty"`
}

// step is an alteration, with its place in its transaction.
type step struct {
	event.Alteration
	Order uint32 `json:"order"`
}

// migration is a complete alteration on its way to the target.
type migration struct {
	step
	// Position is zero if no event reported it.
	Position event.Position `json:"position"`
	Why      string         `json:"why"`
	Doubted  bool           `json:"doubted,omitempty"`
	Stage    schema.Stage   `json:"stage"`
}

// has reports whether the table has had the change that an event reports.
func (h *history) has(e *event.Event) bool {
	return e.Transaction.Position == h.Altered && len(h.Recent) > 0 && e.TotalOrder <= h.Recent[len(h.Recent)-1].Order
}

// after returns the record as it is once its pending change is made.
func (r record) after(keepsColumns bool) record {
	m, was := r.Pending, r.Definition
	r.Definition, r.Pending, r.Doubted, r.Owed = m.Definition, nil, m.Doubted, true
	r.authorship = authorship{}
	if keepsColumns {
		r.Retired = slices.Concat(r.Retired, m.Removed)
	}
	r.Retired = slices.DeleteFunc(slices.Clone(r.Retired), func(name string) bool { return m.Definition.ColumnIndex(name) >= 0 })
	if m.Recopy {
		r.Phase, r.Voided = loading, true
	}
	if m.Position == 0 {
		return r
	}
	if r.Altered != m.Position {
		r.Altered, r.Recent, r.Named = m.Position, nil, 0
	}
	recent := m.step
	recent.Definition = m.Definition.Streamed()
	r.Recent = append(slices.Clip(r.Recent), recent)
	if m.Definition.TableName != was.TableName {
		// The new name is captured from just before the transaction.
		r.CopiedAt, r.Snapshot, r.Proof, r.Named = r.copiedAt(), m.Position-1, "", m.Order
	}
	return r
}

func (r record) copiedAt() event.Position {
	if r.CopiedAt != 0 {
		return r.CopiedAt
	}
	return r.Snapshot
}

// currentRows returns the row events among events, in the form that their tables have by now.
func (s *Synchronizer) currentRows(events []event.Event) []event.Event {
	if s.stream.altered <= s.stream.stored && indexOfAlteration(events, func(*event.Event) bool { return true }) < 0 {
		return events
	}
	rows := make([]event.Event, 0, len(events))
	for _, e := range events {
		if e.Op == event.OpSchemaChange {
			continue
		}
		if t := s.tables[e.Table.TableName]; t != nil && t.Altered == e.Transaction.Position {
			if e.TotalOrder < t.Named { // another table had the name then
				continue
			}
			for _, later := range t.Recent {
				if later.Order > e.TotalOrder && e.Op != event.OpTruncate {
					later.upgrade(&e)
				}
			}
		}
		rows = append(rows, e)
	}
	return rows
}

func indexOfAlteration(events []event.Event, chosen func(*event.Event) bool) int {
	for i := range events {
		if events[i].Op == event.OpSchemaChange && chosen(&events[i]) {
			return i
		}
	}
	return -1
}

// upgrade gives an event from before the step the form that it would have had after. It leaves alone
// one that does not fit, which is then found out.
func (s step) upgrade(e *event.Event) {
	old, row := e.Old(), e.New()
	var before, after event.Row
	for _, c := range s.Definition.Columns {
		was, is := s.Added[c.Name], s.Added[c.Name]
		if origin, existed := s.Origin(c.Name); existed {
			if e.Table.ColumnIndex(origin) < 0 {
				return
			}
			was, is = old.Get(origin).Value, row.Get(origin).Value
		}
		if old.Exists() {
			before = before.Append(was)
		}
		if row.Exists() {
			after = after.Append(is)
		}
	}
	e.Table, e.Before, e.After = s.Definition, before, after
}
