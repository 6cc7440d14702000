package feed

import (
	"context"
	"errors"
	"time"

	"github.com/sqlsync-io/sqlsync/client/wire"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/eventqueue"
)

// extent is what a feed can serve at one moment.
type extent struct {
	// The events after first are whole, and no takeover undoes those up to last.
	first, last event.Position
	coverage
}

// coverage is the subscribers' part of what is captured.
type coverage struct {
	captured *eventqueue.Captured
	// tables has the names under which they are shown.
	tables []event.TableName
	// since is where the capture of the first of them began, or began again after a gap. The queue's
	// own start does not tell, since a new one starts at zero.
	since event.Position
}

func (c *Config) coverage() coverage {
	covered := coverage{captured: c.Queue.Captured()}
	if covered.captured == nil {
		return covered
	}
	for table, since := range covered.captured.Since {
		if c.Tables.Matches(table) {
			if len(covered.tables) == 0 || since < covered.since {
				covered.since = since
			}
			covered.tables = append(covered.tables, c.View.Name(table))
		}
	}
	return covered
}

func (f *Feed) extent() (extent, error) {
	x := extent{coverage: f.coverage(), last: f.Queue.Readable()}
	if x.captured == nil || x.since > x.last {
		return x, refusal(wire.Unavailable, "the group has not reached its source yet: try again, or see sqlsync status")
	}
	earliest, err := f.Queue.Earliest()
	x.first = max(x.since, earliest)
	return x, err
}

func always(*event.Event) bool { return true }

// locate returns the place that from means, and its bookmark.
func (p *press) locate(ctx context.Context, from string, x extent) (place, event.Bookmark, error) {
	switch from {
	case "", "now":
		return p.after(max(x.first, x.last))
	case "start":
		return p.after(x.first)
	}
	if t, err := time.Parse(time.RFC3339, from); err == nil {
		return p.since(t, x)
	}
	b, err := event.ParseBookmark(from)
	switch {
	case err != nil:
		err = refusal(wire.BadBookmark, "%v; from may also be start, now, or a time such as 2027-01-04T12:00:00Z", err)
	case b.Copied:
		err = refusal(wire.BadBookmark, "that is the id of a copied row, and copies do not pass through the queue: pass the id of a change")
	case b.Position > x.last:
		err = p.explainAhead(ctx, b.Position)
	case b.Position < x.first || b.Position == x.first && !b.IsEnd():
		err = eventqueue.ErrTrimmed
	case b.IsEnd():
		return p.after(b.Position)
	default:
		return p.within(b)
	}
	return place{}, b, err
}

// after locates the end of a transaction.
func (p *press) after(position event.Position) (place, event.Bookmark, error) {
	at, _, err := p.find(position, min(position+1, p.Queue.Readable()), always)
	return at, event.Bookmark{Position: position}, err
}

// within locates an event. If its transaction has none by that name, as after a change of rename,
// the transaction comes whole: a repeat is the lesser harm.
func (p *press) within(b event.Bookmark) (place, event.Bookmark, error) {
	at, found, err := p.find(b.Position-1, b.Position, func(e *event.Event) bool {
		return e.Transaction.Position == b.Position && e.Ordinal == b.Ordinal && p.View.Name(e.Table.TableName) == b.Table
	})
	if err == nil && !found {
		return p.after(b.Position - 1)
	}
	at.offset++
	return at, b, err
}

// since locates the first transaction that committed at or after a time.
func (p *press) since(t time.Time, x extent) (place, event.Bookmark, error) {
	position, err := p.Queue.PositionAt(t)
	if err != nil {
		return place{}, event.Bookmark{}, err
	}
	return p.after(max(position, x.first))
}

// explainAhead tells a bookmark from another stream from one that this node has yet to capture again.
func (p *press) explainAhead(ctx context.Context, position event.Position) error {
	ctx, cancel := context.WithTimeout(ctx, wire.Patience)
	defer cancel()
	end, err := p.Barrier(ctx)
	if errors.Is(err, errors.ErrUnsupported) {
		end, err = p.Queue.Head().Position, nil
	}
	if err == nil && position > end {
		return refusal(wire.BadBookmark, "the bookmark lies past all that the group's source has committed: it is from another group, or from changes that the source has lost")
	}
	return refusal(wire.Unavailable, "the group has not come as far as the bookmark yet: try again")
}
