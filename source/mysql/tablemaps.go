package mysql

import (
	"bytes"
	"fmt"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/source/mysql/internal/binlog"
)

// maxTableMaps bounds the cache: a server gives a table a new number whenever it reopens it.
const maxTableMaps = 8192

// tableMap is the log's description of a table, which it repeats before each statement's rows.
type tableMap struct {
	name       event.TableName
	selected   bool
	definition []byte
	// layout is read when the first rows are delivered.
	layout *binlog.Layout
}

// tableMaps remembers table maps, so that each is decoded once.
type tableMaps struct {
	database  string // the URL's
	selection selection

	byID   map[uint64]*tableMap
	byName map[event.TableName]*tableMap
	// foreign holds names that are selected, but are not tables that can be captured.
	foreign map[event.TableName]bool
}

// of returns the table of a TableMap or RowChanges event.
func (t *tableMaps) of(e *binlog.Event) (*tableMap, error) {
	m := t.byID[e.TableID()]
	if e.Class() == binlog.RowChanges {
		if m == nil {
			return nil, fmt.Errorf("%w: its rows belong to no table", binlog.ErrCorrupt)
		}
		return m, nil
	}
	if m != nil && bytes.Equal(m.definition, e.Description()) {
		return m, nil
	}
	database, table, err := e.TableName()
	if err != nil {
		return nil, err
	}
	if t.byID == nil {
		t.byID, t.byName = map[uint64]*tableMap{}, map[event.TableName]*tableMap{}
	}
	name, definition := tableName(t.database, database, table), e.Description()
	if m = t.byName[name]; m == nil || !bytes.Equal(m.definition, definition) {
		m = &tableMap{name: name, selected: t.selection.matches(name), definition: bytes.Clone(definition)}
		t.byName[name] = m
	}
	t.byID[e.TableID()] = m
	return m, nil
}

// trim is called between transactions.
func (t *tableMaps) trim() {
	if len(t.byID) > maxTableMaps {
		t.byID, t.byName, t.foreign = nil, nil, nil
	}
}

// forget drops what was concluded about a table from the catalog.
func (t *tableMaps) forget(name event.TableName) {
	delete(t.foreign, name)
	if m := t.byName[name]; m != nil {
		m.layout = nil
	}
}

func (t *tableMaps) markForeign(name event.TableName) {
	if t.foreign == nil {
		t.foreign = map[event.TableName]bool{}
	}
	t.foreign[name] = true
}
