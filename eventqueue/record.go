package eventqueue

import (
	"cmp"
	"maps"
	"slices"

	"github.com/sqlsync-io/sqlsync/event"
)

const cursorsFile = "cursors"

// Record is what a queue knows beside its blocks. Only the map of cursors may be changed in place.
type Record struct {
	Cursors  map[string]Cursor
	Captured *Captured
	// Letters is sorted by listener and position.
	Letters []Letter
	// Points holds the subscribers' recovery points.
	Points map[string]string
	// Rewinds counts those of all cursors that there have been.
	Rewinds uint64
	Version Version
}

// Version tells which of two records is the later one, even if different nodes have changed them.
type Version struct{ Epoch, Changes uint64 }

// After reports whether v is later than the other.
func (v Version) After(other Version) bool {
	return cmp.Or(cmp.Compare(v.Epoch, other.Epoch), cmp.Compare(v.Changes, other.Changes)) > 0
}

func (r Record) clone() Record {
	cursors := make(map[string]Cursor, len(r.Cursors))
	maps.Copy(cursors, r.Cursors)
	r.Cursors = cursors
	return r
}

func (r Record) sameButPositions(other Record) bool {
	return r.Version == other.Version && r.Rewinds == other.Rewinds && r.Captured.equal(other.Captured) &&
		maps.EqualFunc(r.Cursors, other.Cursors, Cursor.sameButPosition) && slices.Equal(r.Letters, other.Letters) && maps.Equal(r.Points, other.Points)
}

// Record returns the record as it is at one moment.
func (q *Queue) Record() Record {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.record.clone()
}

// Revision rises, while the queue is open, whenever its record changes in more than positions.
// Take it before the record.
func (q *Queue) Revision() uint64 {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.revision
}

// savedCursors leaves the letters to a file of their own, since it is written every second.
type savedCursors struct {
	Record
	Blocks uint64 // at the head when this was saved
	Epoch  uint64
}

func (q *Queue) loadRecord() (blocks uint64, err error) {
	saved, err := loadFile[savedCursors](q.disk, cursorsFile)
	if err != nil {
		return 0, err
	}
	letters, err := loadFile[savedLetters](q.disk, lettersFile)
	q.record, q.epoch = saved.clone(), saved.Epoch
	q.record.Letters = letters.Letters
	return saved.Blocks, err
}

// save writes the record and the epoch, as edited, and returns what it wrote. The caller holds
// saveMu, and adopts the edit once it is durable.
func (q *Queue) save(edit func(*savedCursors)) (savedCursors, error) {
	q.mu.Lock()
	saved, closed := savedCursors{q.record.clone(), q.head.Mark.Blocks, q.epoch}, q.closed
	q.mu.Unlock()
	if closed {
		return saved, ErrClosed
	}
	letters := saved.Letters
	// Letters come first, so that no cursor is saved past one that is not.
	if edit(&saved); !slices.Equal(letters, saved.Letters) {
		if err := saveFile(q.disk, lettersFile, savedLetters{saved.Letters}); err != nil {
			return saved, err
		}
	}
	saved.Letters = nil
	return saved, saveFile(q.disk, cursorsFile, saved)
}

// apply durably edits the record. Positions move meanwhile, so it calls edit for the disk, and
// again for memory. The caller holds saveMu.
func (q *Queue) apply(edit func(*Record)) error {
	if _, err := q.save(func(saved *savedCursors) { edit(&saved.Record) }); err != nil {
		return err
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	edit(&q.record)
	q.revision++
	q.changed.Raise()
	return nil
}

// revise is apply for a change that this queue makes, and does not adopt.
func (q *Queue) revise(edit func(*Record)) error {
	epoch := q.Epoch()
	return q.apply(func(r *Record) {
		edit(r)
		r.Version = Version{max(epoch, r.Version.Epoch), r.Version.Changes + 1}
	})
}

// Adopt replaces the record with another queue's, saving it as SetCursor does. A cursor may lie
// past the head: Delivered and trimming stop there all the same.
func (q *Queue) Adopt(record Record) error {
	q.saveMu.Lock()
	defer q.saveMu.Unlock()
	if !q.Record().sameButPositions(record) {
		return q.apply(func(r *Record) { *r = record.clone() })
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	for name, cursor := range record.Cursors {
		q.cursorsMoved = q.cursorsMoved || cursor.Position != q.record.Cursors[name].Position
		q.record.Cursors[name] = cursor
	}
	return nil
}

// Complete reports whether nothing that a cursor has yet to pass is trimmed.
func (q *Queue) Complete() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return lowest(q.record.Cursors) >= q.start().Reach
}

// Succession returns the record with which this queue goes on after a takeover, given the one
// that was last shared and a position that all of its cursors had passed. The later of the two
// records decides, but the cursors keep their places in this queue unless they have been rewound.
func (q *Queue) Succession(shared Record, delivered event.Position) Record {
	own, oldest := q.Record(), q.Oldest()
	if own.Version.After(shared.Version) {
		return own
	}
	next := shared.clone()
	next.Captured = own.Captured // it describes this queue's blocks
	for name, cursor := range next.Cursors {
		switch mine, known := own.Cursors[name]; {
		case mine.Rewinds != cursor.Rewinds:
			cursor.Position = max(cursor.RewoundTo, delivered)
		case known:
			cursor.Position = mine.Position
		default: // it began at the head, after this queue last heard
			cursor.Position = max(delivered, oldest)
		}
		next.Cursors[name] = cursor
	}
	next.Letters = slices.Clone(next.Letters)
	for i, letter := range next.Letters {
		if place, known := findLetter(own.Letters, letter.Listener, letter.Position); known {
			next.Letters[i].Cause = cmp.Or(letter.Cause, own.Letters[place].Cause)
		}
	}
	return next
}

// Covers reports whether each letter's transaction is in this queue, or lies after a position
// from which the source will give it again.
func (q *Queue) Covers(letters []Letter, from event.Position) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return !slices.ContainsFunc(letters, func(l Letter) bool {
		_, packed := q.parcels[l.Position]
		return !packed && l.Position <= from && (l.After < q.start().Reach || l.Position > q.head.Mark.Reach)
	})
}

// Epoch returns the highest that RaiseEpoch was ever given.
func (q *Queue) Epoch() uint64 {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.epoch
}

// RaiseEpoch durably records an epoch, unless a higher one is known.
func (q *Queue) RaiseEpoch(epoch uint64) error {
	q.saveMu.Lock()
	defer q.saveMu.Unlock()
	if epoch <= q.Epoch() {
		return nil
	}
	if _, err := q.save(func(saved *savedCursors) { saved.Epoch = epoch }); err != nil {
		return err
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.epoch = epoch
	return nil
}
