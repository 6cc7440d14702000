package source

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/event"
)

// catalog lists the tables that have fingerprints. It is stored with them.
type catalog struct {
	Tables []*trackedTable `json:"tables"`
	// LastID is the highest that any table has had.
	LastID uint64 `json:"last_id"`

	byName map[event.TableName]*trackedTable
	byID   map[uint64]*trackedTable
	last   *trackedTable
}

type trackedTable struct {
	Name event.TableName `json:"name"`
	// ID starts the keys of its fingerprints.
	ID    uint64         `json:"id"`
	Since event.Position `json:"since"`
	// Shape is a digest of its columns, and KeyShape of those of its key.
	Shape    uint64 `json:"shape"`
	KeyShape uint64 `json:"key_shape"`
	// Altered is set if it has had another definition since Since.
	Altered bool `json:"altered,omitempty"`
	// Stale is set while listeners may have rows of it that no fingerprint tells of.
	Stale bool `json:"stale,omitempty"`

	whole, streamed *event.Table
	values          []event.Value
	key             event.Row
}

func (c *catalog) find(table *event.Table) *trackedTable {
	if c.last == nil || c.last.whole != table {
		c.last = c.byName[table.TableName]
	}
	return c.last
}

// owner returns the table of a fingerprint's key, or nil if that is no longer tracked.
func (c *catalog) owner(key []byte) *trackedTable {
	id, _ := binary.Uvarint(key)
	return c.byID[id]
}

func (c *catalog) stale() bool {
	return slices.ContainsFunc(c.Tables, func(t *trackedTable) bool { return t.Stale })
}

func (c *catalog) definitions() []*event.Table {
	tables := make([]*event.Table, len(c.Tables))
	for i, t := range c.Tables {
		tables[i] = t.whole
	}
	return tables
}

// track makes the catalog list just these tables. It reports whether any is new to it, and whether
// any has changed. lastEvent is the position of the stream's last event.
func (c *catalog) track(tables []*event.Table, since map[event.TableName]event.Position, lastEvent event.Position) (added, altered bool) {
	earlier := map[event.TableName]*trackedTable{}
	for _, t := range c.Tables {
		earlier[t.Name] = t
	}
	c.Tables, c.last, c.byName, c.byID = nil, nil, map[event.TableName]*trackedTable{}, map[uint64]*trackedTable{}
	for _, table := range tables {
		t := &trackedTable{Name: table.TableName, Since: since[table.TableName], whole: table, streamed: streamedWhole(table)}
		t.Shape, t.KeyShape = digest(t.streamed), keyDigest(table)
		if was := earlier[t.Name]; was != nil && was.Since == t.Since && was.KeyShape == t.KeyShape {
			t.ID, t.Stale, t.Altered = was.ID, was.Stale, was.Altered || was.Shape != t.Shape
			if altered = altered || was.Shape != t.Shape; was.Shape == t.Shape && was.streamed != nil {
				t.streamed = was.streamed
			}
		} else {
			c.LastID++
			t.ID, t.Stale, t.Altered, added = c.LastID, t.Since < lastEvent, t.Since < lastEvent, true
		}
		c.Tables, c.byName[t.Name], c.byID[t.ID] = append(c.Tables, t), t, t
	}
	return added, altered
}

func digest[T *event.Table | []string](definition T) uint64 {
	text, _ := json.Marshal(definition) // it holds only texts and numbers
	return xxhash.Sum64(text)
}

func keyDigest(table *event.Table) uint64 {
	var parts []string
	for _, place := range table.Key {
		parts = append(parts, table.Columns[place].Name, string(table.Columns[place].Type.Kind))
	}
	return digest(parts)
}

// streamedWhole is the definition in the stream, which leaves out no generated column.
func streamedWhole(table *event.Table) *event.Table { return forCopies(table).Streamed() }

// forCopies takes from a definition what rows could violate because they come in no order of
// commits: foreign keys, and unique indexes other than the key's.
func forCopies(table *event.Table) *event.Table {
	t := *table
	t.Columns, t.Extras, t.Indexes, t.ForeignKeys = slices.Clone(t.Columns), slices.Clone(t.Extras), nil, nil
	for i := range t.Columns {
		t.Columns[i].Unsent = false
		t.Columns[i].NotNull = t.Columns[i].NotNull || slices.Contains(t.Key, i)
	}
	for _, k := range table.ForeignKeys {
		t.Extras = append(t.Extras, "foreign key to "+k.Parent.String())
	}
	key := t.ColumnNames(t.Key)
	for _, x := range table.Indexes {
		isKey := x.Unique && slices.Equal(slices.Sorted(slices.Values(x.Columns)), slices.Sorted(slices.Values(key)))
		if isKey || !x.Unique && !x.Constraint {
			t.Indexes = append(t.Indexes, x)
		} else if !x.Primary {
			t.Extras = append(t.Extras, "unique index "+x.Name)
		}
	}
	if t.Engine == "" && t.Indexes == nil {
		t.Indexes = []event.Index{{Columns: key, Primary: true, Unique: true}}
	}
	return &t
}

func checkDefinition(table *event.Table) error {
	outside := func(place int) bool { return place < 0 || place >= len(table.Columns) }
	if len(table.Key) == 0 || slices.ContainsFunc(table.Key, outside) {
		return connection.Fatal(fmt.Errorf("the connector describes table %s without a key: set Key to the places of the columns that identify a row", table))
	}
	for i, c := range table.Columns {
		if c.Type.Kind == "" || table.ColumnIndex(c.Name) != i {
			return connection.Fatal(fmt.Errorf("table %s, column %q: each column needs a name of its own, and a type", table, c.Name))
		}
	}
	return nil
}

// isLoose reports whether different texts can be equal in a column.
func (t *trackedTable) isLoose(place int) bool {
	c := t.whole.Columns[place]
	return c.Loose || c.Type.Kind == event.KindDecimal && c.Type.Size == 0
}

// keyOf returns the key of a row's fingerprint, which is valid until the next call.
func (t *trackedTable) keyOf(row event.Row) ([]byte, error) {
	if t.values = row.Values(t.values); len(t.values) != len(t.whole.Columns) {
		return nil, connection.Fatal(fmt.Errorf("the connector gave a row of %d values for table %s, which has %d columns", len(t.values), t.Name, len(t.whole.Columns)))
	}
	t.key = binary.AppendUvarint(t.key[:0], t.ID)
	for _, place := range t.whole.Key {
		if !t.values[place].HasData() {
			return nil, fmt.Errorf("table %s has a row with no value in its key column %q: give it one, or choose another key", t.Name, t.whole.Columns[place].Name)
		}
		t.key = t.key.Append(t.values[place])
	}
	return t.key, nil
}

// rowOf returns a row that holds only the key of a fingerprint.
func (t *trackedTable) rowOf(key []byte) (row event.Row) {
	_, width := binary.Uvarint(key)
	t.values = event.Row(key[width:]).Values(t.values)
	for place := range t.whole.Columns {
		if i := slices.Index(t.whole.Key, place); i >= 0 {
			row = row.Append(t.values[i])
		} else {
			row = row.AppendHeader(event.Absent, 0)
		}
	}
	return row
}

func (t *trackedTable) sum(row event.Row) uint64 { return xxhash.Sum64(row) ^ t.Shape }

func showKey(table *event.Table, row event.Row) string {
	parts := make([]string, len(table.Key))
	for i, place := range table.Key {
		parts[i] = fmt.Sprintf("%s=%.64q", table.Columns[place].Name, row.At(place).Data)
	}
	return "(" + strings.Join(parts, ", ") + ")"
}
