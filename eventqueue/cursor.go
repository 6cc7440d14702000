package eventqueue

import (
	"maps"
	"slices"

	"github.com/sqlsync-io/sqlsync/event"
)

// Cursor is a listener's place in the queue, which keeps everything after it.
type Cursor struct {
	Position event.Position
	// Home identifies where the listener delivers to.
	Home string
	// Tables holds the patterns of the tables that the listener is attached to, or not yet detached from.
	Tables []string
	// Copied holds the position at which each table was copied.
	Copied map[event.TableName]event.Position
	// Views names the options with which each table was copied.
	Views map[event.TableName]string
	// Doubts holds the schema changes by which further copies are to be judged.
	Doubts []Doubt
	// Stopped is set while an operator keeps the listener from running. Only SetStopped and Adopt
	// change it.
	Stopped bool
	// Rewinds counts them, and RewoundTo is where the last one went. Only Rewind and Adopt change these.
	Rewinds   uint64
	RewoundTo event.Position
}

// Doubt is a schema change that a cursor may have passed.
type Doubt struct {
	Table event.TableName `json:"table"`
	// After is where the listener stood before it read the change.
	After    event.Position `json:"after"`
	Position event.Position `json:"position"`
	Order    uint32         `json:"order"`
	// Change is the event's content.
	Change event.Row `json:"change"`
}

func (d Doubt) same(other Doubt) bool { return d.Position == other.Position && d.Order == other.Order }

func (c Cursor) clone() Cursor {
	c.Doubts = slices.Clone(c.Doubts)
	c.Tables, c.Copied, c.Views = slices.Clone(c.Tables), maps.Clone(c.Copied), maps.Clone(c.Views)
	return c
}

// replacing returns the cursor with those fields of the old one that are not for SetCursor to change.
func (c Cursor) replacing(old Cursor) Cursor {
	c.Stopped, c.Rewinds, c.RewoundTo = old.Stopped, old.Rewinds, old.RewoundTo
	return c
}

// sameButPosition reports whether the cursors differ in nothing but their positions.
func (c Cursor) sameButPosition(other Cursor) bool {
	return c.Home == other.Home && c.Stopped == other.Stopped && c.Rewinds == other.Rewinds &&
		slices.Equal(c.Tables, other.Tables) && maps.Equal(c.Copied, other.Copied) && maps.Equal(c.Views, other.Views) &&
		slices.EqualFunc(c.Doubts, other.Doubts, Doubt.same)
}

// Captured says which tables are captured. It never changes: a change makes a new one.
type Captured struct {
	// Since holds the position since which each table has been captured without a break.
	Since map[event.TableName]event.Position
}

func (c *Captured) equal(other *Captured) bool {
	return c == other || c != nil && other != nil && maps.Equal(c.Since, other.Since)
}

// Cursor returns the named cursor, if there is one.
func (q *Queue) Cursor(name string) (Cursor, bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	cursor, ok := q.record.Cursors[name]
	return cursor.clone(), ok
}

// Cursors returns the names of all cursors, sorted.
func (q *Queue) Cursors() []string {
	q.mu.Lock()
	defer q.mu.Unlock()
	return slices.Sorted(maps.Keys(q.record.Cursors))
}

// SetCursor creates or changes a cursor. A change of Position alone is saved within about a
// second, before any trim, and at Close. Any other is saved before SetCursor returns.
func (q *Queue) SetCursor(name string, cursor Cursor) error {
	if q.moveCursor(name, cursor) {
		return nil
	}
	cursor = cursor.clone()
	return q.edit(func(r *Record) { r.Cursors[name] = cursor.replacing(r.Cursors[name]) })
}

// SetStopped durably marks a cursor's listener as stopped or started. Where there is no cursor,
// it makes one at the head.
func (q *Queue) SetStopped(name string, stopped bool) error {
	head := q.Head().Position
	return q.edit(func(r *Record) {
		cursor, known := r.Cursors[name]
		if !known {
			cursor.Position = head
		}
		cursor.Stopped = stopped
		r.Cursors[name] = cursor
	})
}

// moveCursor sets the cursor in memory if it differs in nothing but its position.
func (q *Queue) moveCursor(name string, to Cursor) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	cursor, ok := q.record.Cursors[name]
	if !ok || q.closed || !cursor.sameButPosition(to.replacing(cursor)) {
		return false
	}
	if cursor.Position != to.Position {
		cursor.Position = to.Position
		q.record.Cursors[name], q.cursorsMoved = cursor, true
	}
	return true
}

// RemoveCursor durably forgets a cursor, so that it no longer holds back trimming, and its letters.
func (q *Queue) RemoveCursor(name string) error {
	return q.edit(func(r *Record) {
		delete(r.Cursors, name)
		r.dropLetters(func(l Letter) bool { return l.Listener == name })
	})
}

func (q *Queue) edit(edit func(*Record)) error {
	q.saveMu.Lock()
	defer q.saveMu.Unlock()
	return q.revise(edit)
}

// saveMovedCursors returns the cursors as they are on disk. The caller holds saveMu.
func (q *Queue) saveMovedCursors() (map[string]Cursor, error) {
	q.mu.Lock()
	cursors, moved := maps.Clone(q.record.Cursors), q.cursorsMoved
	q.cursorsMoved = false
	q.mu.Unlock()
	if !moved {
		return cursors, nil
	}
	saved, err := q.save(func(*savedCursors) {})
	if err != nil {
		q.mu.Lock()
		defer q.mu.Unlock()
		q.cursorsMoved = true
	}
	return saved.Cursors, err
}

func lowest(cursors map[string]Cursor) event.Position {
	low := unlimited
	for _, cursor := range cursors {
		low = min(low, cursor.Position)
	}
	return low
}

// passed returns the position up to which the blocks are no longer needed. The caller holds mu.
func (q *Queue) passed() (position event.Position) {
	if len(q.record.Cursors) > 0 {
		position = lowest(q.record.Cursors)
	} else if q.options.Subscribers {
		position = min(q.head.Mark.Reach, q.guard.readable)
	}
	for _, letter := range q.unpacked() {
		position = min(position, letter.After)
	}
	return position
}

// Captured returns the captured tables, or nil if they were never recorded.
func (q *Queue) Captured() *Captured {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.record.Captured
}

// SetCaptured durably records that just these tables are captured. Those that are new count as
// captured since the given position; the others keep theirs.
func (q *Queue) SetCaptured(tables []event.TableName, since event.Position) error {
	q.saveMu.Lock()
	defer q.saveMu.Unlock()
	old, captured := q.Captured(), &Captured{Since: make(map[event.TableName]event.Position, len(tables))}
	for _, table := range tables {
		captured.Since[table] = since
		if old != nil {
			if earlier, ok := old.Since[table]; ok {
				captured.Since[table] = earlier
			}
		}
	}
	if captured.equal(old) {
		return nil
	}
	return q.revise(func(r *Record) { r.Captured = captured })
}
