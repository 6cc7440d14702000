package event

import (
	"fmt"
	"slices"
	"strconv"
	"time"
)

// maxJSONTables bounds an encoder's cache, which every new definition of a table adds to.
const maxJSONTables = 4096

// JSONEncoder writes events in the one form that they have wherever they are JSON. It is for one
// goroutine at a time. Encoding cannot fail, and allocates only for a table that it has not seen.
type JSONEncoder struct {
	// Database is the name of the source's database.
	Database string

	tables map[*Table]*jsonTable
	merged Row
}

// jsonTable holds the parts of an envelope that a table's events share.
type jsonTable struct {
	name    []byte // the fields schema and table
	source  []byte // up to the value of source.ts_ms
	columns []jsonColumn
	keyed   bool

	// origin is the text from ts_ms up to the value of total_order, as it was last written for
	// txn. Its last transactionSize bytes open the object that transaction holds.
	origin          []byte
	transactionSize int
	txn             Transaction
	originUses      int
}

type jsonColumn struct {
	label []byte // the quoted name and a colon
	kind  Kind
	inKey bool
}

// Append adds an event as one object, with no line break in or after it.
func (j *JSONEncoder) Append(dst []byte, e *Event) []byte {
	t := j.table(e.Table)
	dst = e.AppendID(append(dst, `{"id":"`...))
	dst = append(append(dst, `","op":"`...), byte(e.Op))
	dst = append(dst, `","before":`...)
	switch {
	case e.Op == OpSchemaChange:
		dst = appendJSONText(append(dst, `null,"after":null,"cause":`...), e.After.At(0).Data)
		dst = appendJSONAlteration(append(dst, `,"change":`...), e)
	case e.Op == OpUpdate && len(e.Before) == 0:
		dst = t.appendRow(append(t.appendKey(dst, e.After), `,"after":`...), e.After, false)
	default:
		dst = t.appendRow(append(t.appendRow(dst, e.Before, false), `,"after":`...), e.After, false)
	}
	dst = append(dst, t.originOf(e.Transaction)...)
	if e.Op == OpRead {
		dst = append(dst[:len(dst)-t.transactionSize], "null"...)
	} else {
		dst = append(strconv.AppendUint(dst, uint64(e.TotalOrder), 10), '}')
	}
	dst = strconv.AppendBool(append(dst, `,"possible_duplicate":`...), e.PossibleDuplicate)
	return append(dst, '}')
}

// AppendRow adds a row as an object without its absent columns, or null for no row.
func (j *JSONEncoder) AppendRow(dst []byte, table *Table, row Row) []byte {
	return j.table(table).appendRow(dst, row, false)
}

// AppendKey adds an object that names the event's row: its schema, its table, and the key that it
// has after the event, or had before a delete. The key is null if table or event has none.
func (j *JSONEncoder) AppendKey(dst []byte, e *Event) []byte {
	row := e.After
	switch {
	case e.Op == OpDelete:
		row = e.Before
	case e.Op == OpUpdate && len(e.Before) > 0 && !row.Complete():
		j.merged = j.merged[:0].AppendMerged(e.Before, e.After)
		row = j.merged
	}
	t := j.table(e.Table)
	dst = append(append(append(dst, '{'), t.name...), `,"key":`...)
	return append(t.appendKey(dst, row), '}')
}

func (j *JSONEncoder) table(table *Table) *jsonTable {
	if t, known := j.tables[table]; known {
		return t
	}
	if j.tables == nil || len(j.tables) == maxJSONTables {
		j.tables = map[*Table]*jsonTable{}
	}
	t := &jsonTable{keyed: len(table.Key) > 0}
	t.name = appendJSONName([]byte(`"schema":`), table.Schema)
	t.name = appendJSONName(append(t.name, `,"table":`...), table.Name)
	t.source = fmt.Appendf(nil, `,"source":{"db":%s,%s,"ts_ms":`, appendJSONName(nil, j.Database), t.name)
	for i, c := range table.Columns {
		label := append(appendJSONName(nil, c.Name), ':')
		t.columns = append(t.columns, jsonColumn{label: label, kind: c.Type.Kind, inKey: slices.Contains(table.Key, i)})
	}
	j.tables[table] = t
	return t
}

// originOf reads the clock once for a run of a transaction's events.
func (t *jsonTable) originOf(txn Transaction) []byte {
	const longestRun = 256
	if t.txn != txn || t.originUses == 0 {
		text := strconv.AppendInt(append(t.origin[:0], `,"ts_ms":`...), time.Now().UnixMilli(), 10)
		text = append(strconv.AppendInt(append(text, t.source...), txn.CommitMicros/1000, 10), `},"transaction":`...)
		t.origin = append(strconv.AppendUint(append(text, `{"id":"`...), uint64(txn.Position), 10), `","total_order":`...)
		t.transactionSize, t.txn, t.originUses = len(t.origin)-len(text), txn, longestRun
	}
	t.originUses--
	return t.origin
}

func (t *jsonTable) appendKey(dst []byte, row Row) []byte {
	if !t.keyed {
		return append(dst, "null"...)
	}
	return t.appendRow(dst, row, true)
}

func (t *jsonTable) appendRow(dst []byte, row Row, keyOnly bool) []byte {
	if len(row) == 0 {
		return append(dst, "null"...)
	}
	dst = append(dst, '{')
	start := len(dst)
	for i := 0; i < len(t.columns) && len(row) > 0; i++ {
		c := &t.columns[i]
		var v Value
		if v, row = row.Next(); v.Class == Absent || keyOnly && !c.inKey {
			continue
		}
		if len(dst) > start {
			dst = append(dst, ',')
		}
		dst = AppendValueJSON(append(dst, c.label...), c.kind, v)
	}
	return append(dst, '}')
}
