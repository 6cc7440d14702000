package postgres

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"slices"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect/postgres"
)

func (s *session) Insert(ctx context.Context, t *target.Table, rows []event.Row) (err error) {
	copyRows(t, rows, func(statement postgres.Statement) bool {
		err = s.CopyFrom(ctx, statement)
		return err == nil
	})
	return err
}

// copyRows makes as few statements as it can, since each costs the server as much as a thousand rows.
// send reads all of a statement's input, and says whether to go on.
func copyRows(t *target.Table, rows []event.Row, send func(postgres.Statement) bool) {
	encoders := encodersOf(t)
	encode := func(to []byte, row event.Row) []byte { return appendTuple(to, encoders, row) }
	// Rows that refer to each other pass only in one statement.
	if encoders != nil && (!t.Description.Reacts || encodesAll(rows, encode)) && !send(binaryCopy(t, &rows, encode)) || len(rows) == 0 {
		return
	}
	send(postgres.Statement{SQL: copySQL(t, "text"), Input: func(to []byte) ([]byte, bool) {
		to, rows = appendLine(to, t, rows[0]), rows[1:]
		return to, len(rows) > 0
	}})
}

// rowEncoder appends a row in COPY's binary format, or returns nil.
type rowEncoder func(to []byte, row event.Row) []byte

func encodesAll(rows []event.Row, encode rowEncoder) bool {
	var buffer []byte
	return !slices.ContainsFunc(rows, func(row event.Row) bool {
		buffer = encode(buffer[:0], row)
		return buffer == nil
	})
}

// binaryCopy takes rows off a list as they are sent, up to the first that has no binary form.
func binaryCopy(t *target.Table, rows *[]event.Row, encode rowEncoder) postgres.Statement {
	header := postgres.CopyHeader
	return postgres.Statement{SQL: copySQL(t, "binary"), Input: func(to []byte) ([]byte, bool) {
		if to, header = append(to, header...), ""; len(*rows) > 0 {
			if longer := encode(to, (*rows)[0]); longer != nil {
				*rows = (*rows)[1:]
				return longer, true
			}
		}
		return append(to, postgres.CopyTrailer...), false
	}}
}

func copySQL(t *target.Table, format string) string {
	columns := ""
	if len(t.Columns) > 0 {
		columns = "(" + columnList(t) + ")"
	}
	return fmt.Sprintf("COPY %s %s FROM STDIN (FORMAT %s)", quote.Table(t.Name), columns, format)
}

func columnList(t *target.Table) string {
	return list(all(t), func(_, column int) string { return quote.Name(t.Columns[column].Name) })
}

// encodersOf returns nil unless every column's type has a binary form.
func encodersOf(t *target.Table) []encoder {
	encoders := make([]encoder, len(t.Columns))
	for i, c := range t.Columns {
		if encoders[i] = binaryTypes[c.Type.Base].encode; c.Type.Kind == event.KindEnum {
			encoders[i] = encodeVerbatim
		} else if encoders[i] == nil {
			return nil
		}
	}
	return encoders
}

func appendTuple(to []byte, encoders []encoder, row event.Row) []byte {
	to = binary.BigEndian.AppendUint16(to, uint16(len(encoders)))
	for _, encode := range encoders {
		var v event.Value
		v, row = row.Next()
		if to = appendField(to, encode, v); to == nil {
			return nil
		}
	}
	return to
}

// appendField adds a value after its length, as both COPY and arrays have it, or returns nil.
func appendField(to []byte, encode encoder, v event.Value) []byte {
	to = append(to, 0xff, 0xff, 0xff, 0xff) // the length of NULL
	if !v.HasData() {
		return to
	}
	start := len(to)
	if to = encode(to, v.Data); to != nil {
		binary.BigEndian.PutUint32(to[start-4:], uint32(len(to)-start))
	}
	return to
}

var copyEscapes = [256]byte{'\\': '\\', '\t': 't', '\n': 'n', '\r': 'r'}

// appendLine adds a row in COPY's text format.
func appendLine(to []byte, t *target.Table, row event.Row) []byte {
	for i := range t.Columns {
		if i > 0 {
			to = append(to, '\t')
		}
		var v event.Value
		switch v, row = row.Next(); {
		case !v.HasData():
			to = append(to, `\N`...)
		case t.Columns[i].Type.Kind == event.KindBytes:
			to = hex.AppendEncode(append(to, `\\x`...), v.Data)
		default:
			to = appendEscaped(to, v.Data)
		}
	}
	return append(to, '\n')
}

func appendEscaped(to, text []byte) []byte {
	start := 0
	for i, b := range text {
		if escape := copyEscapes[b]; escape != 0 {
			to, start = append(append(to, text[start:i]...), '\\', escape), i+1
		}
	}
	return append(to, text[start:]...)
}
