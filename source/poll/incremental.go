package poll

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/source"
)

// eachCursor visits the tables that have a cursor column, and saves their cursors. One that has
// not been placed yet has no marks.
func (p *poller) eachCursor(t *source.Traversal, visit func(*relation, *cursor) error) error {
	var saved map[string]*cursor
	if text := t.Cursor(); len(text) > 0 {
		if err := json.Unmarshal(text, &saved); err != nil {
			return err
		}
	}
	cursors := map[string]*cursor{}
	for _, table := range t.Tables {
		r := p.relations[table.TableName]
		if r.cursor < 0 {
			continue
		}
		name, column := fmt.Sprintf("%q.%q", r.Schema, r.Name), r.Columns[r.cursor].Name+" "+string(r.Columns[r.cursor].Type.Kind)
		if cursors[name] = saved[name]; cursors[name] == nil || cursors[name].Column != column {
			cursors[name] = &cursor{Column: column}
		}
		if err := visit(r, cursors[name]); err != nil {
			return err
		}
	}
	text, err := json.Marshal(cursors)
	if err != nil {
		return err
	}
	return t.SetCursor(text)
}

// placeCursors gives each new cursor its start. No history tells what may still commit, so that
// lies a crowd of rows before the end.
func (p *poller) placeCursors(ctx context.Context, s session, t *source.Traversal) error {
	return p.eachCursor(t, func(r *relation, c *cursor) error {
		if c.Marks != nil {
			return nil
		}
		var start event.Row
		q := newQuery(s, r)
		ending := fmt.Sprintf(" ORDER BY %s DESC LIMIT 1 OFFSET %d", q.column(r.cursor), crowd)
		err := q.where(q.column(r.cursor)+" IS NOT NULL").run(ctx, ending, func(row event.Row) { start = pick(row, []int{r.cursor}) })
		c.Marks = []mark{{Value: start, Seen: time.Now()}}
		return err
	})
}

func (p cursorPoller) TraverseChanges(ctx context.Context, t *source.Traversal) error {
	return p.use(ctx, &p.session, func(s session) error {
		return p.eachCursor(t, func(r *relation, c *cursor) error {
			began := time.Now()
			if c.Marks == nil {
				c.Marks = []mark{{Seen: began}}
			}
			highest, err := p.readFrom(ctx, s, t, r, c.Marks[0])
			highest.Seen = time.Now()
			c.advance(began, highest, p.Lookback)
			return err
		})
	})
}

// readFrom puts the rows from a mark on. A page may end among rows that share a value, so those
// are then read by key.
func (p *poller) readFrom(ctx context.Context, s session, t *source.Traversal, r *relation, from mark) (highest mark, err error) {
	for {
		q := newQuery(s, r)
		switch {
		case from.Value == nil:
			q.where(q.column(r.cursor) + " IS NOT NULL")
		case from.Closed:
			q.compare(r.cursor, ">", from.Value.At(0))
		default:
			q.compare(r.cursor, ">=", from.Value.At(0))
		}
		if err := p.page.read(ctx, q, []int{r.cursor}); err != nil || len(p.page.ends) == 0 {
			return highest, err
		}
		highest = mark{Value: p.page.pick(r.cursor)}
		if err := p.page.put(t, 0); err != nil || !p.page.more {
			return highest, err
		}
		tied, err := p.walk(ctx, t, func() *query { return newQuery(s, r).compare(r.cursor, "=", highest.Value.At(0)) }, nil, nil)
		if err != nil {
			return highest, err
		}
		highest.Crowded, from = tied > crowd, mark{Value: highest.Value, Closed: true}
	}
}
