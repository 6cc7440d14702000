package eventqueue

import (
	"maps"
	"math"
	"slices"

	"github.com/sqlsync-io/sqlsync/event"
)

const cursorsFile = "cursors"

// Cursor is a listener's place in the queue, which keeps everything after it.
type Cursor struct {
	Position event.Position
	// Home identifies where the listener delivers to.
	Home string
	// Copied holds the position at which each table was copied.
	Copied map[event.TableName]event.Position
	// Stopped is set while an operator keeps the listener from running. Only SetStopped and Adopt
	// change it.
	Stopped bool
}

// sameButPosition reports whether the cursors differ in nothing but their positions.
func (c Cursor) sameButPosition(other Cursor) bool {
	return c.Home == other.Home && c.Stopped == other.Stopped && maps.Equal(c.Copied, other.Copied)
}

// Captured says which tables are captured. It never changes: a change makes a new one.
type Captured struct {
	// Since holds the position since which each table has been captured without a break.
	Since map[event.TableName]event.Position
}

func (c *Captured) equal(other *Captured) bool {
	return c == other || c != nil && other != nil && maps.Equal(c.Since, other.Since)
}

type savedCursors struct {
	Cursors  map[string]Cursor
	Captured *Captured
	Blocks   uint64 // at the head when this was saved
	Epoch    uint64
}

func (q *Queue) loadCursors() (blocks uint64, err error) {
	saved, err := loadFile[savedCursors](q.disk, cursorsFile)
	q.cursors, q.captured, q.epoch = map[string]Cursor{}, saved.Captured, saved.Epoch
	maps.Copy(q.cursors, saved.Cursors)
	return saved.Blocks, err
}

// save writes the cursors and the captured tables, as edited, and returns what it wrote. The
// caller holds saveMu, and adopts the edit once it is durable.
func (q *Queue) save(edit func(*savedCursors)) (savedCursors, error) {
	q.mu.Lock()
	saved, closed := savedCursors{maps.Clone(q.cursors), q.captured, q.head.Mark.Blocks, q.epoch}, q.closed
	q.mu.Unlock()
	if closed {
		return saved, ErrClosed
	}
	edit(&saved)
	return saved, saveFile(q.disk, cursorsFile, saved)
}

// Cursor returns the named cursor, if there is one.
func (q *Queue) Cursor(name string) (Cursor, bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	cursor, ok := q.cursors[name]
	cursor.Copied = maps.Clone(cursor.Copied)
	return cursor, ok
}

// Cursors returns the names of all cursors, sorted.
func (q *Queue) Cursors() []string {
	q.mu.Lock()
	defer q.mu.Unlock()
	return slices.Sorted(maps.Keys(q.cursors))
}

// SetCursor creates or changes a cursor. A change of Position alone is saved within about a
// second, before any trim, and at Close. Any other is saved before SetCursor returns.
func (q *Queue) SetCursor(name string, cursor Cursor) error {
	if q.moveCursor(name, cursor) {
		return nil
	}
	cursor.Copied = maps.Clone(cursor.Copied)
	return q.editCursors(func(cursors map[string]Cursor) {
		cursor.Stopped = cursors[name].Stopped
		cursors[name] = cursor
	})
}

// SetStopped durably marks a cursor's listener as stopped or started. Where there is no cursor,
// it makes one at the head.
func (q *Queue) SetStopped(name string, stopped bool) error {
	head := q.Head().Position
	return q.editCursors(func(cursors map[string]Cursor) {
		cursor, known := cursors[name]
		if !known {
			cursor.Position = head
		}
		cursor.Stopped = stopped
		cursors[name] = cursor
	})
}

// moveCursor sets the cursor in memory if it differs in nothing but its position.
func (q *Queue) moveCursor(name string, to Cursor) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	cursor, ok := q.cursors[name]
	if to.Stopped = cursor.Stopped; !ok || q.closed || !cursor.sameButPosition(to) {
		return false
	}
	if cursor.Position != to.Position {
		cursor.Position = to.Position
		q.cursors[name], q.cursorsMoved = cursor, true
	}
	return true
}

// RemoveCursor durably forgets a cursor, so that it no longer holds back trimming.
func (q *Queue) RemoveCursor(name string) error {
	return q.editCursors(func(cursors map[string]Cursor) { delete(cursors, name) })
}

func (q *Queue) editCursors(edit func(map[string]Cursor)) error {
	q.saveMu.Lock()
	defer q.saveMu.Unlock()
	if _, err := q.save(func(saved *savedCursors) { edit(saved.Cursors) }); err != nil {
		return err
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	edit(q.cursors)
	q.revision++
	return nil
}

// saveMovedCursors returns the cursors as they are on disk. The caller holds saveMu.
func (q *Queue) saveMovedCursors() (map[string]Cursor, error) {
	q.mu.Lock()
	cursors, moved := maps.Clone(q.cursors), q.cursorsMoved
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
	low := event.Position(math.MaxUint64)
	for _, cursor := range cursors {
		low = min(low, cursor.Position)
	}
	return low
}

// Captured returns the captured tables, or nil if they were never recorded.
func (q *Queue) Captured() *Captured {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.captured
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
	if _, err := q.save(func(saved *savedCursors) { saved.Captured = captured }); err != nil {
		return err
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.captured = captured
	q.revision++
	q.announce()
	return nil
}
