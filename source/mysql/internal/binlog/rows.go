package binlog

import (
	"encoding/binary"
	"errors"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/sqlsync-io/sqlsync/event"
)

// ErrPartialJSON is returned for an update that holds a change to a document, not the document.
var ErrPartialJSON = errors.New("partial JSON update")

type rowFormat struct {
	op                         event.Op
	extra, compressed, partial bool
}

var rowFormats = [256]rowFormat{
	replication.WRITE_ROWS_EVENTv1:                      {op: event.OpInsert},
	replication.UPDATE_ROWS_EVENTv1:                     {op: event.OpUpdate},
	replication.DELETE_ROWS_EVENTv1:                     {op: event.OpDelete},
	replication.WRITE_ROWS_EVENTv2:                      {op: event.OpInsert, extra: true},
	replication.UPDATE_ROWS_EVENTv2:                     {op: event.OpUpdate, extra: true},
	replication.DELETE_ROWS_EVENTv2:                     {op: event.OpDelete, extra: true},
	replication.PARTIAL_UPDATE_ROWS_EVENT:               {op: event.OpUpdate, extra: true, partial: true},
	replication.MARIADB_WRITE_ROWS_COMPRESSED_EVENT_V1:  {op: event.OpInsert, compressed: true},
	replication.MARIADB_UPDATE_ROWS_COMPRESSED_EVENT_V1: {op: event.OpUpdate, compressed: true},
	replication.MARIADB_DELETE_ROWS_COMPRESSED_EVENT_V1: {op: event.OpDelete, compressed: true},
}

// Inserts reports whether the event holds inserted rows.
func (e *Event) Inserts() bool { return rowFormats[e.Type].op == event.OpInsert }

// Rows decodes RowChanges events, reusing its buffers.
type Rows struct {
	Op event.Op
	// ForeignKeyChecks is false if the session had switched them off, and cascades with them.
	ForeignKeyChecks bool
	// Before and After are the images of the current row, with Absent for what is not logged.
	// The one that Op lacks is empty.
	Before, After event.Row
	// Whole is set if the images have every column.
	Whole bool

	columns       []Column
	before, after image
	partial       bool
	data          []byte
	scratch       []byte
}

// image says which columns are logged.
type image struct {
	present []byte
	count   int
}

func bit(bitmap []byte, i int) bool { return bitmap[i>>3]&(1<<(i&7)) != 0 }

// Reset starts on an event of a table with the given columns.
func (r *Rows) Reset(e *Event, columns []Column) error {
	return guard(func() (err error) {
		const noForeignKeyChecks = 2
		format, b := rowFormats[e.Type], e.Body[numberAndFlags:]
		r.Op, r.partial, r.columns, r.Whole = format.op, format.partial, columns, true
		r.ForeignKeyChecks = e.Body[6]&noForeignKeyChecks == 0
		if format.extra {
			b = b[binary.LittleEndian.Uint16(b):]
		}
		count, _, n := mysql.LengthEncodedInt(b)
		if b = b[n:]; int(count) != len(columns) {
			return errors.New("its columns are not those of its table")
		}
		if r.Op != event.OpInsert {
			r.before, b = r.readBitmap(b)
		}
		if r.Op != event.OpDelete {
			r.after, b = r.readBitmap(b)
		}
		if r.data = b; format.compressed {
			r.data, err = mysql.DecompressMariadbData(b)
		}
		return err
	})
}

func (r *Rows) readBitmap(b []byte) (image, []byte) {
	size := (len(r.columns) + 7) / 8
	logged := image{present: b[:size]}
	for i := range r.columns {
		if bit(b, i) {
			logged.count++
		} else if !r.columns[i].Hidden {
			r.Whole = false
		}
	}
	return logged, b[size:]
}

// More reports whether a row is left.
func (r *Rows) More() bool { return len(r.data) > 0 }

// Next decodes the next row into Before and After.
func (r *Rows) Next() error {
	return guard(func() (err error) {
		size := len(r.data)
		r.Before, r.After = r.Before[:0], r.After[:0]
		if r.Op != event.OpInsert {
			if r.Before, err = r.appendImage(r.Before, r.before); err != nil {
				return err
			}
		}
		if r.partial && !r.skipValueOptions() {
			return ErrPartialJSON
		}
		if r.Op != event.OpDelete {
			r.After, err = r.appendImage(r.After, r.after)
		}
		if err == nil && len(r.data) == size {
			return errors.New("a row takes no room")
		}
		return err
	})
}

// skipValueOptions passes the list of partial documents, and reports whether it is empty.
func (r *Rows) skipValueOptions() bool {
	options, _, n := mysql.LengthEncodedInt(r.data)
	if r.data = r.data[n:]; options == 0 {
		return true
	}
	documents := 0
	for i := range r.columns {
		if r.columns[i].storage == mysql.MYSQL_TYPE_JSON {
			if bit(r.data, documents) {
				return false
			}
			documents++
		}
	}
	r.data = r.data[(documents+7)/8:]
	return true
}

func (r *Rows) appendImage(row event.Row, logged image) (_ event.Row, err error) {
	size := (logged.count + 7) / 8
	nulls, data, seen := r.data[:size], r.data[size:], 0
	for i := range r.columns {
		c, start := &r.columns[i], len(row)
		switch {
		case !bit(logged.present, i):
			row = row.AppendHeader(event.Absent, 0)
		case bit(nulls, seen):
			row = row.AppendHeader(event.Null, 0)
			seen++
		default:
			var stored, text []byte
			stored, data = c.cut(data)
			if text, err = c.format(stored, &r.scratch); err != nil {
				return nil, err
			}
			row = row.Append(event.Value{Class: event.Plain, Data: text})
			seen++
		}
		if c.Hidden {
			row = row[:start]
		}
	}
	r.data = data
	return row, nil
}
