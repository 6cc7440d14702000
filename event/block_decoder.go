package event

import (
	"encoding/json"
	"errors"
	"math"
	"slices"
)

var errMalformed = errors.New("a block's records are malformed")

// Decoder reads the blocks of one stream, in order. The zero value is ready. It counts ordinals
// across the pieces of a transaction, so reading a block again takes a new Decoder.
type Decoder struct {
	known    map[string]decodedTable // by definition
	ordinals map[TableName]*ordinal
	tables   []decodedTable // those of the current block
	total    ordinal
}

type decodedTable struct {
	table   *Table
	ordinal *ordinal // shared by all definitions of one name
}

type ordinal struct {
	txn  Position
	next uint32
}

// count returns how many events of the transaction were counted before this one.
func (o *ordinal) count(txn Position) uint32 {
	if o.txn != txn {
		*o = ordinal{txn: txn}
	}
	o.next++
	return o.next - 1
}

// Decode appends the block's events to into. Their rows point into the block, and equal
// definitions give the same *Table. On an error it appends nothing.
func (d *Decoder) Decode(b Block, into []Event) ([]Event, error) {
	if err := b.Check(); err != nil {
		return into, err
	}
	if b.Events() > len(b) {
		return into, errMalformed
	}
	events := slices.Grow(into, b.Events())[:len(into)+b.Events()]
	next := len(into)
	d.tables = d.tables[:0]
	var txn Transaction
	r := records{data: b[headerSize:]}
	for r.more() {
		switch tag := r.number(); {
		case tag == tagTable:
			if err := d.define(r.bytes()); err != nil {
				return into, errors.Join(errMalformed, err)
			}
		case tag == tagBegin:
			txn.Position = b.After() + Position(r.number())
			txn.CommitMicros = b.firstCommitMicros() + int64(r.number())
			if mark := r.bytes(); string(mark) != txn.Trail.Mark() {
				txn.Trail = ParseTrail(string(mark))
			}
		case next == len(events) || Op(tag) <= tagBegin || tag > math.MaxUint8:
			return into, errMalformed
		default:
			e := &events[next]
			next++
			number := r.event(tag, e)
			if number >= uint64(len(d.tables)) {
				return into, errMalformed
			}
			t := d.tables[number]
			e.Table, e.Transaction, e.PossibleDuplicate = t.table, txn, false
			e.Ordinal, e.TotalOrder = t.ordinal.count(txn.Position), d.total.count(txn.Position)+1
		}
	}
	if r.malformed || next != len(events) {
		return into, errMalformed
	}
	return events, nil
}

func (d *Decoder) define(definition []byte) error {
	t, ok := d.known[string(definition)]
	if !ok {
		t.table = new(Table)
		if err := json.Unmarshal(definition, t.table); err != nil {
			return err
		}
		if slices.ContainsFunc(t.table.Key, func(column int) bool { return column < 0 || column >= len(t.table.Columns) }) {
			return errors.New("a table's key names a column that it lacks")
		}
		if d.known == nil {
			d.known, d.ordinals = map[string]decodedTable{}, map[TableName]*ordinal{}
		}
		if t.ordinal = d.ordinals[t.table.TableName]; t.ordinal == nil {
			t.ordinal = new(ordinal)
			d.ordinals[t.table.TableName] = t.ordinal
		}
		d.known[string(definition)] = t
	}
	d.tables = append(d.tables, t)
	return nil
}
