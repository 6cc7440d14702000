package poll

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/source"
)

// place is how far a full traversal has come.
type place struct {
	Table event.TableName `json:"table"`
	// After holds the values of the last key that was put, if any.
	After event.Row `json:"after,omitempty"`
}

func (at place) save(t *source.Traversal) error {
	text, err := json.Marshal(at)
	if err != nil {
		return err
	}
	return t.Checkpoint(text)
}

func (p *poller) TraverseAll(ctx context.Context, t *source.Traversal) error {
	var at place
	if resume := t.Resume(); len(resume) > 0 {
		if err := json.Unmarshal(resume, &at); err != nil {
			return err
		}
	}
	return p.use(ctx, &p.session, func(s session) error {
		if err := p.placeCursors(ctx, s, t); err != nil {
			return err
		}
		for _, table := range t.Tables { // they are sorted
			if table.Compare(at.Table) < 0 {
				continue
			} else if table.TableName != at.Table {
				at = place{Table: table.TableName}
			}
			if err := p.traverseTable(ctx, s, t, at); err != nil {
				return err
			}
		}
		return nil
	})
}

func (p *poller) traverseTable(ctx context.Context, s session, t *source.Traversal, at place) error {
	r := p.relations[at.Table]
	if err := refuseNullKeys(ctx, s, r); err != nil {
		return err
	}
	if err := at.save(t); err != nil {
		return err
	}
	_, err := p.walk(ctx, t, func() *query { return newQuery(s, r) }, at.After, func(key event.Row) error {
		return place{Table: at.Table, After: key}.save(t)
	})
	return err
}

// refuseNullKeys looks for rows that a comparison of keys would pass over.
func refuseNullKeys(ctx context.Context, s session, r *relation) error {
	for _, place := range slices.DeleteFunc(slices.Clone(r.Key), func(place int) bool { return r.Columns[place].NotNull }) {
		q, found := newQuery(s, r), false
		if err := q.where(q.column(place)+" IS NULL").run(ctx, " LIMIT 1", func(event.Row) { found = true }); err != nil {
			return err
		}
		if found {
			return fmt.Errorf("table %s has a row with no value in its key column %q: give it one, or choose another key", r.Table, r.Columns[place].Name)
		}
	}
	return nil
}
