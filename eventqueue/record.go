package eventqueue

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/sqlsync-io/sqlsync/event"
)

const sharedVersion = 1

// Record is what a queue knows beside its blocks. The maps of tables in it must not be changed.
type Record struct {
	Cursors  map[string]Cursor
	Captured *Captured
}

// Record returns the cursors and the captured tables, as they are at one moment.
func (q *Queue) Record() Record {
	q.mu.Lock()
	defer q.mu.Unlock()
	return Record{maps.Clone(q.cursors), q.captured}
}

// Revision rises, while the queue is open, whenever its record changes in more than positions.
// Take it before the record.
func (q *Queue) Revision() uint64 {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.revision
}

// Adopt replaces the cursors and the captured tables with another queue's, saving them as
// SetCursor does. A cursor may lie past the head: Delivered and trimming stop there all the same.
func (q *Queue) Adopt(record Record) error {
	cursors := map[string]Cursor{}
	maps.Copy(cursors, record.Cursors)
	q.saveMu.Lock()
	defer q.saveMu.Unlock()
	old := q.Record()
	revised := !old.Captured.equal(record.Captured) || !maps.EqualFunc(old.Cursors, cursors, Cursor.sameButPosition)
	if revised {
		if _, err := q.save(func(saved *savedCursors) { saved.Cursors, saved.Captured = cursors, record.Captured }); err != nil {
			return err
		}
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	for name, cursor := range cursors {
		q.cursorsMoved = q.cursorsMoved || cursor.Position != q.cursors[name].Position
	}
	if q.cursors = cursors; revised {
		q.captured = record.Captured
		q.revision++
		q.announce()
	}
	return nil
}

// Complete reports whether nothing that a cursor has yet to pass is trimmed.
func (q *Queue) Complete() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return lowest(q.cursors) >= q.start().Reach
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

type sharedRecord struct {
	Version  int                     `json:"version"`
	Cursors  map[string]sharedCursor `json:"cursors"`
	Captured []tableAt               `json:"captured"` // null if never recorded
}

type sharedCursor struct {
	Home    string    `json:"home,omitempty"`
	Copied  []tableAt `json:"copied,omitempty"`
	Stopped bool      `json:"stopped,omitempty"`
}

type tableAt struct {
	event.TableName
	Position event.Position `json:"at"`
}

func listTables(tables map[event.TableName]event.Position) []tableAt {
	list := make([]tableAt, 0, len(tables))
	for _, name := range slices.SortedFunc(maps.Keys(tables), event.TableName.Compare) {
		list = append(list, tableAt{name, tables[name]})
	}
	return list
}

func mapTables(list []tableAt) map[event.TableName]event.Position {
	tables := make(map[event.TableName]event.Position, len(list))
	for _, table := range list {
		tables[table.TableName] = table.Position
	}
	return tables
}

// Shared returns the part of the record that rarely changes, which is all but the cursors'
// positions, as JSON. Equal records give equal bytes.
func (r Record) Shared() []byte {
	shared := sharedRecord{Version: sharedVersion, Cursors: map[string]sharedCursor{}}
	for name, c := range r.Cursors {
		shared.Cursors[name] = sharedCursor{c.Home, listTables(c.Copied), c.Stopped}
	}
	if r.Captured != nil {
		shared.Captured = listTables(r.Captured.Since)
	}
	data, _ := json.Marshal(shared) // these types cannot fail
	return data
}

// ParseShared reads what Shared returned. The cursors' positions are zero.
func ParseShared(data []byte) (Record, error) {
	var shared sharedRecord
	err := json.Unmarshal(data, &shared)
	if shared.Version > sharedVersion {
		return Record{}, fmt.Errorf("the record of the listeners has format %d, and this sqlsync reads format %d: run a newer sqlsync", shared.Version, sharedVersion)
	}
	if err != nil || shared.Version != sharedVersion {
		return Record{}, fmt.Errorf("the record of the listeners is damaged (%d bytes): start the member that was last active, which writes it anew", len(data))
	}
	record := Record{Cursors: map[string]Cursor{}}
	for name, c := range shared.Cursors {
		record.Cursors[name] = Cursor{Home: c.Home, Copied: mapTables(c.Copied), Stopped: c.Stopped}
	}
	if shared.Captured != nil {
		record.Captured = &Captured{Since: mapTables(shared.Captured)}
	}
	return record, nil
}
