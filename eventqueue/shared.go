package eventqueue

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/sqlsync-io/sqlsync/event"
)

const sharedVersion = 1

type sharedRecord struct {
	Version  int                       `json:"version"`
	Cursors  map[string]sharedCursor   `json:"cursors"`
	Captured []ofTable[event.Position] `json:"captured"` // null if never recorded
	Letters  []Letter                  `json:"letters,omitempty"`
	Points   map[string]string         `json:"points,omitempty"`
	Rewinds  uint64                    `json:"rewinds,omitempty"`
	Epoch    uint64                    `json:"epoch"`
	Changes  uint64                    `json:"changes"`
}

type sharedCursor struct {
	Home      string                    `json:"home,omitempty"`
	Tables    []string                  `json:"tables,omitempty"`
	Copied    []ofTable[event.Position] `json:"copied,omitempty"`
	Views     []ofTable[string]         `json:"views,omitempty"`
	Doubts    []Doubt                   `json:"doubts,omitempty"`
	Stopped   bool                      `json:"stopped,omitempty"`
	Rewinds   uint64                    `json:"rewinds,omitempty"`
	RewoundTo event.Position            `json:"rewound_to,omitempty"`
}

type ofTable[V any] struct {
	event.TableName
	Value V `json:"value"`
}

func listTables[V any](tables map[event.TableName]V) []ofTable[V] {
	list := make([]ofTable[V], 0, len(tables))
	for _, name := range slices.SortedFunc(maps.Keys(tables), event.TableName.Compare) {
		list = append(list, ofTable[V]{name, tables[name]})
	}
	return list
}

func mapTables[V any](list []ofTable[V]) map[event.TableName]V {
	if list == nil {
		return nil
	}
	tables := make(map[event.TableName]V, len(list))
	for _, table := range list {
		tables[table.TableName] = table.Value
	}
	return tables
}

// Shared returns the part of the record that rarely changes, which is all but the cursors'
// positions, as JSON. Equal records give equal bytes.
func (r Record) Shared() []byte {
	shared := sharedRecord{
		Version: sharedVersion, Cursors: map[string]sharedCursor{}, Letters: r.Letters, Points: r.Points,
		Rewinds: r.Rewinds, Epoch: r.Version.Epoch, Changes: r.Version.Changes,
	}
	for name, c := range r.Cursors {
		shared.Cursors[name] = sharedCursor{c.Home, c.Tables, listTables(c.Copied), listTables(c.Views), c.Doubts, c.Stopped, c.Rewinds, c.RewoundTo}
	}
	if r.Captured != nil {
		shared.Captured = listTables(r.Captured.Since)
	}
	data, _ := json.Marshal(shared) // these types cannot fail
	return data
}

// WithCauses returns a smaller record, in which only so many of the newest letters have a cause.
func (r Record) WithCauses(newest int) Record {
	r.Letters = slices.SortedFunc(slices.Values(r.Letters), func(a, b Letter) int { return cmp.Compare(b.ParkedMillis, a.ParkedMillis) })
	for i := newest; i < len(r.Letters); i++ {
		r.Letters[i].Cause = ""
	}
	slices.SortFunc(r.Letters, Letter.compare)
	return r
}

// ParseShared reads what Shared returned. The cursors' positions are zero.
func ParseShared(data []byte) (Record, error) {
	var shared sharedRecord
	err := json.Unmarshal(data, &shared)
	if shared.Version > sharedVersion {
		return Record{}, fmt.Errorf("the record of the listeners has format %d, and this sqlsync reads format %d: run a newer sqlsync", shared.Version, sharedVersion)
	}
	backwards := func(l Letter) bool { return l.After >= l.Position }
	if err != nil || shared.Version != sharedVersion || !slices.IsSortedFunc(shared.Letters, Letter.compare) || slices.ContainsFunc(shared.Letters, backwards) {
		return Record{}, fmt.Errorf("the record of the listeners is damaged (%d bytes): start the member that was last active, which writes it anew", len(data))
	}
	record := Record{Cursors: map[string]Cursor{}, Letters: shared.Letters, Points: shared.Points, Rewinds: shared.Rewinds, Version: Version{shared.Epoch, shared.Changes}}
	for name, c := range shared.Cursors {
		record.Cursors[name] = Cursor{Home: c.Home, Tables: c.Tables, Copied: mapTables(c.Copied), Views: mapTables(c.Views), Doubts: c.Doubts, Stopped: c.Stopped, Rewinds: c.Rewinds, RewoundTo: c.RewoundTo}
	}
	if shared.Captured != nil {
		record.Captured = &Captured{Since: mapTables(shared.Captured)}
	}
	return record, nil
}
