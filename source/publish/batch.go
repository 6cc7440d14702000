package publish

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/sqlsync-io/sqlsync/client/wire"
	"github.com/sqlsync-io/sqlsync/event"
)

const (
	maxRejections = 1000
	example       = `{"seq":1,"op":"upsert","table":"orders","row":{"id":7}}`
)

var errSyntax = errors.New("write one JSON object a line, such as " + example)

// write is one line of a publish.
type write struct {
	line     int
	sequence uint64
	table    *table
	row      event.Row
	deletes  bool
	// refusal is set if the write cannot be taken.
	refusal *wire.Error
}

func refuse(code wire.Code, format string, args ...any) *wire.Error {
	return &wire.Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// parser turns lines into writes.
type parser struct {
	tables map[string]*table
	rows   event.Row
	values [][]byte
}

// parse reads a publish. If its writes are numbered, the numbers must rise. An error is about the
// whole; what is wrong with a single write is in that write.
func parse(tables map[string]*table, body []byte, numbered bool) ([]write, error) {
	lines := bytes.Count(bytes.TrimSpace(body), []byte{'\n'}) + 1
	if len(body) > wire.MaxRequestSize || lines > wire.MaxWrites {
		return nil, refuse(wire.TooLarge, "a publish may have %d lines and %d bytes: split it", wire.MaxWrites, wire.MaxRequestSize)
	}
	p := parser{tables: tables, rows: make(event.Row, 0, len(body)*2/3)}
	writes := make([]write, 0, lines)
	var w write
	for line := range bytes.Lines(body) {
		previous := w.sequence
		if line = bytes.TrimSpace(line); len(line) == 0 {
			w.line++
			continue
		}
		w = write{line: w.line + 1}
		err := p.read(line, &w)
		switch {
		case err != nil:
		case numbered && w.sequence <= previous:
			err = errors.New(`"seq" must be a whole number that is higher than in the line before, and at least 1`)
		case !numbered && w.sequence != 0:
			err = errors.New(`"seq" needs a publisher: add ?publisher=NAME`)
		}
		if err != nil {
			return nil, refuse(wire.BadRequest, "line %d: %v", w.line, err)
		}
		writes = append(writes, w)
	}
	return writes, nil
}

func (p *parser) read(line []byte, w *write) error {
	members, isObject := asObject(line)
	if !isObject {
		return errSyntax
	}
	var seq, op, name, row []byte
	for key, value := members.next(); key != nil; key, value = members.next() {
		var member *[]byte
		switch string(key) {
		case `"seq"`:
			member = &seq
		case `"op"`:
			member = &op
		case `"table"`:
			member = &name
		case `"row"`:
			member = &row
		}
		if member == nil || *member != nil {
			return fmt.Errorf("the member %.40s is unknown or repeated: a write looks like %s", key, example)
		}
		*member = value
	}
	if members.malformed {
		return errSyntax
	}
	if seq != nil {
		var err error
		if w.sequence, err = strconv.ParseUint(string(seq), 10, 64); err != nil {
			return errors.New(`"seq" must be a whole number`)
		}
	}
	// What is no string names no op or table.
	op, _ = unquote(op)
	name, _ = unquote(name)
	w.table, w.deletes = p.tables[string(name)], string(op) == "delete"
	columns, hasRow := asObject(row)
	switch {
	case len(line) > wire.MaxWriteSize:
		w.refusal = refuse(wire.TooLarge, "the write has %d bytes, and the limit is %d", len(line), wire.MaxWriteSize)
	case !w.deletes && string(op) != "upsert":
		w.refusal = refuse(wire.BadRequest, `"op" must be "upsert" or "delete"`)
	case w.table == nil:
		w.refusal = refuse(wire.UnknownTable, "the group's source declares no table %.80q", name)
	case !w.table.taken:
		w.refusal = refuse(wire.UnknownTable, "no listener or subscriber takes table %q, so the write would be lost: add the table to one", name)
	case !hasRow:
		w.refusal = refuse(wire.IllTyped, `"row" must be an object of columns and their values`)
	case !utf8.Valid(row):
		w.refusal = refuse(wire.IllTyped, "the row is not UTF-8: send binary data as base64, into a column of the type bytes")
	default:
		if err := p.readRow(columns, w); err != nil {
			w.refusal = refuse(wire.IllTyped, "table %s: %.400v", name, err)
		}
	}
	return nil
}

func (p *parser) readRow(members object, w *write) error {
	t := w.table
	p.values = slices.Grow(p.values[:0], len(t.Columns))[:len(t.Columns)]
	clear(p.values)
	place := -1
	for key, value := members.next(); key != nil; key, value = members.next() {
		name, _ := unquote(key)
		// Members mostly come in the order of the columns.
		if place++; place == len(t.Columns) || t.Columns[place].Name != string(name) {
			var known bool
			if place, known = t.places[string(name)]; !known {
				return fmt.Errorf("there is no column %.80s", key)
			}
		}
		if p.values[place] != nil {
			return fmt.Errorf("column %.80s is given twice", key)
		}
		p.values[place] = value
	}
	if members.malformed {
		return errSyntax
	}
	rows := p.rows
	for i, value := range p.values {
		var err error
		switch {
		case w.deletes && !t.inKey[i]:
			rows = rows.AppendHeader(event.Absent, 0)
		case value != nil && string(value) != "null":
			if rows, err = appendValue(rows, t.Table, i, value); err != nil {
				return err
			}
		case t.Columns[i].NotNull:
			return fmt.Errorf("column %q needs a value", t.Columns[i].Name)
		default:
			rows = rows.AppendHeader(event.Null, 0)
		}
	}
	w.row, p.rows = slices.Clip(rows), rows[len(rows):]
	return nil
}

// rejection returns why the writes cannot be taken, if any of them is refused.
func rejection(writes []write) error {
	var all []wire.Rejection
	for _, w := range writes {
		if w.refusal != nil && len(all) < maxRejections {
			all = append(all, wire.Rejection{Line: w.line, Sequence: w.sequence, Code: w.refusal.Code, Message: w.refusal.Message})
		}
	}
	if all == nil {
		return nil
	}
	err := refuse(wire.Rejected, "nothing was written, because of line %d: %s", all[0].Line, all[0].Message)
	err.Rejections = all
	return err
}
